"""INTERCEPT: where to meet a rolling ball, and the turn or dash that leads there."""

import math

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of
from hfo_marl.sim.commands import DASH_COS, DASH_RATES, DASH_SIN, is_keeper
from hfo_marl.sim.lanes import clip, maximum, minimum
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.reach import DRIFTED, HORIZON, ROLLED, interception
from hfo_marl.sim.skills.passing import offside_line
from hfo_marl.sim.skills.races import (
    FULL_DASH,
    RUN,
    after_coasting,
    cycles_to_ball,
    nearest_opponent,
    reach_at,
    turns_for,
)
from hfo_marl.sim.skills.running import ARRIVED, Command, dash_for, run_to, spare_stamina
from hfo_marl.sim.state import Record

Ball = tuple[float, float, float, float]

_MARGIN = 0.15  # metres by which it wants the ball within its reach
_AT_THE_FEET = 0.735  # metres from the player, where a ball is best met
_ON_COURSE = 0.222  # the tangent of 12.5 degrees
_SHORT_RUN = 5  # cycles, for which it may back up
_PATIENCE = 10  # cycles that it may let pass after its first chance
_THROUGH_SPEED, _THROUGH_END = 0.9, 47.0  # a ball that rolls at the goal so fast is taken as late as that x
_CHALLENGE_DISTANCE = 2.0  # metres from the ball
_DOUBT_PER_METRE, _MOST_DOUBT = 0.04, 0.5  # metres by which the client overrates a distant opponent's reach


@inlined
def _face_the_goal(me: Record, cycles: int) -> Command:
    ahead, aside = after_coasting(me, me.side * (rules.PITCH_LENGTH - 2), 0.75 * me.y, cycles)
    return actions.TURN_COMMAND, angle_of(ahead, aside), 0.0


@subroutine
def _last_dash(me: Record, ahead: float, aside: float, reach: float) -> tuple[float, int]:
    """The acceleration and direction of the least dash that puts a ball at the feet, or else within reach. Or NaN."""
    best_cost, best = np.inf, (np.nan, 0)
    strongest = minimum(1.0, spare_stamina(me) / rules.MAX_POWER) * FULL_DASH * me.effort
    for eighth in range(8):
        along = ahead * DASH_COS[eighth] + aside * DASH_SIN[eighth]
        across = aside * DASH_COS[eighth] - ahead * DASH_SIN[eighth]
        most = strongest * DASH_RATES[eighth]
        short = math.sqrt(maximum(0.0, _AT_THE_FEET**2 - across**2)) if abs(along) < most else 0.0
        push = clip(along - math.copysign(short, along), -most, most)
        gap, effort = norm(along - push, across), maximum(push, -2 * push) / DASH_RATES[eighth]
        cost = 0.01 * effort + (gap if gap > reach - 0.22 else 0.0)
        if gap < reach - _MARGIN / 2 and cost < best_cost:
            best_cost, best = cost, (push, eighth)
    return best


@inlined
def _approach(me: Record, ball: Ball, cycles: int, pace: float) -> tuple[int, float]:
    """The turns that it takes to have the ball after some cycles, or -1, and 1 for forwards or -1 for backwards."""
    x, y = ball[0] + ROLLED[cycles] * ball[2], ball[1] + ROLLED[cycles] * ball[3]
    ahead, aside = after_coasting(me, x, y, cycles)
    gap, reach = norm(ahead, aside), reach_at(me, x, y) - _MARGIN
    if gap - pace * RUN[cycles] > reach:
        return -1, 1.0
    is_short, speed = cycles <= _SHORT_RUN, norm(me.vx, me.vy)
    tolerance = reach - 0.05 if is_short else reach - 0.1
    turns, way = turns_for(speed, ahead, aside, tolerance, _ON_COURSE), 1.0
    if is_short and ahead < 0:
        backing = turns_for(speed, -ahead, aside, tolerance, _ON_COURSE)
        if backing < turns or norm(ahead, aside) < tolerance:
            turns, way = backing, -1.0
    run = pace * RUN[maximum(0, cycles - turns)]
    left = gap - run if turns else norm(maximum(0.0, abs(ahead) - run), aside)
    return (turns if left < reach or run > gap else -1), way


