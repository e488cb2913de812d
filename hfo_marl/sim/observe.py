"""Upstream's low-level features, from the full state."""

import math

import numpy as np

from hfo_marl.game import features, rules
from hfo_marl.jit import relaxed_inlined
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.state import Record

# One lane for each feature of each landmark: a loop that writes three features at a time is not vectorized for AVX2.
# Padded to a whole number of vector registers. The features that the padding spoils are written afterwards.
_LANES = 40
_LANDMARK_X, _LANDMARK_Y = np.resize(np.repeat(features.LANDMARKS, 3, axis=0), (_LANES, 2)).T.astype(np.float32, "C")
_IS_SINE, _IS_COSINE, _IS_PROXIMITY = np.resize(np.eye(3), (_LANES, 3)).T.astype(np.float32, "C")
_ONE, _TINY = np.float32(1.0), np.float32(1e-15)
_SIGHT_ERROR, _MOST_SIGHT_ERROR = 0.02, 0.25  # per metre; in metres
_PER_DISTANCE = np.float32(2.0 / features.MAX_DISTANCE)


@relaxed_inlined
def _flag(value: bool) -> float:
    return 1.0 if value else -1.0


@relaxed_inlined
def _share(value: float, maximum: float) -> float:
    return min(1.0, max(0.0, value) * (2.0 / maximum) - 1.0)


@relaxed_inlined
def _bounded(value: np.float32) -> np.float32:
    return min(max(value, -_ONE), _ONE)


@relaxed_inlined
def _polar(x: np.float32, y: np.float32, cos: np.float32, sin: np.float32) -> tuple:
    """The sine and cosine of the angle from the unit vector (cos, sin) to (x, y), and the length of (x, y)."""
    x = x if abs(x) + abs(y) > _TINY else _TINY  # a zero vector has the angle 0, and a smaller square would underflow
    square = x * x + y * y
    inverse = _ONE / math.sqrt(square)
    return (y * cos - x * sin) * inverse, (x * cos + y * sin) * inverse, square * inverse


@relaxed_inlined
def _write_angle(out: np.ndarray, index: int, x: np.float32, y: np.float32, cos: np.float32, sin: np.float32) -> float:
    """Writes the angle that `_polar` gives, and returns the length."""
    sine, cosine, length = _polar(x, y, cos, sin)
    out[index], out[index + 1] = _bounded(sine), _bounded(cosine)
    return length


@relaxed_inlined
def _write_landmarks(out: np.ndarray, x: np.float32, y: np.float32, cos: np.float32, sin: np.float32) -> None:
    for lane in range(_LANES):
        sine, cosine, distance = _polar(_LANDMARK_X[lane] - x, _LANDMARK_Y[lane] - y, cos, sin)
        proximity = _ONE - distance * _PER_DISTANCE
        feature = _IS_SINE[lane] * sine + _IS_COSINE[lane] * cosine + _IS_PROXIMITY[lane] * proximity
        out[features.GOAL_CENTRE + lane] = _bounded(feature)


@relaxed_inlined
def _write_object(out: np.ndarray, index: int, observer: Record, seen: Record) -> None:
    x, y = np.float32(seen.x - observer.x), np.float32(seen.y - observer.y)
    distance = _write_angle(out, index, x, y, np.float32(observer.facing_x), np.float32(observer.facing_y))
    out[index + 2] = max(-_ONE, _ONE - distance * _PER_DISTANCE)


@relaxed_inlined
def _write_heading(out: np.ndarray, index: int, body: Record) -> float:
    """Writes the velocity's angle on the pitch, and returns the speed."""
    return _write_angle(out, index, np.float32(body.vx), np.float32(body.vy), _ONE, np.float32(0.0))


