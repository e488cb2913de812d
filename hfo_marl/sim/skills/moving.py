"""MOVE: play without the ball, as a field player of the scripted team does."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import subroutine
from hfo_marl.sim.commands import bearing, is_keeper, tackle_chance
from hfo_marl.sim.lanes import clip, maximum, minimum
from hfo_marl.sim.motion import norm
from hfo_marl.sim.scripted import model
from hfo_marl.sim.scripted.outputs import off_the_ball
from hfo_marl.sim.scripted.situation import CYCLES, MEET_X, MEET_Y
from hfo_marl.sim.skills.running import FAIL, Command, intercept, run_to
from hfo_marl.sim.state import Record

_LIKELY_TACKLE = 0.8
_WIDEST_TACKLE = 75.0  # degrees from the body
_CLOSE_RACE = 3  # cycles
_KEEPERS_X = 50.0


@subroutine
def move(
    match: Record, players: np.ndarray, index: int, chances: np.ndarray, outputs: np.ndarray, sharp: bool
) -> Command:
    """`chances` is [player, 3], as in `situation`. `outputs` are its role's network's, which knows the formation."""
    me, mates, rivals = players[index], np.inf, np.inf
    for other in range(len(players)):
        if players[other].side != me.side:
            rivals = minimum(rivals, chances[other, CYCLES])
        elif other != index:
            mates = minimum(mates, chances[other, CYCLES])
    own = chances[index, CYCLES]
    if tackle_chance(match, me) > _LIKELY_TACKLE and (rivals == 0 or rivals < minimum(own, mates) - _CLOSE_RACE):
        to_goal = bearing(me, me.side * rules.PITCH_LENGTH, 0.0)
        return actions.TACKLE_COMMAND, clip(to_goal, -_WIDEST_TACKLE, _WIDEST_TACKLE), 0.0
    # A field defender's network knows better than this rule when upstream's gives chase.
    chases = own <= _CLOSE_RACE or (own <= mates and own < rivals + _CLOSE_RACE)
    if mates > 0 and (chases if me.side == rules.OFFENSE or is_keeper(me) else own < _CLOSE_RACE):
        return intercept(match, players, index, sharp)
    if is_keeper(me):
        command = run_to(me, _KEEPERS_X, 0.0, maximum(1.0, 0.1 * norm(match.x - me.x, match.y - me.y)))
    else:
        outputs[model.TACKLE] = -np.inf
        command = off_the_ball(match, me, (chances[index, MEET_X], chances[index, MEET_Y]), outputs)
    return (actions.TURN_COMMAND, bearing(me, match.x, match.y), 0.0) if command[0] == FAIL[0] else command
