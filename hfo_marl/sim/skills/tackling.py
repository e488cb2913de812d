"""When a player of `base` tackles, and where to."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of, unit_vector
from hfo_marl.sim.commands import tackle_chance, tackle_push
from hfo_marl.sim.lanes import minimum
from hfo_marl.sim.motion import norm
from hfo_marl.sim.reach import HORIZON, interception
from hfo_marl.sim.skills.races import bell, in_the_box, nearest_opponent
from hfo_marl.sim.state import Record

LIKELY = 0.8  # the chance of success that it wants
_ROLL = 1 / (1 - rules.BALL_DECAY)  # metres in all, per unit of speed
_FOUL_BONUS = 0.15  # outside its own box it may foul, and counts on a better chance


@inlined
def _crossing(match: Record, goal_x: float, vx: float, vy: float) -> float:
    """How far from the goal's centre the ball would roll over a goal line. Infinite if it would not."""
    cycles = (goal_x - match.x) / vx
    return abs(match.y + cycles * vy) if 0 < cycles < _ROLL else np.inf


@inlined
def may_foul(match: Record, me: Record) -> bool:
    return not in_the_box(-me.side * match.x, match.y)


@inlined
def should_tackle(match: Record, players: np.ndarray, me: Record, meeting_x: float, chance: float) -> bool:
    """Whether a tackle beats `chance`, and an opponent has the ball or it would be in the goal before they meet."""
    if tackle_chance(match, me) + _FOUL_BONUS * may_foul(match, me) <= chance:
        return False
    own_goal = -me.side * rules.PITCH_LENGTH
    is_on_target = _crossing(match, own_goal, match.vx, match.vy) < rules.GOAL_HALF_WIDTH + 1
    is_too_late = -me.side * meeting_x > rules.PITCH_LENGTH
    return (is_on_target and is_too_late) or nearest_opponent(match, players, me.side) < rules.REACH + 0.04


@subroutine
def _worth(match: Record, players: np.ndarray, side: int, vx: float, vy: float) -> float:
    """Scores a velocity for the ball: best into the other goal, then wide and out of the opponents' reach."""
    goal_x, speed = side * rules.PITCH_LENGTH, norm(vx, vy)
    if norm(goal_x - match.x, match.y) < 20 and _crossing(match, goal_x, vx, vy) < rules.GOAL_HALF_WIDTH:
        return 1.0 + speed
    if _crossing(match, -goal_x, vx, vy) < rules.GOAL_HALF_WIDTH + 1:
        return -speed
    to_line = abs((goal_x if side * vx > 0 else -goal_x) - match.x) / (abs(vx) + 1e-9)
    end_y, freedom = match.y + vy * minimum(_ROLL, to_line), 1.0
    for rival in players:
        if rival.side != side:
            cycles, x, y = interception((match.x, match.y, vx, vy), rival, rules.REACH + 0.3, HORIZON)
            in_play = cycles <= HORIZON and abs(x) < rules.PITCH_LENGTH and abs(y) < rules.PITCH_HALF_WIDTH
            if in_play and 1 - bell(cycles / 30) < freedom:
                end_y, freedom = y, 1 - bell(cycles / 30)
    home_x, home_y = -goal_x - match.x, -match.y
    from_home = angle_of(home_x * vx + home_y * vy, home_x * vy - home_y * vx)
    return freedom * (1 - bell(from_home / 40)) * bell(minimum(0.0, abs(end_y) - rules.PITCH_HALF_WIDTH) / 24)


@subroutine
def tackle_direction(match: Record, players: np.ndarray, me: Record) -> float:
    best_worth, best = -np.inf, 0.0
    for degrees in range(-171, 180, 9):
        push, (cos, sin) = tackle_push(match, me, np.float64(degrees)), unit_vector(me.body + degrees)
        worth = _worth(match, players, me.side, match.vx + push * cos, match.vy + push * sin)
        if worth > best_worth:
            best_worth, best = worth, np.float64(degrees)
    return best
