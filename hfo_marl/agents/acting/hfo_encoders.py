"""What networks see of HFO, and the frames in which they give directions."""

import dataclasses
import functools

import numpy as np

from hfo_marl.agents.acting.encoders import BaseEncoder, Encoded, PlainEncoder
from hfo_marl.agents.acting.team_encoder import TeamEncoder
from hfo_marl.game import actions, features, perception, plans, rules, scene_inputs
from hfo_marl.game.compact_inputs import KICKABLE, OWN_WIDTH, PLAYER_WIDTH, compact_inputs
from hfo_marl.game.controls import Controls
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import ACTIONS, is_low_level_offense, spec_of
from hfo_marl.game.vectors import low_level_moves, to_moves, to_vectors
from hfo_marl.jit import relaxed_kernel
from hfo_marl.specs import ActionSpec, GroupSpec, Players


def _slots_among_more(teammates: int, opponents: int, more_teammates: int) -> np.ndarray:
    """Where the other players come in a larger match, whose opponents follow all its teammates."""
    return np.r_[:teammates, more_teammates : more_teammates + opponents]


class _LowLevelActions(ActionSpec):
    parameter_count = 5  # a dash's power and direction, a turn's direction, a kick's power and direction


_LOW_LEVEL_ACTIONS = _LowLevelActions(ACTIONS.kinds)


@relaxed_kernel
def possible_mask(inputs: np.ndarray, count: int) -> np.ndarray:
    """[row, kind]. Kicks are the last kinds. One at a ball that is out of reach does nothing, so it is no choice."""
    masks = np.empty((len(inputs), count), dtype=np.bool_)
    for row in range(len(inputs)):
        for kind in range(count):
            masks[row, kind] = kind < actions.KICK or inputs[row, KICKABLE] > 0
    return masks


def encoder_for(group: GroupSpec, inputs: str, kicks: str = "plain", team_delay: int | None = None) -> BaseEncoder:
    """By the values of --inputs and --kicks. A network that sees the team has a `team_delay`."""
    if team_delay is not None:
        return TeamEncoder(encoder_for(group, inputs, kicks), len(group.seats), team_delay)
    if not group.observations.players:
        return PlainEncoder(group)
    teammates, opponents = group.observations.players
    style, mirrored = ("compact", False) if inputs == "unmirrored" else (inputs, True)
    if is_low_level_offense(group):
        return Encoder(style, teammates, opponents, mirrored, has_plans=kicks == "planned")
    return SceneEncoder(group, style, mirrored)


