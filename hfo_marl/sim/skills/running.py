"""Skills without the ball. Each returns a plain command: (number, first parameter, second parameter)."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of
from hfo_marl.sim.commands import DASH_COS, DASH_RATES, DASH_SIN, bearing, seen_from
from hfo_marl.sim.lanes import clip, maximum, minimum
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.reach import HORIZON, interception, reach_of
from hfo_marl.sim.state import Record

Command = tuple[int, float, float]

FAIL = (actions.NOOP_COMMAND, 0.0, 0.0)
WAIT = (actions.TURN_COMMAND, 0.0, 0.0)  # does nothing either, but counts as a success
ARRIVED = 0.25  # metres from a point

_COASTING = 1 / (1 - rules.PLAYER_DECAY)  # metres that a player drifts, per unit of speed
_STRAIGHT_ENOUGH = 0.27  # the tangent of 15 degrees; a runner who is nearer to its course does not turn
_AT_THE_FEET = 0.65  # metres ahead, where a ball is met
_CHALLENGE_DISTANCE = 2.0  # metres from the ball
_DOUBT_PER_METRE, _MOST_DOUBT = 0.04, 0.5  # metres by which the client overrates a distant opponent's reach
_GUARDED_LINE = rules.PITCH_LENGTH - 5.5
_KICKER_DISTANCE = 5.0  # an opponent who is nearer to the ball counts as having it
_TOWARDS = 0.1  # the share of the way that a marker or a blocker stands at


@inlined
def _dash_for(player: Record, acceleration: float) -> Command:
    return actions.DASH_COMMAND, clip(acceleration / (rules.DASH_RATE * player.effort), 0.0, rules.MAX_POWER), 0.0


@subroutine
def run_to(player: Record, x: float, y: float, tolerance: float) -> Command:
    ahead, aside = seen_from(player, x - _COASTING * player.vx, y - _COASTING * player.vy)
    if norm(ahead, aside) < tolerance:
        return FAIL
    if ahead <= 0 or abs(aside) > maximum(tolerance, _STRAIGHT_ENOUGH * ahead):
        return actions.TURN_COMMAND, angle_of(ahead, aside), 0.0
    return _dash_for(player, ahead)


@subroutine
def _meet(match: Record, player: Record, ball_vx: float, ball_vy: float) -> Command:
    """Runs to where it can first have the ball, if that rolls on at a velocity."""
    reach = reach_of(player)
    ahead, aside = seen_from(player, match.x + ball_vx - player.vx, match.y + ball_vy - player.vy)
    if norm(ahead, aside) < reach and (player.kickable or ahead < _AT_THE_FEET):
        return actions.TURN_COMMAND, bearing(player, player.side * rules.PITCH_LENGTH, 0.0), 0.0
    for step in range(8):  # one dash may do, ahead if possible
        eighth = (step + 1) // 2 * (1 if step % 2 else -1) & 7
        rate = rules.DASH_RATE * player.effort * DASH_RATES[eighth]
        along = ahead * DASH_COS[eighth] + aside * DASH_SIN[eighth]
        push = clip(along - (_AT_THE_FEET if eighth == 0 else 0.0), 0.0, rate * rules.MAX_POWER)
        if norm(ahead - push * DASH_COS[eighth], aside - push * DASH_SIN[eighth]) < reach:
            return actions.DASH_COMMAND, push / rate, 45.0 * eighth
    _, x, y = interception((match.x, match.y, ball_vx, ball_vy), player, reach, HORIZON)
    ahead, aside = seen_from(player, x - _COASTING * player.vx, y - _COASTING * player.vy)
    if ahead <= 0 or abs(aside) > maximum(reach, _STRAIGHT_ENOUGH * ahead):
        return actions.TURN_COMMAND, angle_of(ahead, aside), 0.0
    return _dash_for(player, ahead)


@subroutine
def intercept(match: Record, players: np.ndarray, index: int, sharp: bool) -> Command:
    """Upstream's client takes a ball that an opponent can kick to be at rest, and from nearby runs at that opponent.

    A `sharp` player does neither, and so cuts a dribbler off.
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
            return _meet(match, me, 0.0, 0.0)
    return _meet(match, me, np.float64(match.vx), np.float64(match.vy))


@inlined
def _between_posts(match: Record, x: float, y: float, other_x: float, other_y: float) -> tuple[float, float]:
    """A point between two, weighted by their squared distances from the ball, so that it is at the nearer one's end."""
    near, far = (x - match.x) ** 2 + (y - match.y) ** 2, (other_x - match.x) ** 2 + (other_y - match.y) ** 2
    share = near / (near + far + 1e-12)
    return x + share * (other_x - x), y + share * (other_y - y)


@subroutine
def defend_goal(match: Record, player: Record) -> Command:
    line = -player.side * _GUARDED_LINE
    x, y = _between_posts(match, line, -rules.GOAL_HALF_WIDTH, line, rules.GOAL_HALF_WIDTH)
    return run_to(player, x, y, ARRIVED)


@inlined
def _edge(match: Record, players: np.ndarray, index: int, edge: int) -> tuple[float, float, float]:
    """A post for `edge` -2 and -1, and else a teammate. Returns its place, and where the ball's line through it meets
    the goal line. That is infinite for whoever stands in no shot's way.
    """
    goal_x = -players[index].side * rules.PITCH_LENGTH
    if edge < 0:
        post = rules.GOAL_HALF_WIDTH * (2 * edge + 3)
        return goal_x, post, post
    mate = players[edge]
    way = (mate.x - match.x) / (goal_x - match.x)
    crossing = match.y + (mate.y - match.y) / way
    blocks = edge != index and mate.side == players[index].side and way > 0 and abs(crossing) < rules.GOAL_HALF_WIDTH
    return mate.x, mate.y, crossing if blocks else np.inf


@subroutine
def reduce_angle(match: Record, players: np.ndarray, index: int) -> Command:
    widest, target = -1.0, (match.x, match.y)
    for edge in range(-2, len(players)):
        x, y, start = _edge(match, players, index, edge)
        next_x, next_y, stop = 0.0, 0.0, np.inf
        for other in range(-1, len(players)):
            other_x, other_y, crossing = _edge(match, players, index, other)
            if start < crossing < stop:
                next_x, next_y, stop = other_x, other_y, crossing
        from_x, from_y, to_x, to_y = x - match.x, y - match.y, next_x - match.x, next_y - match.y
        width = abs(angle_of(from_x * to_x + from_y * to_y, from_x * to_y - from_y * to_x))
        if stop < np.inf and width > widest:
            widest, target = width, _between_posts(match, x, y, next_x, next_y)
    x, y = match.x + _TOWARDS * (target[0] - match.x), match.y + _TOWARDS * (target[1] - match.y)
    return run_to(players[index], x, y, ARRIVED)


@subroutine
def mark(match: Record, players: np.ndarray, index: int, shirt: float) -> Command:
    me, marked, kicker = players[index], -1, -1
    for other in range(len(players)):
        if players[other].side == me.side:
            continue
        if players[other].shirt == shirt:
            marked = other
        elif squared_distance(match, players[other]) < _KICKER_DISTANCE**2:
            kicker = other
    if marked < 0 or kicker < 0:
        return FAIL
    x, y = players[marked].x, players[marked].y
    return run_to(me, x + _TOWARDS * (players[kicker].x - x), y + _TOWARDS * (players[kicker].y - y), ARRIVED)
