"""The environments beyond their defaults: both sides, every set and form, batches, servers and other libraries."""

import copy
import os
import tempfile
import warnings

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, max_cycles_test, parallel_api_test, parallel_seed_test, seed_test

import hfo_marl
from hfo_marl.game import high_features, rules
from hfo_marl.game.rewards import Reward, SparseReward

BOTH_SIDES = {"scenario": "2v2-near", "defense_agents": 1, "frames_per_trial": 30}
KEEPER = {"offense_npcs": 1, "defense_agents": 1, "agent_play_goalie": True, "feature_set": "high"}
FORMS = [
    {"action_form": "tuple", "defense_feature_set": "high", "fullstate": False},
    {"action_form": "box", "inputs": "compact", "kicks": "aimed"},
    {"action_form": "discrete", "feature_set": "high", "inputs": "compact", "fullstate": False},
    {"action_set": "mid", "feature_set": "high", "fullstate": False},
    {"action_set": "mid", "action_form": "box"},
    {"action_set": "high", "feature_set": "high", "defense_team": "helios"},
    {"action_set": "high", "action_form": "box"},
]


def start(ball, *places):
    return {"ball": [*ball, 0, 0], "players": [[x, y, 0, 0, body, 8000, 1, 1] for x, y, body in places]}


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on style, such as one space for all agents
@pytest.mark.parametrize("settings", FORMS, ids=str)
def test_the_libraries_checks_pass(settings):
    parallel_api_test(hfo_marl.parallel_env(**BOTH_SIDES, **settings), num_cycles=40)
    parallel_seed_test(lambda: hfo_marl.parallel_env(**BOTH_SIDES, **settings), num_cycles=20)
    api_test(hfo_marl.env(**BOTH_SIDES, **settings), num_cycles=40)
    seed_test(lambda: hfo_marl.env(**BOTH_SIDES, **settings), num_cycles=20)
    check_env(gymnasium.make("hfo_marl:HFO-v0", scenario="1v1", **settings).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("settings", FORMS, ids=str)
def test_a_batch_stays_in_its_spaces_and_its_first_match_is_the_parallel_env(settings):
    batch, alone = hfo_marl.batched_env(32, **BOTH_SIDES, **settings), hfo_marl.parallel_env(**BOTH_SIDES, **settings)
    assert batch.agents == alone.possible_agents == ["offense_7", "offense_11", "defense_2"]
    for index, agent in enumerate(batch.agents):
        batch.action_space(agent).seed(index)
    for env in (batch, alone):
        env.reset(seed=0)
    for _ in range(35):
        actions = {agent: batch.action_space(agent).sample() for agent in batch.agents}
        observations, rewards, *_ = batch.step(actions)
        assert all(observations[agent] in batch.observation_space(agent) for agent in batch.agents)
        first = {
            name: (action[0][0], action[1][0]) if isinstance(action, tuple) else action[0]
            for name, action in actions.items()
        }
        expected = alone.step(first)[:2] if alone.agents else (alone.reset()[0], dict.fromkeys(actions, 0))
        for arrays, values in zip((observations, rewards), expected, strict=True):
            np.testing.assert_equal({agent: array[0] for agent, array in arrays.items()}, values)


def test_a_lone_keeper_is_blamed_for_a_goal():
    assert hfo_marl.parallel_env(**KEEPER).possible_agents == ["defense_1"]
    env = gymnasium.make("hfo_marl:HFO-v0", **KEEPER, reward="sparse")
    env.reset(seed=0, options={**start((0, 0), (52, -6, 0), (10, 0, 0)), "ball": [52, 5, 2, 0]})
    _, *result, info = env.step((0, np.zeros(6)))
    assert (*result, info["status"]) == (-1, True, False, rules.GOAL)


def test_masks_follow_the_ball_and_a_masked_action_does_nothing():
    env = hfo_marl.parallel_env(feature_set="high", action_set="high", deterministic=True)
    _, infos = env.reset(options=start((40.5, 0), (40, 0, 0), (30, 10, 0)))
    masks = [infos[agent]["action_mask"] for agent in env.agents]
    assert masks[0].dtype == np.int8
    assert [mask.tolist() for mask in masks] == [[0, 1, 1, 0, 0, 0, 0, 1], [1, 0, 0, 1, 1, 0, 1, 0]]
    np.testing.assert_array_equal(env.action_masks()["offense_11"], masks[1])
    env.step({"offense_7": 6, "offense_11": 1})  # nothing, and a shot without the ball
    np.testing.assert_array_equal(env.state()[:4], [40.5, 0, 0, 0])


@pytest.mark.parametrize("y", [-10, 10])
@pytest.mark.parametrize(
    ("settings", "shot"),
    [
        ({"action_form": "discrete"}, 13),
        ({"action_form": "discrete", "kicks": "aimed", "inputs": "compact"}, 18),
        ({"action_form": "box", "feature_set": "high"}, [0, 0, 1, 0, 0, 0, 0, 1, 0]),
        ({"action_form": "box", "kicks": "aimed"}, [0, 0, 0, 1, 0] + [0] * 10),
    ],
)
def test_a_flat_forms_shot_goes_at_the_goal_whichever_way_the_body_faces(settings, shot, y):
    env = gymnasium.make("hfo_marl:HFO-v0", deterministic=True, **settings).unwrapped
    env.reset(options=start((42.5, y), (42, y, 70)))
    env.step(shot)
    assert np.degrees(np.arctan2(env.state()[3], env.state()[2])) == pytest.approx(-4.5 * y, abs=1.5)


@pytest.mark.parametrize(
    ("settings", "action", "sign"),
    [
        ({"action_form": "discrete"}, 4, -1),
        ({}, (0, [100, 90, 0, 0, 0]), 1),
    ],
)
def test_compact_inputs_are_mirrored_with_the_flat_forms_actions_only(settings, action, sign):
    env, seen, gone = gymnasium.make("hfo_marl:HFO-v0", deterministic=True, inputs="compact", **settings), [], []
    for y in (10, -10):
        seen.append(env.reset(options=start((30, y), (20, y, 0)))[0][2:])  # one of the first may say which side
        for _ in range(6):
            env.step(action)
        gone.append(env.unwrapped.state()[5] - y)
    assert np.allclose(*seen, atol=1e-4) == (sign < 0)
    assert gone[0] > 0.1
    assert gone[1] == pytest.approx(sign * gone[0], abs=1e-3)


def test_the_box_form_passes_over_a_kind_that_can_do_nothing():
    env = gymnasium.make("hfo_marl:HFO-v0", action_form="box", deterministic=True).unwrapped
    env.reset(options=start((30, 0), (20, 0, 0)))
    env.step([0, -1, 1, 1, 0, 0, 0, 1, 0])
    assert env.state()[4] == pytest.approx(20.6)


@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [("discrete", 0, bad) for bad in (-1, 26, 0.5, np.nan, (0, np.zeros(5)), None)]
    + [("box", np.zeros(9), bad) for bad in (np.full(14, 1.1), np.full(14, np.nan), np.zeros(9), 0)],
)
def test_one_sides_bad_action_is_refused_and_changes_nothing(form, good, bad):
    settings = {"scenario": "1v1", "defense_agents": 1, "action_form": form}
    env, turns = hfo_marl.parallel_env(**settings), hfo_marl.env(**settings)
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(ValueError, match="action"):
        env.step({"offense_11": good, "defense_1": bad})
    np.testing.assert_array_equal(env.state(), before)
    turns.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        turns.step("left")
    assert turns.agent_selection == "offense_11"


