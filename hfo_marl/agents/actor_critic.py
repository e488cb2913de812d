"""What PPO on rollouts and PPO on whole episodes share: the networks, and the clipped objective."""

from typing import NamedTuple

import torch
from torch import Tensor

from hfo_marl.agents.agent import Agent, Setup
from hfo_marl.agents.compiled.ppo_kernels import FIRST_LOG_STD, LOG_STDS, MOST_LOG_RATIO
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.networks.mlp import Mlp

MASKED = 1e4  # taken off the score of a kind that is not allowed


class Minibatch(NamedTuple):
    """Steps as they were chosen, a row each."""

    inputs: Tensor  # [row, input]
    allowed: Tensor  # [row, kind]: 1 or 0
    kinds: Tensor  # [row, 1]
    vectors: Tensor  # [row, width]
    log_probabilities: Tensor  # [row], up to a constant
    outputs: Tensor | None = None  # [row, output]: a recurrent actor's, which the inputs alone do not determine


class ActorCritic(Agent):
    """The kind is drawn from a softmax of the actor's scores, and its vector from a Gaussian around the actor's."""

    on_policy = True
    can_centralize = can_aim = True
    policy: VectorPolicy

    def __init__(self, setup: Setup, context_size: int) -> None:
        super().__init__(setup)
        options = setup.options
        self.policy = setup.vector_policy()
        self.policy.actor.initialized(setup.initial, output_scale=0.1)
        # The log of each kind's standard deviation. Stored runs know it by this name.
        self.spread = Mlp([setup.encoder.size, self.policy.kinds], compiled=options.compiled)
        self.critic = setup.network(1, context=context_size)
        self.critic.initialized(setup.initial, output_scale=0.1)
        self.actor_optimizer = setup.optimizer(self.policy.actor, options.actor_lr)
        # Adam moves each weight by about its rate, and an image's thousands of pixels would all push the same way.
        spread_lr = options.actor_lr / (setup.encoder.size**0.5 if setup.encoder.sees_images else 1)
        self.spread_optimizer = setup.optimizer(self.spread, spread_lr)
        self.critic_optimizer = setup.optimizer(self.critic, options.critic_lr)

    def _log_kinds(self, outputs: Tensor, allowed: Tensor) -> Tensor:
        """[row, kind]: each kind's log-probability, from the actor's outputs."""
        return (outputs[:, : self.policy.kinds] - MASKED * (1 - allowed)).log_softmax(dim=1)

    def _gaussian(self, inputs: Tensor, outputs: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """The means [row, width] and the log deviation [row, 1] of the vector of one kind [row, 1] in each row."""
        count, width = self.policy.kinds, self.policy.width
        means = outputs.gather(1, count + width * kinds + torch.arange(width, device=kinds.device))
        return means, (self.spread(inputs)[0].gather(1, kinds) + FIRST_LOG_STD).clamp(*LOG_STDS)

    def _log_probabilities(self, log_kinds: Tensor, kinds: Tensor, log_stds: Tensor, noise: Tensor) -> Tensor:
        """[row]: of a kind and its vector, which is `noise` deviations from its mean."""
        return (log_kinds.gather(1, kinds) - self.policy.width * log_stds)[:, 0] - noise.square().sum(dim=1) / 2

    def _clipped_loss(self, played: Minibatch, advantages: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the loss, each row's ratio of its probability now to that in play, and the kinds' mean entropy."""
        options = self.setup.options
        outputs = self.policy.actor(played.inputs)[0] if played.outputs is None else played.outputs
        log_kinds = self._log_kinds(outputs, played.allowed)
        means, log_stds = self._gaussian(played.inputs, outputs, played.kinds)
        noise = (played.vectors - means) * (-log_stds).exp()
        log_ratios = self._log_probabilities(log_kinds, played.kinds, log_stds, noise) - played.log_probabilities
        ratios = log_ratios.clamp(max=MOST_LOG_RATIO).exp()
        gains = torch.minimum(ratios * advantages, ratios.clamp(1 - options.clip, 1 + options.clip) * advantages)
        entropy = -(log_kinds.exp() * log_kinds).sum(dim=1).mean()
        # With a single kind, as for a Box, all that there is to keep open is the Gaussian.
        bonus = entropy if self.policy.kinds > 1 else self.policy.width * log_stds.mean()
        return -gains.mean() - options.entropy_weight * bonus, ratios, entropy
