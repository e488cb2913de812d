"""Sequence replay, and the targets that are learned from it, against values worked out by hand."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hfo_marl.agents.agent57 import Bandit, arm_discounts, curiosity_shares
from hfo_marl.agents.intrinsic import Steps
from hfo_marl.agents.intrinsic.episodic import EMBEDDING_SIZE, EpisodicMemory, Visits
from hfo_marl.agents.intrinsic.ngu import episodic_novelty
from hfo_marl.agents.targets import n_step_targets, rescaled, retrace_targets, unrescaled
from hfo_marl.replay import episodes
from hfo_marl.replay.batch import RewardMix
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.sequences import Sequences, TeamSequences
from hfo_marl.replay.stores import StorePlan, Windows
from hfo_marl.tasks.task import task_for
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.layouts import plan_store
from hfo_marl.training.planning.resolve import config_for

MIX = RewardMix(1.0, 1.0, 0)


def store_of(kind, windows, seats=1, capacity=60):
    """An observation is the episode's number and the step's."""
    plan = StorePlan(
        kind, Layout(seats, 2, 1), slice(seats), range(seats), capacity, 20, 8, 1, 0.5, (0, 0), False, windows
    )
    return kind(plan, np.random.default_rng(0))


def episode_of(layout, steps, number=0, truncated=False):
    episode = layout.empty(steps + 1)
    layout.observations(episode)[..., 0], layout.observations(episode)[..., 1] = number, np.arange(steps + 1)[:, None]
    episode[:-1, :, episodes.REWARD], episode[-1, :, episodes.TRUNCATED] = 1, truncated
    episodes.write_returns(episode, 0.5)
    return episode


def all_windows(store):
    indices = np.unique(store.draw(2000)[0])
    return store.batch_at(store.plan, store.rows, indices, np.ones(len(indices), np.float32), MIX)


def test_windows_overlap_and_their_burn_in_is_what_the_episode_has_before_them():
    store = store_of(Sequences, Windows(length=4, burn_in_length=3, period=2))
    store.add(episode_of(store.layout, 7))
    batch = all_windows(store)
    assert len(store) == 8
    assert batch.steps.observations[..., 1].T.tolist() == [[0, 1, 2, 3, 4], [2, 3, 4, 5, 6], [4, 5, 6, 7, 7]]
    assert batch.burn_in_lengths.tolist() == [0, 2, 3]
    assert batch.burn_in.observations[..., 1].T.tolist() == [[0, 0, 0], [0, 1, 2], [1, 2, 3]]
    assert batch.active.T.tolist() == batch.rewards.T.tolist() == [[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, 0]]
    assert batch.goes_on.T.tolist() == [[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 0, 0]]


@given(
    st.lists(st.tuples(st.integers(1, 20), st.booleans()), min_size=1, max_size=14),
    st.integers(1, 9),
    st.integers(0, 9),
    st.integers(1, 9),
)
def test_no_window_crosses_an_episodes_end_and_every_step_is_in_one(played, length, burn_in_length, period):
    store = store_of(Sequences, Windows(length, burn_in_length, min(period, length)))
    for number, (steps, truncated) in enumerate(played):  # which wraps the ring around
        store.add(episode_of(store.layout, steps, number, truncated))
    batch, covered = all_windows(store), set()
    for sequence, (number, start) in enumerate(batch.steps.observations[0].astype(int).tolist()):
        (steps, truncated), earlier = played[number], batch.burn_in_lengths[sequence]
        count = min(length, steps - start)
        for stretch in (batch.steps, batch.burn_in):
            assert (stretch.observations[:, sequence, 0] == number).all()
        assert batch.burn_in.observations[:earlier, sequence, 1].tolist() == [*range(start - earlier, start)]
        assert earlier == min(burn_in_length, start)
        assert batch.active[:, sequence].sum() == count
        assert batch.goes_on[:, sequence].sum() == count - (start + count == steps and not truncated)
        covered |= {(number, step) for step in range(start, start + count)}
    kept = range(min(covered)[0], len(played))
    assert covered == {(number, step) for number in kept for step in range(played[number][0])}
    assert len(store) == sum(played[number][0] + 1 for number in kept)


def test_a_seats_window_is_its_time_in_the_game_and_a_teams_is_that_of_any():
    batches = []
    for kind in (Sequences, TeamSequences):
        store = store_of(kind, Windows(8, 2, 8), seats=2)
        episode = episode_of(store.layout, 5, truncated=True)
        episode[3:, 0, episodes.INACTIVE] = episode[:2, 1, episodes.INACTIVE] = 1  # one dies, and one comes late
        store.add(episode)
        batches.append(all_windows(store))
    own, team = batches
    assert own.steps.observations[..., 1].T.tolist() == [[0, 1, 2, 3], [2, 3, 4, 5]]
    assert (own.goes_on.T.tolist(), own.burn_in_lengths.tolist()) == ([[1, 1, 0], [1, 1, 1]], [0, 0])
    assert (team.active.T.tolist(), len(team.places)) == ([[1, 1, 1, 0, 0], [0, 0, 1, 1, 1]], 1)
    assert np.argwhere(team.steps.joins).tolist() == [[2, 1]]


def test_a_seat_that_comes_back_has_windows_for_each_stay():
    store = store_of(Sequences, Windows(8, 2, 4))
    episode = episode_of(store.layout, 9)
    episode[2:5, 0, episodes.INACTIVE] = 1
    store.add(episode)
    batch = all_windows(store)
    assert batch.steps.observations[0, :, 1].tolist() == [0, 5]
    assert (batch.active.sum(axis=0).tolist(), batch.burn_in_lengths.tolist()) == ([2, 4], [0, 0])


def test_value_rescaling():
    values = torch.tensor([0.0, 3, -8, 99])
    assert rescaled(values).tolist() == pytest.approx([0, 1.003, -2.008, 9.099])
    assert unrescaled(torch.tensor([0, 1.003, -2.008, 9.099])).tolist() == pytest.approx(values.tolist(), abs=1e-4)
    wide = torch.tensor([-1e5, -0.01, 1e-3, 0.5, 1e4])
    assert unrescaled(rescaled(wide)).tolist() == pytest.approx(wide.tolist(), rel=1e-3)


@pytest.mark.parametrize(("n", "wanted"), [(1, [6, 12, 19]), (2, [7, 11.5, 19]), (9, [6.75, 11.5, 19])])
def test_n_step_targets_get_shorter_towards_a_sequences_end(n, wanted):
    rewards, next_values = torch.tensor([1.0, 2, 4]), torch.tensor([10.0, 20, 30])
    has_next = torch.tensor([True, True, False])
    assert n_step_targets(rewards, torch.full((3,), 0.5), next_values, has_next, n).tolist() == wanted


@pytest.mark.parametrize(
    ("traces", "wanted"),
    [
        ([0, 0, 0], [6, 12, 4]),
        ([0, 0.5, 0.5], [1 + 0.5 * (10 + 0.5 * (11.5 - 8)), 2 + 0.5 * (20 + 0.5 * (4 - 6)), 4]),
        ([1, 1, 0], [1 + 0.5 * (10 + 12 - 8), 12, 4]),
    ],
)
def test_retrace(traces, wanted):
    rewards, discounts, next_values, played = torch.tensor([[1, 2, 4], [0.5, 0.5, 0], [10, 20, 30], [5, 8, 6]])
    assert retrace_targets(rewards, discounts, next_values, played, torch.tensor(traces)).tolist() == wanted


def agent_and_batch(algorithm, kinds, **options):
    """One episode of cue-recall's shape. Each step pays 1, and 2 for curiosity."""
    config = config_for({"game": "cue-recall", "algorithm": algorithm, "discount": 0.5, **options}, 1)
    spec = task_for(config).spec
    plan = plan_store(config, spec, range(1))
    store, episode = plan.store_class(plan, np.random.default_rng(0)), episode_of(plan.layout, len(kinds))
    plan.layout.actions(episode)[:-1] = np.random.default_rng(0).random((len(kinds), 1, plan.layout.action_size))
    plan.layout.actions(episode)[:-1, 0, 0], episode[:-1, :, episodes.INTRINSIC] = kinds, 2
    store.add(episode)
    return AgentBundle(config, spec, range(1)).agents[0], all_windows(store)


