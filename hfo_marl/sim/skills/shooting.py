"""Shots. One is open if no opponent can get to the ball on its way, and sure if none comes within a cycle of it."""

import math

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of
from hfo_marl.sim.commands import is_keeper, kick_for
from hfo_marl.sim.lanes import maximum, minimum
from hfo_marl.sim.motion import norm
from hfo_marl.sim.reach import HORIZON, ROLLED
from hfo_marl.sim.skills.kicking import FAST_ENOUGH, full_push, kick_to, top_speed, way_to
from hfo_marl.sim.skills.races import bell, cycles_late, in_the_box, reach_at
from hfo_marl.sim.skills.running import Command
from hfo_marl.sim.state import FAVOURED_CORNER, Record

LONGEST_SHOT = 30.0  # that a player looks for unasked
_LONGEST_ROLL = rules.BALL_MAX_SPEED / (1 - rules.BALL_DECAY)
_TARGETS = 25
_SPEED_STEP = 0.3
_BLOCKED, _OPEN, _SURE = range(3)
_CORNER = 5.5
_WELL_CLEAR = 8.6  # degrees from the keeper, beyond which a sure shot gets no better
_OFF_THE_LINE = 3.0  # metres


@inlined
def _target(match: Record, side: int, number: int) -> float:
    """The y of one of the targets. They span the goal from the shooter's left, and keep further from a far post."""
    to_line, post = side * rules.PITCH_LENGTH - match.x, side * rules.GOAL_HALF_WIDTH
    left = -post + side * minimum(1.5, 0.6 + 0.042 * norm(to_line, post + match.y))
    right = post - side * minimum(1.5, 0.6 + 0.042 * norm(to_line, post - match.y))
    return left + (right - left) * number / (_TARGETS - 1)


@subroutine
def _prospects(
    match: Record, players: np.ndarray, side: int, target: float, speed: float, daring: float
) -> tuple[int, int]:
    """A shot's prospects against the keeper, and against the others. `daring` is metres off everyone's reach."""
    way_x, way_y, length = way_to(match, side * rules.PITCH_LENGTH, target)
    keeper = others = _SURE
    if length >= _LONGEST_ROLL:  # upstream's client finds nobody in the way of a shot that never arrives
        return keeper, others
    for rival in players:
        along = (rival.x - match.x) * way_x + (rival.y - match.y) * way_y
        if rival.side == side or rival.frozen or along < 0 or abs(rival.y) > rules.BOX_HALF_WIDTH:
            continue
        if speed * ROLLED[HORIZON] < length:
            return _BLOCKED, _BLOCKED
        aside = abs((rival.y - match.y) * way_x - (rival.x - match.x) * way_y)
        for cycles in range(maximum(1, int(aside + daring)), HORIZON):
            rolled = speed * ROLLED[cycles]
            if rolled >= length:
                break
            if abs(along - rolled) + daring > cycles + 4:
                continue
            x, y = match.x + rolled * way_x, match.y + rolled * way_y
            reach = reach_at(rival, x, y) - daring
            if is_keeper(rival) and in_the_box(x, y):
                doubt = 0.02 * norm(along, aside)
                late = cycles_late(rival, x, y, cycles, reach + doubt + 0.15, doubt + (reach - 0.13) * (cycles > 1))
                keeper = minimum(keeper, late)
            else:  # a field player is given a cycle to react
                late = cycles_late(rival, x, y, cycles, reach, (reach - 0.2) * (cycles > 1))
                others = minimum(others, _BLOCKED if late < 0 else maximum(_OPEN, late))
            if minimum(keeper, others) <= _BLOCKED:
                return _BLOCKED, _BLOCKED
    return keeper, others


@inlined
def _slowest(length: float, at_once: float) -> float:
    """A shot's least speed: it would roll 5 m past the line, and is as hard as one kick can make it."""
    return minimum(rules.BALL_MAX_SPEED, maximum(maximum(1.5, at_once), (length + 5) * (1 - rules.BALL_DECAY)))


