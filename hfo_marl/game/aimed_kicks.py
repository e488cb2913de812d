"""Three kinds of kick: a touch, a shot and a pass. Each is one plain kick command.

With one vector for all kicks, noise around a shot never finds a dribble, and a policy shoots from afar for good.
Here the kinds are tried apart, and a vector says what the ball should do rather than how it is pushed.

A policy that always shoots still never learns to dribble. So TD3 plays most shots and passes as touches in training
(--hold-back), and PPO begins with each 7 times less likely than a touch.

The ball's velocity, for a vector (x, y):
    A touch: 0.5 + 0.8 x metres a step towards the goal's centre, and 0.8 y across.
    A shot: Top speed, towards the point on the goal line that is 8 y metres from the centre.
    A pass: v (1 + x / 2) towards the nearest teammate, and v y / 2 across, where v = 1 + 0.06 times the distance in
        metres. With no teammate in sight it is a long touch.
"""

import numpy as np

from hfo_marl.game import actions, features, geometry, rules
from hfo_marl.game.vectors import to_moves, to_vectors
from hfo_marl.jit import relaxed_inlined, relaxed_kernel

TOUCH, SHOT, PASS = range(actions.KICK, actions.KICK + 3)

_TOUCH_SPEED, _TOUCH_RANGE = 0.5, 0.8
_SHOT_RANGE = rules.GOAL_HALF_WIDTH + 1.0
_PASS_SPEED, _PASS_SPEED_PER_METRE, _PASS_RANGE = 1.0, 0.06, 0.5
LENGTH_COST = 0.05  # of the kinds that can give a kick, the one with the shortest vector is taken for it


@relaxed_inlined
def unit(vector: complex) -> complex:
    return vector * (1 / max(geometry.length(vector), 1e-6))


@relaxed_inlined
def limited(vector: complex) -> complex:
    return vector * (1 / max(1.0, geometry.length(vector)))


@relaxed_inlined
def wanted_velocity(seen: np.ndarray, kind: int, vector: complex, teammates: int) -> complex:
    ball = geometry.offset(seen, features.BALL)
    to_goal = geometry.offset(seen, features.GOAL_CENTRE) - ball
    if kind == TOUCH:
        return unit(to_goal) * (_TOUCH_SPEED + _TOUCH_RANGE * vector)
    if kind == SHOT:
        return unit(to_goal + 1j * _SHOT_RANGE * vector.imag) * rules.BALL_MAX_SPEED
    to_receiver = unit(to_goal)  # with nobody in sight, a long touch
    if teammates > 0 and geometry.shirt(seen, 0) > 0:
        to_receiver = geometry.offset(seen, features.OTHER_PLAYERS) - ball
    speed = _PASS_SPEED + _PASS_SPEED_PER_METRE * geometry.length(to_receiver)
    return unit(to_receiver) * speed * (1 + _PASS_RANGE * vector)


@relaxed_inlined
def full_push(seen: np.ndarray) -> float:
    """What a kick at full power adds to the ball's velocity."""
    to_ball = geometry.direction(seen, features.BALL)
    behind = abs(np.arctan2(to_ball.imag, to_ball.real)) / np.pi
    away = (geometry.distance(seen, features.BALL) - rules.PLAYER_RADIUS - rules.BALL_RADIUS) / rules.KICKABLE_MARGIN
    return rules.MAX_POWER * rules.KICK_RATE * max(0.5, 1 - (behind + away) / 4)


@relaxed_inlined
def top_speed(seen: np.ndarray, way: complex) -> float:
    """At which one kick can send the ball along a unit vector."""
    most, rolling = full_push(seen), geometry.ball_velocity(seen) * way.conjugate()
    return rolling.real + np.sqrt(max(0.0, most * most - rolling.imag * rolling.imag))


@relaxed_inlined
def kick_for(seen: np.ndarray, wanted: complex) -> complex:
    """The kick, as a share of full power from the body, that sends the ball the wanted way, slower if it must."""
    way = unit(wanted)
    push = min(geometry.length(wanted), top_speed(seen, way)) * way - geometry.ball_velocity(seen)
    return push * geometry.direction(seen, features.BODY_ANGLE).conjugate() * (1 / full_push(seen))


@relaxed_kernel
def _aim_kicks(
    moves: np.ndarray, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, seen: np.ndarray, teammates: int
) -> np.ndarray:
    for row in np.flatnonzero(kinds >= actions.KICK):
        vector = limited(complex(vectors[row, 0], vectors[row, 1] * frames[row, actions.KINDS].real))
        kick = kick_for(seen[row], wanted_velocity(seen[row], kinds[row], vector, teammates))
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


@relaxed_inlined
def vector_for(seen: np.ndarray, kind: int, velocity: complex, teammates: int) -> complex:
    """The inverse of `wanted_velocity`, as far as a vector of at most length 1 gets."""
    if kind == SHOT:
        to_goal = geometry.offset(seen, features.GOAL_CENTRE) - geometry.offset(seen, features.BALL)
        vector = 1j * (to_goal.real * velocity.imag / max(velocity.real, 1e-6) - to_goal.imag) / _SHOT_RANGE
    else:  # the velocity is linear in the vector
        plain = wanted_velocity(seen, kind, 0j, teammates)
        change = wanted_velocity(seen, kind, 1 + 0j, teammates) - plain
        vector = (velocity - plain) * change.conjugate() * (1 / max(geometry.length(change) ** 2, 1e-6))
    return limited(vector)


@relaxed_kernel
def _read_aims(
    moves: np.ndarray, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, seen: np.ndarray, teammates: int
) -> None:
    for row in np.flatnonzero(kinds == actions.KICK):
        kick, least = moves[row, 1] / rules.MAX_POWER * np.exp(1j * np.radians(moves[row, 2])), 1e9
        push = kick * full_push(seen[row]) * geometry.direction(seen[row], features.BODY_ANGLE)
        for kind in (TOUCH, SHOT, PASS):
            vector = vector_for(seen[row], kind, geometry.ball_velocity(seen[row]) + push, teammates)
            error = geometry.length(kick_for(seen[row], wanted_velocity(seen[row], kind, vector, teammates)) - kick)
            cost = error + LENGTH_COST * geometry.length(vector) * (kind != SHOT)
            if cost < least:
                least, kinds[row] = cost, kind
                vectors[row, 0], vectors[row, 1] = vector.real, vector.imag * frames[row, actions.KINDS].real


def aims_of(
    moves: np.ndarray, frames: np.ndarray, observations: np.ndarray, teammates: int
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `aimed_moves`: the kinds and vectors whose moves are nearest to these."""
    kinds, vectors = moves[:, 0].astype(np.int64), to_vectors(moves, frames)
    moves, seen = (np.ascontiguousarray(rows, dtype=np.float32) for rows in (moves, observations))
    _read_aims(moves, kinds, vectors, frames, seen, teammates)
    return kinds, vectors
