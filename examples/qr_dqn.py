"""QR-DQN (Dabney et al. 2018): Q-learning on quantiles of the return, for actions without parameters.

PYTHONPATH=examples hfo-marl train --scenario 2v1 --algorithm qr_dqn:QrDqn
"""

import numpy as np
import torch

from hfo_marl import hyperparameter
from hfo_marl.agents.acting.heads import Head
from hfo_marl.agents.agent import Agent, Report
from hfo_marl.algorithms.traits import when


class Quantiles(Head):
    """Each kind has `quantiles` outputs, and its score is their mean."""

    quantiles = 16

    @property
    def outputs(self):
        return self.kinds * self.quantiles

    def by_kind(self, outputs):
        return outputs.reshape(len(outputs), self.kinds, self.quantiles)

    def scores(self, outputs):
        return self.by_kind(outputs).mean(-1)


class QrDqn(Agent):
    quantiles = hyperparameter(16, "Quantiles of each action's return.", low=1)
    takes_parameters = False
    option_defaults = dict(n_step=3, critic_lr=1e-3)
    task_defaults = [*Agent.task_defaults, when("hfo", action_set="high", max_steps=600_000)]

    def __init__(self, setup):
        super().__init__(setup)
        self.policy = setup.policy(Quantiles, quantiles=self.quantiles)
        self.target_actor = self.policy.actor.initialized(setup.initial, output_scale=0.1).frozen_copy()
        self.optimizer = setup.optimizer(self.policy.actor, setup.options.critic_lr)

    def act(self, observations, at_random):
        moves = self.policy.moves(observations)
        allowed = self.policy.masks(self.setup.encoder(observations).inputs)
        moves[at_random, 0] = (allowed * self.setup.random.uniform(1, 2, allowed.shape)).argmax(axis=1)[at_random]
        return moves

    def best_quantiles(self, observations):
        """[row, quantile]: the target network's, of the kind that the policy would play."""
        head, inputs = self.policy, self.setup.encoder(observations).inputs
        kinds, _ = head.greedy(head.actor.evaluate(inputs)[0], head.masks(inputs))
        return head.by_kind(self.target_actor.evaluate(inputs)[0])[np.arange(len(kinds)), kinds]

    def value(self, observations, teammates=None):
        return self.best_quantiles(observations).mean(axis=1)

    def update(self, batch, pace):
        actor, tensor = self.policy.actor, self.policy.actor.tensor
        targets = batch.rewards[:, None] + batch.discounts[:, None] * self.best_quantiles(batch.next_observations)
        outputs = actor(tensor(self.setup.encoder(batch.observations).inputs))[0]
        played = self.policy.by_kind(outputs)[np.arange(len(targets)), batch.actions[:, 0].astype(int)]

        gaps = tensor(targets)[:, None, :] - played[:, :, None]  # [row, quantile, target]
        levels = (torch.arange(self.quantiles, device=gaps.device)[:, None] + 0.5) / self.quantiles
        huber = torch.nn.functional.huber_loss(gaps, torch.zeros_like(gaps), reduction="none")
        loss = (tensor(batch.weights) * ((levels - (gaps < 0).float()).abs() * huber).mean(dim=(1, 2))).mean()
        self.optimizer.minimize(loss, pace)
        self.target_actor.soft_update(actor, self.setup.options.tau)
        return Report(played.mean().item(), targets.mean(), loss.item(), gaps.mean(dim=(1, 2)).numpy(force=True))
