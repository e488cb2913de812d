"""What is learned where an agent's game is cut short, and where an agent appears."""

import numpy as np
import pytest
import torch

import hfo_marl
from hfo_marl import load_log
from hfo_marl.replay.batch import RewardMix
from hfo_marl.training import loop

pytestmark = pytest.mark.usefixtures("no_curves")

SHIFTS = {"env": "games:Shifts", "env_workers": 0, "eval_every": 0, "eval_episodes": 1, "num_envs": 2, "hidden": "8"}
MIX = RewardMix(1, 0, 0)


@pytest.fixture
def learners_of(tmp_path, monkeypatch):
    """Trains, and returns the learners with their stores."""
    roles, real_loop = [], loop.train
    monkeypatch.setattr(loop, "train", lambda *arguments: roles.append(arguments[1]) or real_loop(*arguments))

    def train(**options):
        hfo_marl.run_training(run_dir=tmp_path / "run", **options)
        return roles[0]._learners

    return train


def valued_at_two(network, outputs):
    """With rewards of 1 and a discount of 0.5, a return that is bootstrapped everywhere is 2."""
    for weights in network.parameters():
        weights.detach().zero_()
    network.shift_outputs(np.float32(outputs))


@pytest.mark.parametrize("piece_steps", [2, 3, 100])
@pytest.mark.parametrize("algorithm", ["dqn", "vdn"])
def test_transitions_bootstrap_an_agent_that_is_truncated_before_the_others(learners_of, algorithm, piece_steps):
    options = {"algorithm": algorithm, "n_step": 2, "discount": 0.5, "piece_steps": piece_steps, "max_steps": 24}
    for learner in learners_of(**options, **SHIFTS):
        agent, batch = learner.bundle.agents[0], learner.store.batch(MIX)
        valued_at_two(agent.target_actor, [0, 0, 2])
        alive = 1 if batch.active is None else batch.active.reshape(-1, 2).mean(axis=1).repeat(2)
        np.testing.assert_allclose(agent.targets(batch), 2 * alive * np.ones(len(batch.rewards)))


def test_its_monte_carlo_return_is_completed_by_its_value(learners_of, monkeypatch):
    monkeypatch.setattr("hfo_marl.agents.dqn.Dqn.value", lambda _, seen, teammates=None: np.full(len(seen), 2.0))
    for learner in learners_of(algorithm="dqn", discount=0.5, max_steps=24, **SHIFTS):
        np.testing.assert_allclose(learner.store.batch(MIX).returns, 2)


@pytest.mark.parametrize("options", [{"algorithm": "r2d2"}, {"algorithm": "vdn", "network": "gru"}])
def test_so_do_sequences(learners_of, options):
    for learner in learners_of(discount=0.5, n_step=2, value_rescaling=False, max_steps=24, **options, **SHIFTS):
        agent, batch = learner.bundle.agents[0], learner.store.batch(MIX)
        valued_at_two(agent.target_actor, [0, 0, 2])
        targets = agent.fit(agent.replayed(batch)).targets[..., 0].numpy()
        alive = batch.active.reshape(*targets.shape, -1).mean(axis=2)
        np.testing.assert_allclose(targets[alive > 0], 2 * alive[alive > 0])


def test_so_do_rollouts(learners_of):
    for learner in learners_of(discount=0.5, steps_per_update=100, max_steps=24, **SHIFTS):
        agent, batch = learner.bundle.agents[0], learner.store.batch()
        valued_at_two(agent.critic, [2])
        assert len(batch.valid_indices) >= 12
        assert torch.count_nonzero(agent.advantages(batch)[1]) == 0


def test_a_reward_that_an_agent_gets_as_it_appears_is_kept(learners_of, tmp_path):
    (learner,) = learners_of(algorithm="vdn", env_args={"bonus": 100}, max_steps=24, **SHIFTS)
    assert learner.store.batch(MIX).rewards.max() == 100
    assert set(load_log(tmp_path / "run")["team_return"]) == {3 + 6 + 104}
    assert set(load_log(tmp_path / "run", 2)["episode_reward"]) == {104}


def test_a_centralized_td3_bootstraps_from_its_teammates_real_next_action(learners_of):
    options = {"algorithm": "td3", "scenario": "2v0", "central_critic": True, "share_weights": False, "n_step": 1}
    options |= {"frames_per_trial": 12, "piece_steps": 5, "num_envs": 2, "max_steps": 100, "replay_size": 1000}
    learner, _ = learners_of(eval_every=0, eval_episodes=1, **options)
    batch = learner.store.sample(2000, 1, MIX)
    played = {seen.tobytes(): action for seen, action in zip(*batch.teammates, strict=True)}
    after_a_piece = after_a_time_out = 0
    for seen, action, steps_left in zip(*batch.next_teammates, batch.steps_left, strict=True):
        assert action.any()
        if seen.tobytes() in played:
            np.testing.assert_array_equal(action, played[seen.tobytes()])
        after_a_piece += steps_left == 1 and seen.tobytes() in played
        after_a_time_out += seen.tobytes() not in played
    assert min(after_a_piece, after_a_time_out) > 0