@dataclasses.dataclass(frozen=True)
class Encoder(BaseEncoder):
    """For attackers with low-level features and actions.

    A row of its frames has each kind's reference direction, as a unit vector from the body, then the mirror sign.
    """

    style: str  # "compact" or "raw"
    teammates: int
    opponents: int
    mirrored: bool = True
    has_plans: bool = False  # those of `plans.py`, whose inputs end the observer's own

    @property
    def actions(self) -> ActionSpec:
        return _LOW_LEVEL_ACTIONS

    @functools.cached_property
    def controls(self) -> Controls:
        return Controls(spec_of(Scenario(1 + self.teammates, defense_npcs=self.opponents)).first_group)

    @property
    def feature_count(self) -> int:
        return features.feature_count(1 + self.teammates + self.opponents)

    @property
    def _plans_column(self) -> int:
        return features.OTHER_PLAYERS if self.style == "raw" else OWN_WIDTH

    @property
    def own_size(self) -> int:
        return self._plans_column + plans.WIDTH * self.has_plans

    @property
    def size(self) -> int:
        if self.style == "raw":
            return self.own_size + self.feature_count - features.OTHER_PLAYERS
        return self.own_size + PLAYER_WIDTH * (self.teammates + self.opponents)

    @property
    def players(self) -> Players | None:
        roles = [0] * self.teammates + [1, *[2] * (self.opponents - 1)][: self.opponents]  # the keeper comes first
        return Players(self.own_size, PLAYER_WIDTH, roles) if self.style == "compact" else None

    def __call__(self, observations: np.ndarray) -> Encoded:
        observations = np.ascontiguousarray(observations, dtype=np.float32)
        if self.style == "raw":
            encoded = observations, np.ones((len(observations), actions.KINDS + 1), dtype=np.complex64)
        else:
            encoded = compact_inputs(observations, self.teammates, self.mirrored)
        if self.has_plans:
            encoded = plans.with_plans(observations, self.teammates, *encoded, self._plans_column)
        return Encoded(*encoded)

    def masks(self, inputs: np.ndarray, kinds: int) -> np.ndarray:
        return plans.on_offer(inputs, self._plans_column) if self.has_plans else possible_mask(inputs, kinds)

    def to_moves(self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return to_moves(kinds, vectors, frames)

    def to_vectors(self, moves: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return to_vectors(moves, frames)

    def move_inputs(self, moves: np.ndarray) -> np.ndarray:
        kinds, power, angle = moves[:, :1], moves[:, 1:2], np.radians(moves[:, 2:3])
        one_hot = (kinds == np.arange(actions.KINDS)).astype(np.float32)
        strength = one_hot * np.where(kinds == actions.TURN, 1, power / rules.MAX_POWER)
        return np.concatenate([one_hot, strength * np.cos(angle), strength * np.sin(angle)], axis=1)

    def unmirrored(self) -> "Encoder":
        return dataclasses.replace(self, mirrored=False)

    def columns_in(self, wider: BaseEncoder) -> np.ndarray:
        assert isinstance(wider, Encoder)
        slots = _slots_among_more(self.teammates, self.opponents, wider.teammates)
        first = wider.own_size
        if self.style == "raw":
            width = features.PLAYER_WIDTH
            tail = np.r_[first + width * (wider.teammates + wider.opponents) + slots, wider.size - 1]
        else:
            width, tail = PLAYER_WIDTH, np.zeros(0, dtype=int)
        own = np.where(np.arange(self.own_size) < first, np.arange(self.own_size), -1)  # it may have no plans
        return np.r_[own, (first + width * slots[:, None] + np.arange(width)).ravel(), tail]


@dataclasses.dataclass(frozen=True)
class SceneEncoder(PlainEncoder):
    """For every other group of HFO. An input row ends with the mask. Its frames are those of `Encoder`."""

    style: str = "compact"
    mirrored: bool = True

    @functools.cached_property
    def controls(self) -> Controls:
        return Controls(self.group)

    @property
    def own_size(self) -> int:
        return self.feature_count if self.style == "raw" else scene_inputs.OWN_WIDTH

    @property
    def size(self) -> int:
        return self.input_shape[0] + len(self.actions.kinds)

    @property
    def input_shape(self) -> tuple[int, ...]:
        others = 0 if self.style == "raw" else sum(self.group.observations.players)
        return (self.own_size + scene_inputs.PLAYER_WIDTH * others,)

    @property
    def players(self) -> Players | None:
        teammates, opponents = self.group.observations.players
        roles = [0] * teammates + [2] * opponents  # an input says who the keeper is
        return Players(self.own_size, scene_inputs.PLAYER_WIDTH, roles) if self.style == "compact" else None

    def __call__(self, observations: np.ndarray) -> Encoded:
        inputs = observations = np.ascontiguousarray(observations, dtype=np.float32)
        objects = perception.locate(self.group, observations)
        frames = np.ones((len(observations), actions.KINDS + 1), dtype=np.complex64)
        if self.style == "compact":
            inputs, frames = scene_inputs.scene_inputs(self.group, observations, objects, self.mirrored)
        return Encoded(np.concatenate([inputs, self.controls.masks(observations, objects)], axis=1), frames)

    def masks(self, inputs: np.ndarray, kinds: int) -> np.ndarray:
        return inputs[:, -kinds:] > 0

    def to_moves(self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
        if self.controls.command_size == actions.LOW_COMMAND_SIZE:
            return low_level_moves(kinds, vectors, frames)
        moves = super().to_moves(kinds, vectors, frames)
        moves[:, 2:3] *= frames[:, actions.KINDS :].real  # a point's y, or a tackle's direction
        return moves

    def to_vectors(self, moves: np.ndarray, frames: np.ndarray) -> np.ndarray:
        if self.controls.command_size == actions.LOW_COMMAND_SIZE:
            return to_vectors(moves, frames)
        vectors = super().to_vectors(moves, frames)
        vectors[:, 1:2] *= frames[:, actions.KINDS :].real
        return vectors

    def unmirrored(self) -> "SceneEncoder":
        return dataclasses.replace(self, mirrored=False)

    def columns_in(self, wider: BaseEncoder) -> np.ndarray:
        if self.style == "raw":
            return super().columns_in(wider)
        assert isinstance(wider, SceneEncoder)
        teammates, opponents = self.group.observations.players
        slots = _slots_among_more(teammates, opponents, wider.group.observations.players[0])
        width = scene_inputs.PLAYER_WIDTH
        players = self.own_size + width * slots[:, None] + np.arange(width)
        return np.r_[: self.own_size, players.ravel(), wider.size - len(self.actions.kinds) : wider.size]
