"""--env: PettingZoo and Gymnasium games through the real loop, and the commands around it."""

import contextlib
import json
import shutil

import games
import gymnasium
import numpy as np
import pytest
import torch
from helpers import WITH_USERS, checkpoints, contents, flags, saved_arrays, train
from PIL import Image

import hfo_marl
from hfo_marl import HfoMarlError, cli, load_log
from hfo_marl.config.classes import named
from hfo_marl.config.game_options import EnvOptions
from hfo_marl.config.requests import parse_request
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.tasks.gym.task import EnvTask, cached_description
from hfo_marl.tasks.task import task_for
from hfo_marl.training import loop
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")

HERE = {"env_workers": 0, "eval_every": 0, "eval_episodes": 4}
DISCRETE_ZOO = {"env": "games:Zoo", "env_args": {"without": ["snail"]}}
QUICK = {"warmup_steps": 100, "batch_size": 16, "steps_per_update": 16, "replay_size": 5000}


def own_loop(policy, env):
    """One episode, as a user would play it. Returns the team's return."""
    (observations, _), total = env.reset(seed=7), 0
    policy.reset()
    while env.agents:
        observations, rewards, *_ = env.step(policy.act({agent: observations[agent] for agent in env.agents}))
        total += sum(rewards.values())
    return total


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    return hfo_marl.run_training(
        env="games:Zoo", max_steps=5120, steps_per_update=512, run_dir=tmp_path_factory.mktemp("zoo") / "run", **HERE
    )


def test_each_kind_of_agent_learns_in_its_own_spaces_though_one_dies_and_one_is_late(zoo):
    result = hfo_marl.evaluate(zoo, env="games:Zoo", episodes=20, env_workers=0)
    assert result["group_returns"] == pytest.approx({"bird": 7, "crab": 5, "snail": 5, "late": 2}, abs=0.1)
    assert result["return"] == pytest.approx(19, abs=0.1) == own_loop(hfo_marl.load_policy(zoo), games.Zoo())
    early, late = (load_log(zoo, rank) for rank in (1, 4))
    for log, steps in ((early, 2), (late, 2), (load_log(zoo), 5)):
        assert set(sum(column for name, column in log.items() if name.endswith("_count"))) == {steps}
    np.testing.assert_allclose(
        sum(load_log(zoo, rank)["episode_reward"] for rank in range(5)), late["team_return"], 1e-5
    )


def test_a_users_game_is_imported_only_when_it_is_named_and_must_fit(zoo, tmp_path, capsys):
    assert cli.main(flags("evaluate", zoo)) == 2
    assert "Add --env games:Zoo" in capsys.readouterr().err
    with pytest.raises(ValueError, match="Add --env games:Zoo"):
        hfo_marl.run_training(init_from=zoo, run_dir=tmp_path / "run")
    with pytest.raises(ValueError, match="that it was trained with"):
        hfo_marl.evaluate(zoo, env_workers=0, **DISCRETE_ZOO)
    assert cli.main(flags("replay", zoo, "--env games:Zoo --env-workers 0 --out", tmp_path / "zoo.gif")) == 2
    assert "has no images" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
    further = hfo_marl.run_training(init_from=zoo, env="games:Zoo", max_steps=16, run_dir=tmp_path / "run", **HERE)
    assert load_log(further, table="evaluations")["eval_return"][0] > 18.5


def test_its_run_becomes_a_report_of_the_teams_return(zoo, tmp_path, capsys):
    assert cli.main(flags("analyze", zoo, "--columns team_return --json --out", tmp_path)) == 0
    (group,) = json.loads(capsys.readouterr().out)["groups"]
    assert (group["group"], group["metric"]) == ("games:Zoo ppo EG", "eval_return")
    assert group["mean"] == load_log(zoo, table="evaluations")["eval_return"][-1]


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_a_image_game_with_deaths_is_learned_with_the_defaults_and_can_be_watched(tmp_path, algorithm):
    options = {
        "stop_when": "eval_return>=6.5",
        "eval_every": 1000,
        "log_every": 500,
        "max_steps": 30_000,
        "env_workers": 0,
    }
    folder = hfo_marl.run_training(env="games:Orchard", algorithm=algorithm, run_dir=tmp_path / "run", **options)
    assert load_log(folder)["team_return"][:30].mean() < 2.5
    assert hfo_marl.evaluate(folder, env="games:Orchard", env_workers=0)["return"] > 5.5
    assert (
        cli.main(flags("replay", folder, "--env games:Orchard --env-workers 0 --episodes 2 --out", tmp_path / "a.gif"))
        == 0
    )
    gif = Image.open(tmp_path / "a.gif")
    gif.seek(1)
    assert 2 * 5 <= gif.n_frames <= 2 * 17
    assert {colour for _, colour in gif.convert("RGB").getcolors()} == {
        (0, 0, 0),
        (255, 0, 0),
        (0, 255, 0),
        (0, 0, 255),
    }


