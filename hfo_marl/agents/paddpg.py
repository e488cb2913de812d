"""PA-DDPG (Hausknecht and Stone 2016, "Deep Reinforcement Learning in Parameterized Action Space").

It is DDPG on a score for each kind and on all five parameters, which inverting gradients keeps in bounds. The original
is here the MP-DQN authors' code, https://github.com/cycraig/MP-DQN.

Differences from the original:
    The target: 3-step returns, a discount of 0.97 (there 0.99), and a tau of 0.02.
    An update: A batch of 256 every 64 steps (there 32 every 10).
    Learning rates: 1e-4 for the actor and 2e-3 for the critic (there 1e-3).
    The actions: There is no tackle.
"""

import numpy as np
import torch

from hfo_marl.agents.acting.heads import best_allowed
from hfo_marl.agents.agent import Agent, Report, Setup
from hfo_marl.agents.bounded import ScoredParametersPolicy, inverted_gradient_loss
from hfo_marl.algorithms.bounded import PaDdpgAlgorithm
from hfo_marl.replay.batch import Batch, Teammates
from hfo_marl.specs import ActionSpec


class PaDdpg(PaDdpgAlgorithm, Agent):
    policy: ScoredParametersPolicy

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        self.policy = setup.policy(ScoredParametersPolicy)
        self.target_actor = self.policy.actor.initialized(setup.initial, output_scale=0.1).frozen_copy()
        self.critic = setup.network(1, actions=self.policy.outputs).initialized(setup.initial, output_scale=0.1)
        self.target_critic = self.critic.frozen_copy()
        self.actor_optimizer = setup.optimizer(self.policy.actor, options.actor_lr)
        self.critic_optimizer = setup.optimizer(self.critic, options.critic_lr)

    @classmethod
    def action_size_for(cls, actions: ActionSpec) -> int:
        """The critic sees all outputs, not just those that were played."""
        return actions.move_size + len(actions.kinds) + actions.parameter_count

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        policy, (inputs, frames) = self.policy, self.setup.encoder(observations)
        outputs = policy.actor.evaluate(inputs)[0].clip(-1, 1)
        outputs[at_random] = self.setup.random.uniform(-1, 1, (at_random.sum(), policy.outputs))
        moves = policy.to_moves(best_allowed(outputs, policy.masks(inputs)), outputs[:, policy.kinds :], frames)
        return np.concatenate([moves, outputs], axis=1)

    def demonstrated(self, observations: np.ndarray, moves: np.ndarray) -> np.ndarray:
        kinds, vectors = self.policy.choices_of(moves, self.setup.encoder(observations).frames, observations)
        scores = np.where(kinds[:, None] == np.arange(self.policy.kinds), 1, -1)
        return np.concatenate([moves, scores, self.policy.parameters_of(kinds, vectors)], axis=1, dtype=np.float32)

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        inputs = self.setup.encoder(observations).inputs
        return self.target_critic.evaluate(inputs, self.target_actor.evaluate(inputs)[0].clip(-1, 1))[0, :, 0]

    def action_value(self, batch: Batch) -> np.ndarray:
        inputs = self.setup.encoder(batch.observations).inputs
        return self.critic.evaluate(inputs, self._played(batch))[0, :, 0]

    def update(self, batch: Batch, pace: float) -> Report:
        actor, tensor = self.policy.actor, self.critic.tensor
        inputs = tensor(self.setup.encoder(batch.observations).inputs)
        target = self.mixed_target(batch, self.value(batch.next_observations))
        values = self.critic(inputs, tensor(self._played(batch)))[0, :, 0]
        report = self.fit_critic(self.critic_optimizer, values, target, batch.weights, pace)

        outputs = actor(inputs)[0]
        probe = outputs.detach().requires_grad_()
        (uphill,) = torch.autograd.grad(self.critic.frozen_first(inputs, probe).sum(), probe)
        self.actor_optimizer.minimize(inverted_gradient_loss(outputs, uphill), pace)

        self.target_actor.soft_update(actor, self.setup.options.tau)
        self.target_critic.soft_update(self.critic, self.setup.options.tau)
        return report

    def _played(self, batch: Batch) -> np.ndarray:
        start = self.setup.encoder.actions.move_size
        return batch.actions[:, start : start + self.policy.outputs].copy()
