"""Five parameters in [-1, 1], kept there by inverting gradients (Hausknecht and Stone 2016)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.inputs import Encoder, to_moves
from hfo_marl.agents.policy import Policy, best_kinds
from hfo_marl.game.actions import DIRECTION_PARAMETER, KINDS, POWER_PARAMETER, TURN

PARAMETERS = 5
# Which parameters belong to each kind.
OWN_PARAMETERS = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 1]], dtype=np.float32)


def moves_from_parameters(kinds: np.ndarray, parameters: np.ndarray, frames: np.ndarray) -> np.ndarray:
    rows = np.arange(len(kinds))
    power = np.where(kinds == TURN, 1, (parameters[rows, POWER_PARAMETER[kinds]] + 1) / 2)
    angle = np.pi * parameters[rows, DIRECTION_PARAMETER[kinds]]
    return to_moves(kinds, np.stack([power * np.cos(angle), power * np.sin(angle)], axis=1), frames)


def inverted_gradient_loss(outputs: Tensor, uphill: Tensor) -> Tensor:
    """A loss that pushes outputs uphill, less as they near the bound ahead, and back once they are past it."""
    room = torch.where(uphill > 0, 1 - outputs, outputs + 1).detach() / 2
    return -(outputs * uphill * room).sum() / len(outputs)


class ScoredParametersPolicy(Policy):
    """The actor emits a score for each kind, then the five parameters."""

    head = "scores-and-parameters"

    def __init__(self, encoder: Encoder, hidden: Sequence[int], compiled: bool = True) -> None:
        super().__init__(encoder, hidden, compiled)
        self.actor = self.network(KINDS + PARAMETERS)

    def moves(self, observations: np.ndarray) -> np.ndarray:
        inputs, frames = self.encoder(observations)
        outputs = self.actor.evaluate(inputs)[0].clip(-1, 1)
        return moves_from_parameters(best_kinds(outputs, inputs, KINDS), outputs[:, KINDS:], frames)


class MultiPassPolicy(Policy):
    """The actor emits the five parameters, and the Q-network picks the kind."""

    head = "multi-pass"

    def __init__(self, encoder: Encoder, hidden: Sequence[int], compiled: bool = True) -> None:
        super().__init__(encoder, hidden, compiled)
        self.actor = self.network(PARAMETERS)
        self.critic = self.network(KINDS, action_inputs=PARAMETERS)

    def choose(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the best kinds, all parameters, and the best kinds' values."""
        parameters = self.actor.evaluate(inputs)[0].clip(-1, 1)
        passes = (parameters[:, None] * OWN_PARAMETERS).reshape(-1, PARAMETERS)
        all_values = self.critic.evaluate(inputs.repeat(KINDS, axis=0), passes).reshape(-1, KINDS, KINDS)
        values = all_values.diagonal(axis1=1, axis2=2).copy()
        kinds = best_kinds(values, inputs, KINDS)
        return kinds, parameters, values[np.arange(len(kinds)), kinds]

    def moves(self, observations: np.ndarray) -> np.ndarray:
        inputs, frames = self.encoder(observations)
        kinds, parameters, _ = self.choose(inputs)
        return moves_from_parameters(kinds, parameters, frames)
