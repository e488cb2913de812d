"""What each built-in reward pays, and to whom."""

import numpy as np
import pytest

import hfo_marl
from hfo_marl.game import features, rules

PER_METRE = 2 / features.MAX_DISTANCE
STAND, DASH = (0, np.zeros(5)), (0, [100, 0, 0, 0, 0])


def rewards(env, ball, positions, *steps):
    env.reset(options={"ball": ball, "players": [[x, y, 0, 0, 0, 8000, 1, 1] for x, y in positions]})
    return np.array([list(env.step(dict(zip(env.agents, step, strict=True)))[1].values()) for step in steps])


@pytest.fixture
def env():
    return hfo_marl.parallel_env(deterministic=True)


def test_nearing_the_ball_pays_only_while_nobody_else_is_on_it(env):
    assert rewards(env, [30, 0, 0, 0], [(10, 0), (10, 20)], (DASH, STAND))[0] == pytest.approx(
        [0.6 * PER_METRE, 0], abs=1e-6
    )
    assert rewards(env, [30, 0, 0, 0], [(10, 0), (30, 0.8)], (DASH, STAND))[0, 0] == 0


def test_the_first_touch_pays_once_in_every_episode():
    env = hfo_marl.parallel_env(offense_agents=1, deterministic=True, frames_per_trial=4)
    for _ in range(2):
        assert rewards(env, [20.8, 0, 0, 0], [(20, 0)], *[[STAND]] * 3)[:, 0] == pytest.approx([1, 0, 0])


def test_advancing_the_ball_pays_its_holder_and_a_fifth_to_an_earlier_one(env):
    paid = rewards(env, [20, 0, 0.5, 0], [(20, 0.6), (22.4, 0.6)], *[(STAND, STAND)] * 6)
    last_roll = 0.5 * 0.94**5
    assert paid[-1, 0] == pytest.approx(3 * last_roll * PER_METRE / 5, abs=1e-6)
    assert paid[-1, 1] == pytest.approx(3 * last_roll * PER_METRE, abs=0.3 * PER_METRE)


@pytest.mark.parametrize(("kind", "paid"), [("shaped", 5), ("sparse", 1)])
def test_a_goal_pays_everyone(kind, paid):
    env = hfo_marl.parallel_env(deterministic=True, reward=kind)
    assert rewards(env, [52, 0, 1, 0], [(10, 0), (10, 20)], (STAND, STAND))[0] == pytest.approx([paid] * 2, abs=0.03)


@pytest.mark.parametrize(("y", "metres_paid_back"), [(12, np.hypot(7.5, 12) - np.hypot(4, 12)), (0, 0)])
def test_possession_takes_back_the_progress_of_a_shot_that_misses(y, metres_paid_back):
    # The miss ends its episode 4 m behind the goal line.
    totals = {"shaped": 0.0, "possession": 0.0}
    for kind in totals:
        env = hfo_marl.parallel_env(offense_agents=1, deterministic=True, reward=kind)
        totals[kind] = rewards(env, [45, y, 0, 0], [(44.5, y)], [(2, [0, 0, 0, 100, 0])]).sum()
        while env.agents:
            totals[kind] += sum(env.step(dict.fromkeys(env.agents, STAND))[1].values())
    assert totals["shaped"] - totals["possession"] == pytest.approx(3 * metres_paid_back * PER_METRE, abs=0.005)


def test_sparse_pays_nothing_else():
    env = hfo_marl.parallel_env(reward="sparse")
    assert not rewards(env, [20.8, 0, 0, 0], [(20, 0), (5, 0)], ((2, [0, 0, 0, 100, 0]), DASH), (DASH, DASH)).any()


def test_high_level_features_give_the_same_rewards():
    steps = [((2, [0, 0, 0, 30, 20]), DASH), *[(DASH, DASH)] * 5]
    low, high = (
        rewards(
            hfo_marl.parallel_env(deterministic=True, feature_set=level), [20.8, 0, 0, 0], [(20, 0), (9, 5)], *steps
        )
        for level in ("low", "high")
    )
    assert low.any()
    np.testing.assert_allclose(high, low, atol=1e-4)


@pytest.mark.parametrize(("kind", "scale"), [("shaped", 5), ("sparse", 1)])
@pytest.mark.parametrize(("ball", "result"), [([52, 0, 1, 0], -1), ([30, 34.5, 0, 0], 1), ([45, 19.5, 0, 0], 1)])
def test_a_defender_pays_for_a_goal_and_gains_by_a_ball_that_is_out_or_captured(kind, scale, ball, result):
    teams = {"offense_agents": 1, "defense_agents": 1, "agent_play_goalie": True, "feature_set": "high"}
    env = hfo_marl.parallel_env(deterministic=True, reward=kind, **teams)
    paid = rewards(env, ball, [(10, 0), (45, 20)], (STAND, (0, np.zeros(6))))
    assert paid[0, 1] == pytest.approx(scale * result, abs=0.06)


def passing_rewards(ball, positions, *steps, **keywords):
    """[step, attacker], after the first step, which has nothing to be compared with."""
    env = hfo_marl.parallel_env(offense_agents=3, deterministic=True, reward="passing", **keywords)
    paid = rewards(env, ball, positions, [STAND] * 3, *steps)
    assert not paid[0].any()
    return paid[1:]


def test_passing_pays_all_for_the_approach_of_the_nearest_and_nobody_for_following():
    paid = passing_rewards([30, 0, 0, 0], [(20, 0), (10, 0), (5, 9)], (STAND, DASH, DASH), (DASH, STAND, STAND))
    np.testing.assert_allclose(paid, [[0] * 3, [0.6 * PER_METRE] * 3], atol=1e-5)


@pytest.mark.parametrize("feature_set", ["low", "high"])
@pytest.mark.parametrize(("receiver", "direction"), [(27.5, 0), (36, 0), (12, 180)])
def test_passing_pays_more_for_new_ground_that_a_pass_gains(feature_set, receiver, direction):
    env = hfo_marl.parallel_env(deterministic=True, reward="passing", feature_set=feature_set)
    kick = (2, [0, 0, 0, 60, direction])
    paid = rewards(env, [20, 0, 0, 0], [(20, 0.7), (receiver, 0.7)], (STAND, STAND), (kick, STAND)).sum(axis=0)
    x, speed = 20.0, 0.027 * 60 * (1 - 0.5 / 4 - 0.45 / 4) * np.sign(receiver - 20)
    while np.hypot((x := x + speed) - receiver, 0.7) > rules.REACH:
        paid += list(env.step(dict.fromkeys(env.agents, STAND))[1].values())
        speed *= rules.BALL_DECAY
    for_the_way = (3 * (x - 20) + 0.7 - np.hypot(x - receiver, 0.7)) * PER_METRE
    assert paid == pytest.approx([for_the_way + 0.05 * np.clip(x - 20, 0, 10)] * 2, abs=2e-3)


def test_passing_pays_nothing_for_the_way_of_a_ball_that_is_lost():
    env = hfo_marl.parallel_env(offense_agents=1, deterministic=True, reward="passing")
    total = rewards(env, [30, 9, 0, 0], [(29.3, 9)], [STAND], [(2, [0, 0, 0, 100, 0])]).sum()
    most = total
    while env.agents:
        total += sum(env.step(dict.fromkeys(env.agents, STAND))[1].values())
        most = max(most, total)
    assert most > 0.3
    assert total == pytest.approx(0, abs=1e-4)
