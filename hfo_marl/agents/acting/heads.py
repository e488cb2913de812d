"""Heads: what a policy's outputs mean. Training, evaluation and exported policies all decode with these."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from hfo_marl.agents.acting.encoders import BaseEncoder, Encoded, placed_by_kind
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.game.actions import DIRECTION_PARAMETER, POWER_PARAMETER, TURN
from hfo_marl.game.aimed_kicks import PASS, aimed_moves
from hfo_marl.game.vectors import to_moves
from hfo_marl.jit import relaxed_kernel

SHORTEST_TURN = 1e-3
# [kind, parameter]: a dash's power and direction, a turn's direction, a kick's power and direction.
_LOW_LEVEL_PARAMETERS = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 1]], dtype=np.float32)

Critic = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from inputs and parameters, a row each, to values [row, kind]


class Head:
    """From an actor's outputs to moves, in NumPy. It has no weights: a `Policy` is a head with networks."""

    head_name: ClassVar[str]  # its name in a policy's file
    has_critic: ClassVar[bool] = False  # whether `decode` needs one

    def __init__(self, encoder: BaseEncoder) -> None:
        self.encoder = encoder
        self.kinds = len(encoder.actions.kinds)  # that it chooses from

    @property
    def outputs(self) -> int:
        """How many the actor has."""
        raise NotImplementedError

    def decode(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray, critic: Critic) -> np.ndarray:
        """The greedy moves [row, move_size], from the actor's outputs [row, output] for `encoded` observations."""
        raise NotImplementedError

    def masks(self, inputs: np.ndarray) -> np.ndarray:
        """[row, kind]: what can be chosen."""
        return self.encoder.masks(inputs, self.kinds)


class ValueHead(Head):
    """For kinds without parameters. The outputs score each kind, and then value the state, for a dueling network."""

    head_name = "values"

    @property
    def outputs(self) -> int:
        return self.kinds + 1

    def decode(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray, critic: Critic) -> np.ndarray:
        return best_allowed(outputs, self.masks(encoded.inputs))[:, None].astype(np.float32)