@relaxed_inlined
def _write_self(out: np.ndarray, player: Record) -> None:
    cos, sin = np.float32(player.facing_x), np.float32(player.facing_y)
    _write_landmarks(out, np.float32(player.x), np.float32(player.y), cos, sin)
    out[features.LINE_PROXIMITIES] = -_share(player.x, features.MAX_X_LINE_DISTANCE)
    out[features.LINE_PROXIMITIES + 1] = -_share(rules.PITCH_LENGTH - player.x, features.MAX_X_LINE_DISTANCE)
    out[features.LINE_PROXIMITIES + 2] = -_share(rules.PITCH_HALF_WIDTH + player.y, features.MAX_Y_LINE_DISTANCE)
    out[features.LINE_PROXIMITIES + 3] = -_share(rules.PITCH_HALF_WIDTH - player.y, features.MAX_Y_LINE_DISTANCE)

    out[features.POSITION_VALID] = out[features.VELOCITY_VALID] = 1.0
    speed = _write_angle(out, features.VELOCITY_ANGLE, np.float32(player.vx), np.float32(player.vy), cos, sin)
    out[features.VELOCITY_ANGLE] *= -1  # upstream measures this one from the velocity to the body
    out[features.SPEED] = _share(speed, features.MAX_OWN_SPEED)
    out[features.BODY_ANGLE], out[features.BODY_ANGLE + 1] = sin, cos
    out[features.STAMINA] = _share(player.stamina, rules.MAX_STAMINA)
    out[features.FROZEN] = _flag(player.frozen > 0)
    out[features.HIT_BALL] = _flag(player.hit_ball)
    out[features.HIT_PLAYER] = _flag(player.hit_player)
    out[features.HIT_POST] = _flag(player.hit_post)
    out[features.KICKABLE] = _flag(player.kickable)
    out[len(out) - 1] = _flag(player.accepted)


@relaxed_inlined
def _write_group(out: np.ndarray, players: np.ndarray, observer: int, start: int, stop: int, first_slot: int) -> None:
    """Writes players[start:stop], nearest first, leaving out the observer and whoever is in the other half."""
    me = players[observer]
    shirts = features.OTHER_PLAYERS + features.PLAYER_WIDTH * (len(players) - 1)
    slots, shown = 0, 0
    for index in range(start, stop):
        seen = players[index]
        slots += index != observer
        if index == observer or seen.x <= 0:
            continue
        shown += 1
        slot = first_slot
        for rival_index in range(start, stop):
            rival = players[rival_index]
            if rival_index != observer and rival_index != index and rival.x > 0:
                # One expression for both orders of a pair, so that rounding cannot give two players one slot.
                low, high = players[min(index, rival_index)], players[max(index, rival_index)]
                low_first = (low.x - me.x) ** 2 + (low.y - me.y) ** 2 <= (high.x - me.x) ** 2 + (high.y - me.y) ** 2
                slot += low_first == (rival_index < index)
        place = features.OTHER_PLAYERS + features.PLAYER_WIDTH * slot
        _write_object(out, place, me, seen)
        out[place + features.PLAYER_BODY_ANGLE] = seen.facing_y
        out[place + features.PLAYER_BODY_ANGLE + 1] = seen.facing_x
        speed = _write_heading(out, place + features.PLAYER_VELOCITY_ANGLE, seen)
        out[place + features.PLAYER_SPEED] = _share(speed, features.MAX_PLAYER_SPEED)
        out[shirts + slot] = seen.shirt * 0.01
    for slot in range(first_slot + shown, first_slot + slots):
        for feature in range(features.PLAYER_WIDTH):
            out[features.OTHER_PLAYERS + features.PLAYER_WIDTH * slot + feature] = 0.0
        out[shirts + slot] = -1.0


@relaxed_inlined
def _opponent_has_ball(match: Record, me: Record, players: np.ndarray, attackers: int) -> bool:
    """As upstream's client judges it, which allows for errors of sight even with the full state."""
    for index in range(attackers, len(players)):
        opponent = players[index]
        gap = squared_distance(match, opponent)
        if gap < (rules.REACH + 2 * _MOST_SIGHT_ERROR) ** 2 and not opponent.frozen:
            ball_error = min(_MOST_SIGHT_ERROR, _SIGHT_ERROR * math.sqrt(squared_distance(me, match)))
            player_error = min(_MOST_SIGHT_ERROR, _SIGHT_ERROR * math.sqrt(squared_distance(me, opponent)))
            if gap < (rules.REACH + ball_error + player_error) ** 2:
                return True
    return False


@relaxed_inlined
def write_observation(out: np.ndarray, match: Record, players: np.ndarray, attackers: int, observer: int) -> None:
    me = players[observer]
    _write_self(out, me)
    out[features.BALL_VALID] = out[features.BALL_VELOCITY_VALID] = 1.0
    _write_object(out, features.BALL, me, match)
    speed = _write_heading(out, features.BALL_VELOCITY_ANGLE, match)
    if _opponent_has_ball(match, me, players, attackers) and not me.kickable:  # the client then shows it at rest
        speed, out[features.BALL_VELOCITY_ANGLE], out[features.BALL_VELOCITY_ANGLE + 1] = 0.0, 0.0, 1.0
    out[features.BALL_SPEED] = _share(speed, features.MAX_BALL_SPEED)
    _write_group(out, players, observer, 0, attackers, 0)
    _write_group(out, players, observer, attackers, len(players), attackers - 1)