def test_the_state_is_cut_off_at_its_bounds():
    env = hfo_marl.parallel_env(1)
    env.reset(options=start((20, 5), (-900, 40, 270)))
    assert env.state() in env.state_space
    np.testing.assert_array_equal(env.state(), [20, 5, 0, 0, -52.5, 40, 0, 0, -90, 8000, 1, 1])


class Age(Reward):
    memory_size = 1

    def compute(self, step):
        self.memory += 1
        return self.memory[:, 0] * (-1 if step.defends else 1)


@pytest.mark.parametrize("reward", [Age, f"{__name__}:Age"])
def test_a_users_reward_forgets_an_episode_that_max_cycles_cut_short(reward):
    env = hfo_marl.batched_env(2, scenario="1v1", defense_agents=1, action_form="discrete", reward=reward, max_cycles=2)
    env.reset(seed=0)
    steps = [env.step(dict.fromkeys(env.agents, (0, 0))) for _ in range(5)]
    assert [step[1]["offense_11"][1] for step in steps] == [1, 2, 0, 1, 2]
    assert [step[1]["defense_1"][0] for step in steps] == [-1, -2, 0, -1, -2]
    assert [step[3]["defense_1"].all() for step in steps] == [0, 1, 0, 0, 1]
    max_cycles_test(hfo_marl)


