"""Dribbles: a touch that the player catches up with after a few dashes, and no opponent does."""

from typing import NamedTuple

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of
from hfo_marl.sim.commands import is_keeper, kick_for, seen_from
from hfo_marl.sim.lanes import clip, maximum, minimum
from hfo_marl.sim.motion import norm
from hfo_marl.sim.reach import DRIFTED, HORIZON, ROLLED
from hfo_marl.sim.skills.kicking import full_push, hold, stays_near
from hfo_marl.sim.skills.races import (
    FULL_DASH,
    ON_COURSE,
    RUN,
    after_coasting,
    cycles_late,
    nearest_opponent,
    reach_at,
    widest_turn,
)
from hfo_marl.sim.skills.running import Command, dash, spare_stamina
from hfo_marl.sim.skills.shooting import LONGEST_SHOT, note_open_shot
from hfo_marl.sim.state import Record

Touch = tuple[float, float, float, int]  # its score, where it ends, and the cycles to the next; 0 for no touch
NO_TOUCH = (-np.inf, 0.0, 0.0, 0)

_ANGLES = np.arange(16) * 22.5 - 157.5  # from the body
_WAYS = np.stack([np.cos(np.radians(_ANGLES)), np.sin(np.radians(_ANGLES)), np.abs(_ANGLES)], axis=1).round(9)
_AHEAD_OF_THE_FEET, _UNDER_THE_FEET = 0.525, 0.485
_LAST_X, _LAST_Y = rules.PITCH_LENGTH - 1, rules.PITCH_HALF_WIDTH - 1
_FIELD_OF_PLAY = 30.0  # short of this x, a dribbler wants a cycle to spare
_UNPRESSED = 3.0  # metres to the nearest opponent
_SHORT_TOUCH = 6  # cycles
_ARRIVED = 1.0  # metres from DRIBBLE_TO's point

_GOAL_PULL = 40.0  # within so many metres of the goal, nearing it counts as well as going forward
_SHOOTING_DISTANCE = 17.0
SHOT_WORTH = 100.0
_SHOT_TARGETS = np.linspace(-6.5, 6.5, 5)
_FREE_COS, _FREE_SIN = 0.94, 0.342  # of 20 degrees: a shot is free if no opponent can reach nearer to it


class Caution(NamedTuple):
    """Metres that a dribbler adds to an opponent's reach."""

    field_player: float
    keeper: float
    per_cycle: float  # of a touch, beyond a short one's


_AS_RECKONED = Caution(0.0, 0.0, 0.0)


@inlined
def _ground(side: int, x: float, y: float) -> float:
    return side * x + maximum(0.0, _GOAL_PULL - norm(side * rules.PITCH_LENGTH - x, y))


@subroutine
def _offers_a_shot(players: np.ndarray, side: int, x: float, y: float) -> bool:
    to_line = side * rules.PITCH_LENGTH - x
    for target in _SHOT_TARGETS[: len(_SHOT_TARGETS) * (norm(to_line, y) < _SHOOTING_DISTANCE)]:
        length, is_free = norm(to_line, target - y), True
        for rival in players:
            if rival.side != side:
                to_x, to_y = rival.x + DRIFTED[HORIZON] * rival.vx - x, rival.y + DRIFTED[HORIZON] * rival.vy - y
                along, aside = to_x * to_line + to_y * (target - y), abs(to_y * to_line - to_x * (target - y))
                reach = rules.CATCH_LENGTH if is_keeper(rival) else rules.REACH
                is_behind = along * _FREE_COS + aside * _FREE_SIN < 0
                is_free &= is_behind or aside * _FREE_COS - along * _FREE_SIN > reach * length
        if is_free:
            return True
    return False


@inlined
def progress(players: np.ndarray, side: int, x: float, y: float) -> float:
    """How good a place is for the ball, in metres. One that offers a shot is better than any that does not."""
    return _ground(side, x, y) + SHOT_WORTH * _offers_a_shot(players, side, x, y)


