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
from hfo_marl.game import rules

STAND = (0, np.zeros(5))
START = {"ball": [20.5, 0, 0, 0], "players": [[20, 0, 0, 0, 0, 8000, 1, 1]]}


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_gymnasiums_checks_pass():
    check_env(gymnasium.make("hfo_marl:HFO-v0", render_mode="rgb_array").unwrapped)


@pytest.mark.filterwarnings("ignore:.*infinity")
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
    assert env.step(STAND)[2:] == (False, True, {"status": rules.OUT_OF_TIME})
    env.reset(options={**START, "ball": [52, 0, 2, 0]})
    assert env.step(STAND)[2:] == (True, False, {"status": rules.GOAL})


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
        ({"defense_agents": 1}, "not simulated"),
        ({"ball_x_min": 0.5}, "ball_x_max"),
        ({"fullstate": False}, "partial view"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        hfo_marl.parallel_env(**settings)


def test_the_environments_import_no_torch():
    run(
        [
            sys.executable,
            "-c",
            "import sys, hfo_marl; hfo_marl.parallel_env().reset(); assert 'torch' not in sys.modules",
        ]
    )
