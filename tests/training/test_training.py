import json

import numpy as np
import pytest
from helpers import ROOT, TINY, assert_same_run, flags, saved_arrays, train, train_here
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hfo_marl
from hfo_marl import cli, load_log, load_policy
from hfo_marl.agents.intrinsic.prediction import Rnd
from hfo_marl.errors import HfoMarlError
from hfo_marl.evaluation.episodes import evaluate, wilson_interval
from hfo_marl.game import high_features, rules
from hfo_marl.game.rewards import SELF, TEAMMATE, SparseReward
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.runs import columns
from hfo_marl.tasks.game import Game, Step, View
from hfo_marl.tasks.hfo.connections import StepResult
from hfo_marl.tasks.hfo.game import HfoGame
from hfo_marl.training.reporting.episode_stats import EpisodeStats, Metrics

pytestmark = pytest.mark.usefixtures("no_curves")


def stored_rows(folder, rank):
    return saved_arrays(folder, rank, "learner/replay/rows")["learner/replay/rows/0"]


def test_the_default_runs_ranks_store_each_others_intrinsic_rewards(learned_run):
    first, second = (stored_rows(learned_run, rank)[..., episodes.INTRINSIC] for rank in range(2))
    np.testing.assert_array_equal(first, second)
    assert (first > 0).mean() > 0.9


def test_early_steps_have_twice_the_updates(tmp_path):
    options = "--scenario 2v0 --frames-per-trial 5 --warmup-steps 160 --early-steps 480 --max-steps 816 --log-every 16"
    train_here(TINY, options, "--run-dir", tmp_path)
    updates = np.diff(load_log(tmp_path, table="progress")["updates"])
    assert updates.tolist() == [0] * 9 + [2] * 20 + [1] * 21


def test_a_short_torchrun_run_learns_to_score(learned_run, capsys):
    assert cli.main(flags("evaluate", learned_run, "--episodes 300 --json")) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["episodes"] == sum(result["outcomes"].values()) == 300
    assert result["goal_rate"] > 0.8
    assert result["steps_to_goal"] < 100


def test_a_run_leaves_its_logs_its_curve_and_the_next_command(learned_run):
    names = json.loads((learned_run / "config.json").read_text())["columns"]
    for rank in range(2):
        rows = np.load(learned_run / f"rank{rank}/episodes.npy")
        assert (rows.dtype, rows.shape[1]) == (float, len(names))
        assert rows[-200:, 0].mean() > rows[:200, 0].mean() + 3
        assert np.isfinite(rows[-1, :6]).all()
        assert (rows[:, names.index("intrinsic_reward")] > 0).all()
        assert rows[-1, names.index("predictor_loss")] < rows[:200, names.index("predictor_loss")].max() / 2
    assert "evaluation/goal_rate" in EventAccumulator(str(learned_run / "rank0/tensorboard")).Reload().Tags()["scalars"]
    assert Image.open(learned_run / "curve.png").width > 500
    assert f"hfo-marl evaluate {learned_run}" in (learned_run.parent / "output.txt").read_text()


def test_the_state_log_keeps_the_last_steps(learned_run):
    states = load_log(learned_run, 1, "states")
    assert states["observation"].shape == (300, 68)
    assert states["total_steps"][-1] == load_log(learned_run, table="progress")["total_steps"][-1]
    assert (np.diff(states["total_steps"]) > 0).all()


def test_a_loaded_policy_scores_in_the_environment(learned_run):
    policy, env, goals = load_policy(learned_run), hfo_marl.parallel_env(), 0
    for seed in range(10):
        observations, _ = env.reset(seed=seed)
        while env.agents:
            observations, _, _, _, infos = env.step(policy.act(observations))
        goals += infos["offense_7"]["status"] == rules.GOAL
    assert goals >= 7
    with pytest.raises(ValueError, match="68 features"):
        policy[0].act(np.zeros(59))


def test_rank_0s_replay_holds_what_rank_1_saw_and_did(tmp_path):
    train(2, TINY, "--num-envs 1 --max-steps 390 --state-log-size 400 --exploration RND --run-dir", tmp_path)
    rows, layout = stored_rows(tmp_path, 0), Layout(2, 68, 5)
    steps = rows[rows[:, 0, episodes.STEPS_LEFT] > 0]
    for agent in range(2):
        own, logged = steps[:, agent], load_log(tmp_path, agent, "states")
        np.testing.assert_array_equal(layout.observations(own), logged["observation"][: len(own)])
        np.testing.assert_array_equal(layout.actions(own)[:, 2], logged["direction"][: len(own)])
        np.testing.assert_array_equal(own[:, episodes.REWARD], logged["reward"][: len(own)])
        assert own[:, episodes.INTRINSIC].sum() == pytest.approx(load_log(tmp_path, agent)["intrinsic_reward"].sum())
    assert len(steps) == 390
    assert not np.array_equal(steps[:, 0, episodes.INTRINSIC], steps[:, 1, episodes.INTRINSIC])


