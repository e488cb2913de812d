"""DQN (Mnih et al. 2015, "Human-level control through deep reinforcement learning"). Each seat learns on its own.

It has n-step returns without an off-policy correction, double Q-learning (van Hasselt et al. 2016) and a dueling head
(Wang et al. 2016). The loss is the squared error, the target network gets soft updates, and rewards are not clipped.
Masks hold for greedy actions, random ones and the target. With branches (Tavakoli et al. 2018, "Action Branching
Architectures for Deep Reinforcement Learning"), Q is the mean of theirs.
"""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.agent import Agent, Report, Setup
from hfo_marl.agents.policy import ValuePolicy
from hfo_marl.algorithms.q_learning import DqnAlgorithm, QLearningAlgorithm
from hfo_marl.networks.optimizers import minimize_together
from hfo_marl.replay.batch import Batch, Teammates

Values = TypeVar("Values", np.ndarray, Tensor)


class QLearning(QLearningAlgorithm, Agent):
    """What DQN and R2D2 share: a Q-network, its target network, and their updates."""

    policy: ValuePolicy

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.policy = setup.policy(ValuePolicy)
        self.target_actor = self.policy.actor.initialized(setup.initial, output_scale=0.1).frozen_copy()
        self.optimizers = torch.nn.ModuleList([setup.optimizer(self.policy.actor, setup.options.critic_lr)])

    def q_values(self, outputs: Values) -> Values:
        """[..., kind], from a network's outputs. With --dueling, Q = V + A - mean(A)."""
        advantages, value = outputs[..., :-1], outputs[..., -1:]
        return value + advantages - advantages.mean(-1)[..., None] if self.dueling else advantages

    def gradient_step(self, loss: Tensor, lr_scale: float) -> None:
        minimize_together(list(self.optimizers), loss, lr_scale)  # type: ignore[arg-type]
        self.update_targets()

    def update_targets(self) -> None:
        self.target_actor.soft_update(self.policy.actor, self.setup.options.tau)


class Dqn(DqnAlgorithm, QLearning):
    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        moves = self.policy.moves(observations)
        if at_random.any():
            masks = self.policy.masks(self.setup.encoder(observations[at_random]).inputs)
            moves[at_random] = self.policy.random_moves(masks, self.setup.random)
        return moves

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        """The target network's value of the best allowed kind. With --double-q the online network picks that."""
        inputs = self.setup.encoder(observations).inputs
        values = self.q_values(self.target_actor.evaluate(inputs)[0])
        scores = self.policy.actor.evaluate(inputs)[0] if self.double_q else values
        return np.take_along_axis(values, self.policy.best(scores, self.policy.masks(inputs)), axis=1).mean(axis=1)

    def estimates(self, batch: Batch) -> Tensor:
        """[row]: Q of what was played."""
        network = self.policy.actor
        values = self.q_values(network(network.tensor(self.setup.encoder(batch.observations).inputs))[0])
        return values.gather(1, network.tensor(self.policy.columns_of(batch.actions))).mean(dim=1)

    def targets(self, batch: Batch) -> np.ndarray:
        """[row]: what `estimates` should be."""
        return self.mixed_target(batch, self.value(batch.next_observations))

    def update(self, batch: Batch, pace: float) -> Report:
        targets, tensor = self.targets(batch), self.policy.actor.tensor
        errors = self.estimates(batch) - tensor(targets)
        loss = (tensor(batch.weights) * errors.square()).mean()
        self.gradient_step(loss, pace)
        td_errors = errors.numpy(force=True)
        return Report(float((td_errors + targets).mean()), float(targets.mean()), loss.item(), td_errors)

    @torch.no_grad()
    def errors(self, batch: Batch) -> np.ndarray:
        return self.estimates(batch).numpy(force=True) - self.targets(batch)
