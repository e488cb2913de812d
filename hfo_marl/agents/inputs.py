"""What networks see of HFO, and the frames in which they give directions.

The compact inputs hold nothing that the features do not. They restate them as the quantities that decisions hang on,
mirrored so that the ball is always at y >= 0, which halves what there is to learn.
"""

import dataclasses
import functools

import numpy as np

from hfo_marl.agents.encoding import BaseEncoder, Encoded, PlainEncoder
from hfo_marl.game import actions, features, geometry, perception, rules, scene_inputs
from hfo_marl.game.controls import Controls
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import ACTIONS, is_classic, spec_of
from hfo_marl.jit import relaxed_inlined, relaxed_kernel
from hfo_marl.networks.attention import Players
from hfo_marl.specs import ActionSpec, GroupSpec

KICKABLE = features.KICKABLE  # the same column in both kinds of input
OWN_WIDTH = 37
PLAYER_WIDTH = 17


@relaxed_kernel
def possible_mask(inputs: np.ndarray, count: int) -> np.ndarray:
    """[row, kind]. Kicks are the last kinds. One at a ball that is out of reach does nothing, so it is no choice."""
    masks = np.empty((len(inputs), count), dtype=np.bool_)
    for row in range(len(inputs)):
        for kind in range(count):
            masks[row, kind] = kind < actions.KICK or inputs[row, KICKABLE] > 0
    return masks


def encoder_for(group: GroupSpec, style: str) -> BaseEncoder:
    if not group.observations.players:
        return PlainEncoder(group)
    teammates, opponents = group.observations.players
    return Encoder(style, teammates, opponents) if is_classic(group) else SceneEncoder(group, style)