def test_a_registered_id_needs_no_naming_and_stops_when_it_is_good_enough(tmp_path):
    folder = hfo_marl.run_training(
        env="CartPole-v1", stop_when="team_return>=100", log_every=1000, run_dir=tmp_path, **HERE
    )
    assert json.loads((folder / "result.json").read_text())["stopped_by"] == "stop_when"
    assert hfo_marl.evaluate(folder, episodes=8, env_workers=0)["return"] > 100
    assert hfo_marl.load_policy(folder).act(gymnasium.make("CartPole-v1").reset(seed=0)[0]) in (0, 1)


def test_a_local_game_is_played_in_this_process_with_a_note(tmp_path, capsys):
    options = {"num_envs": 4, "max_steps": 200, "eval_episodes": 2}
    folder = hfo_marl.run_training(env=lambda: games.Faulty(), run_dir=tmp_path, **options)
    assert capsys.readouterr().err.count("so it is played in this process") == 1
    assert set(load_log(folder)["steps"]) == {10}


def test_td3_learns_a_box(tmp_path):
    snail = {"env": "games:Zoo", "env_args": {"without": ["bird_0", "bird_1", "crab", "late"]}, **HERE}
    options = {"max_steps": 2400, "warmup_steps": 500}
    folder = hfo_marl.run_training(algorithm="td3", run_dir=tmp_path, **options, **snail)
    assert load_log(folder, table="evaluations")["eval_return"][-1] > 4.5


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "qmix", "prioritized": True, **DISCRETE_ZOO, **QUICK},
        {
            "algorithm": "dqn",
            "env": "games:Orchard",
            "frame_stack": 3,
            "exploration": "CE+EG",
            "refresh_intrinsic": True,
            **QUICK,
        },
        {
            "algorithm": "td3",
            "env": "games:Orchard",
            "frame_stack": 2,
            "central_critic": True,
            "piece_steps": 5,
            **QUICK,
        },
        {
            "algorithm": "mappo",
            "env": "games:Orchard",
            "grayscale": True,
            "frame_size": 7,
            "exploration": "RND",
            "steps_per_update": 128,
        },
    ],
    ids=lambda options: options["algorithm"],
)
def test_a_resume_restores_the_learner_exactly_and_the_logs_go_on(tmp_path, options, monkeypatch):
    folder = hfo_marl.run_training(max_steps=400, run_dir=tmp_path / "run", **options, **HERE)
    before, stopped, real_loop = load_log(folder), shutil.copytree(folder, tmp_path / "stopped"), loop.train
    (tmp_path / "restored/rank0").mkdir(parents=True)

    def saving_first(context, role, bar):
        Checkpoints(tmp_path / "restored/rank0").save(400, role._state(), {})
        return real_loop(context, role, bar)

    monkeypatch.setattr(loop, "train", saving_first)
    hfo_marl.run_training(resume=folder, max_steps=640)
    parts = ("networks/", "statistics/", "optimizers/", "judge/", *["learner/"] * (options["algorithm"] != "mappo"))
    np.testing.assert_equal(*(saved_arrays(one, 0, parts) for one in (tmp_path / "restored", stopped)))
    after, progress = load_log(folder), load_log(folder, table="progress")
    assert len(after["steps"]) > len(before["steps"])
    np.testing.assert_equal({name: column[: len(before["steps"])] for name, column in after.items()}, before)
    assert progress["updates"][-1] > load_log(stopped, table="progress")["updates"][-1] > 0
    assert after["intrinsic_reward"].any() == ("exploration" in options)
    env = games.Zoo(["snail"]) if options["env"] == "games:Zoo" else games.Orchard()
    assert own_loop(hfo_marl.load_policy(folder), env) >= 0


