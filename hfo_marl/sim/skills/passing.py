"""Passes: to a teammate's feet, to its side, or into the space ahead of it."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import unit_vector
from hfo_marl.sim.commands import is_keeper, seen_from
from hfo_marl.sim.lanes import maximum, minimum
from hfo_marl.sim.motion import norm
from hfo_marl.sim.reach import HORIZON, ROLLED
from hfo_marl.sim.skills.kicking import full_push, kick_to, way_to
from hfo_marl.sim.skills.running import FAIL, Command
from hfo_marl.sim.state import Record

Pass = tuple[float, float, float, float]  # its worth, where it goes, and its speed
NO_PASS = (-np.inf, 0.0, 0.0, 0.0)
FAST_ENOUGH = 0.96  # of a pass's speed

_FRICTION = 1 - rules.BALL_DECAY
_TOUCHLINE_MARGIN = 3.0
_DIRECT_RANGE, _LEAD_RANGE, _LONGEST_THROUGH = (6.0, 40.0), (2.0, 35.0), 45.0
_DIRECT_ROOM = 3.0  # metres around a receiver's feet that must be free
_WIDEST_LEAD = 31.0  # degrees from the receiver
_THROUGH_WAYS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.radians([-20, -10, 0, 10, 20])]).round(9)
_THROUGH_RUNS = np.arange(5, 26, 4)  # metres, and so cycles, that the receiver runs


@inlined
def offside_line(match: Record, players: np.ndarray, side: int) -> float:
    """In metres towards the goal that a side attacks. The referee ignores it, but the skills do not."""
    deepest = second = 0.0
    for player in players:
        if player.side != side:
            second, deepest = maximum(second, minimum(deepest, side * player.x)), maximum(deepest, side * player.x)
    return maximum(second, side * (match.x + match.vx))


@inlined
def _is_inside(x: float, y: float) -> bool:
    return abs(x) < rules.PITCH_LENGTH - _TOUCHLINE_MARGIN and abs(y) < rules.PITCH_HALF_WIDTH - _TOUCHLINE_MARGIN


@inlined
def _is_in_sight(me: Record, x: float, y: float) -> bool:
    """Even with the full state, it passes into space only where it has looked: up to 120 degrees from its body."""
    ahead, aside = seen_from(me, x, y)
    return ahead > -0.5 * norm(ahead, aside)


@inlined
def _speed_for(length: float, at_the_end: float) -> float:
    return _FRICTION * length + rules.BALL_DECAY * at_the_end


@inlined
def _cuts_out(match: Record, rival: Record, x: float, y: float, speed: float) -> bool:
    """Whether an opponent, at a metre a cycle, is at the ball's path before the ball has gone by."""
    way_x, way_y, length = way_to(match, x, y)
    along = (rival.x - match.x) * way_x + (rival.y - match.y) * way_y - speed
    cycles = abs((rival.y - match.y) * way_x - (rival.x - match.x) * way_y) - rules.REACH - 0.1
    whole = minimum(int(maximum(0.0, cycles)), HORIZON - 1)
    rolled = ROLLED[whole] + (cycles - whole) * (ROLLED[whole + 1] - ROLLED[whole])
    return 0 < along < length and rules.BALL_DECAY * speed * rolled < along


@subroutine
def _better(best: Pass, match: Record, players: np.ndarray, me: Record, push: float, option: tuple[float, ...]) -> Pass:
    """The option in place of the best so far, if it is open and worth more.

    An option is x, y, speed, and how near to that place no opponent may be. Its worth is in metres forward.
    """
    x, y, speed, room = option
    way_x, way_y, _ = way_to(match, x, y)
    worth = minimum(30.0, me.side * (x - me.x)) - maximum(5.0, abs(y - match.y))
    worth += 9.0 * (norm(speed * way_x - match.vx, speed * way_y - match.vy) < push)  # for a single kick
    worth -= 20.0 * (not _is_in_sight(me, x, y))
    nearest, has_a_rival_ahead = 30.0, False
    if speed > rules.BALL_MAX_SPEED or worth + nearest / 2 <= best[0]:
        return best
    for rival in players:
        if rival.side != me.side:
            gap = norm(rival.x - x, rival.y - y)
            stays_home = is_keeper(rival) and x < rules.BOX_X + 2
            if not stays_home and (gap < room or _cuts_out(match, rival, x, y, speed)):
                return best
            nearest = minimum(nearest, gap)
            has_a_rival_ahead |= gap < 10 and me.side * (rival.x - x) > abs(rival.y - y)
    worth += nearest / 2 - 2.5 * has_a_rival_ahead
    return (worth, x, y, speed) if worth > best[0] else best


