import sys

import numpy as np
import pytest
from helpers import run
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hfo_marl.replay import episodes
from hfo_marl.replay.batch import RewardMix
from hfo_marl.replay.buffer import ReplayBuffer
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.priorities import Priorities

LAYOUT = Layout(agents=2, features=3, action_size=3, with_teammates=True)
EXTRINSIC, BOTH = RewardMix(1.0, 0.0, 0), RewardMix(1.0, 1.0, 0)


def episode(number, rewards, intrinsic=0.0, truncated=False, tail=0.0):
    """Observations and actions both say (episode, step, agent)."""
    rows = LAYOUT.empty(len(rewards) + 1)
    for agent in range(2):
        labels = [(number, step, agent) for step in range(len(rows))]
        LAYOUT.observations(rows)[:, agent] = LAYOUT.actions(rows)[:, agent] = labels
        rows[:-1, agent, episodes.REWARD], rows[:-1, agent, episodes.INTRINSIC] = rewards, intrinsic
    rows[-1, :, episodes.TRUNCATED], rows[-1, :, episodes.TAIL_VALUE] = truncated, tail
    episodes.write_returns(rows, 0.5)
    return rows


def replay(capacity=50, learned_from=(0, 1), **keywords):
    return ReplayBuffer(LAYOUT, capacity, learned_from, 0.5, np.random.default_rng(0), **keywords)


def by_step(stored, n_step, mix=EXTRINSIC):
    buffer = replay()
    buffer.add(stored)
    batch = buffer.sample(200, n_step, mix)
    rows = np.unique(batch.observations[:, 1], return_index=True)[1]
    return batch.rewards[rows].tolist(), batch.discounts[rows].tolist(), batch.returns[rows].tolist()


def test_targets_bootstrap_in_the_game_and_not_past_its_end():
    assert by_step(episode(0, [1, 2, 4]), 2) == ([2, 4, 4], [0.25, 0, 0], [3, 4, 4])


def test_a_time_out_bootstraps_and_completes_its_return():
    assert by_step(episode(0, [1, 2, 4], truncated=True, tail=8), 2) == ([2, 4, 4], [0.25, 0.25, 0.5], [4, 6, 8])


def test_the_monte_carlo_return_has_the_intrinsic_reward_when_the_bootstrapped_target_does():
    stored = episode(0, [0, 0], intrinsic=1)
    assert by_step(stored, 1, BOTH) == ([1, 1], [0.5, 0], [1.5, 1])
    assert by_step(stored, 1, EXTRINSIC) == ([0, 0], [0.5, 0], [0, 0])


@given(st.lists(st.integers(1, 12), min_size=1, max_size=40), st.integers(1, 5), st.booleans(), st.booleans())
def test_a_transition_is_always_one_agents_own_within_one_episode(lengths, n_step, prioritized, retention):
    buffer = replay(30, priorities=Priorities(60, 0.6, 0.4) if prioritized else None, retention=retention)
    for number, length in enumerate(lengths):
        buffer.add(episode(number, [0.2] * length))
        batch = buffer.sample(32, n_step, EXTRINSIC)
        numbers, steps, agents = batch.observations.T
        np.testing.assert_array_equal(batch.actions, batch.observations)
        later = np.minimum(steps + n_step, np.array(lengths)[numbers.astype(int)])
        assert (later > steps).all()
        np.testing.assert_array_equal(batch.next_observations, np.c_[numbers, later, agents])
        np.testing.assert_array_equal(batch.teammates.actions[:, 0], np.c_[numbers, steps, 1 - agents])
        np.testing.assert_array_equal(batch.next_teammates.observations[:, 0], np.c_[numbers, later, 1 - agents])


@pytest.mark.parametrize("learned_from", [(0, 1), (1,)])
def test_sampling_is_uniform_over_the_agents_learned_from(learned_from):
    buffer = replay(learned_from=learned_from)
    for number, length in enumerate((1, 2, 9)):
        buffer.add(episode(number, [0] * length))
    seen, counts = np.unique(buffer.sample(20_000, 1, EXTRINSIC).observations, axis=0, return_counts=True)
    assert len(seen) == 12 * len(learned_from)
    assert set(seen[:, 2]) == set(learned_from)
    assert stats.chisquare(counts).pvalue > 0.01


def test_sampling_follows_the_priorities_and_the_weights_undo_it():
    buffer = replay(learned_from=[0], priorities=Priorities(100, exponent=0.5, importance_exponent=1))
    buffer.add(episode(0, [0, 0, 0]), errors=np.array([1.0, -4.0, 1.0]))
    buffer.reprioritize(np.array([4]), np.array([25.0]))
    batch = buffer.sample(8000, 1, EXTRINSIC)
    steps = batch.observations[:, 1].astype(int)
    assert np.bincount(steps) / 8000 == pytest.approx([1 / 8, 2 / 8, 5 / 8], abs=0.002)
    assert np.bincount(steps, batch.weights) == pytest.approx([1000] * 3, rel=0.01)


@pytest.mark.parametrize("episode_return", [0.0, 0.7, 2.0])
def test_retention_overwrites_with_probability_exp_of_minus_the_return(episode_return):
    overwritten, random = 0, np.random.default_rng(0)
    for _ in range(1000):
        buffer = ReplayBuffer(LAYOUT, 4, (0, 1), 0.5, random, retention=True)
        for number, reward in enumerate((episode_return, 0, 0)):
            buffer.add(episode(number, [reward]))
        overwritten += 0 not in buffer.sample(40, 1, EXTRINSIC).observations[:, 0]
    assert overwritten / 1000 == pytest.approx(np.exp(-episode_return), abs=0.04)


def test_revising_visits_every_episode_and_renews_its_returns():
    buffer = replay(10)
    for number in range(5):
        buffer.add(episode(number, [0, 0], intrinsic=9))
    for _ in range(3):
        buffer.revise(lambda rows: rows[:-1, :, episodes.INTRINSIC].fill(1))
    assert set(buffer.sample(200, 1, BOTH).returns) == {1.5, 1}


@pytest.mark.starts_processes
def test_unfinished_episodes_claim_their_memory_at_the_start():
    """In a new process, as an older one may have the room already."""
    program = """
import psutil
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.unfinished import UnfinishedEpisodes
layout, before = Layout(2, 68, 6, False), psutil.Process().memory_info().rss
unfinished = UnfinishedEpisodes(layout, matches=256, max_steps=500)
print((psutil.Process().memory_info().rss - before) / (256 * unfinished.max_steps * layout.row_bytes))
"""
    assert float(run([sys.executable, "-c", program]).stdout) > 0.5