def make_constant(network, outputs):
    network.heads[0].weight.detach().zero_()
    network.heads[0].bias.detach().copy_(torch.tensor(outputs).flatten())


def test_r2d2_learns_the_rescaled_double_q_target_and_ranks_a_window_by_its_errors():
    agent, batch = agent_and_batch("r2d2", [0, 1, 1], n_step=2, dueling=False)
    make_constant(agent.policy.actor, [2, 1, 0])
    make_constant(agent.target_actor, [1.003, 9, 0])  # the online network picks the first kind, which is worth 3
    estimates, targets = agent.fit(agent.replayed(batch))
    wanted = rescaled(torch.tensor([3 + 0.5 * 3 + 0.25 * 3, 3 + 0.5 * 3, 3]))
    assert estimates.flatten().tolist() == [2, 1, 1]
    assert targets.flatten().tolist() == pytest.approx(wanted.tolist())
    errors = (torch.tensor([2, 1, 1]) - wanted).abs()
    assert agent.errors(batch).tolist() == pytest.approx([0.9 * errors.max().item() + 0.1 * errors.mean().item()])


def test_each_of_agent57s_arms_has_its_own_discount_best_action_and_traces():
    options = {"arms": 2, "last_arm_discount": 0.25, "retrace_lambda": 0.5, "dueling": False, "value_rescaling": False}
    agent, batch = agent_and_batch("agent57", [0, 1], **options)
    for network in (agent.policy.actor, agent.target_actor):
        make_constant(network, [[4, 2, 0], [4, 2, 0]])
    for network in (agent.curiosity, agent.target_curiosity):
        make_constant(network, [[1, 8, 0], [1, 8, 0]])
    # The first arm prefers kind 0, so its trace is cut. The curious one prefers kind 1, which was played next.
    first = [1 + 0.5 * 4, 2 + 0.5 * 1, 1 + 0.25 * (2 + 0.5 * (1 - 2)), 2 + 0.25 * (8 + 0.5 * (2 - 8))]
    assert agent.fit(agent.replayed(batch)).targets[:, 0].tolist() == [first, [1, 2, 1, 2]]