@inlined
def _room(match: Record, mate: Record, line: float, x: float, y: float) -> float:
    """How far opponents must be from a place that the receiver runs to. For a promising one it takes a risk."""
    run, forward, gain = norm(x - mate.x, y - mate.y), mate.side * x, mate.side * (x - match.x)
    is_deep = (forward > 28 and gain > 20) or (forward > line + 15 and gain > 15)
    return 0.8 * run + 0.5 if is_deep or (forward > maximum(38.0, line) and abs(y) < 14) else run + 2.0


@subroutine
def best_pass(match: Record, players: np.ndarray, index: int, receiver: int) -> Pass:
    me, mate, best = players[index], players[receiver], NO_PASS
    side, line, push = me.side, offside_line(match, players, me.side), full_push(match, me)
    depth, lead, apart = side * mate.x, side * (mate.x - me.x), norm(mate.x - me.x, mate.y - me.y)
    if depth > line + 1 or depth < side * match.x - 25:
        return best

    is_useful = lead > 5 or lead > 0.77 * apart or depth > 10
    if _DIRECT_RANGE[0] < apart < _DIRECT_RANGE[1] and is_useful and _is_inside(mate.x, mate.y):
        x, y = mate.x + mate.vx / rules.PLAYER_DECAY, mate.y + mate.vy / rules.PLAYER_DECAY
        way_x, way_y, length = way_to(match, x, y)
        speed = maximum(minimum(_speed_for(length, 1.5), 2.95), _speed_for(length, 0.8))
        for aside in (0.0, rules.REACH, -rules.REACH):
            option = x - aside * way_y, y + aside * way_x, speed * (rules.BALL_DECAY if aside else 1.0), _DIRECT_ROOM
            best = _better(best, match, players, me, push, option)

    if _LEAD_RANGE[0] < apart < _LEAD_RANGE[1] and (lead > -15 or depth > 15):
        to_x, to_y = mate.x - match.x, mate.y - match.y
        length = norm(to_x, to_y)
        step = maximum(5.0, 2.0 / length * 180 / np.pi)
        for steps in range(1, 1 + minimum(5, int(_WIDEST_LEAD / step))):
            for angle in (-step * steps, step * steps):
                cos, sin = unit_vector(angle)
                x, y = match.x + to_x * cos - to_y * sin, match.y + to_y * cos + to_x * sin
                if _is_inside(x, y) and _is_in_sight(me, x, y) and side * x > maximum(0.0, depth - 6):
                    option = x, y, _speed_for(length, 1.31 - 0.11 * steps), _room(match, mate, line, x, y)
                    best = _better(best, match, players, me, push, option)

    can_run_in = depth < line - 0.5 and lead > maximum(-10.0, -0.7 * apart) and abs(mate.y - me.y) < 35
    if can_run_in and side * me.x > line - 20:
        for way in _THROUGH_WAYS:
            for run in _THROUGH_RUNS:
                x, y = mate.x + side * run * way[0], mate.y + run * way[1]
                length = norm(x - match.x, y - match.y)
                is_in_range = side * (x - me.x) > 3 and run < length < _LONGEST_THROUGH
                if is_in_range and _is_inside(x, y) and _is_in_sight(me, x, y):
                    # As fast as it may be without getting there before the receiver.
                    most = minimum(rules.BALL_MAX_SPEED, length / ROLLED[minimum(run, HORIZON)])
                    for at_the_end in (0.81, 0.71, 0.61, 0.51):
                        speed = _speed_for(length, at_the_end)
                        if speed < most:
                            option = x, y, speed, _room(match, mate, line, x, y)
                            best = _better(best, match, players, me, push, option)
                            break
    return best


@subroutine
def pass_ball(match: Record, players: np.ndarray, index: int) -> Command:
    """Upstream's PASS plays the best pass to any teammate, whatever shirt it is given."""
    best = NO_PASS
    for receiver, mate in enumerate(players):
        if receiver != index and mate.side == players[index].side:
            option = best_pass(match, players, index, receiver)
            best = option if option[0] > best[0] else best
    _, x, y, speed = best
    return kick_to(match, players, index, x, y, speed, FAST_ENOUGH) if speed else FAIL
