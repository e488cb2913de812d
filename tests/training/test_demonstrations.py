"""Recording scripted teams, cloning datasets, filling a replay, and starting from another algorithm's actor."""

import zipfile

import minari
import numpy as np
import pytest
from helpers import assert_same_run, flags, saved_arrays

import hfo_marl
from hfo_marl import cli
from hfo_marl.agents.acting.heads import HEADS
from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.agents.agent import Agent
from hfo_marl.agents.td3 import Td3
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.modelling.game_log import read_game_log
from hfo_marl.modelling.scripted_offense import Playback, Played
from hfo_marl.replay import episodes
from hfo_marl.sim.forecast import scene
from hfo_marl.sim.simulator import Simulator
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")

QUICK = {"eval_every": 0, "eval_episodes": 2}


@pytest.fixture(scope="module")
def base_attacks(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "base.npz"
    return path, hfo_marl.evaluate("base", scenario="2v1", episodes=30, num_envs=7, save_trajectories=path)


@pytest.fixture(scope="module")
def masked_play(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    run = hfo_marl.run_training(game="masked-action", algorithm="dqn", max_steps=5000, **QUICK, run_dir=folder / "run")
    assert hfo_marl.evaluate(run, episodes=100, save_trajectories=folder / "play.npz")["goal_rate"] == 1
    return folder / "play.npz"


def test_a_scripted_offense_is_summed_up_and_recorded_as_a_policy_is(base_attacks):
    path, summary = base_attacks
    data = np.load(path)
    assert (summary["offense"], summary["opponent"], summary["episodes"]) == ("base", "base", 30)
    assert 0.5 < summary["goal_rate"] == np.mean(data["episode_outcomes"] == 0) < 1
    assert data["rewards"].sum() / 30 == pytest.approx(summary["return"], rel=1e-4)
    assert len({row.tobytes() for row in data["observations"][data["episode_starts"]]}) == 30


def test_its_recorded_actions_do_what_it_did(tmp_path):
    hfo_marl.evaluate("helios", scenario="1v0", deterministic=True, episodes=3, save_trajectories=tmp_path / "a.npz")
    data, env = np.load(tmp_path / "a.npz"), hfo_marl.parallel_env(scenario="1v0", deterministic=True)
    match, errors = Scenario(), []
    for seen, kind, parameters, after in zip(
        *(data[name][:, 0] for name in ("observations", "actions", "parameters", "next_observations")), strict=True
    ):
        ball, players = scene(match, 0, seen)
        env.reset(options={"ball": ball, "players": [[*players[0], 8000, 1, 1]]})
        got = scene(match, 0, env.step({"offense_11": (kind, parameters)})[0]["offense_11"])
        wanted = scene(match, 0, after)
        errors.append(max(np.abs(ours - theirs).max() for ours, theirs in zip(got, wanted, strict=True)))
    assert set(data["actions"][:, 0]) == {0, 1, 2}
    assert np.quantile(errors, 0.95) < 0.1


def test_a_game_log_is_shown_as_its_agents_saw_it(tmp_path, backend):
    options = {"backend": backend, "episodes": 2, "game_logs": tmp_path, "save_trajectories": tmp_path / "a.npz"}
    hfo_marl.evaluate("2v2", **options)
    data, recording = np.load(tmp_path / "a.npz"), read_game_log(tmp_path / "game0001.rcg")[0]
    played = Played(recording.frames(), recording.status)
    playback, shown = Playback(Scenario(2, defense_npcs=2), [played], 1, [0], lost=0), []
    while not (result := playback.step(None)).status[0]:
        shown.append(result.next_observations[0])
    count = min(len(shown), (length := data["episode_lengths"][0]))
    assert count > 20
    # The features have the direction of a velocity even if a log rounds that to 0. The networks' inputs do not.
    encoder = encoder_for(spec_of(Scenario(2, defense_npcs=2)).first_group, "unmirrored")
    rows = (np.concatenate(shown[-count:]), np.concatenate(data["observations"][length - count : length]))
    differs = ~np.isclose(*(encoder(seen).inputs for seen in rows), atol=0.02)
    assert not np.delete(differs, 36, axis=1).any()
    assert differs[:, 36].mean() < 0.02  # a collision with the ball is told from the positions, which can miss one


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("base", "Add --scenario"),
        ("helios --scenario 2v1 --opponent 2v2-defense", "Leave --opponent out"),
        ("base --scenario 2v1 --action-set high", "gives low-level actions"),
    ],
)
def test_what_a_script_cannot_play_is_refused(capsys, arguments, message):
    assert cli.main(flags("evaluate", arguments)) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "action_set"), [("vectors", "low"), ("aimed-vectors", "low"), ("multi-pass", "low"), ("boxes", "mid")]
)
def test_a_head_finds_choices_that_give_its_own_moves_again(name, action_set):
    match = Scenario(2, defense_npcs=1, offense_on_ball=1, action_set=action_set)
    seen, random = Simulator(match, 200, 0).observations[:, 0], np.random.default_rng(0)
    head = HEADS[name](encoder := encoder_for(spec_of(match).first_group, "compact"))
    kinds, vectors = random.integers(head.kinds, size=200), random.uniform(-0.7, 0.7, (200, head.width)).astype("f4")

    def moves_of(kinds, vectors):
        if head.has_critic:
            return head.to_moves(kinds, head.parameters_of(kinds, vectors), encoder(seen).frames)
        return head.moves_of(kinds, vectors, encoder(seen).frames, seen)

    moves = moves_of(kinds, vectors)
    gaps = np.abs(moves_of(*head.choices_of(moves, encoder(seen).frames, seen)) - moves)
    assert gaps[:, 0].max() == 0
    assert gaps.max() < (4 if name == "aimed-vectors" else 0.01)  # a shorter vector of another kind may be as good