def test_two_ranks_are_data_parallel(tmp_path):
    options = "--env games:Zoo --env-workers 0 --steps-per-update 128 --max-steps 1000 --eval-every 0 --run-dir"
    assert "on 2 ranks (data-parallel)" in train(2, options, tmp_path, env=WITH_USERS).stdout
    np.testing.assert_equal(*(saved_arrays(tmp_path, rank, ("networks/", "statistics/")) for rank in (0, 5)))
    assert saved_arrays(tmp_path, 0, "statistics/seat1/observations/count").popitem()[1].any()
    assert load_log(tmp_path, table="progress")["updates"][-1] > 1
    assert not np.array_equal(*(load_log(tmp_path, rank)["team_return"] for rank in (0, 5)))


@pytest.mark.slow
def test_an_apex_actor_sends_each_groups_steps_and_gets_each_groups_weights(tmp_path):
    (tmp_path / "zoo.toml").write_text('env = "games:Zoo"\nenv_args = {without = ["snail"]}')
    options = "--algorithm vdn --no-one-group --topology apex --send-steps 100 --warmup-steps 200 --env-workers 0"
    quick = "--hidden 32-32 --batch-size 32 --critic-lr 3e-3 --discount 0.1 --eval-every 0 --stop-when updates>=300"
    train(
        2,
        "--config",
        tmp_path / "zoo.toml",
        options,
        quick,
        "--log-every 500 --run-dir",
        tmp_path / "run",
        env=WITH_USERS,
    )
    folder = tmp_path / "run"
    assert load_log(folder, table="progress")["total_steps"][-1] > load_log(folder)["steps"].sum() + 500
    # The actor's crab and late agent get 0.8 and 1 at random, and 3.3 and 1.6 at best with its epsilon.
    assert load_log(folder, 6)["episode_reward"][-150:].mean() > 2.5
    assert load_log(folder, 7)["episode_reward"][-150:].mean() > 1.3
    assert not checkpoints(folder, 4)


def test_a_sweep_plans_its_runs(tmp_path, capsys):
    command = "sweep --env CartPole-v1 games:Orchard --env-workers 0 --algorithm dqn ppo --dry-run --out"
    assert cli.main(flags(command, tmp_path)) == 0
    assert capsys.readouterr().out.count(": 1 rank(s)") == 4


