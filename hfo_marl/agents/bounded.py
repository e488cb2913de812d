"""All kinds' parameters in [-1, 1], kept there by inverting gradients (Hausknecht and Stone 2016)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.acting.encoders import BaseEncoder

# Users' copies of paddpg.py and mpdqn.py import the three names with `as` from here.
from hfo_marl.agents.acting.heads import OWN_PARAMETERS as OWN_PARAMETERS
from hfo_marl.agents.acting.heads import best_allowed, bounded_moves, multi_pass_values, own_parameters
from hfo_marl.agents.acting.heads import moves_from_parameters as moves_from_parameters
from hfo_marl.agents.acting.heads import parameter_count as parameter_count
from hfo_marl.agents.policy import Policy
from hfo_marl.networks.architecture import Torso

PARAMETERS = 5  # HFO's: a dash's power and direction, a turn's direction, a kick's power and direction


def inverted_gradient_loss(outputs: Tensor, uphill: Tensor) -> Tensor:
    """A loss that pushes outputs uphill, less as they near the bound ahead, and back once they are past it."""
    room = torch.where(uphill > 0, 1 - outputs, outputs + 1).detach() / 2
    return -(outputs * uphill * room).sum() / len(outputs)


class BoundedPolicy(Policy):
    """`own_parameters` [kind, parameter] is 1 where a parameter belongs to a kind."""

    def __init__(
        self, encoder: BaseEncoder, hidden: Sequence[int], compiled: bool = True, torso: Torso | None = None
    ) -> None:
        super().__init__(encoder, hidden, compiled, torso)
        self.kinds = len(encoder.actions.kinds)
        self.own_parameters = own_parameters(encoder)
        self.parameter_count = self.own_parameters.shape[1]

    def to_moves(self, kinds: np.ndarray, parameters: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return bounded_moves(self.encoder, kinds, parameters, frames)


class ScoredParametersPolicy(BoundedPolicy):
    """The actor emits a score for each kind, then all parameters."""

    head = "scores-and-parameters"

    def __init__(
        self, encoder: BaseEncoder, hidden: Sequence[int], compiled: bool = True, torso: Torso | None = None
    ) -> None:
        super().__init__(encoder, hidden, compiled, torso)
        self.outputs = self.kinds + self.parameter_count
        self.actor = self.network(self.outputs)

    def moves(self, observations: np.ndarray) -> np.ndarray:
        inputs, frames = self.encoder(observations)
        outputs = self.actor.evaluate(inputs)[0].clip(-1, 1)
        return self.to_moves(best_allowed(outputs, self.masks(inputs)), outputs[:, self.kinds :], frames)


class MultiPassPolicy(BoundedPolicy):
    """The actor emits all parameters, and the Q-network picks the kind."""

    head = "multi-pass"

    def __init__(
        self, encoder: BaseEncoder, hidden: Sequence[int], compiled: bool = True, torso: Torso | None = None
    ) -> None:
        super().__init__(encoder, hidden, compiled, torso)
        self.actor = self.network(self.parameter_count)
        self.critic = self.network(self.kinds, action_inputs=self.parameter_count)

    def choose(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the best kinds [row], all parameters [row, parameter], and the best kinds' values [row]."""
        parameters = self.actor.evaluate(inputs)[0].clip(-1, 1)
        values = multi_pass_values(self.critic.evaluate, inputs, parameters, self.own_parameters)
        kinds = best_allowed(values, self.masks(inputs))
        return kinds, parameters, values[np.arange(len(kinds)), kinds]

    def moves(self, observations: np.ndarray) -> np.ndarray:
        inputs, frames = self.encoder(observations)
        kinds, parameters, _ = self.choose(inputs)
        return self.to_moves(kinds, parameters, frames)