@subroutine
def _is_safe(match: Record, players: np.ndarray, side: int, touch: Touch, caution: Caution) -> bool:
    _, x, y, cycles = touch
    spare = int(side * x < _FIELD_OF_PLAY)
    for rival in players:
        behind = ((match.x - rival.x) * (x - match.x) + (match.y - rival.y) * (y - match.y)) / norm(
            x - match.x, y - match.y
        )
        if rival.side == side or behind > 4:
            continue
        reach, margin = reach_at(rival, x, y), caution.keeper if is_keeper(rival) else caution.field_player
        margin += caution.per_cycle * maximum(0, cycles - _SHORT_TOUCH)
        if cycles_late(rival, x, y, cycles + spare, reach + margin, reach / 2 + 0.2 + margin) <= 0:
            return False
    return True


@inlined
def _touch_along(match: Record, me: Record, push: float, way: tuple[float, float, float], dashes: int) -> Touch:
    """The touch for a run along a way: its cosine, sine and degrees from the body. Its score is left at 0."""
    cos, sin, degrees = way
    cycles = 1 + dashes + (degrees > 1) + (degrees > 10 + widest_turn(rules.PLAYER_DECAY * norm(me.vx, me.vy)))
    pace = clip((spare_stamina(me) - 300 + rules.STAMINA_GAIN * cycles) / (rules.MAX_POWER * dashes), 0.0, 1.0)
    run = pace * me.effort * RUN[dashes] + _AHEAD_OF_THE_FEET
    x = me.x + DRIFTED[cycles] * me.vx + run * (cos * me.facing_x - sin * me.facing_y)
    y = me.y + DRIFTED[cycles] * me.vy + run * (cos * me.facing_y + sin * me.facing_x)
    vx, vy = (x - match.x) / ROLLED[cycles], (y - match.y) / ROLLED[cycles]
    collides = norm(match.x + vx - me.x - me.vx, match.y + vy - me.y - me.vy) < _UNDER_THE_FEET
    if collides or abs(x) > _LAST_X or abs(y) > _LAST_Y or norm(vx - match.vx, vy - match.vy) > push:
        return NO_TOUCH
    return 0.0, x, y, cycles


@subroutine
def best_touch(match: Record, players: np.ndarray, index: int, most: int, least: int, caution: Caution) -> Touch:
    """The safe touch with the most `progress`, with from `most` down to `least` dashes."""
    me, best = players[index], NO_TOUCH
    push, is_far = full_push(match, me), norm(me.side * rules.PITCH_LENGTH - me.x, me.y) > _SHOOTING_DISTANCE + 2
    for dashes in range(most, least - 1, -1):
        for way in _WAYS:
            _, x, y, cycles = _touch_along(match, me, push, (way[0], way[1], way[2]), dashes)
            touch = progress(players, me.side, x, y) if cycles else -np.inf, x, y, cycles
            if touch[0] > best[0] and _is_safe(match, players, me.side, touch, caution):
                best = touch
        if is_far and best[0] > _ground(me.side, me.x, me.y) + 2 * (
            RUN[dashes - 1] + 1.2
        ):  # no shorter touch can gain as much
            break
    return best


@inlined
def short_touch(match: Record, players: np.ndarray, index: int, caution: Caution) -> Touch:
    return best_touch(match, players, index, 4, 2, caution)


@subroutine
def play_touch(match: Record, players: np.ndarray, index: int, touch: Touch) -> Command:
    me, (_, x, y, cycles) = players[index], touch
    me.dribbling_until, me.touch_x, me.touch_y = match.age + cycles, x, y
    if not cycles:
        return hold(match, players, index)
    return kick_for(match, me, (x - match.x) / ROLLED[cycles], (y - match.y) / ROLLED[cycles])


@inlined
def _is_on_course(ahead: float, aside: float, tolerance: float) -> bool:
    return ahead > 0 and abs(aside) < maximum(tolerance, ON_COURSE * ahead)


@subroutine
def follow_touch(me: Record) -> Command:
    ahead, aside = after_coasting(me, np.float64(me.touch_x), np.float64(me.touch_y), HORIZON)
    if _is_on_course(ahead, aside, 0.5):
        return dash(me, rules.MAX_POWER, 0.0)
    return actions.TURN_COMMAND, angle_of(ahead, aside), 0.0


