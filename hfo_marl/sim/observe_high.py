"""Upstream's high-level features, from the full state."""

import math

import numpy as np

from hfo_marl.game import features, high_features, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of, wrapped
from hfo_marl.sim.lanes import clip, maximum, minimum
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.observe import scaled
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array
from hfo_marl.sim.state import Record

_COVERED = rules.REACH / 2  # metres to either side of an opponent
_PASS_SPAN = 45.0  # degrees to either side of the teammate
_X, _Y, _DISTANCE, _FROM, _TO = range(5)  # an opponent's row: its place, and how it looks from some point


@inlined
def _write_place(out: np.ndarray, column: int, body: Record, side: int) -> None:
    out[column] = clip(side * (body.x - high_features.MIDDLE_X) * (1 / high_features.X_RANGE), -1.0, 1.0)
    out[column + 1] = clip(side * body.y * (1 / high_features.Y_RANGE), -1.0, 1.0)


@subroutine
def _note_covers(x: float, y: float, opponents: np.ndarray) -> float:
    """Notes the directions that each opponent covers, and returns the feature for the nearest one's distance."""
    nearest = np.inf
    for row in opponents:
        row[_DISTANCE] = distance = norm(row[_X] - x, row[_Y] - y)
        direction, covered = angle_of(row[_X] - x, row[_Y] - y), angle_of(distance, _COVERED)
        row[_FROM], row[_TO] = direction - covered, direction + covered
        nearest = minimum(nearest, distance)
    return scaled(nearest, features.MAX_DISTANCE) if len(opponents) else high_features.MISSING


@inlined
def _opening(low: float, high: float, opponents: np.ndarray, within: float) -> float:
    """The feature for the widest free part of a span. Such a part begins with the span, or where a cover ends."""
    widest = 0.0
    for index in range(-1, len(opponents)):
        start, stop = maximum(low, opponents[index, _TO]) if index >= 0 else low, high
        for row in opponents:
            if row[_DISTANCE] < within and row[_TO] > start:
                stop = minimum(stop, row[_FROM])
        widest = maximum(widest, stop - start)
    return scaled(widest, 180.0)


@subroutine
def _goal_opening(x: float, y: float, opponents: np.ndarray) -> float:
    """The goal's opening towards +x of the observer's world, which for a defender is the far end."""
    ahead = rules.PITCH_LENGTH - x
    low, high = angle_of(ahead, -rules.GOAL_HALF_WIDTH - y), angle_of(ahead, rules.GOAL_HALF_WIDTH - y)
    return _opening(low, high, opponents, np.inf)


@inlined
def _sort_nearest_first(players: np.ndarray, observer: int, side: int, order: np.ndarray) -> int:
    """Fills `order` with the indices of one side's other players, and returns how many they are."""
    count, me = 0, players[observer]
    for index in range(len(players)):
        if players[index].side == side and index != observer and players[index].x == players[index].x:
            place, gap = count, squared_distance(me, players[index])
            while place and squared_distance(me, players[order[place - 1]]) > gap:
                order[place] = order[place - 1]
                place -= 1
            order[place] = index
            count += 1
    return count


@subroutine
def _write(out: np.ndarray, match: Record, players: np.ndarray, observer: int) -> None:
    me, teammates = players[observer], -1
    side = me.side
    for player in players:
        teammates += player.side == side
    order = stack_array((MOST_PLAYERS,), np.int64)
    first_teammate = high_features.TEAMMATES + high_features.TEAMMATE_BLOCKS * teammates
    end = first_teammate + high_features.PLAYER_WIDTH * (len(players) - 1)
    for column in range(high_features.TEAMMATES, end):
        out[column] = high_features.MISSING
    out[end], out[end + 1] = 1.0 if me.accepted else -1.0, scaled(me.stamina, rules.MAX_STAMINA)

    opponents = stack_array((MOST_PLAYERS, 5), np.float64)[: _sort_nearest_first(players, observer, -side, order)]
    for slot in range(len(opponents)):
        opponent, column = players[order[slot]], first_teammate + high_features.PLAYER_WIDTH * (teammates + slot)
        opponents[slot, _X], opponents[slot, _Y] = side * opponent.x, side * opponent.y
        _write_place(out, column, opponent, side)
        out[column + 2] = opponent.shirt

    x, y = side * me.x, side * me.y
    to_goal_x = side * rules.PITCH_LENGTH - x
    _write_place(out, high_features.X, me, side)
    _write_place(out, high_features.BALL_X, match, side)
    turned = me.body - math.copysign(180.0, me.body) if side == rules.DEFENSE else me.body
    out[high_features.BODY_ANGLE] = wrapped(turned) * (1 / 180)
    out[high_features.KICKABLE] = 1.0 if me.kickable else -1.0
    out[high_features.GOAL_DISTANCE] = scaled(norm(to_goal_x, y), features.MAX_DISTANCE)
    out[high_features.GOAL_DIRECTION] = angle_of(to_goal_x, -y) * (1 / 180)
    out[high_features.OPPONENT_DISTANCE] = _note_covers(x, y, opponents)
    out[high_features.GOAL_OPENING] = _goal_opening(x, y, opponents)

    shown = _sort_nearest_first(players, observer, side, order)
    for slot in range(shown):
        mate, column = players[order[slot]], first_teammate + high_features.PLAYER_WIDTH * slot
        to_x, to_y = side * mate.x - x, side * mate.y - y
        direction = angle_of(to_x, to_y)
        opening = _opening(direction - _PASS_SPAN, direction + _PASS_SPAN, opponents, norm(to_x, to_y))
        out[high_features.TEAMMATES + 2 * teammates + slot] = opening
        _write_place(out, column, mate, side)
        out[column + 2] = mate.shirt
    for slot in range(shown):  # a loop of its own, as it overwrites what `_note_covers` noted
        mate = players[order[slot]]
        out[high_features.TEAMMATES + teammates + slot] = _note_covers(side * mate.x, side * mate.y, opponents)
        out[high_features.TEAMMATES + slot] = _goal_opening(side * mate.x, side * mate.y, opponents)


@subroutine
def observe_high(
    matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, observers: int, seen: np.ndarray
) -> None:
    """Writes seen[match, agent] for the matches whose indices are `chosen`, and the agents whose bit is set.

    A player at x = NaN is not shown.
    """
    for index in chosen:
        for agent in range(seen.shape[1]):
            if observers >> agent & 1:
                _write(seen[index, agent], matches[index], players[index], agent)
