"""Runs a `TeamModel`'s networks, which say what the real player would do in a situation."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.game.team_model import ATTACKER, DEFENDER, FIRST_UNITS, KEEPER, WIDTH
from hfo_marl.jit import inlined
from hfo_marl.sim.commands import is_keeper
from hfo_marl.sim.gather import BLOCK, load, load_like, store
from hfo_marl.sim.lanes import Lanes, bits, fma, lowest_bit, minimum
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.stack import stack_array
from hfo_marl.sim.state import Record

Networks = tuple[np.ndarray, ...]  # as `TeamModel.for_kernels` gives them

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
_TILE = 32  # outputs, whose sums for four rows fit into the processor's registers


@inlined
def role_of(player: Record) -> int:
    return ATTACKER if player.side == rules.OFFENSE else KEEPER if is_keeper(player) else DEFENDER


@inlined
def member_in(match: Record, side: int, members: int) -> int:
    """Which member of a side's ensemble plays this episode."""
    return int(match.cast[int(side == rules.DEFENSE)] * members)


@inlined
def _first_layer(layers: np.ndarray, inputs: np.ndarray, first: int, last: int, hidden: np.ndarray) -> None:
    """For up to four rows at once. Most inputs are not 0, and one row alone would only wait for their weights."""
    second, third = minimum(first + 1, last), minimum(first + 2, last)
    used, count = stack_array((WIDTH,), np.int64), 0
    for half in range(0, WIDTH, _HALF):
        sizes = abs(load(inputs, (first, half), _HALF)) + abs(load(inputs, (second, half), _HALF))
        units = bits(sizes + abs(load(inputs, (third, half), _HALF)) + abs(load(inputs, (last, half), _HALF)) > 0)
        while units:
            used[count], count, units = half + lowest_bit(units), count + 1, units & (units - 1)
    for column in range(0, FIRST_UNITS, _TILE):
        sum_1 = sum_2 = sum_3 = sum_4 = load(layers, (0, WIDTH, column), _TILE)
        for place in range(count):
            unit = np.uint64(used[place])  # which spares the test for a negative index
            weights = load(layers, (0, unit, column), _TILE)
            sum_1, sum_2 = fma(inputs[first, unit], weights, sum_1), fma(inputs[second, unit], weights, sum_2)
            sum_3, sum_4 = fma(inputs[third, unit], weights, sum_3), fma(inputs[last, unit], weights, sum_4)
        store(hidden, (first, column), sum_1)
        store(hidden, (second, column), sum_2)
        store(hidden, (third, column), sum_3)
        store(hidden, (last, column), sum_4)


@inlined
def _find_active(hidden: np.ndarray, rows: int, active: np.ndarray) -> None:
    """Leaving out the units that are not positive is the ReLU, and saves four fifths of the work.

    They are picked in a loop of their own, so that the processor learns early how long each sum will be.
    """
    for row in range(rows):
        for half in range(2):
            active[row, half] = bits(load(hidden, (row, half * _HALF), _HALF) > 0)


@inlined
def _add_active(total: Lanes, layers: np.ndarray, layer: int, inputs: np.ndarray, active: np.ndarray) -> Lanes:
    """Adds to some first outputs of a layer, as many as `total` has."""
    for half in range(2):
        units = active[half]
        while units:
            unit = np.uint64(half * _HALF + lowest_bit(units))
            total = fma(inputs[unit], load_like(layers, (layer, unit, 0), total), total)
            units &= units - 1
    return total


@inlined
def run_networks(
    networks: Networks, matches: np.ndarray, players: np.ndarray, block: np.ndarray, index: int, values: np.ndarray
) -> None:
    """Turns a player's situations in a block of matches, which are the rows of `values`, into the outputs.

    All go through one layer before the next, as the fastest cache has room for one layer's weights only. The second
    half of the outputs aims tackles and kicks, and is left out where the ball is too far for either.
    """
    ensemble, members = networks[role_of(players[0, index])], stack_array((BLOCK,), np.int64)[: len(block)]
    hidden, active = stack_array((BLOCK, WIDTH), np.float32), stack_array((BLOCK, 2), np.int64)
    for row, match in enumerate(block):
        members[row] = member_in(matches[match], players[0, index].side, len(ensemble))
        hidden[row, FIRST_UNITS:] = 0
    first = 0
    for row, member in enumerate(members):
        if row == first + 3 or row == len(members) - 1 or members[row + 1] != member:
            _first_layer(ensemble[member], values, first, row, hidden)
            first = row + 1
    _find_active(hidden, len(block), active)
    for row, member in enumerate(members):
        bias = load(ensemble, (member, 1, WIDTH, 0), WIDTH)
        store(hidden, (row, 0), _add_active(bias, ensemble[member], 1, hidden[row], active[row]))
    _find_active(hidden, len(block), active)
    for row, member in enumerate(members):
        if squared_distance(matches[block[row]], players[block[row], index]) < rules.FARTHEST_TACKLE**2:
            bias = load(ensemble, (member, 2, WIDTH, 0), WIDTH)
            store(values, (row, 0), _add_active(bias, ensemble[member], 2, hidden[row], active[row]))
        else:
            half_bias = load(ensemble, (member, 2, WIDTH, 0), _HALF)
            store(values, (row, 0), _add_active(half_bias, ensemble[member], 2, hidden[row], active[row]))
