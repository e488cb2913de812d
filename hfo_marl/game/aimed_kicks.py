"""Three kinds of kick: a touch, a shot and a pass. Each is one plain kick command.

With one vector for all kicks, noise around a shot never finds a dribble, and a policy shoots from afar for good.
Here the kinds are tried apart, and a vector says what the ball should do rather than how it is pushed.
"""

import numpy as np

from hfo_marl.game import actions, features, geometry, rules
from hfo_marl.game.vectors import to_moves
from hfo_marl.jit import relaxed_inlined, relaxed_kernel

TOUCH, SHOT, PASS = range(actions.KICK, actions.KICK + 3)

_TOUCH_SPEED, _TOUCH_RANGE = 0.5, 0.8
_SHOT_RANGE = rules.GOAL_HALF_WIDTH + 1.0
_PASS_SPEED, _PASS_SPEED_PER_METRE, _PASS_RANGE = 1.0, 0.06, 0.5


@relaxed_inlined
def _unit(vector: complex) -> complex:
    return vector * (1 / max(geometry.length(vector), 1e-6))


@relaxed_inlined
def _wanted_velocity(seen: np.ndarray, kind: int, vector: complex, teammates: int) -> complex:
    ball = geometry.offset(seen, features.BALL)
    to_goal = geometry.offset(seen, features.GOAL_CENTRE) - ball
    if kind == TOUCH:
        return _unit(to_goal) * (_TOUCH_SPEED + _TOUCH_RANGE * vector)
    if kind == SHOT:
        return _unit(to_goal + 1j * _SHOT_RANGE * vector.imag) * rules.BALL_MAX_SPEED
    to_receiver = _unit(to_goal)  # with nobody in sight, a long touch
    if teammates > 0 and geometry.shirt(seen, 0) > 0:
        to_receiver = geometry.offset(seen, features.OTHER_PLAYERS) - ball
    speed = _PASS_SPEED + _PASS_SPEED_PER_METRE * geometry.length(to_receiver)
    return _unit(to_receiver) * speed * (1 + _PASS_RANGE * vector)


@relaxed_inlined
def _kick_for(seen: np.ndarray, wanted: complex) -> complex:
    """The kick, as a share of full power from the body, that sends the ball the wanted way, slower if it must."""
    to_ball = geometry.direction(seen, features.BALL)
    behind = abs(np.arctan2(to_ball.imag, to_ball.real)) / np.pi
    away = (geometry.distance(seen, features.BALL) - rules.PLAYER_RADIUS - rules.BALL_RADIUS) / rules.KICKABLE_MARGIN
    full_push = rules.MAX_POWER * rules.KICK_RATE * max(0.5, 1 - (behind + away) / 4)
    way = _unit(wanted)
    rolling = geometry.ball_velocity(seen) * way.conjugate()
    top_speed = rolling.real + np.sqrt(max(0.0, full_push * full_push - rolling.imag * rolling.imag))
    push = (min(geometry.length(wanted), top_speed) - rolling) * way
    return push * geometry.direction(seen, features.BODY_ANGLE).conjugate() * (1 / full_push)


@relaxed_kernel
def _aim_kicks(
    moves: np.ndarray, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, seen: np.ndarray, teammates: int
) -> np.ndarray:
    for row in np.flatnonzero(kinds >= actions.KICK):
        vector = complex(vectors[row, 0], vectors[row, 1] * frames[row, actions.KINDS].real)
        vector *= 1 / max(1.0, geometry.length(vector))
        kick = _kick_for(seen[row], _wanted_velocity(seen[row], kinds[row], vector, teammates))
        moves[row, 1] = rules.MAX_POWER * min(1.0, geometry.length(kick))
        moves[row, 2] = np.degrees(np.arctan2(kick.imag, kick.real))
    return moves


def aimed_moves(
    kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray, teammates: int
) -> np.ndarray:
    """As `vectors.to_moves`, with TOUCH, SHOT and PASS in place of the kick."""
    moves = to_moves(np.minimum(kinds, actions.KICK), vectors, frames)
    seen = np.ascontiguousarray(observations, dtype=np.float32)
    return _aim_kicks(moves, kinds, vectors, frames, seen, teammates)
