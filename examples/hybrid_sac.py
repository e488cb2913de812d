"""Hybrid SAC (Delalleau et al. 2019): soft actor-critic for a choice among kinds, each with continuous parameters.

PYTHONPATH=examples hfo-marl train --scenario 1v0 --algorithm hybrid_sac:HybridSac
"""

import numpy as np
import torch

from hfo_marl import hyperparameter
from hfo_marl.agents.acting.heads import Head
from hfo_marl.agents.agent import VectorAgent
from hfo_marl.algorithms.traits import when


class SquashedGaussians(Head):
    """After the scores and the vectors' means come their log deviations. A tanh keeps a vector within bounds."""

    @property
    def outputs(self):
        return self.kinds * (1 + 2 * self.width)

    def greedy(self, outputs, masks):
        kinds, means = super().greedy(outputs, masks)
        return kinds, np.tanh(means)


class HybridSac(VectorAgent):
    temperature = hyperparameter(0.003, "The weight of the entropy.", low=0)
    logged_values = ("entropy",)
    option_defaults = dict(epsilon_start=0, epsilon_final=0, n_step=3)
    task_defaults = [*VectorAgent.task_defaults, when("hfo", max_steps=600_000, discount=0.98, actor_lr=1e-3)]

    def __init__(self, setup):
        super().__init__(setup)
        self.policy = head = setup.policy(SquashedGaussians)
        self.critics = setup.network(1, actions=head.kinds * (1 + head.width), copies=2)
        head.actor.initialized(setup.initial, output_scale=0.1)
        self.target_critics = self.critics.initialized(setup.initial, output_scale=0.1).frozen_copy()
        self.actor_optimizer = setup.optimizer(head.actor, setup.options.actor_lr)
        self.critic_optimizer = setup.optimizer(self.critics, setup.options.critic_lr)

    def sample(self, inputs):
        """The kinds' log-probabilities [row, kind], a vector for each, and the vectors' log-densities [row, kind]."""
        head, tensor = self.policy, self.critics.tensor
        outputs = head.actor(tensor(inputs))[0]
        means = head.vectors(outputs)
        log_stds = outputs[:, head.kinds * (1 + head.width) :].reshape(means.shape).clamp(-4, 1)
        noise = torch.randn_like(means)
        vectors = (means + log_stds.exp() * noise).tanh()
        log_densities = (-noise.square() / 2 - log_stds - (1 - vectors.square() + 1e-6).log()).sum(dim=2)
        return (
            head.scores(outputs).masked_fill(~tensor(head.masks(inputs)), -1e4).log_softmax(1),
            vectors,
            log_densities,
        )

    def q_values(self, critics, inputs, kinds, vectors):
        """[copy, row]. A critic sees the kind, one-hot, and the vector in that kind's place."""
        one_hot = torch.nn.functional.one_hot(kinds, self.policy.kinds).float()
        actions = torch.cat([one_hot, (one_hot[:, :, None] * vectors[:, None]).flatten(1)], dim=1)
        return critics(critics.tensor(inputs), actions)[:, :, 0]

    def soft_values(self, critics, inputs):
        """[row]: the expectation over the kinds of Q plus the entropy's bonus."""
        log_kinds, vectors, log_densities = self.sample(inputs)
        rows, count = log_kinds.shape
        kinds = torch.arange(count, device=vectors.device).repeat(rows)
        values = self.q_values(critics, inputs.repeat(count, axis=0), kinds, vectors.flatten(0, 1)).min(dim=0).values
        self.log(entropy=-(log_kinds.exp() * (log_kinds + log_densities)).sum(dim=1))
        return (log_kinds.exp() * (values.view(rows, count) - self.temperature * (log_kinds + log_densities))).sum(
            dim=1
        )

    @torch.no_grad()
    def act(self, observations, at_random):
        inputs, frames = self.setup.encoder(observations)
        log_kinds, vectors, _ = (tensor.numpy(force=True) for tensor in self.sample(inputs))
        log_kinds[at_random] = np.where(self.policy.masks(inputs[at_random]), 0, -np.inf)
        vectors[at_random] = self.setup.random.uniform(-1, 1, vectors[at_random].shape)
        kinds = (log_kinds + self.setup.random.gumbel(size=log_kinds.shape)).argmax(axis=1)
        return self.action_rows(kinds, vectors[np.arange(len(kinds)), kinds], frames, observations)

    @torch.no_grad()
    def value(self, observations, teammates=None):
        return self.soft_values(self.target_critics, self.setup.encoder(observations).inputs).numpy(force=True)

    def update(self, batch, pace):
        inputs = self.setup.encoder(batch.observations).inputs
        target = self.mixed_target(batch, self.value(batch.next_observations))
        values = self.q_values(self.critics, inputs, *map(self.critics.tensor, self.choices_in(batch.actions)))
        report = self.fit_critic(self.critic_optimizer, values, target, batch.weights, pace)
        self.actor_optimizer.minimize(-self.soft_values(self.critics, inputs).mean(), pace)
        self.target_critics.soft_update(self.critics, self.setup.options.tau)
        return report
