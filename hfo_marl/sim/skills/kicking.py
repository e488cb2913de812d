"""Kicks to a point, and holding the ball, for a player who has it within reach."""

import math

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of
from hfo_marl.sim.commands import kick_for, kick_rate
from hfo_marl.sim.lanes import maximum, minimum
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.reach import HORIZON
from hfo_marl.sim.skills.races import FULL_DASH, after_coasting, reach_at
from hfo_marl.sim.skills.running import Command
from hfo_marl.sim.state import Record

FAST_ENOUGH = 0.99  # of the speed that was asked for
_TOUCHING = rules.PLAYER_RADIUS + rules.BALL_RADIUS
_WATCHED = 4.0  # metres from the ball, within which an opponent can be a threat
_TAKEN = 50.0  # the threat of an opponent who has the ball within reach
_FARTHEST = 0.875  # metres from the player that it puts the ball
_WITH_EASE = 0.9  # the share of full power that a kick may be planned with, before the noise of the one before


def _ring(distance: float, count: int) -> np.ndarray:
    angles = np.linspace(-np.pi, np.pi, count, endpoint=False)
    awkwardness = (np.abs(angles) / np.pi + (distance - _TOUCHING) / rules.KICKABLE_MARGIN) / 4
    push = rules.MAX_POWER * rules.KICK_RATE * (1 - awkwardness)
    return np.stack([distance * np.cos(angles), distance * np.sin(angles), push], axis=1)


# Where a player may put the ball for its next kick: ahead of it, aside, and a full kick's push there.
_SPOTS = np.concatenate([_ring(0.595, 8), _ring(0.735, 12), _ring(_FARTHEST, 15)]).round(9)


@inlined
def _fastest(vx: float, vy: float, push: float, way_x: float, way_y: float) -> float:
    """The speed along a unit vector that a push can give a rolling ball."""
    along, across = vx * way_x + vy * way_y, vx * way_y - vy * way_x
    return maximum(0.0, along + math.sqrt(push**2 - across**2)) if push > abs(across) else 0.0


@inlined
def full_push(match: Record, player: Record) -> float:
    return rules.MAX_POWER * kick_rate(match, player)


@inlined
def top_speed(match: Record, push: float, way_x: float, way_y: float) -> float:
    return minimum(rules.BALL_MAX_SPEED, _fastest(match.vx, match.vy, push, way_x, way_y))


@inlined
def way_to(match: Record, x: float, y: float) -> tuple[float, float, float]:
    """The unit vector from the ball to a point, and the distance."""
    length = norm(x - match.x, y - match.y) + 1e-9
    return (x - match.x) / length, (y - match.y) / length, length


@inlined
def beside(me: Record, ahead: float, aside: float) -> tuple[float, float]:
    """A place near where a player coasts to in the next cycle."""
    x, y = me.x + me.vx + ahead * me.facing_x, me.y + me.vy + ahead * me.facing_y
    return x - aside * me.facing_y, y + aside * me.facing_x


@inlined
def can_put(match: Record, push: float, x: float, y: float) -> bool:
    """Whether one kick can have the ball at a place in the next cycle."""
    on_pitch = abs(x) < rules.PITCH_LENGTH - 0.2 and abs(y) < rules.PITCH_HALF_WIDTH - 0.2
    return on_pitch and norm(x - match.x - match.vx, y - match.y - match.vy) < push


@inlined
def stays_near(match: Record, me: Record, margin: float) -> bool:
    """Whether the ball is within reach in the next cycle too, without a kick or a dash, and despite noise."""
    noise = rules.PLAYER_NOISE * norm(me.vx, me.vy) + rules.BALL_NOISE * norm(match.vx, match.vy)
    return norm(match.x + match.vx - me.x - me.vx, match.y + match.vy - me.y - me.vy) < rules.REACH - margin - noise


@subroutine
def threat(match: Record, players: np.ndarray, side: int, x: float, y: float) -> float:
    """How exposed the ball would be at a place in the next cycle: to a kick, a tackle or a dash. 0 is safe."""
    total = 0.0
    for rival in players:
        if rival.side == side or rival.frozen or squared_distance(match, rival) > _WATCHED**2:
            continue
        (ahead, aside), reach = after_coasting(rival, x, y, 1), reach_at(rival, x, y)
        gap, in_line = norm(ahead, aside), abs(aside) < reach
        total += 2 * _TAKEN if gap < reach / 2 else _TAKEN if gap < reach + 0.1 else 10.0 if gap < 1.8 else 0.0
        total += 2.0 * in_line + 4.0 * (abs(aside) < 0.8 * reach)
        total += 12.0 * (0 < ahead < 0.8 * rules.TACKLE_LENGTH and abs(aside) < 0.8 * rules.TACKLE_HALF_WIDTH)
        total += 8.0 * (in_line and 0 < ahead < FULL_DASH + reach + 0.4)
    return total


