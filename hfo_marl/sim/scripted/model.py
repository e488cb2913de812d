"""Runs a `TeamModel`'s networks, which say what the real player would do in a situation."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.game.team_model import ATTACKER, DEFENDER, KEEPER, LAYERS, WIDTH
from hfo_marl.jit import inlined
from hfo_marl.sim.commands import is_keeper
from hfo_marl.sim.gather import BLOCK, load, store
from hfo_marl.sim.lanes import bits, fma, lowest_bit
from hfo_marl.sim.stack import stack_array
from hfo_marl.sim.state import Record

Networks = tuple[np.ndarray, ...]  # by role: [member, layer, input, output]

# The outputs. First the scores of what to do.
STAY, TURN, DASH, TACKLE, KICK = range(5)
CHOICES = 5
DASH_WAYS = CHOICES  # scores of the eight directions, then of a dash with negative power
BACKWARDS = 8
DASH_POWER = DASH_WAYS + BACKWARDS + 1  # as a share of full power
KICK_SPEED = DASH_POWER + 1
FOUL = KICK_SPEED + 1  # positive if a tackle is to be one
COMPASS_POINTS = 36
TURN_AIMS = FOUL + 1  # scores of where to turn: compass points on the pitch, then two places
AT_MEETING, AT_BALL = COMPASS_POINTS, COMPASS_POINTS + 1
TURN_AIM_COUNT = COMPASS_POINTS + 2
TACKLE_AIMS = TURN_AIMS + TURN_AIM_COUNT  # scores of the compass points, as are the next
KICK_AIMS = TACKLE_AIMS + COMPASS_POINTS

_HALF = WIDTH // 2  # as many units as an integer has bits


@inlined
def role_of(player: Record) -> int:
    return ATTACKER if player.side == rules.OFFENSE else KEEPER if is_keeper(player) else DEFENDER


@inlined
def member_in(match: Record, side: int, members: int) -> int:
    """Which member of a side's ensemble plays this episode."""
    return int(match.cast[int(side == rules.DEFENSE)] * members)


@inlined
def run_networks(
    networks: Networks, matches: np.ndarray, block: np.ndarray, player: Record, values: np.ndarray
) -> None:
    """Turns a player's situations in a block of matches, which are the rows of `values`, into the outputs.

    All go through one layer before the next, as the fastest cache has room for one layer's weights only.
    """
    ensemble = networks[role_of(player)]
    active = stack_array((BLOCK, 2), np.int64)
    for layer in range(LAYERS):
        # Leaving out what is not positive is the ReLU, and saves most of the work. The inputs are picked in a loop
        # of their own, so that the processor learns early how long each sum will be.
        for row in range(len(block)):
            for half in range(2):
                inputs = load(values, (row, half * _HALF), _HALF)
                active[row, half] = bits(inputs > 0) if layer else bits(abs(inputs) > 0)
        for row in range(len(block)):
            member = member_in(matches[block[row]], player.side, len(ensemble))
            total = load(ensemble, (member, layer, WIDTH, 0), WIDTH)
            for half in range(2):
                units = active[row, half]
                while units:
                    unit = half * _HALF + lowest_bit(units)
                    total = fma(values[row, unit], load(ensemble, (member, layer, unit, 0), WIDTH), total)
                    units &= units - 1
            store(values, (row, 0), total)