@pytest.mark.parametrize("head", [None, "values", "scores-and-parameters", "multi-pass"])
def test_a_clone_plays_as_its_source_with_any_head(masked_play, tmp_path, head):
    options = {"game": "masked-action", "algorithm": "bc", "dataset": masked_play, "max_steps": 1600, "head": head}
    assert hfo_marl.evaluate(hfo_marl.run_training(**options, **QUICK, run_dir=tmp_path))["goal_rate"] == 1


def test_a_clone_of_a_shipped_team_scores_and_resumes_exactly_without_its_file(tmp_path):
    hfo_marl.evaluate("1v0", episodes=200, save_trajectories=(path := tmp_path / "play.npz"))
    options = {"scenario": "1v0", "algorithm": "bc", "dataset": path, "lr_decay_steps": 12_000, "batch_size": 128}
    for name, steps in (("whole", 12_000), ("parted", 4000)):
        hfo_marl.run_training(**options, **QUICK, max_steps=steps, run_dir=tmp_path / name)
    path.unlink()
    assert_same_run(tmp_path / "whole", hfo_marl.run_training(resume=tmp_path / "parted", max_steps=12_000), 1)
    assert hfo_marl.evaluate(tmp_path / "whole", episodes=200)["goal_rate"] > 0.7


@pytest.mark.parametrize("algorithm", ["td3", "paddpg", "mpdqn"])
def test_a_dataset_fills_a_replay_with_its_returns(base_attacks, tmp_path, algorithm):
    options = {"scenario": "2v1", "algorithm": algorithm, "num_envs": 2, "max_steps": 2, "discount": 0.9}
    hfo_marl.run_training(**options, **QUICK, dataset=base_attacks[0], run_dir=tmp_path)
    rows, data = saved_arrays(tmp_path, 0, "learner/replay/rows")["learner/replay/rows/0"], np.load(base_attacks[0])
    is_step, length = rows[:, 0, episodes.STEPS_LEFT] > 0, data["episode_lengths"][0]
    np.testing.assert_array_equal(rows[is_step, :, episodes.OBSERVATION :][..., :77], data["observations"])
    np.testing.assert_array_equal(rows[is_step, :, episodes.OBSERVATION + 77], data["actions"])
    np.testing.assert_allclose(rows[0, :, episodes.RETURN], 0.9 ** np.arange(length) @ data["rewards"][:length], 1e-4)


def rewritten(source, target, **changes):
    arrays = {name: array for name, array in np.load(source).items() if name != "header.json"}
    changed = {name: changes.get(name, np.copy)(array) for name, array in arrays.items()}
    np.savez(target, **{name: array for name, array in changed.items() if array is not None})
    with zipfile.ZipFile(target, "a") as archive:
        archive.writestr("header.json", np.load(source)["header.json"])


