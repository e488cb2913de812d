"""Heads: what a policy's outputs mean. Training, evaluation and exported policies all decode with these."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from hfo_marl.agents.acting.encoders import BaseEncoder, Encoded, placed_by_kind
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.game import plans
from hfo_marl.game.actions import DASH, DIRECTION_PARAMETER, POWER_PARAMETER, TURN
from hfo_marl.game.aimed_kicks import PASS, SHOT, aimed_moves, aims_of
from hfo_marl.game.planned_kicks import planned_moves, plans_of
from hfo_marl.jit import relaxed_kernel

SHORTEST_TURN = 1e-3
_FIRST_LEANING = 2.0  # of a score: it makes a kind e^2 = 7 times as likely

Critic = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from inputs and parameters, a row each, to values [row, kind]
Choices = tuple[np.ndarray, np.ndarray]  # kinds [row], and their vectors [row, width]
Rows = Any  # an array or a tensor

# By module:Class. A policy's file may name a user's head, which is found here if the user has imported it.
DEFINED_HEADS: dict[str, type["Head"]] = {}


class Head:
    """From an actor's outputs to moves and back, in NumPy. It has no weights or state: a `Policy` adds networks.

    A user's subclass overrides `outputs` and whatever reads them. It gets all else from the game's built-in head.
    `scores` and `vectors` should work on tensors too, by slices, `reshape` and `mean`.

    An export gets a copy of the class, and of what it uses from its module. It may import libraries, and `from`
    `hfo_marl.agents.acting` and `hfo_marl.game`.

    Attributes:
        kinds: How many it chooses from: five with aimed kicks, and eight with planned ones.
        width: Of a vector, or 0 for actions without parameters. Its numbers mean something from -1 to 1, but nothing
            bounds the actor's.
    """

    head_name: ClassVar[str]  # of a built-in one, in a policy's file
    has_critic: ClassVar[bool] = False  # whether `decode` needs one

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        DEFINED_HEADS[f"{cls.__module__}:{cls.__name__}"] = cls

    def __init__(self, encoder: BaseEncoder) -> None:
        self.encoder = encoder
        self.kinds = encoder.actions.choices  # that it chooses from
        self.width = encoder.actions.width  # of a vector
        self.used = _used_parameters(encoder)  # [kind, width]: 0 in the padding of a kind's vector, and else 1

    @property
    def outputs(self) -> int:
        """How many the actor has. By default a score for each kind, and then a vector for each."""
        return self.kinds * (1 + self.width)

    def scores(self, outputs: Rows) -> Rows:
        """[row, kind], from the actor's outputs [row, output]. Cloning calls it with a tensor."""
        return outputs[:, : self.kinds]

    def vectors(self, outputs: Rows) -> Rows:
        """[row, kind, width], from the actor's outputs. Cloning calls it with a tensor."""
        return outputs[:, self.kinds : self.kinds * (1 + self.width)].reshape(len(outputs), self.kinds, self.width)

    def greedy(self, outputs: np.ndarray, masks: np.ndarray) -> Choices:
        """The kinds [row] that the policy plays, among those that `masks` [row, kind] allow, and their vectors."""
        kinds = best_allowed(np.ascontiguousarray(self.scores(outputs)), masks)
        return kinds, self.vectors(outputs)[np.arange(len(kinds)), kinds]

    def decode(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray, critic: Critic) -> np.ndarray:
        """The greedy moves [row, move_size], from the actor's outputs [row, output] for `encoded` observations."""
        return self.moves_of(*self.greedy(outputs, self.masks(encoded.inputs)), encoded.frames, observations)

    def moves_of(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        """From kinds [row] and their vectors [row, width] to moves. `frames` are the encoder's."""
        return self.encoder.to_moves(kinds, vectors, frames)

    def choices_of(self, moves: np.ndarray, frames: np.ndarray, observations: np.ndarray) -> Choices:
        """The inverse of `moves_of`, or the nearest that it has."""
        return moves[:, 0].astype(np.int64), self.encoder.to_vectors(moves, frames)

    def masks(self, inputs: np.ndarray) -> np.ndarray:
        """Booleans [row, kind]: what can be chosen, from the encoder's inputs."""
        return self.encoder.masks(inputs, self.kinds)


class ValueHead(Head):
    """For kinds without parameters. The outputs score each kind, and then value the state, for a dueling network."""

    head_name = "values"

    @property
    def outputs(self) -> int:
        return self.kinds + 1

    def best(self, scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """[row, branch]: the column of the best allowed score in each branch. Here all kinds are one branch."""
        return best_allowed(scores, masks)[:, None]

    def columns_of(self, moves: np.ndarray) -> np.ndarray:
        """[row, branch]: the columns of the scores that belong to moves."""
        return moves[:, :1].astype(np.int64)

    def moves_at(self, columns: np.ndarray) -> np.ndarray:
        """The inverse of `columns_of`."""
        return columns.astype(np.float32)

    def random_moves(self, masks: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self.moves_at(random_kinds(masks, random.random(len(masks)))[:, None])

    def decode(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray, critic: Critic) -> np.ndarray:
        return self.moves_at(self.best(np.ascontiguousarray(self.scores(outputs)), self.masks(encoded.inputs)))


class BranchHead(ValueHead):
    """For a MultiDiscrete: each dimension is a *branch*, which has scores of its own. A vector has their choices."""

    head_name = "branches"

    def __init__(self, encoder: BaseEncoder) -> None:
        super().__init__(encoder)
        sizes = np.array(encoder.actions.branches)
        self._firsts = sizes.cumsum() - sizes
        # [branch, choice]: which there are, and their columns. A shorter branch repeats its last.
        self.exists = np.arange(sizes.max()) < sizes[:, None]
        self.columns = self._firsts[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)

    def best(self, scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self._firsts + np.where(masks[:, self.columns], scores[:, self.columns], -np.inf).argmax(axis=2)

    def columns_of(self, moves: np.ndarray) -> np.ndarray:
        return self._firsts + moves[:, 1 : 1 + self.width].astype(np.int64)

    def moves_at(self, columns: np.ndarray) -> np.ndarray:
        return np.pad(columns - self._firsts, [(0, 0), (1, 0)]).astype(np.float32)

    def random_moves(self, masks: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self.moves_at(self.best(random.random(masks.shape), masks))

    def moves_of(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        return np.concatenate([kinds[:, None], vectors], axis=1, dtype=np.float32)

    def choices_of(self, moves: np.ndarray, frames: np.ndarray, observations: np.ndarray) -> Choices:
        return moves[:, 0].astype(np.int64), moves[:, 1 : 1 + self.width]


class VectorHead(Head):
    """The outputs score each kind of action, and then give each a vector: power times direction.

    A vector has no seam at 180 degrees, and the effect of a dash or a kick is linear in it.
    """

    head_name = "vectors"

    def vectors_of(self, outputs: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """[row, width]: the vector of one kind in each row of the actor's outputs."""
        return _vectors_of(outputs, kinds, self.kinds, self.width)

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
    kind_names: ClassVar[Sequence[str]] = ("dash", "turn", "touch", "shot", "pass")

    def __init__(self, encoder: BaseEncoder) -> None:
        super().__init__(encoder)
        assert isinstance(encoder.alone, Encoder)
        self.kinds, self._teammates = len(self.kind_names), encoder.alone.teammates
        self.used = np.ones((self.kinds, self.width), dtype=np.float32)

    def first_outputs(self) -> np.ndarray:
        """What a new policy that samples its actions adds to its actor's outputs."""
        # A team that finds long shots first may keep to them for millions of steps, and never learn to dribble.
        return np.float32(-_FIRST_LEANING) * np.isin(np.arange(self.outputs), (SHOT, PASS))

    def moves_of(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        return aimed_moves(kinds, vectors, frames, self._own(observations), self._teammates)

    def choices_of(self, moves: np.ndarray, frames: np.ndarray, observations: np.ndarray) -> Choices:
        return aims_of(moves, frames, self._own(observations), self._teammates)

    def _own(self, observations: np.ndarray) -> np.ndarray:
        return observations[:, : self.encoder.alone.feature_count]


class PlannedHead(AimedHead):
    """The shot and the passes correct those that `plans.py` has found, and the chase runs to meet the ball."""

    head_name = "planned-vectors"
    kind_names = plans.KIND_NAMES

    def first_outputs(self) -> np.ndarray:
        """Whoever may chase the ball mostly does, and the others run towards the goal."""
        outputs = np.zeros((1, self.outputs), dtype=np.float32)
        self.scores(outputs)[0, [DASH, plans.CHASE]] = _FIRST_LEANING / 2, 1.5 * _FIRST_LEANING
        self.vectors(outputs)[0, [DASH, TURN], 0] = 1
        return outputs[0]

    def moves_of(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        return planned_moves(kinds, vectors, frames, self._own(observations))

    def choices_of(self, moves: np.ndarray, frames: np.ndarray, observations: np.ndarray) -> Choices:
        return plans_of(moves, frames, self._own(observations))


class BoxHead(VectorHead):
    """For any game: a kind's vector has its parameters, each scaled to run from -1 to 1."""

    head_name = "boxes"

    def random_vectors(self, draws: np.ndarray) -> np.ndarray:
        return 2 * draws - 1

    def action_inputs(self, kinds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return placed_by_kind(kinds, vectors.clip(-1, 1) * self.used[kinds], self.kinds)


class BoundedHead(Head):
    """The outputs end with all kinds' parameters, each between -1 and 1. In HFO they are powers and angles."""

    def __init__(self, encoder: BaseEncoder) -> None:
        super().__init__(encoder)
        self.parameter_count = encoder.actions.parameter_count
        self.has_angles = isinstance(encoder.alone, Encoder)
        self._columns = np.arange(self.kinds * self.width).reshape(self.kinds, self.width)  # of each kind's parameters
        if self.has_angles:
            self._columns = np.stack([POWER_PARAMETER, DIRECTION_PARAMETER], axis=1)
            self.used[TURN, 0] = 0
        self.own_parameters = np.zeros((self.kinds, self.parameter_count), dtype=np.float32)  # 1 where it is a kind's
        np.put_along_axis(self.own_parameters, self._columns, self.used, axis=1)

    def vectors(self, outputs: Rows) -> Rows:
        return outputs[:, -self.parameter_count :][:, self._columns]

    def to_moves(self, kinds: np.ndarray, parameters: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """From kinds [row] and all kinds' parameters [row, parameter] to moves. `frames` are the encoder's."""
        chosen = self.vectors(parameters)[np.arange(len(kinds)), kinds]
        if self.has_angles:
            power, angle = np.where(kinds == TURN, 1, (chosen[:, 0] + 1) / 2), np.pi * chosen[:, 1]
            chosen = np.stack([power * np.cos(angle), power * np.sin(angle)], axis=1)
        return self.encoder.to_moves(kinds, chosen, frames)

    def choices_of(self, moves: np.ndarray, frames: np.ndarray, observations: np.ndarray) -> Choices:
        kinds, vectors = super().choices_of(moves, frames, observations)
        if self.has_angles:
            vectors = np.stack([2 * np.hypot(*vectors.T) - 1, np.arctan2(*vectors.T[::-1]) / np.pi], axis=1)
        return kinds, vectors

    def parameters_of(self, kinds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """[row, parameter]: each row's vector in its kind's place, and zeros."""
        parameters = np.zeros((len(kinds), self.parameter_count), dtype=np.float32)
        np.put_along_axis(parameters, self._columns[kinds], vectors * self.used[kinds], axis=1)
        return parameters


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
    head.head_name: head
    for head in (
        ValueHead,
        BranchHead,
        VectorHead,
        AimedHead,
        PlannedHead,
        BoxHead,
        ScoredParametersHead,
        MultiPassHead,
    )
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