def test_the_kaz_preset_has_one_cnn_on_three_grey_frames(tmp_path):
    options = {"max_steps": 3, "num_envs": 1, "replay_size": 2000, "env_workers": 0, "eval_episodes": 1}
    arguments = {"max_cycles": 3}
    folder = hfo_marl.run_training(
        preset="kaz-pixels", algorithm="dqn", env_args=arguments, run_dir=tmp_path, **options
    )
    policy = hfo_marl.load_policy(folder)
    (team,) = policy.spec.groups
    assert (team.seats, team.observations.shape) == (("archer_0", "archer_1", "knight_0", "knight_1"), (3, 84, 84))
    assert policy.network == "cnn"
    np.testing.assert_equal(policy.networks[0], policy.networks[3])
    assert hfo_marl.evaluate(folder, episodes=1)["steps"] == 3
    assert (
        config_for(parse_request(flags("--preset kaz-pixels --env-workers 0 --max-steps 9")).given, 1).run.max_seconds
        is None
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "games:with_spaces", "env_args": {"observations": "Text"}}, "has a Text in its observation space"),
        ({"env": "games:with_spaces", "env_args": {"actions": "unbounded"}}, "finite bounds"),
        ({"env": "games:Zoo", "env_args": {"keeper": 1}}, "failed to start: TypeError.*'keeper'"),
        ({"env": "games:Zoo", "algorithm": "dqn"}, "those of 'snail' have some. Use td3"),
        ({"env": "games:Zoo", "one_group": True}, "different Box actions"),
        ({"env": "games:Zoo", "network": "cnn"}, "cnn needs images"),
        ({"env": "games:Zoo", "frame_size": 8}, "are for images"),
        ({"env": "games:Zoo", "self_play": True}, "no pools"),
        ({"env": "games:Zoo", "backend": "served"}, "is for HFO, not --env games:Zoo"),
        ({"env": "games:Zoo", "game": "team-reward"}, "different games"),
        ({"env": "games:Orchard", "algorithm": "vdn", "share_weights": False}, "vdn cannot use --no-share-weights"),
        ({"env": "games:Orchard", "algorithm": "dqn", "replay_size": 1e12}, "GB more memory.*--replay-size"),
        ({"env": "games:Orchard", "frame_size": 4096, "frame_stack": 200}, "GB more memory"),
        ({"env": "games:Orchard", "frame_size": 84, "state_log_size": 5}, "up to 900 numbers"),
        ({"env": "games:Forest"}, "has no function or class Forest"),
        ({"env": "nowhere:Zoo"}, "needs the module nowhere"),
        ({"env": "CartPol-v1"}, "Did you mean.*CartPole"),
        ({"env": "classic/connect_four-v3"}, "take turns"),
        ({"env": "sisl/pursuit-v1"}, r"has no sisl/pursuit-v1. Give --env sisl/pursuit-v\d"),
        ({"env": "sisl/pursuer-v1"}, "Did you mean 'sisl/pursuit"),
        ({"env": "pettingzoo.sisl.pursuit_v1:parallel_env"}, "pettingzoo that is installed has no such module"),
        ({"env": "builtins:dict"}, "gave a dict"),
        ({"env": games.Zoo()}, "a function that makes the game"),
        ({"env": "games:Faulty", "env_args": {"always": "mask"}}, "`reset` must then give too"),
        ({"game": "env"}, "needs --env"),
        ({"env": "games:Faulty", "env_args": {"always": "nan"}}, "NaN or infinite, at step 1"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(HfoMarlError, match=message):
        hfo_marl.run_training(run_dir=tmp_path / "run", env_workers=0, **options)
    assert not contents(tmp_path)


def test_a_group_that_never_plays_keeps_no_other_from_learning(tmp_path, monkeypatch):
    monkeypatch.setattr(games.Zoo, "step", lambda zoo, actions: ({}, {}, dict.fromkeys(actions, True), {}, {}))
    hfo_marl.run_training(algorithm="dqn", max_steps=200, run_dir=tmp_path, **DISCRETE_ZOO, **QUICK, **HERE)
    assert [np.isfinite(load_log(tmp_path, seat)["critic_loss"][-1]) for seat in (0, 2)] == [True, True]


def test_an_atari_game_is_found_by_its_old_id_and_seeded_once(monkeypatch):
    ale = pytest.importorskip("ale_py")
    seeds, reset = [], ale.env.AtariEnv.reset
    monkeypatch.setattr(
        ale.env.AtariEnv, "reset", lambda env, **given: seeds.append(given["seed"]) or reset(env, **given)
    )
    assert EnvTask(EnvOptions("PongNoFrameskip-v4", frame_size=8)).spec.first_group.observations.shape == (
        3,
        8,
        8,
    )  # by a worker
    task = EnvTask(EnvOptions("PongNoFrameskip-v4", frame_size=8, env_workers=0), most_steps=1)
    seeds.clear()
    with contextlib.closing(task.open(1, [0], None, None)) as game:
        for _ in range(2):
            game.step(np.zeros((1, 1, 1)))
    assert [seed is None for seed in seeds] == [False, True, True]


def test_a_registered_game_that_takes_no_render_mode_is_replayed_by_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Blank-v0", gymnasium.envs.registration.EnvSpec("Blank-v0", games.Blank))
    folder = hfo_marl.run_training(env="Blank-v0", max_steps=16, run_dir=tmp_path / "run", **HERE)
    assert cli.main(flags("replay", folder, "--env-workers 0 --episodes 1 --out", tmp_path / "a.gif")) == 0
    assert Image.open(tmp_path / "a.gif").size == (256, 256)


def test_the_masks_of_a_games_method_hold_in_training_and_in_a_users_loop(tmp_path):
    folder = hfo_marl.run_training(env="games:Forbidding", max_steps=320, run_dir=tmp_path, **HERE)
    policy, env = hfo_marl.load_policy(folder), games.Forbidding()
    for seed in range(9):
        seen, _ = env.reset(seed=seed)
        assert policy.act(seen, {"action_mask": env.action_masks()}) != env.rain
    with pytest.raises(ValueError, match=r"needs what the game's `action_masks\(\)` gives"):
        policy.act(seen)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "mappo", "steps_per_update": 64, "num_envs": 8},
        {"algorithm": "qmix", **QUICK, "steps_per_update": 4},
        {"algorithm": "qmix", "network": "gru", "gru_size": 4, "hidden": "8", **QUICK, "steps_per_update": 4},
    ],
    ids=["mappo", "qmix", "qmix with memory"],
)
def test_qmix_and_mappo_read_the_state(tmp_path, options):
    """Without it, their squared error could not fall below the prize's variance, which is 1."""
    hfo_marl.run_training(env="games:Hidden", max_steps=600, critic_lr=5e-3, run_dir=tmp_path, **options, **HERE)
    assert np.nanmean(load_log(tmp_path)["critic_loss"][-70:]) < 0.02