def test_without_sharing_a_learner_stores_only_its_own_steps(tmp_path):
    train_here(TINY, "--scenario 3v0 --no-share-experience --max-steps 2000 --run-dir", tmp_path)
    (third,) = saved_arrays(tmp_path, 0, "learner/seat2/replay/rows").values()
    assert third.shape[1] == 1
    assert not np.array_equal(stored_rows(tmp_path, 0), third)


def test_no_reward_is_differenced_across_a_reset_and_a_time_out_is_no_end(tiny_run):
    rows = stored_rows(tiny_run, 0)[:, 0]
    last_steps = rows[rows[:, episodes.STEPS_LEFT] == 1]
    assert len(last_steps) > 20
    assert np.abs(last_steps[:, episodes.REWARD] % 1 - 0.5).min() > 0.45  # a metre is worth 0.023, a first touch 1
    assert last_steps[:, episodes.TRUNCATED].mean() > 0.9


def test_losses_are_averaged_over_the_updates_of_their_episode():
    layout = Layout(1, 59, 3)
    counter, row = EpisodeStats(spec_of(Scenario()), layout, 1), layout.empty(1)[:, 0]

    def step(status, **sums):
        ended = counter.count(row, np.zeros((1, 1)), np.array([status], np.int32), Metrics(**sums), 0)
        return dict(zip(columns.EPISODE, ended.T, strict=False))

    step(rules.IN_GAME, critic_loss=6, updates=3, predictor_loss=5, predictor_updates=1)
    step(rules.IN_GAME)
    ended = step(rules.GOAL, critic_loss=10, updates=1)
    assert (ended["critic_loss"], ended["predictor_loss"], ended["steps"]) == (4, 5, 3)
    assert np.isnan(step(rules.GOAL)["critic_loss"])


@pytest.mark.parametrize(("kind", "metres", "passes"), [(2, 3.1, 1), (2, 2.9, 0), (0, 3.1, 0)])
def test_a_pass_is_a_kick_that_a_teammate_receives_three_metres_away(kind, metres, passes):
    class Connection:
        true_states = None
        observations, holders = np.ones((1, 1, 12), np.float32), iter((SELF, SELF, TEAMMATE, TEAMMATE))

        def step(self, moves):
            self.observations[..., high_features.BALL_X] -= metres / 3 / high_features.X_RANGE
            return StepResult(self.observations, np.zeros(1, np.int32), np.array([[next(self.holders)]]))

    game = HfoGame(Connection(), spec_of(Scenario(feature_set="high")), range(1), [SparseReward(1)], shortest_pass=3)
    assert sum(game.step(np.full((1, 1, 3), move)).statistics.item() for move in (kind, 0, 0, 0)) == passes


def test_the_shipped_team_makes_as_many_long_passes_as_on_upstream():
    assert hfo_marl.evaluate("2v2", episodes=300)["events"]["long_passes"] == pytest.approx(5.9, abs=0.8)


def test_one_seed_gives_one_run_and_another_seed_another(tmp_path, tiny_run):
    for name, seed in (("same", 0), ("other", 1)):
        train_here(TINY, "--max-steps 3000 --seed", seed, "--run-dir", tmp_path / name)
    assert_same_run(tiny_run, tmp_path / "same", 1)
    assert load_log(tiny_run)["episode_reward"][0] != load_log(tmp_path / "other")["episode_reward"][0]


@pytest.mark.parametrize("mode", ["EG", "RND", "CE", "RND+EG", "CE+EG"])
def test_each_exploration_mode_does_what_it_names(tmp_path, mode):
    train_here(TINY, "--max-steps 3000 --ro 2 --exploration", mode, "--run-dir", tmp_path)
    log = load_log(tmp_path)
    assert (log["intrinsic_reward"][-1] > 0) == np.isfinite(log["predictor_loss"][-1]) == (mode != "EG")
    assert (load_log(tmp_path, table="progress")["epsilon"][-1] > 0) == mode.endswith("EG")


