"""Skills without the ball. Each returns a plain command: (number, first parameter, second parameter)."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of
from hfo_marl.sim.commands import DASH_COS, DASH_RATES, DASH_SIN, along_body
from hfo_marl.sim.lanes import clip, maximum, minimum
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.reach import HORIZON
from hfo_marl.sim.skills.races import ON_COURSE, after_coasting, widest_turn
from hfo_marl.sim.state import Record

Command = tuple[int, float, float]

FAIL = (actions.NOOP_COMMAND, 0.0, 0.0)
WAIT = (actions.TURN_COMMAND, 0.0, 0.0)  # does nothing either, but counts as a success
ARRIVED = 0.25  # metres from a point

_SIDESTEP = 1.0  # metres beyond the tolerance, within which a dash to the side does in place of a turn
_BACKING_DISTANCE = 2.0  # metres that it backs up, if one turn would not do
_GUARDED_LINE = rules.PITCH_LENGTH - 5.5
_KICKER_DISTANCE = 5.0  # an opponent who is nearer to the ball counts as having it
_TOWARDS = 0.1  # the share of the way that a marker or a blocker stands at


@inlined
def spare_stamina(player: Record) -> float:
    """What it can spend without tiring for good. Once the reserve is used up, there is nothing to save."""
    return maximum(0.0, player.stamina - (rules.TIRED_STAMINA + 1) * (player.reserve > 0))


@inlined
def dash(player: Record, power: float, direction: float) -> Command:
    """Every skill's dash saves stamina. A negative power costs twice as much."""
    spare = spare_stamina(player)
    power = clip(power, -minimum(rules.MAX_POWER, spare / 2), minimum(rules.MAX_POWER, spare))
    return actions.DASH_COMMAND, power, direction


@inlined
def dash_for(player: Record, acceleration: float, eighth: int) -> Command:
    """`eighth` is the direction, in eighths of a circle from straight ahead."""
    return dash(player, acceleration / (rules.DASH_RATE * player.effort * DASH_RATES[eighth]), 45.0 * eighth)


@inlined
def _dash_at(player: Record, speed: float) -> Command:
    """The dash for a speed straight ahead. It fails if the player has that speed already."""
    wanted = clip(speed, -rules.PLAYER_MAX_SPEED, rules.PLAYER_MAX_SPEED) - along_body(player, player.vx, player.vy)[0]
    return FAIL if abs(wanted) < 0.05 else dash_for(player, wanted, 0)


@subroutine
def run_to(player: Record, x: float, y: float, tolerance: float) -> Command:
    ahead, aside = after_coasting(player, x, y, HORIZON)
    distance, glide = norm(ahead, aside), 1 - rules.PLAYER_DECAY  # a dash goes on to carry it 1 / glide as far
    if distance < tolerance:
        return FAIL
    if ahead > 0 and abs(aside) <= maximum(tolerance, ON_COURSE * ahead):
        return _dash_at(player, glide * ahead)
    if distance < tolerance + _SIDESTEP and abs(aside) > tolerance:
        for eighth in (1, 2) if aside > 0 else (7, 6):
            along = ahead * DASH_COS[eighth] + aside * DASH_SIN[eighth]
            if abs(aside * DASH_COS[eighth] - ahead * DASH_SIN[eighth]) < tolerance:
                return dash_for(player, glide * along, eighth)
    angle = angle_of(ahead, aside)
    if distance < _BACKING_DISTANCE and abs(angle) > maximum(90.0, widest_turn(norm(player.vx, player.vy))):
        if abs(aside) <= maximum(tolerance, -ON_COURSE * ahead):
            return _dash_at(player, glide * ahead)
        angle = angle_of(-ahead, -aside)
    return actions.TURN_COMMAND, angle, 0.0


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
