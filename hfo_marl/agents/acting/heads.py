"""From a network's outputs to moves. It needs no torch, as exported policies use it too."""

from collections.abc import Callable

import numpy as np

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.game.actions import DIRECTION_PARAMETER, POWER_PARAMETER, TURN
from hfo_marl.game.vectors import to_moves
from hfo_marl.jit import relaxed_kernel
from hfo_marl.specs import ActionSpec

# [kind, parameter]: a dash's power and direction, a turn's direction, a kick's power and direction.
OWN_PARAMETERS = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 1]], dtype=np.float32)


@relaxed_kernel
def best_allowed(scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The highest-scored kind that each row of masks [row, kind] allows. The first columns are the scores."""
    kinds = np.empty(len(scores), dtype=np.int64)
    for row in range(len(scores)):
        kinds[row] = 0
        for kind in range(1, masks.shape[1]):
            best = kinds[row]
            if masks[row, kind] and (not masks[row, best] or scores[row, kind] > scores[row, best]):
                kinds[row] = kind
    return kinds


@relaxed_kernel
def vectors_of(outputs: np.ndarray, kinds: np.ndarray, count: int, width: int) -> np.ndarray:
    """[row, width]: one kind's vector in each row of outputs, which has `count` scores and then the vectors."""
    vectors = np.empty((len(kinds), width), dtype=np.float32)
    for row in range(len(kinds)):
        for axis in range(width):
            vectors[row, axis] = outputs[row, count + width * kinds[row] + axis]
    return vectors


def used_parameters(encoder: BaseEncoder) -> np.ndarray:
    """[kind, width]: 1 where a kind has that parameter, and 0 in its padding."""
    counts = np.array([len(kind.low) for kind in encoder.actions.kinds])
    return (np.arange(encoder.actions.width) < counts[:, None]).astype(np.float32)


def parameter_count(actions: ActionSpec) -> int:
    """For a game other than HFO. One without parameters gets one that does nothing, as an actor needs an output."""
    return max(1, len(actions.kinds) * actions.width)


def moves_from_parameters(kinds: np.ndarray, parameters: np.ndarray, frames: np.ndarray) -> np.ndarray:
    rows = np.arange(len(kinds))
    power = np.where(kinds == TURN, 1, (parameters[rows, POWER_PARAMETER[kinds]] + 1) / 2)
    angle = np.pi * parameters[rows, DIRECTION_PARAMETER[kinds]]
    return to_moves(kinds, np.stack([power * np.cos(angle), power * np.sin(angle)], axis=1), frames)


def own_parameters(encoder: BaseEncoder) -> np.ndarray:
    """[kind, parameter]: 1 where one of all kinds' parameters belongs to a kind."""
    if isinstance(encoder, Encoder):
        return OWN_PARAMETERS
    kinds = len(encoder.actions.kinds)
    blocks = np.eye(kinds, dtype=np.float32)[:, :, None] * used_parameters(encoder)
    owned = np.zeros((kinds, parameter_count(encoder.actions)), dtype=np.float32)
    owned[:, : blocks[0].size] = blocks.reshape(kinds, blocks[0].size)
    return owned


def bounded_moves(encoder: BaseEncoder, kinds: np.ndarray, parameters: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """From all kinds' parameters [row, parameter], each between -1 and 1."""
    if isinstance(encoder, Encoder):
        return moves_from_parameters(kinds, parameters, frames)
    width = encoder.actions.width
    own = np.take_along_axis(parameters, width * kinds[:, None] + np.arange(width), axis=1)
    return encoder.to_moves(kinds, own, frames)


def multi_pass_values(
    critic: Callable[[np.ndarray, np.ndarray], np.ndarray],
    inputs: np.ndarray,
    parameters: np.ndarray,
    owned: np.ndarray,
) -> np.ndarray:
    """[row, kind]: each kind's value, from a pass of the critic that sees only that kind's parameters."""
    count = len(owned)
    passes = (parameters[:, None] * owned).reshape(-1, parameters.shape[1])
    return critic(inputs.repeat(count, axis=0), passes).reshape(-1, count, count).diagonal(axis1=1, axis2=2).copy()