@dataclasses.dataclass(frozen=True)
class Encoder(BaseEncoder):
    """For attackers with low-level features and actions.

    A row of its frames has each kind's reference direction, as a unit vector from the body, then the mirror sign.
    """

    style: str  # "compact" or "raw"
    teammates: int
    opponents: int
    mirrored: bool = True

    @property
    def actions(self) -> ActionSpec:
        return ACTIONS

    @functools.cached_property
    def controls(self) -> Controls:
        return Controls(spec_of(Scenario(1 + self.teammates, defense_npcs=self.opponents)).team)

    @property
    def feature_count(self) -> int:
        return features.feature_count(1 + self.teammates + self.opponents)

    @property
    def own_size(self) -> int:
        return features.OTHER_PLAYERS if self.style == "raw" else OWN_WIDTH

    @property
    def size(self) -> int:
        if self.style == "raw":
            return self.feature_count
        return OWN_WIDTH + PLAYER_WIDTH * (self.teammates + self.opponents)

    @property
    def players(self) -> Players | None:
        roles = [0] * self.teammates + [1, *[2] * (self.opponents - 1)][: self.opponents]  # the keeper comes first
        return Players(OWN_WIDTH, PLAYER_WIDTH, roles) if self.style == "compact" else None

    def __call__(self, observations: np.ndarray) -> Encoded:
        observations = np.ascontiguousarray(observations, dtype=np.float32)
        if self.style == "raw":
            return Encoded(observations, np.ones((len(observations), actions.KINDS + 1), dtype=np.complex64))
        return Encoded(*_compact(observations, self.teammates, self.mirrored))

    def masks(self, inputs: np.ndarray, kinds: int) -> np.ndarray:
        return possible_mask(inputs, kinds)

    def to_moves(self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return to_moves(kinds, vectors, frames)

    def move_inputs(self, moves: np.ndarray) -> np.ndarray:
        kinds, power, angle = moves[:, :1], moves[:, 1:2], np.radians(moves[:, 2:3])
        one_hot = (kinds == np.arange(actions.KINDS)).astype(np.float32)
        strength = one_hot * np.where(kinds == actions.TURN, 1, power / rules.MAX_POWER)
        return np.concatenate([one_hot, strength * np.cos(angle), strength * np.sin(angle)], axis=1)

    def unmirrored(self) -> "Encoder":
        return dataclasses.replace(self, mirrored=False)

    def columns_in(self, wider: BaseEncoder) -> np.ndarray:
        assert isinstance(wider, Encoder)
        slots = np.r_[: self.teammates, wider.teammates : wider.teammates + self.opponents]
        own = self.own_size
        if self.style == "raw":
            width = features.PLAYER_WIDTH
            tail = np.r_[own + width * (wider.teammates + wider.opponents) + slots, wider.size - 1]
        else:
            width, tail = PLAYER_WIDTH, np.zeros(0, dtype=int)
        return np.r_[:own, (own + width * slots[:, None] + np.arange(width)).ravel(), tail]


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
        if self.controls.command_size == actions.LOW_COMMAND_SIZE:  # a tackle's direction is taken as a dash's
            moves = to_moves(np.where(kinds > actions.KICK, actions.DASH, kinds), vectors, frames)
            moves[:, 0], moves[kinds > actions.KICK, 1] = kinds, 0
            return moves
        moves = super().to_moves(kinds, vectors, frames)
        moves[:, 2:3] *= frames[:, actions.KINDS :].real  # a point's y, or a tackle's direction
        return moves

    def unmirrored(self) -> "SceneEncoder":
        return dataclasses.replace(self, mirrored=False)


@relaxed_kernel
def to_moves(kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """A vector's length is its move's share of full power, and its direction counts from its kind's reference."""
    moves = np.empty((len(kinds), actions.MOVE_SIZE), dtype=np.float32)
    for row in range(len(kinds)):
        kind, vector = kinds[row], complex(vectors[row, 0], vectors[row, 1] * frames[row, actions.KINDS].real)
        aimed = vector * frames[row, kind]
        moves[row, 0] = kind
        moves[row, 1] = 0.0 if kind == actions.TURN else rules.MAX_POWER * np.minimum(1.0, geometry.length(vector))
        moves[row, 2] = np.degrees(np.arctan2(aimed.imag, aimed.real))
    return moves


@relaxed_inlined
def _put(out: np.ndarray, index: int, vector: complex, mirror: float) -> None:
    out[index], out[index + 1] = vector.real, vector.imag * mirror


@relaxed_inlined
def _describe_player(out: np.ndarray, seen: np.ndarray, slot: int, mirror: float) -> None:
    start = features.OTHER_PLAYERS + slot * features.PLAYER_WIDTH
    bearing, gap = geometry.direction(seen, start), geometry.distance(seen, start)
    to_ball, to_goal = geometry.direction(seen, features.BALL), geometry.direction(seen, features.GOAL_CENTRE)
    pitch_to_goal_frame = (to_goal * geometry.direction(seen, features.BODY_ANGLE)).conjugate()
    from_goal_line = bearing * to_goal.conjugate()
    ball_gap = geometry.length(bearing * gap - to_ball * geometry.distance(seen, features.BALL))
    out[0] = 1.0
    out[1] = gap / 20
    out[2] = nearness = 3 / (3 + gap)
    _put(out, 3, from_goal_line, mirror)
    _put(out, 5, from_goal_line * (2 * nearness), mirror)
    _put(out, 7, from_goal_line * (gap / (10 + 0.2 * gap)), mirror)
    _put(out, 9, bearing * to_ball.conjugate(), mirror)
    out[11] = ball_gap / 20
    out[12] = 4 / (2 + ball_gap)
    _put(out, 13, geometry.player_velocity(seen, start) * pitch_to_goal_frame * 2, mirror)
    _put(out, 15, geometry.direction(seen, start + features.PLAYER_BODY_ANGLE) * pitch_to_goal_frame, mirror)


@relaxed_kernel
def _compact(observations: np.ndarray, teammates: int, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    others = geometry.other_players(observations[0])
    inputs = np.zeros((len(observations), OWN_WIDTH + PLAYER_WIDTH * others), dtype=np.float32)
    frames = np.ones((len(observations), actions.KINDS + 1), dtype=np.complex64)
    for row in range(len(observations)):
        seen, out = observations[row], inputs[row]
        body = geometry.direction(seen, features.BODY_ANGLE)
        to_goal, to_ball = geometry.direction(seen, features.GOAL_CENTRE), geometry.direction(seen, features.BALL)
        goal_gap, ball_gap = geometry.distance(seen, features.GOAL_CENTRE), geometry.distance(seen, features.BALL)
        position = geometry.own_position(seen)
        ball = position + geometry.offset(seen, features.BALL)
        ball_velocity = geometry.ball_velocity(seen) * body.conjugate()
        mirror = -1.0 if mirrored and ball.imag < 0 else 1.0
        # With a partial view an unseen landmark has no direction.
        frames[row, actions.TURN] = to_ball if to_ball != 0 else 1
        frames[row, actions.KICK] = to_goal if to_goal != 0 else 1
        frames[row, actions.KINDS] = mirror

        _put(out, 0, (position - rules.PITCH_LENGTH / 2) * 0.05, mirror)
        _put(out, 2, (ball - rules.PITCH_LENGTH / 2) * 0.05, mirror)
        _put(out, 4, body, mirror)
        _put(out, 6, to_goal, mirror)
        _put(out, 8, to_goal * body, mirror)
        _put(out, 10, geometry.own_velocity(seen) * 3, mirror)
        out[KICKABLE] = seen[features.KICKABLE]
        out[13] = seen[features.STAMINA]
        out[14] = goal_gap / 20 - 1.5
        out[15] = geometry.length(ball - rules.PITCH_LENGTH) / 20 - 1.5
        near_post, far_post = features.BOTTOM_POST, features.TOP_POST
        if mirror < 0:
            near_post, far_post = far_post, near_post
        out[16] = 2 * mirror * (geometry.direction(seen, near_post) * to_goal.conjugate()).imag
        out[17] = 2 * mirror * (geometry.direction(seen, far_post) * to_goal.conjugate()).imag
        out[18] = ball_gap / 10
        out[19] = nearness = 2 / (1 + ball_gap)
        _put(out, 20, to_ball, mirror)
        _put(out, 22, to_ball * nearness, mirror)
        _put(out, 24, to_ball * (2 * ball_gap / (2 + ball_gap)), mirror)
        _put(out, 26, to_ball * to_goal.conjugate(), mirror)
        _put(out, 28, ball_velocity, mirror)
        _put(out, 30, ball_velocity * to_ball.conjugate(), mirror)
        _put(out, 32, ball_velocity * to_goal.conjugate(), mirror)
        out[34] = geometry.length(ball_velocity)
        out[35] = seen[features.BALL_VALID] < 0
        out[36] = seen[features.HIT_BALL] > 0

        # The keeper comes first among the opponents, wherever it stands: it is another kind of player.
        next_opponent = teammates + 1
        for slot in range(others):
            shirt, place = geometry.shirt(seen, slot), slot
            if shirt <= 0:
                continue
            if slot >= teammates:
                place = teammates if shirt == rules.KEEPER_SHIRT or next_opponent == others else next_opponent
                next_opponent += place != teammates
            _describe_player(out[OWN_WIDTH + PLAYER_WIDTH * place :], seen, slot, mirror)
    return inputs, frames