@subroutine
def _turn_on_the_ball(match: Record, me: Record, x: float, y: float) -> Command:
    """Turns to a point if the ball stays within reach meanwhile, and else first slows the ball to its own pace."""
    if stays_near(match, me, 0.2):
        ahead, aside = after_coasting(me, x, y, 1)
        return actions.TURN_COMMAND, angle_of(ahead, aside), 0.0
    to_x, to_y = me.x + DRIFTED[2] * me.vx - match.x, me.y + DRIFTED[2] * me.vy - match.y
    share = (1 - 0.735 / (norm(to_x, to_y) + 1e-9)) / ROLLED[2]
    return kick_for(match, me, share * to_x, share * to_y)


@subroutine
def dribble(match: Record, players: np.ndarray, index: int) -> Command:
    """Plays the best touch, or runs on after its last one if that is as good. If none gains, it holds the ball."""
    me, side = players[index], players[index].side
    if norm(side * rules.PITCH_LENGTH - me.x, me.y) < LONGEST_SHOT:
        note_open_shot(match, players, index)
    ahead, aside = seen_from(me, side * 42.0, 0.0)
    if ahead < -0.364 * abs(aside) and nearest_opponent(me, players, side) > 4:  # it faces over 110 degrees away
        me.dribbling_until = 0
        return _turn_on_the_ball(match, me, side * 42.0, me.y / 2)

    touch = short_touch(match, players, index, _AS_RECKONED)
    as_it_is = _ground(side, match.x, match.y) + SHOT_WORTH * _offers_a_shot(players, side, me.x, me.y)
    if match.age < me.dribbling_until and nearest_opponent(match, players, side) > rules.REACH:
        last = progress(players, side, np.float64(me.touch_x), np.float64(me.touch_y))
        command = follow_touch(me)
        if last > maximum(as_it_is, touch[0]) and command[0] == actions.DASH_COMMAND:
            return command
    return play_touch(match, players, index, touch if touch[0] > as_it_is else NO_TOUCH)


@subroutine
def _dodge(match: Record, players: np.ndarray, index: int, x: float, y: float) -> Touch:
    """The safe touch that ends nearest to a point."""
    me, best, push = players[index], NO_TOUCH, full_push(match, players[index])
    for way in _WAYS:
        _, end_x, end_y, cycles = _touch_along(match, me, push, (way[0], way[1], way[2]), 2)
        touch = -norm(x - end_x, y - end_y), end_x, end_y, cycles
        if cycles and touch[0] > best[0] and _is_safe(match, players, me.side, touch, _AS_RECKONED):
            best = touch
    return best


@subroutine
def dribble_to(match: Record, players: np.ndarray, index: int, x: float, y: float) -> Command:
    """While the ball stays within reach without a touch, it turns to the point or runs. There it holds the ball."""
    me, push = players[index], full_push(match, players[index])
    ahead, aside = after_coasting(me, x, y, HORIZON)
    distance, angle = norm(ahead, aside), angle_of(ahead, aside)
    if distance < _ARRIVED:
        return hold(match, players, index)
    if nearest_opponent(me, players, me.side) < _UNPRESSED:
        return play_touch(match, players, index, _dodge(match, players, index, x, y))
    if not _is_on_course(ahead, aside, _ARRIVED):
        if stays_near(match, me, 0.15):
            return actions.TURN_COMMAND, angle, 0.0
        for dashes in range(5, 1, -1):
            touch = _touch_along(match, me, push, (ahead / distance, aside / distance, abs(angle)), dashes)
            if touch[3] and _is_safe(match, players, me.side, touch, _AS_RECKONED):
                return play_touch(match, players, index, touch)
        return _turn_on_the_ball(match, me, x, y)

    ahead, aside = after_coasting(me, match.x + match.vx, match.y + match.vy, 1)
    if _UNDER_THE_FEET < norm(ahead - FULL_DASH * me.effort, aside) < rules.REACH - 0.2:
        return dash(me, rules.MAX_POWER, 0.0)
    # It keeps the ball on the side that it is on, where two dashes do not run into it.
    aside = np.copysign(minimum(0.6, maximum(0.45, abs(aside))), aside)
    ahead = me.effort * RUN[2] + 0.3
    end_x = me.x + DRIFTED[3] * me.vx + ahead * me.facing_x - aside * me.facing_y
    end_y = me.y + DRIFTED[3] * me.vy + ahead * me.facing_y + aside * me.facing_x
    return play_touch(match, players, index, (0.0, end_x, end_y, 3))