@subroutine
def best_shot(match: Record, players: np.ndarray, index: int, daring: float) -> tuple[float, float]:
    """The y on the goal line and the speed, which is 0 if no shot is open.

    A sure shot is best, then one that takes a single kick, then one far from the keeper and not too near a post,
    and then the leftmost.
    """
    me, best_score, best = players[index], 0.0, (0.0, 0.0)
    push, keeper_x, keeper_y = full_push(match, me), -1.0 * me.side, 0.0
    for player in players:
        if is_keeper(player) and player.side != me.side:
            keeper_x, keeper_y = player.x - match.x, player.y - match.y
    for number in range(_TARGETS):
        target = _target(match, me.side, number)
        if not _prospects(match, players, me.side, target, rules.BALL_MAX_SPEED, daring)[0]:
            continue
        way_x, way_y, length = way_to(match, me.side * rules.PITCH_LENGTH, target)
        at_once = top_speed(match, push, way_x, way_y)
        from_keeper = angle_of(keeper_x * way_x + keeper_y * way_y, keeper_x * way_y - keeper_y * way_x)
        aim = bell(maximum(0.0, abs(target) - 4) / _CORNER) if length > 8 else 1.0
        speed = _slowest(length, at_once)
        while True:
            keeper, others = _prospects(match, players, me.side, target, speed, daring)
            score = (keeper == _SURE) + (others == _SURE) + 0.5 * (speed <= at_once) + 0.01
            score *= aim * (1 - bell(minimum(_WELL_CLEAR, abs(from_keeper) / (1 if keeper == _SURE else 10))))
            if keeper and score > best_score:
                best_score, best = score, (target, speed)
            if speed == rules.BALL_MAX_SPEED or keeper == others == _SURE:
                break
            speed = minimum(rules.BALL_MAX_SPEED, speed + _SPEED_STEP)
    return best


@subroutine
def note_open_shot(match: Record, players: np.ndarray, index: int) -> bool:
    """Remembers the leftmost open shot at its least speed, if there is one."""
    me = players[index]
    for number in range(_TARGETS):
        target = _target(match, me.side, number)
        if _prospects(match, players, me.side, target, rules.BALL_MAX_SPEED, 0.0)[0]:
            way_x, way_y, length = way_to(match, me.side * rules.PITCH_LENGTH, target)
            speed = _slowest(length, top_speed(match, full_push(match, me), way_x, way_y))
            while not _prospects(match, players, me.side, target, speed, 0.0)[0]:
                speed = minimum(rules.BALL_MAX_SPEED, speed + _SPEED_STEP)
            me.shot_y, me.shot_speed = target, speed
            return True
    return False


@subroutine
def shoot(match: Record, players: np.ndarray, index: int) -> Command:
    """Without an open shot, upstream's SHOOT repeats the one that it remembers, wherever the keeper is.

    A player who remembers none stops the ball. That lasts only against a keeper who comes out behind a defender.
    Against others, a match's first episodes make one up, as they stand for a server's later ones.
    """
    me, goal_x = players[index], players[index].side * rules.PITCH_LENGTH
    if note_open_shot(match, players, index):
        y, speed = best_shot(match, players, index, 0.0)
    elif me.shot_speed:
        y, speed = np.float64(me.shot_y), np.float64(me.shot_speed)
    else:
        keeper_is_out, defenders = False, 0
        for player in players:
            keeper_is_out |= is_keeper(player) and player.x < rules.PITCH_LENGTH - _OFF_THE_LINE
            defenders += player.side != me.side
        if keeper_is_out and defenders > 1 and norm(goal_x - me.x, me.y) < 20:
            return kick_for(match, me, 0.0, 0.0)
        y, speed = math.copysign(_CORNER, match.style[FAVOURED_CORNER]), rules.BALL_MAX_SPEED
    return kick_to(match, players, index, goal_x, y, speed, FAST_ENOUGH)