@subroutine
def hold(match: Record, players: np.ndarray, index: int) -> Command:
    """Keeps the ball at the feet, where it is least exposed. If it is safe as it rolls, the player faces the goal."""
    me, push = players[index], full_push(match, players[index])
    ahead, aside = after_coasting(me, me.side * (rules.PITCH_LENGTH - 5), 0.0, HORIZON)
    is_safe = stays_near(match, me, 0.15) and not threat(
        match, players, me.side, match.x + match.vx, match.y + match.vy
    )
    angle = angle_of(ahead, aside)
    if is_safe and abs(angle) > 5:
        return actions.TURN_COMMAND, angle, 0.0
    best_x, best_y = beside(me, _TOUCHING + 0.05, 0.0)
    if not can_put(match, push, best_x, best_y) or threat(match, players, me.side, best_x, best_y):
        least = np.inf
        for spot in _SPOTS:
            x, y = beside(me, spot[0], spot[1])
            if can_put(match, push, x, y):
                cost = threat(match, players, me.side, x, y)
                cost = cost - 0.4 * norm(x - match.x, y - match.y) if cost else -spot[2]
                if cost < least:
                    least, best_x, best_y = cost, x, y
    return kick_for(match, me, best_x - match.x, best_y - match.y)


@subroutine
def _is_blocked(players: np.ndarray, side: int, x: float, y: float, cycles: int) -> bool:
    """Whether an opponent who only coasts has the ball at a place within reach after some cycles."""
    for rival in players:
        if rival.side != side and not rival.frozen:
            ahead, aside = after_coasting(rival, x, y, cycles)
            if norm(ahead, aside) < reach_at(rival, x, y) + 0.1:
                return True
    return False


@inlined
def _power_from(spot: np.ndarray, moved_x: float, moved_y: float, vx: float, vy: float) -> float:
    """The share of full power that gives the ball a velocity, after it has moved so far to one of the spots."""
    return norm(vx - rules.BALL_DECAY * moved_x, vy - rules.BALL_DECAY * moved_y) / spot[2]


@subroutine
def _power_after_another(match: Record, me: Record, spot: np.ndarray, vx: float, vy: float) -> float:
    """As `_power_from`, if the ball goes to a spot and then on to the best other one."""
    (x, y), least = beside(me, spot[0], spot[1]), np.inf
    for other in _SPOTS:
        next_x, next_y = beside(me, other[0], other[1])
        moved_x, moved_y = next_x + rules.PLAYER_DECAY * me.vx - x, next_y + rules.PLAYER_DECAY * me.vy - y
        if _power_from(spot, x - match.x, y - match.y, moved_x, moved_y) < _WITH_EASE:
            least = minimum(least, _power_from(other, moved_x, moved_y, vx, vy))
    return least


@subroutine
def _run_up(match: Record, players: np.ndarray, index: int, vx: float, vy: float) -> tuple[float, float]:
    """Where to put the ball so that the next kick gives it a velocity, or else the one after that. NaN for nowhere.

    Upstream's client stops looking as soon as it finds an opponent in the way of the last kick.
    """
    me, push, least, best = players[index], full_push(match, players[index]), np.inf, (np.nan, np.nan)
    for kicks in (2, 3):
        for spot in _SPOTS:
            x, y = beside(me, spot[0], spot[1])
            exposure = threat(match, players, me.side, x, y)
            if exposure >= _TAKEN:
                continue
            if _is_blocked(players, me.side, x + vx, y + vy, 2):
                return best
            if can_put(match, push, x, y):
                if kicks == 2:
                    power = _power_from(spot, x - match.x, y - match.y, vx, vy)
                else:
                    power = _power_after_another(match, me, spot, vx, vy)
                cost = power + exposure * (exposure > 10) + 0.2 * (kicks - 2) * norm(x - match.x, y - match.y)
                if power < 1 and cost < least:
                    least, best = cost, (x, y)
        if least < np.inf:
            break
    return best


@subroutine
def kick_to(match: Record, players: np.ndarray, index: int, x: float, y: float, speed: float, enough: float) -> Command:
    """Takes up to three kicks to reach the share `enough` of the speed. If it cannot, it holds the ball and fails."""
    me, (way_x, way_y, _) = players[index], way_to(match, x, y)
    reached = minimum(speed, top_speed(match, full_push(match, me), way_x, way_y))
    vx, vy, me.gave_up = speed * way_x, speed * way_y, 0
    if reached >= enough * speed and not _is_blocked(players, me.side, match.x + vx, match.y + vy, 1):
        return kick_for(match, me, reached * way_x, reached * way_y)
    spot_x, spot_y = _run_up(match, players, index, vx, vy)
    if np.isnan(spot_x):
        me.gave_up = 1
        # If it is safe there, the ball waits behind the player, ready for a run-up.
        spot_x, spot_y = me.x + me.vx - _FARTHEST * way_x, me.y + me.vy - _FARTHEST * way_y
        if not can_put(match, full_push(match, me), spot_x, spot_y) or threat(match, players, me.side, spot_x, spot_y):
            return hold(match, players, index)
    return kick_for(match, me, spot_x - match.x, spot_y - match.y)