class WideRows(Agent):
    action_size_for = Td3.action_size_for


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"observations": lambda rows: np.where(np.arange(len(rows))[:, None, None] == 7, np.nan, rows)}, {}, "step 7"),
        ({"rewards": lambda rows: rows[:-3]}, {}, "^[^,]* cut short or was edited: `rewards`"),
        ({"actions": lambda rows: None}, {}, "lacks or spoils 'actions'"),
        ({"actions": lambda rows: rows + 3}, {}, "none of its 3 kinds"),
        ({"observations": lambda rows: rows[..., :9]}, {}, "too narrow"),
        (None, {}, "may be cut short"),
        ({}, {"scenario": "2v2"}, "plays 2v1 .* this run has .* plays 2v2"),
        ({}, {"action_set": "high"}, "3 kinds of action, and this run has .* 8 kinds"),
        ({}, {"algorithm": "td3", "reward": "sparse"}, "has the shaped reward, and this run the sparse one"),
        ({}, {"algorithm": "td3", "replay_size": 2000}, "cannot hold --dataset"),
        ({}, {"algorithm": "ppo"}, "ppo cannot use --dataset"),
        ({}, {"algorithm": WideRows}, "give it a method `demonstrated`"),
        ({}, {"dataset": None}, "bc needs --dataset"),
        ({}, {"head": "values", "kicks": "plain"}, "cannot play this game's actions"),
    ],
)
def test_a_dataset_that_cannot_be_used_is_named_before_anything_is_written(
    base_attacks, tmp_path, changes, options, message
):
    path = tmp_path / "play.npz"
    if changes is None:
        path.write_bytes(base_attacks[0].read_bytes()[:100_000])
    else:
        rewritten(base_attacks[0], path, **changes)
    options = {"scenario": "2v1", "algorithm": "bc", "dataset": path, "max_steps": 8} | options
    with pytest.raises(InputError, match=message):
        hfo_marl.run_training(**options, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_minari_gets_an_episode_for_each_agent(base_attacks, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    assert cli.main(flags("export", base_attacks[0], "--minari hfo/base-v0")) == 0
    data, converted = np.load(base_attacks[0]), minari.load_dataset("hfo/base-v0")
    second, length = converted[1], data["episode_lengths"][0]
    assert converted.total_episodes == 60
    assert converted.action_space == hfo_marl.parallel_env().action_space("offense_7")
    np.testing.assert_array_equal(second.observations[1:], data["next_observations"][:length, 1])
    np.testing.assert_equal(second.actions, (data["actions"][:length, 1], data["parameters"][:length, 1]))
    np.testing.assert_array_equal(second.rewards, data["rewards"][:length, 1])
    assert cli.main(flags("export", base_attacks[0], "--minari hfo/base-v0")) == 2  # it replaces none


@pytest.mark.parametrize("algorithm", ["ppo", "td3", "dqn", "happo"])
def test_any_algorithm_starts_with_the_play_of_a_clone(masked_play, tmp_path, capsys, algorithm):
    options = {"game": "masked-action", "algorithm": "bc", "dataset": masked_play, "max_steps": 1600}
    clone = hfo_marl.run_training(**options, **QUICK, run_dir=tmp_path / "clone")
    warm = hfo_marl.run_training(init_from=clone, algorithm=algorithm, max_steps=1, run_dir=tmp_path / "warm")
    assert hfo_marl.load_log(warm, table="evaluations")["eval_goal_rate"][0] == 1
    assert "--init-from gives the actor of bc." in "".join(capsys.readouterr())


def weights_of(folder, role):
    networks = hfo_marl.load_policy(folder, "last").networks[0]
    return np.concatenate([array.ravel() for name, array in sorted(networks.items()) if name.startswith(f"{role}/")])


def test_a_fresh_critic_learns_before_the_actor_moves_also_across_a_resume(tmp_path):
    options = {"init_from": "1v0", "algorithm": "ppo", "num_envs": 8, "steps_per_update": 64, "lr_decay_steps": 0}
    hfo_marl.run_training(**options, **QUICK, critic_warmup_steps=256, max_steps=8, run_dir=tmp_path)
    first = {role: weights_of(tmp_path, role) for role in ("actor", "critic")}
    for steps, has_moved in ((160, False), (280, False), (400, True)):
        hfo_marl.run_training(resume=tmp_path, max_steps=steps)
        assert (weights_of(tmp_path, "actor") != first["actor"]).any() == has_moved
        assert (weights_of(tmp_path, "critic") != first["critic"]).any()


def test_the_penalty_holds_ppo_near_its_first_policy_until_it_has_faded(tmp_path):
    options = {"init_from": "1v0", "algorithm": "ppo", "num_envs": 8, "steps_per_update": 64, "lr_decay_steps": 0}
    options |= {"critic_warmup_steps": 0, "max_steps": 1300, "actor_lr": 1e-3, "minibatches": 4}
    source, drifts = hfo_marl.load_policy("1v0")[0], []
    inputs = source.encoder(Simulator(Scenario(), 200, 0).observations[:, 0]).inputs
    for name, penalty in enumerate([{}, {"clone_weight": 100}, {"clone_weight": 100, "clone_steps": 64}]):
        policy = hfo_marl.load_policy(
            hfo_marl.run_training(**options, **QUICK, **penalty, run_dir=tmp_path / f"{name}"), "last"
        )
        outputs = [one.actor.evaluate(inputs)[0] for one in (policy[0], source)]
        drifts.append(np.abs(outputs[0] - outputs[1])[:, 3:5].mean())
    assert drifts[1] < min(drifts[0], drifts[2]) / 2


def test_ppo_keeps_its_learning_rates_after_a_clone_and_lowers_them_after_any_other_policy(base_attacks, tmp_path):
    options = {"scenario": "2v1", "algorithm": "bc", "max_steps": 8, "eval_episodes": 1}
    clone = hfo_marl.run_training(**options, dataset=base_attacks[0], run_dir=tmp_path)
    fresh, cloned, trained = (
        config_for({"scenario": "2v1", "algorithm": "ppo"} | source, 1).learning.actor_lr
        for source in ({}, {"init_from": str(clone)}, {"init_from": "2v1-near"})
    )
    assert fresh == cloned > trained
