"""Between a game and its networks: observations become inputs, and vectors become moves."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from hfo_marl.agents.acting.standardizing import Standardizer
from hfo_marl.specs import ActionSpec, GroupSpec, Players


class Encoded(NamedTuple):
    """What an encoder makes of observations. It unpacks as `inputs, frames`."""

    inputs: np.ndarray  # [row, size]
    frames: np.ndarray  # [row, ...]: each observation's frame of reference, which a head needs to make moves


class BaseEncoder:
    """`encoder(observations)` turns rows [row, feature] into `Encoded`. It has no state but its `standardizer`."""

    @property
    def actions(self) -> ActionSpec:
        """What the seat can do."""
        raise NotImplementedError

    @property
    def feature_count(self) -> int:
        """The width of an observation's row."""
        raise NotImplementedError

    @property
    def size(self) -> int:
        """The width of an input row."""
        raise NotImplementedError

    @property
    def own_size(self) -> int:
        """How many of the first inputs are about the seat itself. A centralized critic sees those of a teammate."""
        raise NotImplementedError

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape in which a user's network gets the first inputs of a row."""
        return (self.size,)

    @property
    def sees_images(self) -> bool:
        return False

    @property
    def players(self) -> Players | None:
        """Where the inputs describe other players, if they do so one by one."""
        return None

    @property
    def alone(self) -> "BaseEncoder":
        """The encoder of one seat's own observation. That is this one, unless its networks see the team."""
        return self

    @property
    def heard_size(self) -> int:
        """How many columns at a memory's end `rows_of_team` takes."""
        return 0

    def rows_of_team(self, observations: np.ndarray, active: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """From a group's observations [match, seat, feature or more] to the rows that it encodes, in the same form.

        `active` is [match, seat]. It may change `memory` [match, seat, column] in place.
        """
        return observations[..., : self.feature_count]

    @functools.cached_property
    def standardizer(self) -> Standardizer | None:
        """In a game of --env. Training updates its statistics, and a policy file holds them."""
        return None

    @property
    def statistics(self) -> dict[str, np.ndarray]:
        return self.standardizer.arrays if self.standardizer else {}

    def __call__(self, observations: np.ndarray) -> Encoded:
        raise NotImplementedError

    def masks(self, inputs: np.ndarray, kinds: int) -> np.ndarray:
        """[row, kind]: whether each of a policy's kinds can be chosen."""
        raise NotImplementedError

    def to_moves(self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """From kinds [row] and their vectors [row, actions.width] to moves [row, actions.move_size]."""
        raise NotImplementedError

    def to_vectors(self, moves: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The inverse of `to_moves`."""
        raise NotImplementedError

    def move_inputs(self, moves: np.ndarray) -> np.ndarray:
        """Played moves as a network's inputs [row, kinds x actions.move_size]."""
        raise NotImplementedError

    def columns_in(self, wider: "BaseEncoder") -> np.ndarray:
        """Where each input lies among those of an encoder for more players, or -1 if that lacks it."""
        return np.arange(self.size)

    def unmirrored(self) -> "BaseEncoder":
        """An encoder whose inputs change smoothly from step to step."""
        return self


@dataclasses.dataclass(frozen=True)
class PlainEncoder(BaseEncoder):
    """For any game: the inputs are the observation's row, perhaps standardized. A vector's -1 to 1 spans its bounds."""

    group: GroupSpec

    @property
    def actions(self) -> ActionSpec:
        return self.group.actions

    @property
    def feature_count(self) -> int:
        return self.group.row_size

    @property
    def size(self) -> int:
        return self.group.row_size

    @property
    def own_size(self) -> int:
        return self.group.observations.numbers.stop

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.group.observations.shape

    @property
    def sees_images(self) -> bool:
        return self.group.observations.is_image

    @functools.cached_property
    def standardizer(self) -> Standardizer | None:
        seen = self.group.observations
        return Standardizer("observations", seen.numbers_a_frame) if seen.standardized else None

    def __call__(self, observations: np.ndarray) -> Encoded:
        seen = self.group.observations
        inputs = np.array(observations, dtype=np.float32, order="C", copy=seen.standardized or None)
        if self.standardizer:  # the frames of a stack share their statistics
            numbers = inputs[:, seen.numbers]
            by_frame = numbers.reshape(len(inputs), seen.frames, seen.numbers_a_frame)
            numbers[:] = self.standardizer(by_frame).reshape(numbers.shape)
        return Encoded(inputs, np.zeros((len(observations), 0)))

    def masks(self, inputs: np.ndarray, kinds: int) -> np.ndarray:
        return inputs[:, -kinds:] > 0 if self.actions.masked else np.ones((len(inputs), kinds), dtype=bool)

    def to_moves(self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
        low, high = self._bounds.take(kinds, axis=1)
        return np.concatenate([kinds[:, None], low + (high - low) * (vectors.clip(-1, 1) + 1) / 2], 1, dtype=np.float32)

    def to_vectors(self, moves: np.ndarray, frames: np.ndarray) -> np.ndarray:
        low, high = self._bounds.take(moves[:, 0].astype(np.int64), axis=1)
        return (2 * self._shares(moves) - 1) * (high > low)

    def move_inputs(self, moves: np.ndarray) -> np.ndarray:
        return placed_by_kind(moves[:, 0].astype(np.int64), self._shares(moves), len(self.actions.kinds))

    def _shares(self, moves: np.ndarray) -> np.ndarray:
        """[row, parameter]: from 0 at the lower bound to 1 at the upper."""
        low, high = self._bounds.take(moves[:, 0].astype(np.int64), axis=1)
        return (moves[:, 1 : self.actions.move_size] - low) / np.where(high > low, high - low, 1)

    @functools.cached_property
    def _bounds(self) -> np.ndarray:
        """[low or high, kind, parameter], with zeros where a kind has fewer parameters."""
        bounds = np.zeros((2, len(self.actions.kinds), self.actions.width), dtype=np.float32)
        for index, kind in enumerate(self.actions.kinds):
            bounds[:, index, : len(kind.low)] = kind.low, kind.high
        return bounds


def placed_by_kind(kinds: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """Each row's kind, one-hot, and then its vector in that kind's place: [row, count + count x width]."""
    one_hot = (kinds[:, None] == np.arange(count)).astype(np.float32)
    placed = one_hot[:, :, None] * vectors[:, None]
    return np.concatenate([one_hot, placed.reshape(len(kinds), count * vectors.shape[1])], axis=1, dtype=np.float32)
