"""All kinds' parameters in [-1, 1], kept there by inverting gradients (Hausknecht and Stone 2016)."""

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.acting.heads import MultiPassHead, ScoredParametersHead, best_allowed
from hfo_marl.agents.policy import Policy

_SHARPNESS = 8.0  # from scores between -1 and 1 to logits


def inverted_gradient_loss(outputs: Tensor, uphill: Tensor) -> Tensor:
    """A loss that pushes outputs uphill, less as they near the bound ahead, and back once they are past it."""
    room = torch.where(uphill > 0, 1 - outputs, outputs + 1).detach() / 2
    return -(outputs * uphill * room).sum() / len(outputs)


class ScoredParametersPolicy(Policy, ScoredParametersHead):
    """PA-DDPG's."""

    def scores_and_vectors(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        scores, vectors = super().scores_and_vectors(inputs)
        # Scores beyond the bounds are tied in play. They keep their gradient, so that they can come back.
        return _SHARPNESS * (scores + (scores.clamp(-1, 1) - scores).detach()), vectors


class MultiPassPolicy(Policy, MultiPassHead):
    """MP-DQN's."""

    def scores_and_vectors(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        parameters = self.actor(inputs)[0]
        passes = (parameters.detach().clamp(-1, 1)[:, None] * self.actor.tensor(self.own_parameters)).flatten(0, 1)
        values = self.critic(inputs.repeat_interleave(self.kinds, dim=0), passes).view(-1, self.kinds, self.kinds)
        return values.diagonal(dim1=1, dim2=2), self.vectors(parameters)

    def choose(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the best kinds [row], all parameters [row, parameter], and the best kinds' values [row]."""
        parameters = self.actor.evaluate(inputs)[0].clip(-1, 1)
        values = self.values(inputs, parameters, self.critic_values)
        kinds = best_allowed(values, self.masks(inputs))
        return kinds, parameters, values[np.arange(len(kinds)), kinds]
