"""MOVE: play without the ball, as a field player of the scripted team does."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.commands import bearing, is_keeper, tackle_chance
from hfo_marl.sim.lanes import maximum, minimum
from hfo_marl.sim.motion import norm
from hfo_marl.sim.scripted.outputs import command_of
from hfo_marl.sim.scripted.situation import CYCLES, MEET_X, MEET_Y
from hfo_marl.sim.skills.intercepting import intercept
from hfo_marl.sim.skills.passing import offside_line
from hfo_marl.sim.skills.races import cycles_to_ball
from hfo_marl.sim.skills.running import FAIL, Command, dash, run_to
from hfo_marl.sim.skills.tackling import LIKELY, may_foul, should_tackle, tackle_direction
from hfo_marl.sim.state import Record

_CLOSE_RACE = 3  # cycles
_KEEPERS_X = 50.0
_WINDED, _RECOVERED = 4000.0, 5600.0  # it rests from the one stamina until it has the other


@inlined
def _cycles_to_ball(player: Record, chance: np.ndarray) -> float:
    return cycles_to_ball(player, np.float64(chance[CYCLES]), np.float64(chance[MEET_X]), np.float64(chance[MEET_Y]))


@inlined
def _attackers_pace(match: Record, players: np.ndarray, me: Record, race: tuple[float, float, float]) -> float:
    """The power with which it goes to its place. `race` is the cycles to the ball: its own, a teammate's, a rival's."""
    own, mates, rivals = race
    me.resting = me.stamina < (_RECOVERED if me.resting else _WINDED)
    gain = rules.STAMINA_GAIN * me.recovery
    if me.resting:
        return gain - 25
    if mates == 0 and norm(match.x - me.x, match.y - me.y) < 20:
        return 1.1 * gain
    if me.x > offside_line(match, players, me.side):
        return rules.MAX_POWER
    is_left_behind = match.x > maximum(25.0, me.x + 10) and maximum(own, mates) < rivals - 6
    return 0.5 * gain if is_left_behind else 1.7 * gain


@subroutine
def move(
    match: Record, players: np.ndarray, index: int, chances: np.ndarray, outputs: np.ndarray, as_base: bool
) -> Command:
    """`chances` is [player, 3], as in `situation`. `outputs` are its role's network's, which knows the formation.

    The network also sets the pace, but for an attacker who plays `as_base`.
    """
    me, mates, rivals = players[index], np.inf, np.inf
    for other in range(len(players)):
        if players[other].side != me.side:
            rivals = minimum(rivals, _cycles_to_ball(players[other], chances[other]))
        elif other != index:
            mates = minimum(mates, _cycles_to_ball(players[other], chances[other]))
    own = _cycles_to_ball(me, chances[index])
    is_beaten = rivals < minimum(own, mates) - _CLOSE_RACE and tackle_chance(match, me) > LIKELY
    if is_beaten or should_tackle(match, players, me, np.float64(chances[index, MEET_X]), LIKELY):
        return actions.TACKLE_COMMAND, tackle_direction(match, players, me), np.float64(may_foul(match, me))
    # A field defender's network knows better than this rule when upstream's gives chase.
    chases = own <= _CLOSE_RACE or (own <= mates and own < rivals + _CLOSE_RACE)
    if mates > 0 and (chases if me.side == rules.OFFENSE or is_keeper(me) else own < _CLOSE_RACE):
        return intercept(match, players, index, False)
    if is_keeper(me):
        command = run_to(me, _KEEPERS_X, 0.0, maximum(1.0, 0.1 * norm(match.x - me.x, match.y - me.y)))
    else:
        command = command_of(match, me, (chances[index, MEET_X], chances[index, MEET_Y]), outputs, False, False)
    number, power, direction = command
    if number == actions.DASH_COMMAND:
        if as_base and me.side == rules.OFFENSE:
            power = np.copysign(_attackers_pace(match, players, me, (own, mates, rivals)), power)
        return dash(me, power, direction)
    return (actions.TURN_COMMAND, bearing(me, match.x, match.y), 0.0) if number == FAIL[0] else command
