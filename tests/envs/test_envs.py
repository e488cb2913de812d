"""The environments with their defaults: the libraries' contracts, seeds, starts, ends and resets."""

import copy
import pickle
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import run
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.test.state_test import state_test
from pettingzoo.utils import parallel_to_aec

import hfo_marl
from hfo_marl.config.requests import parse_request
from hfo_marl.game import rules
from hfo_marl.game.spec import spec_of
from hfo_marl.training.planning.resolve import config_for

STAND = (0, np.zeros(5))
START = {"ball": [20.5, 0, 0, 0], "players": [[20, 0, 0, 0, 0, 8000, 1, 1]]}


def test_masks_and_state_are_at_hand_in_every_form():
    settings = {"scenario": "1v0", "action_form": "discrete"}
    alone, turns = gymnasium.make("hfo_marl:HFO-v0", **settings), hfo_marl.env(**settings)
    with pytest.raises(gymnasium.error.ResetNeeded):
        alone.step(0)
    _, info = alone.reset(seed=0)
    turns.reset(seed=0)
    assert alone.action_masks().tolist() == turns.action_masks()["offense_11"].tolist() == info["action_mask"].tolist()
    np.testing.assert_array_equal(alone.state(), turns.state())


def test_a_list_of_seeds_seeds_each_match_as_a_lone_one():
    envs, unseeded = (gymnasium.make_vec("hfo_marl:HFO-v0", 3, seed=1) for _ in range(2))
    observations, alone = envs.reset(seed=[7, None, 0])[0], gymnasium.make("hfo_marl:HFO-v0")
    np.testing.assert_array_equal(
        observations, [alone.reset(seed=7)[0], unseeded.reset()[0][1], alone.reset(seed=0)[0]]
    )
    with pytest.raises(hfo_marl.HfoMarlError, match="each of the 3"):
        envs.reset(seed=[1, 2])


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_gymnasiums_checks_pass():
    check_env(gymnasium.make("hfo_marl:HFO-v0", render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize("settings", [{}, {"offense_agents": 3, "defense_npcs": 2}])
def test_pettingzoos_checks_pass(settings):
    parallel_api_test(hfo_marl.parallel_env(**settings), num_cycles=300)
    parallel_seed_test(lambda: hfo_marl.parallel_env(**settings))
    state_test(parallel_to_aec(hfo_marl.parallel_env(**settings)), hfo_marl.parallel_env(**settings))


def test_agents_are_in_joining_order():
    assert hfo_marl.parallel_env(3).possible_agents == ["offense_7", "offense_8", "offense_11"]


def test_a_chosen_start_is_played_in_upstreams_units():
    env = hfo_marl.parallel_env(offense_agents=1, deterministic=True)
    env.reset(options=START)
    env.step({"offense_11": (2, [0, 0, 0, 100, 90])})
    kicked = 2.7 * (1 - (0.5 - 0.385) / 0.7 / 4)
    np.testing.assert_allclose(env.state()[:6], [20.5, kicked, 0, 0.94 * kicked, 20, 0], atol=1e-5)


def test_a_time_out_truncates_and_a_goal_terminates():
    env = gymnasium.make("hfo_marl:HFO-v0", frames_per_trial=3)
    env.reset(seed=0)
    env.step(STAND)
    *_, terminated, truncated, info = env.step(STAND)
    assert (terminated, truncated, info["status"]) == (False, True, rules.OUT_OF_TIME)
    env.reset(options={**START, "ball": [52, 0, 2, 0]})
    *_, terminated, truncated, info = env.step(STAND)
    assert (terminated, truncated, info["status"]) == (True, False, rules.GOAL)


def test_the_vector_env_resets_on_the_step_after_an_end():
    envs = gymnasium.make_vec("hfo_marl:HFO-v0", 3, frames_per_trial=3, render_mode="rgb_array")
    assert type(envs).__name__ == "HalfFieldVectorEnv"
    envs.reset(seed=0)
    steps = [envs.step(envs.action_space.sample()) for _ in range(5)]
    assert [step[3].all() for step in steps] == [False, True, False, False, True]
    assert not steps[2][1].any()
    assert all(step[0] in envs.observation_space for step in steps)
    assert envs.render()[0].shape[2] == 3


@pytest.mark.parametrize("action", [(0, [np.nan] * 5), (3, np.zeros(5)), (0.5, np.zeros(5)), (0, [1, 2]), 1, (0, "a")])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = hfo_marl.parallel_env()
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(ValueError, match="action"):
        env.step({"offense_7": (0, np.full(5, 50)), "offense_11": action})
    np.testing.assert_array_equal(env.state(), before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"offense_agents": 11}, "between 0 and 10"),
        ({"frames_per_trail": 5}, "frames_per_trial"),
        ({"offense_agents": 0, "offense_npcs": 1}, "offense_agents or defense_agents"),
        ({"ball_x_min": np.nan}, "ball_x_min"),
        ({"scenario": "2v1", "defense_npcs": 2}, "does not fit"),
        ({"action_form": "flat"}, "tuple, box, discrete"),
        ({"action_set": "mid", "action_form": "discrete"}, "no discrete form"),
        ({"action_set": "high", "action_form": "tuple"}, "no parameters"),
        ({"kicks": "aimed"}, "needs action_form"),
        ({"kicks": "aimed", "action_form": "box", "feature_set": "high"}, "low feature_set"),
        ({"reward": dict}, "subclass"),
        ({"reward": "no_such_module:Reward"}, "Cannot import"),
        ({"max_cycles": 0}, "positive"),
        ({"backend": "upstream"}, "builtin, served, hfo"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        hfo_marl.parallel_env(**settings)


@pytest.mark.starts_processes
def test_the_environments_import_no_torch():
    run(
        [
            sys.executable,
            "-c",
            "import sys, hfo_marl; hfo_marl.batched_env; hfo_marl.env(inputs='compact').reset();"
            "assert 'torch' not in sys.modules",
        ]
    )


@pytest.mark.parametrize("text", ["--scenario 3v1 --offense-npcs 1", "--scenario 3v1-near --offense-agents 2"])
def test_an_environment_plays_the_match_that_training_does(text):
    given = parse_request(text.split()).given
    env, trained = hfo_marl.parallel_env(**given), config_for(given, 2).lineup.scenario
    assert (len(env.possible_agents), env.observation_space("offense_7").shape) == (
        2,
        spec_of(trained).first_group.observations.shape,
    )


@pytest.mark.parametrize(
    ("settings", "ball_x"), [({"ball_x_min": 0.6}, 31.5), ({"ball_x_min": 1.1, "ball_x_max": 1.2}, 52.5)]
)
def test_the_balls_range_and_the_time_limit_are_clipped_as_upstreams_are(settings, ball_x):
    env = hfo_marl.parallel_env(1, frames_per_trial=1, **settings)
    env.reset(seed=0)
    assert env.state()[0] == ball_x
    assert env.step({"offense_11": STAND})[3] == {"offense_11": True}


def vector_of(count, action):
    return np.full(count, action[0]), np.tile(np.float32(action[1]), (count, 1))


@pytest.mark.parametrize("ignored", [(1, [0, 0, 90, 0, 0]), (7, [np.nan] * 5)])
def test_the_vector_env_ignores_the_action_after_an_end(ignored):
    envs, alone = (make("hfo_marl:HFO-v0", frames_per_trial=2) for make in (gymnasium.make_vec, gymnasium.make))
    for env, action in ((envs, vector_of(1, STAND)), (alone, STAND)):
        env.reset(seed=0)
        assert env.step(action)[3]
    np.testing.assert_array_equal(envs.step(vector_of(1, ignored))[0][0], alone.reset()[0])


@pytest.mark.parametrize("seed", [None, 5])
def test_a_reset_mask_leaves_the_other_environments_alone(seed):
    reset, untouched = (gymnasium.make_vec("hfo_marl:HFO-v0", 3) for _ in range(2))
    for envs in (reset, untouched):
        envs.reset(seed=0)
    reset.reset(seed=seed, options={"reset_mask": np.array([False, True, False])})
    first, second = (envs.step(vector_of(3, (0, [100, 0, 0, 0, 0])))[0] for envs in (reset, untouched))
    assert (first == second).all(axis=1).tolist() == [True, False, True]


def test_a_refused_reset_changes_nothing():
    env = hfo_marl.parallel_env()
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(ValueError, match="players"):
        env.reset(options=START)
    np.testing.assert_array_equal(env.state(), before)


def test_the_vector_env_takes_a_time_limit():
    envs = gymnasium.make_vec("hfo_marl:HFO-v0", 2, max_episode_steps=3)
    envs.reset(seed=0)
    assert [envs.step(vector_of(2, STAND))[3].all() for _ in range(7)] == [0, 0, 1, 0, 0, 0, 1]


def test_a_wrapper_that_writes_into_the_metadata_reaches_no_other_environment():
    gymnasium.make("hfo_marl:HFO-v0").unwrapped.metadata["autoreset_mode"] = "as Gymnasium 1.1 does"
    assert "autoreset_mode" not in gymnasium.make("hfo_marl:HFO-v0").metadata


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_its_original_does(clone):
    env = hfo_marl.parallel_env(1, 1, frames_per_trial=20)
    env.reset(seed=3)

    def play(env):
        steps = [env.step({"offense_11": (0, [80, 0, 0, 0, 0])}) if env.agents else env.reset() for _ in range(30)]
        return steps, env.state()

    play(env)
    twin = clone(env)
    np.testing.assert_equal(play(twin), play(env))


@pytest.mark.parametrize(
    "imports",
    ["hfo_marl, gymnasium", "gymnasium, hfo_marl", "hfo_marl, importlib; importlib.reload(hfo_marl); import gymnasium"],
)
@pytest.mark.starts_processes
def test_the_id_is_registered_in_either_order_of_imports(imports):
    run([sys.executable, "-W", "error", "-c", f"import {imports}; gymnasium.spec('HFO-v0')"])
