"""How soon a player can be at a place, as upstream's client reckons it when it weighs a run, a touch or a shot."""

import math

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of
from hfo_marl.sim.commands import is_keeper, seen_from
from hfo_marl.sim.lanes import maximum, minimum
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.reach import DRIFTED, HORIZON
from hfo_marl.sim.state import Record

FULL_DASH = rules.MAX_POWER * rules.DASH_RATE
RUN = np.cumsum(DRIFTED) * FULL_DASH  # metres in 0, 1, 2, ... dashes from rest
ON_COURSE = 0.268  # the tangent of 15 degrees; a runner who is nearer to its course does not turn
CATCH_REACH = 1.3  # the catch area's diagonal
TOO_LATE = 2  # cycles
_BACKING_DISTANCE = 5.0  # an opponent is expected to back up so far without a turn


@inlined
def bell(deviations: float) -> float:
    """Close to the normal curve, with a peak of 1, in arithmetic that is the same on all machines."""
    squared = deviations * deviations
    return 1 / (1 + squared * (1 / 2 + squared * (1 / 8 + squared / 48)))


@inlined
def in_the_box(x: float, y: float) -> bool:
    return x > rules.BOX_X and abs(y) < rules.BOX_HALF_WIDTH


@inlined
def reach_at(player: Record, x: float, y: float) -> float:
    """From how far a player can take a ball at a place."""
    return CATCH_REACH if is_keeper(player) and in_the_box(x, y) else rules.REACH


@inlined
def nearest_opponent(body: Record, players: np.ndarray, side: int) -> float:
    """The nearest opponent's distance from the ball, or from a player."""
    least = np.inf
    for player in players:
        if player.side != side:
            least = minimum(least, squared_distance(body, player))
    return math.sqrt(least)


@inlined
def after_coasting(player: Record, x: float, y: float, cycles: int) -> tuple[float, float]:
    """A point's place ahead of a player and to its side, once that has coasted for some cycles."""
    drift = DRIFTED[minimum(cycles, HORIZON)]
    return seen_from(player, x - drift * player.vx, y - drift * player.vy)


@inlined
def dashes_for(metres: float) -> int:
    """The dashes that cover a distance from rest. The first ones fall short of a metre each, by 2/3 m in all."""
    return 0 if metres <= 0 else 1 if metres <= RUN[1] else 2 if metres <= RUN[2] else math.ceil(metres + 0.65)


@inlined
def cycles_to_ball(player: Record, cycles: float, x: float, y: float) -> float:
    """Carries on an `interception` that ended at the horizon, as a race may be longer."""
    if cycles <= HORIZON:
        return cycles
    ahead, aside = seen_from(player, x, y)
    return maximum(HORIZON + 1.0, np.ceil(norm(ahead, aside) - 0.4) + (abs(aside) > ON_COURSE * ahead))


@inlined
def widest_turn(speed: float) -> float:
    return 180.0 / (1.0 + rules.TURN_INERTIA * speed)


@subroutine
def turns_for(speed: float, ahead: float, aside: float, tolerance: float, slope: float) -> int:
    """The turns before a straight run passes a place within a tolerance, or at less than a slope."""
    length = norm(ahead, aside)
    if length < tolerance or (ahead > 0 and abs(aside) <= maximum(tolerance, slope * ahead)):
        return 0
    spare = angle_of(length, maximum(tolerance, slope * length))
    return 1 if abs(angle_of(ahead, aside)) - spare <= widest_turn(speed) else 2


@subroutine
def cycles_late(rival: Record, x: float, y: float, cycles: int, reach: float, head_start: float) -> int:
    """How late an opponent is for a ball that is at a place after some cycles. It is in time at 0 or less.

    It runs to within `head_start` metres of the ball, and loses a cycle more if it has to turn first. If the run
    alone takes too long, that is TOO_LATE.
    """
    ahead, aside = after_coasting(rival, x, y, cycles)
    gap = norm(ahead, aside)
    if gap < reach:
        return -HORIZON
    late = dashes_for(gap - head_start) + minimum(rival.frozen, 5) - cycles
    if late > 0:
        return TOO_LATE
    ahead = abs(ahead) if gap < _BACKING_DISTANCE else ahead
    turns = turns_for(norm(rival.vx, rival.vy), ahead, aside, reach, ON_COURSE)
    return minimum(late + turns + (turns > 0), TOO_LATE)
