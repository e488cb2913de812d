"""All kinds' parameters in [-1, 1], kept there by inverting gradients (Hausknecht and Stone 2016)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.encoding import BaseEncoder
from hfo_marl.agents.inputs import Encoder, to_moves
from hfo_marl.agents.policy import Policy, best_allowed, used_parameters
from hfo_marl.game.actions import DIRECTION_PARAMETER, POWER_PARAMETER, TURN
from hfo_marl.networks.architecture import Torso
from hfo_marl.specs import ActionSpec

PARAMETERS = 5  # HFO's: a dash's power and direction, a turn's direction, a kick's power and direction
OWN_PARAMETERS = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 1]], dtype=np.float32)


def parameter_count(actions: ActionSpec) -> int:
    """For a game other than HFO. One without parameters gets one that does nothing, as an actor needs an output."""
    return max(1, len(actions.kinds) * actions.width)


def moves_from_parameters(kinds: np.ndarray, parameters: np.ndarray, frames: np.ndarray) -> np.ndarray:
    rows = np.arange(len(kinds))
    power = np.where(kinds == TURN, 1, (parameters[rows, POWER_PARAMETER[kinds]] + 1) / 2)
    angle = np.pi * parameters[rows, DIRECTION_PARAMETER[kinds]]
    return to_moves(kinds, np.stack([power * np.cos(angle), power * np.sin(angle)], axis=1), frames)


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
        self.own_parameters = OWN_PARAMETERS
        if not isinstance(encoder, Encoder):
            blocks = np.eye(self.kinds, dtype=np.float32)[:, :, None] * used_parameters(encoder)
            self.own_parameters = np.zeros((self.kinds, parameter_count(encoder.actions)), dtype=np.float32)
            self.own_parameters[:, : blocks[0].size] = blocks.reshape(self.kinds, blocks[0].size)
        self.parameter_count = self.own_parameters.shape[1]

    def to_moves(self, kinds: np.ndarray, parameters: np.ndarray, frames: np.ndarray) -> np.ndarray:
        if isinstance(self.encoder, Encoder):
            return moves_from_parameters(kinds, parameters, frames)
        width = self.encoder.actions.width
        own = np.take_along_axis(parameters, width * kinds[:, None] + np.arange(width), axis=1)
        return self.encoder.to_moves(kinds, own, frames)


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
        parameters, count = self.actor.evaluate(inputs)[0].clip(-1, 1), self.kinds
        passes = (parameters[:, None] * self.own_parameters).reshape(-1, self.parameter_count)
        all_values = self.critic.evaluate(inputs.repeat(count, axis=0), passes).reshape(-1, count, count)
        values = all_values.diagonal(axis1=1, axis2=2).copy()
        kinds = best_allowed(values, self.masks(inputs))
        return kinds, parameters, values[np.arange(len(kinds)), kinds]

    def moves(self, observations: np.ndarray) -> np.ndarray:
        inputs, frames = self.encoder(observations)
        kinds, parameters, _ = self.choose(inputs)
        return self.to_moves(kinds, parameters, frames)