def test_the_vector_env_shows_masks():
    envs = gymnasium.make_vec("hfo_marl:HFO-v0", 3, action_form="discrete")
    info = envs.reset(options=start((30, 0), (20, 0, 0)))[1]
    assert info["action_mask"].tolist() == envs.action_masks().tolist() == [[1] * 13 + [0] * 9] * 3


def test_without_a_display_the_human_mode_says_so(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(ValueError, match="rgb_array"):
        gymnasium.make("hfo_marl:HFO-v0", render_mode="human")


@pytest.mark.skipif("DISPLAY" not in os.environ, reason="there is no display")
def test_the_human_mode_opens_a_window():
    env = gymnasium.make("hfo_marl:HFO-v0", render_mode="human", action_form="discrete")
    env.reset()
    env.step(0)
    assert env.unwrapped._batch._window._root.winfo_viewable()
    copy.deepcopy(env).close()
    env.close()


def test_a_server_plays_both_sides_and_ends_with_its_environment(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    settings = KEEPER | {"offense_npcs": 0, "offense_agents": 1, "frames_per_trial": 8, "reward": SparseReward}
    earlier = set(psutil.Process().children(recursive=True))
    env = hfo_marl.parallel_env(**settings, action_form="discrete", backend=backend, render_mode="rgb_array")
    try:
        env.reset(seed=0)
        started = set(psutil.Process().children(recursive=True)) - earlier
        env.step(dict.fromkeys(env.agents, 0))
        observations, _ = env.reset()  # in mid-episode
        assert observations["defense_1"][high_features.X] == pytest.approx(-5 / 6, abs=0.02)  # back in its goal
        assert (env.render() == (0x3D, 0x5A, 0xF1)).all(axis=2).any()  # the defense's colour
        steps = [env.step(dict.fromkeys(env.agents, 0)) for _ in range(7)]
        assert (steps[-1][3]["offense_11"], steps[-1][4]["defense_1"]["status"]) == (True, rules.OUT_OF_TIME)
        for refused in (env.state, lambda: copy.deepcopy(env), lambda: env.reset(options=start((0, 0)))):
            with pytest.raises(ValueError, match="backend='builtin'"):
                refused()
    finally:
        env.close()
    assert started
    assert not psutil.wait_procs(started, timeout=5)[1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "settings", [form for form in FORMS if form.get("action_form") in ("box", "discrete")] + FORMS[5:6]
)
def test_torchrls_check_passes(settings):
    with warnings.catch_warnings(action="ignore"):
        envs = pytest.importorskip("torchrl.envs")
        env = envs.PettingZooWrapper(hfo_marl.parallel_env(**BOTH_SIDES, **settings), return_state=True)
        envs.check_env_specs(env)
        env.rollout(40, break_when_any_done=False)
    assert (("defense", "action_mask") in env.observation_keys) == (settings.get("action_form") != "box")