def test_a_missing_package_names_the_extra(tmp_path, monkeypatch):
    (tmp_path / "pygame.py").write_text("raise ModuleNotFoundError(name='pygame')")
    monkeypatch.syspath_prepend(tmp_path)  # a worker takes its trainer's path
    with pytest.raises(ValueError, match=r"needs the package pygame.* pip install '\.\[games\]'"):
        hfo_marl.run_training(preset="kaz-pixels", run_dir=tmp_path / "run")


@pytest.mark.parametrize("game", [{"game": "cue-recall"}, {"env": "games:Faulty", "env_workers": 0}])
def test_a_policy_that_sees_its_reward_must_be_given_it_after_its_first_step(tmp_path, game):
    options = {"algorithm": "r2d2", "max_steps": 8, "eval_episodes": 1, "replay_size": 2000, "gru_size": 4}
    team = hfo_marl.load_policy(hfo_marl.run_training(run_dir=tmp_path, **options, **game))
    seen = np.zeros(team.spec.row_size, np.float32)
    for policy, keyword in ((team, "rewards"), (team[0], "reward")):
        for _ in range(2):
            team.reset()
            policy.act(seen)
            with pytest.raises(ValueError, match="sees its last reward"):
                policy.act(seen)
            policy.act(seen, **{keyword: 0.0})


def test_a_loaded_policy_that_was_trained_on_saves_its_new_weights(tmp_path):
    team, seen = hfo_marl.load_policy("2v0"), np.random.default_rng(0).uniform(-1, 1, (9, 68)).astype(np.float32)
    before, actor = team[0].moves(seen), team[0].actor
    actor(torch.from_numpy(team[0].encoder(seen).inputs)).square().mean().backward()
    torch.optim.Adam(actor.parameters(), lr=0.01).step()
    team.save(tmp_path / "tuned.npz")
    saved = hfo_marl.load_policy(tmp_path / "tuned.npz")
    np.testing.assert_array_equal(saved[0].moves(seen), team[0].moves(seen))
    assert not np.allclose(saved[0].moves(seen), before)
    assert saved.networks[0].keys() == saved.networks[1].keys()


@pytest.mark.parametrize("changes_actions", [False, True])
def test_masks_are_read_through_a_wrapper_unless_it_changes_the_actions(changes_actions):
    class Masked(gymnasium.Wrapper):
        def action_masks(self):
            return np.array([True, False])

    def wrapped():
        game = Masked(gymnasium.make("CartPole-v1"))
        swapped = gymnasium.wrappers.TransformAction(game, lambda action: 1 - action, game.action_space)
        return swapped if changes_actions else gymnasium.wrappers.TimeLimit(game, 5)

    assert task_for(config_for({"env": named(wrapped)}, 1)).spec.first_group.actions.masked != changes_actions
    cached_description.cache_clear()