def test_the_predictor_has_the_size_and_the_pace_that_are_named(tmp_path, monkeypatch):
    sizes, update = [], Rnd.update
    monkeypatch.setattr(Rnd, "update", lambda rnd, steps: sizes.append(rnd.predictor.sizes) or update(rnd, steps))

    def updates(every):
        sizes.clear()
        options = f"--max-steps 3000 --exploration RND --predictor-hidden 24 --predictor-every {every}"
        train_here(TINY, options, "--run-dir", tmp_path / str(every))
        return len(sizes), load_log(tmp_path / str(every), table="progress")["updates"][-1]

    (often, total), (seldom, _) = updates(1), updates(10)
    assert often - seldom == pytest.approx(0.9 * total, abs=2)  # the trial before a run is in both
    assert {tuple(own[1:]) for own in sizes} == {(24, 32)}


@pytest.mark.parametrize(("explorer", "curious"), [("mixed", False), ("intrinsic", False), ("none", True)])
def test_curiosity_reaches_the_evaluated_policy_only_when_asked_to(tmp_path, explorer, curious):
    train_here(
        TINY, "--max-steps 4000 --reward sparse --exploration RND --ro 100 --explorer", explorer, "--run-dir", tmp_path
    )
    assert (load_log(tmp_path)["mixed_q"][-1] > 1) == curious


def test_the_classic_preset_updates_after_each_episode(tmp_path):
    train_here("--preset classic --scenario 1v0 --hidden 32-32 --max-episodes 14 --eval-episodes 2 --run-dir", tmp_path)
    assert np.isnan(load_log(tmp_path)["critic_loss"][:10]).all()
    assert load_log(tmp_path, table="progress")["updates"][-1] == (13 * 99 - 999) // 10


def test_a_users_own_parts_train_and_resume_exactly(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    parts = "--reward own_parts:Hurried --intrinsic own_parts:VisitCounts --algorithm own_parts:ClippedTd3"
    train_here(TINY, parts, "--max-steps 3000 --run-dir", tmp_path / "whole")
    train_here(TINY, parts, "--max-steps 1500 --run-dir", tmp_path / "parted")
    train_here("--resume --max-steps 3000 --run-dir", tmp_path / "parted")
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    assert np.median(load_log(tmp_path / "whole")["episode_reward"][:16]) == pytest.approx(-0.39, abs=0.1)
    assert load_log(tmp_path / "whole")["intrinsic_reward"][-1] > 0


def test_init_from_starts_as_good_as_its_source_in_a_larger_scenario(learned_run, tmp_path):
    train_here(
        "--scenario 3v0 --offense-npcs 1 --max-steps 256 --eval-episodes 100 --init-from",
        learned_run,
        "--run-dir",
        tmp_path,
    )
    assert load_log(tmp_path, table="evaluations")["eval_goal_rate"][0] > 0.6


def test_bad_input_gets_one_message_from_two_ranks_and_overwrites_nothing(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    result = train(2, "--run-dir", tmp_path, check=False)
    assert result.returncode != 0
    assert result.stderr.count("already exists. Add --resume") == 1
    assert "hfo_marl/" not in result.stderr  # no traceback through our code
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("config.json", "mine")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--replay-size 9000GB", r"need 9,000\.\d+ GB more memory"),
        ("--replay-size 10", "cannot hold one episode"),
        ("--algorithm mpdqn --central-critic", "cannot use --central-critic"),
        ("--algorithm ppo --prioritized", "cannot use --prioritized"),
        ("--reward no_such_module:Reward", "Cannot import"),
        ("--reward json:JSONDecoder", "must be a subclass"),
        ("--backend hfo", "HFO_HOME"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_it_writes(tmp_path, monkeypatch, text, message):
    monkeypatch.setenv("HFO_HOME", str(tmp_path))
    with pytest.raises(HfoMarlError, match=message):
        train_here(text, "--run-dir", tmp_path / "run")
    assert not (tmp_path / "run").exists()


class QuickGoalsAndSlowMisses(Game):
    """One match scores at every step; the other times out after fifty."""

    spec, view, age = spec_of(Scenario()), View(np.zeros((2, 1, 59))), 0

    def step(self, moves):
        self.age += 1
        status = np.array([rules.GOAL, rules.OUT_OF_TIME * (self.age % 50 == 0)])
        return Step(self.view, np.ones((2, 1)), status, np.ones((2, 1, 1)))


def test_evaluation_does_not_favour_short_episodes():
    summary = evaluate(lambda seen: np.zeros((len(seen), 1, 3)), QuickGoalsAndSlowMisses(), 10).summary()
    assert (summary["episodes"], summary["goal_rate"], summary["steps_to_goal"]) == (10, 0.5, 1)
    assert summary["return"] == summary["passes"] == (1 + 50) / 2


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe 1998
    assert wilson_interval(20, 20) == pytest.approx((0.8389, 1), abs=1e-4)
