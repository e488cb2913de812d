"""DQN, VDN and QMIX: their targets against values worked out by hand, and what each can represent."""

import numpy as np
import pytest
import torch
from helpers import assert_same_run

import hfo_marl
from hfo_marl.replay.batch import Batch
from hfo_marl.tasks.task import task_for
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")


def agent_of(game, algorithm, online=None, target=None, **options):
    """Its networks give the same outputs everywhere: each kind's, and then the state's."""
    config = config_for({"game": game, "algorithm": algorithm, **options}, 1)
    spec = task_for(config).spec
    agent = AgentBundle(config, spec, range(spec.seats)).agents[0]
    for network, outputs in ((agent.policy.actor, online), (agent.target_actor, target)):
        if outputs:
            network.weights.detach().zero_()
            network.shift_outputs(np.float32(outputs))
    return agent


def batch_of(observations, kinds, rewards, discounts, active=None):
    observations, rewards, discounts = map(np.float32, (observations, rewards, discounts))
    ones = np.ones_like(rewards)
    return Batch(
        observations,
        np.float32(kinds)[:, None],
        rewards,
        observations,
        discounts,
        ones,
        ones,
        ones,
        ones,
        active=active,
    )


@pytest.mark.parametrize(
    ("double_q", "dueling", "targets"),
    [(True, False, [3, 4, 1]), (False, False, [4, 4, 1]), (True, True, [6, 7, 1])],
)
def test_dqns_target_is_of_the_best_allowed_action(double_q, dueling, targets):
    agent = agent_of("masked-action", "dqn", [9, 1, 5, 0], [4, 2, 6, 10], double_q=double_q, dueling=dueling)
    masks = [[1, 1, 1], [0, 1, 1], [1, 1, 1]]
    batch = batch_of(np.hstack([np.zeros((3, 5)), masks]), [0, 1, 2], [1, 1, 1], [0.5, 0.5, 0])
    assert agent.targets(batch).tolist() == targets
    assert agent.estimates(batch).tolist() == ([4, -4, 0] if dueling else [9, 1, 5])


def test_vdn_adds_up_the_seats_that_take_part():
    agent = agent_of("dying-seat", "vdn", [2, 6, 0], [4, 8, 0], dueling=False)
    active = np.array([True, True, True, False])
    batch = batch_of(np.zeros((4, 5)), [0, 1, 1, 1], [1, 3, 1, 0], [0.5, 0, 0, 0], active)  # one dies, then the other
    assert agent.estimates(batch).tolist() == [4, 4, 3, 3]
    assert agent.targets(batch).tolist() == [2 + 0.5 * 8 / 2] * 2 + [0.5] * 2


def test_qmixs_team_value_rises_with_each_seats_and_depends_on_the_state():
    agent, random = agent_of("dying-seat", "qmix"), np.random.default_rng(0)
    values = torch.tensor(random.normal(size=(200, 2)), dtype=torch.float32, requires_grad=True)
    states = random.normal(size=(400, 5)).astype(np.float32)
    mixed = agent.mix(values, states, for_target=False)
    assert (torch.autograd.grad(mixed.sum(), values)[0] > 0).all()
    assert not torch.allclose(mixed, agent.mix(values, -states, for_target=False))


@pytest.mark.parametrize(("algorithm", "best"), [("qmix", 8), ("vdn", 7)])
def test_only_qmix_represents_the_two_step_game(tmp_path, algorithm, best):
    """With uniform exploration, as in its paper: a greedier one would show VDN only the joint actions that it likes."""
    options = {"epsilon_final": 1, "n_step": 1, "eval_every": 0, "eval_episodes": 1, "max_steps": 16_000}
    folder = hfo_marl.run_training(game="two-step", algorithm=algorithm, run_dir=tmp_path, **options)
    assert hfo_marl.evaluate(folder, policy="last", episodes=4)["return"] == best


@pytest.mark.parametrize("algorithm", ["dqn", "qmix"])
def test_they_play_hfos_high_level_actions_and_resume_exactly(tmp_path, algorithm):
    options = {"scenario": "2v1", "algorithm": algorithm, "num_envs": 8, "warmup_steps": 300, "frames_per_trial": 30}
    options |= {"eval_every": 0, "eval_episodes": 2, "batch_size": 16, "replay_size": 2000, "log_every": 400}
    options["lr_decay_steps"] = 1e6  # or it would follow each run's first limit
    for name, steps in (("whole", 1200), ("parted", 800)):
        hfo_marl.run_training(max_steps=steps, run_dir=tmp_path / name, **options)
    hfo_marl.run_training(resume=tmp_path / "parted", max_steps=1200)
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    env = hfo_marl.parallel_env(scenario="2v1", action_set="high")
    for agent, action in hfo_marl.load_policy(tmp_path / "whole").act(env.reset(seed=0)[0]).items():
        assert env.action_space(agent).contains(action)
    with pytest.raises(ValueError, match="Add --action-set high"):
        hfo_marl.run_training(action_set="low", run_dir=tmp_path / "low", **options)