def test_the_burn_in_changes_the_values_but_carries_no_gradient():
    agent, batch = agent_and_batch("r2d2", [0] * 8, sequence_length=4, sequence_period=4, burn_in_length=3)
    replayed, seen = agent.replayed(batch), []
    assert batch.burn_in_lengths.tolist() == [0, 3]
    for stretch in (replayed.burn_in, replayed.steps):
        seen += [stretch.inputs.requires_grad_(), stretch.memories.requires_grad_()]
    estimates = agent.fit(replayed).estimates
    of_burn_in, _, of_steps, _ = torch.autograd.grad(estimates[-1, 1].sum(), seen, materialize_grads=True)
    assert not of_burn_in.any()
    assert of_steps[0, 1].any()  # from the window's last step to its first

    for stored, changed in ((batch.burn_in.observations, 1), (batch.burn_in.actions[..., -1], 1)):
        stored[0, 1] += changed
        before, estimates = estimates, agent.fit(agent.replayed(batch)).estimates
        assert torch.equal(estimates[:, 0], before[:, 0])
        assert (estimates[:, 1] != before[:, 1]).all()


def test_the_family_runs_from_patient_to_curious():
    assert curiosity_shares(3).tolist() == [0, 0.5, 1]
    assert curiosity_shares(1).tolist() == [1]
    assert arm_discounts(3, 0.9999, 0.99) == pytest.approx([0.9999, 0.999, 0.99])
    assert arm_discounts(2, 0.9, 0.99) == pytest.approx([0.9, 0.9])


def test_the_bandit_tries_every_arm_and_follows_the_recent_returns():
    bandit, random, chosen = Bandit(3, window=30, epsilon=0), np.random.default_rng(0), []
    for best in [1] * 100 + [2] * 100:
        bandit.record(arms := bandit.choose(1, random), 5.0 * (arms == best))
        chosen += arms.tolist()
    assert chosen[:3] == [0, 1, 2]
    assert chosen[50:100].count(1) > 40 < chosen[150:].count(2)
    assert set(Bandit(3, 30, epsilon=1).choose(50, random)) == {0, 1, 2}


def test_an_episodic_memory_finds_the_nearest_of_its_own_slot():
    memory, embeddings = EpisodicMemory(2, 12), np.random.default_rng(0).random((30, EMBEDDING_SIZE), np.float32)
    distances = memory.visit(np.arange(30) % 2, embeddings)
    assert (distances[:2] > 1e20).all()
    wanted = np.sort(np.square(embeddings[5:29:2] - embeddings[29]).sum(axis=1))[:10]  # of the last 12
    assert distances[29] == pytest.approx(wanted, rel=1e-5)
    assert episodic_novelty(np.array([[1e30, 1e30], [0, 1e30], [0.008, 0]])) == pytest.approx(
        [1, 0.0995, 0.0705], rel=0.01
    )


@pytest.mark.parametrize(("off", "by_episode", "by_life"), [("", 1, 1), ("episodic", 0, 1), ("lifelong", 1, 0)])
def test_ngu_pays_less_for_a_revisit_and_for_what_it_has_learned(off, by_episode, by_life):
    config = config_for({"game": "deep-sea", "intrinsic": "NGU"} | ({f"{off}_novelty": False} if off else {}), 1)
    ngu, cells = AgentBundle(config, task_for(config).spec, range(1)).intrinsic, np.eye(400, dtype=np.float32)

    def steps(*visited):
        visits = Visits(EpisodicMemory(1, 20), np.zeros(len(visited), np.int64))
        zeros = np.zeros((len(visited), 1), np.float32)
        return Steps(np.roll(cells[[*visited]], 1, axis=0), zeros, zeros[:, 0], cells[[*visited]], visits=visits)

    for _ in range(60):
        ngu.update(steps(*range(8)))
    first, again = ngu.novelty(steps(0, 0))
    assert (again < first / 5) == by_episode
    assert (ngu.novelty(steps(399))[0] > 2 * first) == by_life