class VectorHead(Head):
    """The outputs score each kind of action, and then give each a vector: power times direction.

    A vector has no seam at 180 degrees, and the effect of a dash or a kick is linear in it.
    """

    head_name = "vectors"

    @property
    def width(self) -> int:
        """Of a vector."""
        return self.encoder.actions.width

    @property
    def outputs(self) -> int:
        return self.kinds * (1 + self.width)

    def decode(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray, critic: Critic) -> np.ndarray:
        kinds = best_allowed(outputs, self.masks(encoded.inputs))
        return self.to_moves(kinds, self.vectors_of(outputs, kinds), encoded.frames, observations)

    def vectors_of(self, outputs: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """[row, width]: the vector of one kind in each row of the actor's outputs."""
        return _vectors_of(outputs, kinds, self.kinds, self.width)

    def to_moves(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        """From kinds [row] and their vectors [row, width] to moves. `frames` are the encoder's."""
        return self.encoder.to_moves(kinds, vectors, frames)

    def random_vectors(self, draws: np.ndarray) -> np.ndarray:
        """From uniform draws [row, width] between 0 and 1."""
        angles = 2 * np.pi * draws[:, 0]
        return draws[:, 1:] * np.stack([np.cos(angles), np.sin(angles)], axis=1)

    def action_inputs(self, kinds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Actions in the outputs' layout, for a critic: the kind, one-hot, and its limited vector in its place."""
        return action_inputs(kinds, vectors, self.kinds)


class AimedHead(VectorHead):
    """A touch, a shot and a pass take the kick's place."""

    head_name = "aimed-vectors"
    encoder: Encoder

    def __init__(self, encoder: BaseEncoder) -> None:
        super().__init__(encoder)
        self.kinds = PASS + 1

    def to_moves(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        return aimed_moves(kinds, vectors, frames, observations, self.encoder.teammates)


class BoxHead(VectorHead):
    """For any game: a kind's vector has its parameters, each scaled to run from -1 to 1."""

    head_name = "boxes"

    def __init__(self, encoder: BaseEncoder) -> None:
        super().__init__(encoder)
        self.used = _used_parameters(encoder)

    def random_vectors(self, draws: np.ndarray) -> np.ndarray:
        return 2 * draws - 1

    def action_inputs(self, kinds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return placed_by_kind(kinds, vectors.clip(-1, 1) * self.used[kinds], self.kinds)


class BoundedHead(Head):
    """The outputs have all kinds' parameters, each between -1 and 1."""

    def __init__(self, encoder: BaseEncoder) -> None:
        super().__init__(encoder)
        self.parameter_count = encoder.actions.parameter_count
        self.own_parameters = _LOW_LEVEL_PARAMETERS  # [kind, parameter]: 1 where a parameter belongs to a kind
        if not isinstance(encoder, Encoder):
            blocks = np.eye(self.kinds, dtype=np.float32)[:, :, None] * _used_parameters(encoder)
            self.own_parameters = np.zeros((self.kinds, self.parameter_count), dtype=np.float32)
            self.own_parameters[:, : blocks[0].size] = blocks.reshape(self.kinds, blocks[0].size)

    def to_moves(self, kinds: np.ndarray, parameters: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """From kinds [row] and all kinds' parameters [row, parameter] to moves. `frames` are the encoder's."""
        rows, width = np.arange(len(kinds)), self.encoder.actions.width
        if not isinstance(self.encoder, Encoder):
            chosen = parameters[rows[:, None], width * kinds[:, None] + np.arange(width)]
            return self.encoder.to_moves(kinds, chosen, frames)
        power = np.where(kinds == TURN, 1, (parameters[rows, POWER_PARAMETER[kinds]] + 1) / 2)
        angle = np.pi * parameters[rows, DIRECTION_PARAMETER[kinds]]
        return to_moves(kinds, np.stack([power * np.cos(angle), power * np.sin(angle)], axis=1), frames)


class ScoredParametersHead(BoundedHead):
    """A score for each kind comes before the parameters."""

    head_name = "scores-and-parameters"

    @property
    def outputs(self) -> int:
        return self.kinds + self.parameter_count

    def decode(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray, critic: Critic) -> np.ndarray:
        outputs = outputs.clip(-1, 1)
        return self.to_moves(
            best_allowed(outputs, self.masks(encoded.inputs)), outputs[:, self.kinds :], encoded.frames
        )


class MultiPassHead(BoundedHead):
    """The actor gives the parameters, and the critic picks the kind."""

    head_name = "multi-pass"
    has_critic = True

    @property
    def outputs(self) -> int:
        return self.parameter_count

    def decode(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray, critic: Critic) -> np.ndarray:
        parameters = outputs.clip(-1, 1)
        kinds = best_allowed(self.values(encoded.inputs, parameters, critic), self.masks(encoded.inputs))
        return self.to_moves(kinds, parameters, encoded.frames)

    def values(self, inputs: np.ndarray, parameters: np.ndarray, critic: Critic) -> np.ndarray:
        """[row, kind]: each kind's value, from a pass of the critic that sees only that kind's parameters."""
        passes = (parameters[:, None] * self.own_parameters).reshape(-1, self.parameter_count)
        values = critic(inputs.repeat(self.kinds, axis=0), passes).reshape(-1, self.kinds, self.kinds)
        return values.diagonal(axis1=1, axis2=2).copy()


HEADS: dict[str, type[Head]] = {
    head.head_name: head for head in (ValueHead, VectorHead, AimedHead, BoxHead, ScoredParametersHead, MultiPassHead)
}


def random_kinds(masks: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """One of each row's allowed kinds, from uniform draws [row] between 0 and 1."""
    so_far = masks.cumsum(axis=1)
    return (so_far > draws[:, None] * so_far[:, -1:]).argmax(axis=1)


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
def _vectors_of(outputs: np.ndarray, kinds: np.ndarray, count: int, width: int) -> np.ndarray:
    """[row, width]: one kind's vector in each row of outputs, which has `count` scores and then the vectors."""
    vectors = np.empty((len(kinds), width), dtype=np.float32)
    for row in range(len(kinds)):
        for axis in range(width):
            vectors[row, axis] = outputs[row, count + width * kinds[row] + axis]
    return vectors


def _used_parameters(encoder: BaseEncoder) -> np.ndarray:
    """[kind, width]: 1 where a kind has that parameter, and 0 in its padding."""
    counts = np.array([len(kind.low) for kind in encoder.actions.kinds])
    return (np.arange(encoder.actions.width) < counts[:, None]).astype(np.float32)


@relaxed_kernel
def action_inputs(kinds: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """Vectors are cut to full power. A turn has no power, so its vector is stretched to the same length."""
    inputs = np.zeros((len(kinds), 3 * count), dtype=np.float32)
    for row in range(len(kinds)):
        kind, x, y = kinds[row], vectors[row, 0], vectors[row, 1]
        length = max(np.sqrt(x * x + y * y), SHORTEST_TURN if kind == TURN else 1.0)
        inputs[row, kind] = 1.0
        inputs[row, count + 2 * kind], inputs[row, count + 2 * kind + 1] = x / length, y / length
    return inputs