@subroutine
def _later_meeting(match: Record, players: np.ndarray, me: Record, ball: Ball, first: int, pace: float) -> int:
    """If no opponent presses, it lets a ball that rolls forward gain ground, or waits for a run without a turn."""
    rivals = np.inf
    for player in players:
        if player.side != me.side:
            needed, x, y = interception(ball, player, rules.REACH, HORIZON)
            rivals = minimum(rivals, cycles_to_ball(player, needed, x, y))
    line = minimum(35.0, offside_line(match, players, me.side))
    through = forward = straight = 0
    is_fast = False  # at the straight meeting
    for cycles in range(first, 1 + minimum(HORIZON, maximum(first, _SHORT_RUN) + _PATIENCE)):
        x, y = me.side * (ball[0] + ROLLED[cycles] * ball[2]), ball[1] + ROLLED[cycles] * ball[3]
        if cycles >= 0.95 * rivals or x > rules.PITCH_LENGTH - 1 or abs(y) > rules.PITCH_HALF_WIDTH - 1:
            break
        slowed = 1 - (1 - rules.BALL_DECAY) * ROLLED[cycles]
        advance, speed = me.side * ball[2] * slowed, norm(ball[2], ball[3]) * slowed
        turns, way = _approach(me, ball, cycles, pace)
        if turns >= 0 and way > 0 and advance > 0.5 and speed > _THROUGH_SPEED and line < x < _THROUGH_END:
            through = cycles
        elif turns == 0 == straight and cycles < 0.7 * rivals:
            straight, is_fast = cycles, speed > _THROUGH_SPEED
        elif turns > 0 and advance > 0.1 and speed > 0.6 and cycles < 0.7 * rivals and cycles <= rivals - 5:
            forward = cycles
    if through:
        return through
    if forward:
        return straight if straight and (is_fast or straight <= forward + 2) else forward
    is_hard_to_stop = first < _PATIENCE and norm(ball[2], ball[3]) * (1 - (1 - rules.BALL_DECAY) * ROLLED[first]) > 1.2
    return straight if straight and is_hard_to_stop else first


@inlined
def _meeting(match: Record, players: np.ndarray, me: Record, ball: Ball) -> tuple[int, int, float]:
    """After how many cycles it means to have the ball, with the `_approach`. They are 0 beyond the horizon."""
    pace = me.effort * clip(spare_stamina(me) / (_PATIENCE * rules.MAX_POWER) + 0.5, 0.0, 1.0)
    for first in range(2, HORIZON + 1):
        turns, way = _approach(me, ball, first, pace)
        if turns >= 0:
            if norm(ball[2], ball[3]) < 0.6 or is_keeper(me):
                return first, turns, way
            cycles = _later_meeting(match, players, me, ball, first, pace)
            turns, way = _approach(me, ball, cycles, pace)
            return cycles, turns, way
    return 0, 0, 1.0


@subroutine
def _meet(match: Record, players: np.ndarray, index: int, ball: Ball) -> Command:
    me, x, y = players[index], ball[0] + ball[2], ball[1] + ball[3]
    ahead, aside = after_coasting(me, x, y, 1)
    reach, gap = reach_at(me, x, y), norm(ahead, aside)
    if gap < reach - _MARGIN - rules.BALL_NOISE * norm(ball[2], ball[3]):
        return _face_the_goal(me, 1)
    if gap < reach + FULL_DASH:
        push, eighth = _last_dash(me, ahead, aside, reach)
        if not np.isnan(push):
            return dash_for(me, push, eighth)

    cycles, turns, way = _meeting(match, players, me, ball)
    if not cycles:  # it heads for where the ball will have all but stopped
        rolled = 0.5 * (ROLLED[HORIZON] + 1 / (1 - rules.BALL_DECAY))
        ahead, aside = after_coasting(me, ball[0] + rolled * ball[2], ball[1] + rolled * ball[3], HORIZON)
        if turns_for(0.0, ahead, aside, reach - 0.25, _ON_COURSE):
            return actions.TURN_COMMAND, angle_of(ahead, aside), 0.0
        return dash_for(me, FULL_DASH, 0)
    x, y = ball[0] + ROLLED[cycles] * ball[2], ball[1] + ROLLED[cycles] * ball[3]
    ahead, aside = after_coasting(me, x, y, cycles)
    if turns:
        return actions.TURN_COMMAND, angle_of(way * ahead, way * aside), 0.0
    if norm(ahead, aside) < reach - 0.3 and nearest_opponent(me, players, me.side) > 3:
        return _face_the_goal(me, cycles)
    if abs(ahead) < reach + 0.1 and me.side * me.facing_x > 0.64:  # it keeps the ball in front of it
        ahead -= 0.4
    return dash_for(me, ahead / DRIFTED[cycles], 0)


@subroutine
def intercept(match: Record, players: np.ndarray, index: int, sharp: bool) -> Command:
    """Upstream's client takes a ball that an opponent can kick to be at rest, and from nearby runs at that opponent.

    A `sharp` player, as in the sparring defenses, does neither, and so cuts a dribbler off.
    """
    me = players[index]
    to_ball = norm(match.x - me.x, match.y - me.y)
    reach = rules.REACH + minimum(_MOST_DOUBT, _DOUBT_PER_METRE * to_ball)
    for other in range(0 if sharp else len(players)):
        holder = players[other]
        if holder.side != me.side and not me.kickable and squared_distance(match, holder) < reach**2:
            x, y, goal_x = holder.x + holder.vx, holder.y + holder.vy, -me.side * rules.PITCH_LENGTH
            is_goal_side = norm(me.x + me.vx - goal_x, me.y + me.vy) < norm(x - goal_x, y)
            if is_goal_side and to_ball < _CHALLENGE_DISTANCE:
                return run_to(me, x, y, ARRIVED)
            return _meet(match, players, index, (match.x, match.y, 0.0, 0.0))
    return _meet(match, players, index, (match.x, match.y, match.vx, match.vy))
