"""Lets a seat's row carry its whole team, so that any algorithm can train a network that sees all agents."""

import dataclasses
import functools

import numpy as np

from hfo_marl.agents.acting.encoders import BaseEncoder, Encoded
from hfo_marl.agents.acting.standardizing import Standardizer
from hfo_marl.memories import LAST_REWARD
from hfo_marl.specs import ActionSpec


@dataclasses.dataclass(frozen=True)
class TeamEncoder(BaseEncoder):
    """A row has the seat's own observation, its seat one-hot, which seats are active, and each one's observation.

    A row of inputs has the same parts, with inputs for the observations.
    """

    own: BaseEncoder
    seats: int
    delay: int  # 1 if the teammates' observations are those of the step before, and else 0

    @property
    def alone(self) -> BaseEncoder:
        return self.own

    @property
    def actions(self) -> ActionSpec:
        return self.own.actions

    @property
    def feature_count(self) -> int:
        return (1 + self.seats) * self.own.feature_count + 2 * self.seats

    @property
    def size(self) -> int:
        return (1 + self.seats) * self.own.size + 2 * self.seats

    @property
    def own_size(self) -> int:
        return self.own.own_size

    @property
    def heard_size(self) -> int:
        """Whether the seat has acted, and what it saw. They keep clear of a memory's first column."""
        return self.delay * (LAST_REWARD + 2 + self.own.feature_count)

    @functools.cached_property
    def standardizer(self) -> Standardizer | None:
        return self.own.standardizer

    def rows(self, observations: np.ndarray, seats: range, heard: np.ndarray, audible: np.ndarray) -> np.ndarray:
        """The rows [match, seat, feature] of some `seats`, from their own observations in that form.

        `heard` [match, seat, feature or more] is what they get of the whole team, where `audible` [match, seat].
        """
        features, is_own = self.own.feature_count, np.eye(self.seats, dtype=bool)[seats]
        own = observations[..., :features]
        team = np.where(audible[..., None], heard[..., :features], 0)[:, None]
        team = np.where(is_own[..., None], own[:, :, None], team).reshape(*own.shape[:2], -1)
        marks = np.broadcast_to(is_own, (len(own), *is_own.shape))
        return np.concatenate([own, marks, audible[:, None] | is_own, team], axis=2, dtype=np.float32)

    def rows_of_team(self, observations: np.ndarray, active: np.ndarray, memory: np.ndarray) -> np.ndarray:
        if not self.delay:
            return self.rows(observations, range(self.seats), observations, active)
        features = self.own.feature_count
        has_acted, earlier = memory[..., -features - 1], memory[..., -features:]
        rows = self.rows(observations, range(self.seats), earlier, has_acted > 0)
        has_acted[:], earlier[:] = active, observations[..., :features]
        return rows

    def __call__(self, observations: np.ndarray) -> Encoded:
        count, features = len(observations), self.own.feature_count
        _, marks, active, team = np.split(observations, features + self.seats * np.arange(3), axis=1)
        inputs, frames = self.own(team.reshape(-1, features))
        own = self.seats * np.arange(count) + marks.argmax(axis=1)
        of_team = np.where(active.reshape(-1, 1) > 0, inputs, 0).reshape(count, self.seats * self.own.size)
        return Encoded(np.concatenate([inputs[own], marks, active, of_team], axis=1, dtype=np.float32), frames[own])

    def masks(self, inputs: np.ndarray, kinds: int) -> np.ndarray:
        return self.own.masks(np.ascontiguousarray(inputs[:, : self.own.size]), kinds)

    def to_moves(self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return self.own.to_moves(kinds, vectors, frames)

    def to_vectors(self, moves: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return self.own.to_vectors(moves, frames)

    def move_inputs(self, moves: np.ndarray) -> np.ndarray:
        return self.own.move_inputs(moves)

    def unmirrored(self) -> "TeamEncoder":
        return dataclasses.replace(self, own=self.own.unmirrored())
