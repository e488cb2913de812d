"""MP-DQN (Bester et al. 2019, "Multi-Pass Q-Networks for Deep Reinforcement Learning with Parameterised Action
Spaces").

It is Q-learning over the kinds, with one pass of the Q-network for each kind's parameters. Its returns, batches and
learning rates are those of our PA-DDPG, where the authors' code has rates of 1e-5 and 1e-3. Gradients are clipped at a
norm of 10, and there at 1.
"""

import numpy as np
import torch

from hfo_marl.agents.acting.heads import best_allowed
from hfo_marl.agents.agent import Agent, Report, Setup
from hfo_marl.agents.bounded import MultiPassPolicy, inverted_gradient_loss
from hfo_marl.algorithms.bounded import MpDqnAlgorithm
from hfo_marl.replay.batch import Batch, Teammates
from hfo_marl.specs import ActionSpec


class MpDqn(MpDqnAlgorithm, Agent):
    policy: MultiPassPolicy

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        self.policy, self.target = setup.policy(MultiPassPolicy), setup.policy(MultiPassPolicy)
        self.target.actor = self.policy.actor.initialized(setup.initial, output_scale=0.1).frozen_copy()
        self.target.critic = self.policy.critic.initialized(setup.initial, output_scale=0.1).frozen_copy()
        self.actor_optimizer = setup.optimizer(self.policy.actor, options.actor_lr)
        self.critic_optimizer = setup.optimizer(self.policy.critic, options.critic_lr)

    @classmethod
    def action_size_for(cls, actions: ActionSpec) -> int:
        return actions.move_size + actions.parameter_count

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        policy, (inputs, frames) = self.policy, self.setup.encoder(observations)
        kinds, parameters, _ = policy.choose(inputs)
        shape = (at_random.sum(), policy.kinds + policy.parameter_count)
        draws = self.setup.random.uniform(-1, 1, shape).astype(np.float32)
        kinds[at_random] = best_allowed(draws, policy.masks(inputs)[at_random])
        parameters[at_random] = draws[:, policy.kinds :]
        return np.concatenate([policy.to_moves(kinds, parameters, frames), parameters], axis=1)

    def demonstrated(self, observations: np.ndarray, moves: np.ndarray) -> np.ndarray:
        choices = self.policy.choices_of(moves, self.setup.encoder(observations).frames, observations)
        return np.concatenate([moves, self.policy.parameters_of(*choices)], axis=1)

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        return self.target.choose(self.setup.encoder(observations).inputs)[2]

    def action_value(self, batch: Batch) -> np.ndarray:
        kinds, played = self._played(batch)
        values = self.policy.critic.evaluate(self.setup.encoder(batch.observations).inputs, played)[0]
        return values[np.arange(len(kinds)), kinds]

    def update(self, batch: Batch, pace: float) -> Report:
        actor, critic, tensor = self.policy.actor, self.policy.critic, self.policy.critic.tensor
        inputs = tensor(self.setup.encoder(batch.observations).inputs)
        (kinds, played), count = self._played(batch), self.policy.kinds
        target = self.mixed_target(batch, self.value(batch.next_observations))
        all_values = critic(inputs, tensor(played))[0]
        values = all_values.gather(1, tensor(kinds[:, None]))[:, 0]
        report = self.fit_critic(self.critic_optimizer, values, target, batch.weights, pace)

        # The actor raises the sum of the kinds' values, each from its own pass.
        parameters = actor(inputs)[0]
        probe = parameters.detach().requires_grad_()
        passes = (probe[:, None] * tensor(self.policy.own_parameters)).flatten(0, 1)
        all_values = critic.frozen_first(inputs.repeat_interleave(count, dim=0), passes).view(-1, count, count)
        (uphill,) = torch.autograd.grad(all_values.diagonal(dim1=1, dim2=2).sum(), probe)
        self.actor_optimizer.minimize(inverted_gradient_loss(parameters, uphill), pace)

        self.target.actor.soft_update(actor, self.setup.options.tau)
        self.target.critic.soft_update(critic, self.setup.options.tau)
        return report

    def _played(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The kinds, and the parameters with those of the other kinds at zero."""
        kinds, start = batch.actions[:, 0].astype(np.int64), self.setup.encoder.actions.move_size
        return kinds, batch.actions[:, start : start + self.policy.parameter_count] * self.policy.own_parameters[kinds]
