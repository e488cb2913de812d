"""From a choice among a dash, a turn, a touch and the plans of `plans.py` to one plain move, and back.

A kick's *margin* is the distance by which the best-placed defender would miss it, if that reacts in two steps and then
runs at full speed. Passes are ranked by their margin up to 1.5 m, by how near the goal they end, and by the room there.
So the kinds mean the same at every size of team. A new PPO policy leans towards the chase, and otherwise towards
running at the goal.

The kinds, with their vector (x, y):
    Dash and turn: As usual, but a turn's direction counts from the goal's.
    A touch: As with aimed kicks.
    The shot: The one of seven across the goal with the widest margin, at top speed, turned by 0.08 y radians. It is on
        offer if that margin is over -2.5 m.
    Three passes: Each to another teammate: to its feet, or to one of eight points up to 8 m around it. The vector adds
        a share of 0.2 x to its speed, and 0.2 y across. One is on offer from 5 m, if its margin is over -1.5 m.
    The chase: The dash or turn that meets the ball soonest. It is on offer to whoever is within two steps of being the
        first attacker there.
"""

import numpy as np

from hfo_marl.game import actions, aimed_kicks, features, geometry, rules
from hfo_marl.game.aimed_kicks import SHOT, TOUCH, limited
from hfo_marl.game.plans import CHASE, CHASE_TURN, MIRROR, PLANNED
from hfo_marl.game.vectors import to_moves, to_vectors
from hfo_marl.jit import relaxed_inlined, relaxed_kernel

_SHOT_CORRECTION, _PASS_CORRECTION = 0.08, 0.2  # radians, and for a pass also a share of its speed
_LIKE_A_CHASE = 0.2  # a move that is so near it, in radians or as a share of full power, is taken for one


@relaxed_inlined
def _kick(seen: np.ndarray, plans: np.ndarray, kind: int, vector: complex) -> complex:
    if kind == TOUCH:
        return aimed_kicks.kick_for(seen, aimed_kicks.wanted_velocity(seen, TOUCH, vector, 0))
    correction = 1j * _SHOT_CORRECTION * vector.imag if kind == SHOT else _PASS_CORRECTION * vector
    return aimed_kicks.kick_for(seen, plans[PLANNED + kind] * (1 + correction))


@relaxed_inlined
def _chase(plans: np.ndarray) -> tuple[int, complex]:
    """The plain kind, and its vector from the body."""
    vector = complex(plans[PLANNED + CHASE])
    return actions.TURN if geometry.length(vector) > (1 + CHASE_TURN) / 2 else actions.DASH, limited(vector)


@relaxed_kernel
def _follow_plans(
    moves: np.ndarray, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    for row in np.flatnonzero(kinds >= TOUCH):
        if kinds[row] == CHASE:
            moves[row, 0], push = _chase(frames[row])
        else:
            vector = limited(complex(vectors[row, 0], vectors[row, 1] * frames[row, MIRROR].real))
            push = _kick(seen[row], frames[row], kinds[row], vector)
        moves[row, 1] = 0.0 if moves[row, 0] == actions.TURN else rules.MAX_POWER * min(1.0, geometry.length(push))
        moves[row, 2] = np.degrees(np.arctan2(push.imag, push.real))
    return moves


def planned_moves(kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray) -> np.ndarray:
    """As `vectors.to_moves`, for the kinds of `plans.py`. A shot's or a pass's vector corrects its plan."""
    moves = to_moves(np.minimum(kinds, actions.KICK), vectors, frames)
    return _follow_plans(moves, kinds, vectors, frames, np.ascontiguousarray(observations, dtype=np.float32))


@relaxed_inlined
def _vector_for(seen: np.ndarray, plans: np.ndarray, kind: int, velocity: complex) -> complex:
    """The inverse of `_kick`, from the ball's velocity. If that is out of its range, the direction counts first."""
    if kind == TOUCH:
        return aimed_kicks.vector_for(seen, TOUCH, velocity, 0)
    ratio = velocity / plans[PLANNED + kind]
    slope = ratio.imag / max(ratio.real, 1e-6)
    if kind == SHOT:
        return limited(1j * slope / _SHOT_CORRECTION)
    speed = min(max(ratio.real, 1 - _PASS_CORRECTION / 2), 1 + _PASS_CORRECTION)
    return limited(complex(speed - 1, speed * slope) / _PASS_CORRECTION)


@relaxed_inlined
def _nearest_kick(seen: np.ndarray, plans: np.ndarray, kick: complex) -> tuple[int, complex]:
    push = kick * aimed_kicks.full_push(seen) * geometry.direction(seen, features.BODY_ANGLE)
    least, nearest, its_vector = np.inf, TOUCH, 0j
    for kind in range(TOUCH, CHASE):
        if kind == TOUCH or plans[PLANNED + kind] != 0:
            vector = _vector_for(seen, plans, kind, geometry.ball_velocity(seen) + push)
            error = geometry.length(_kick(seen, plans, kind, vector) - kick)
            cost = error + aimed_kicks.LENGTH_COST * geometry.length(vector)
            if cost < least:
                least, nearest, its_vector = cost, kind, vector
    return nearest, its_vector


@relaxed_kernel
def _read_plans(
    moves: np.ndarray, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, seen: np.ndarray
) -> None:
    for row in range(len(moves)):
        power = 1.0 if kinds[row] == actions.TURN else moves[row, 1] / rules.MAX_POWER
        push, (plain_kind, chase) = power * np.exp(1j * np.radians(moves[row, 2])), _chase(frames[row])
        if kinds[row] == actions.KICK:
            kinds[row], vector = _nearest_kick(seen[row], frames[row], push)
            vectors[row, 0], vectors[row, 1] = vector.real, vector.imag * frames[row, MIRROR].real
        elif chase != 0 and kinds[row] == plain_kind and geometry.length(push - chase) < _LIKE_A_CHASE:
            kinds[row], vectors[row, 0], vectors[row, 1] = CHASE, 0, 0


def plans_of(moves: np.ndarray, frames: np.ndarray, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `planned_moves`: the kinds and vectors whose moves are nearest to these."""
    kinds, vectors = moves[:, 0].astype(np.int64), to_vectors(moves, frames)
    moves, seen = (np.ascontiguousarray(rows, dtype=np.float32) for rows in (moves, observations))
    _read_plans(moves, kinds, vectors, frames, seen)
    return kinds, vectors
