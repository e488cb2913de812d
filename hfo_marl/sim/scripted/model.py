"""The small networks, one a role, that say what upstream's player would do in a situation."""

import functools
from pathlib import Path

import numpy as np

from hfo_marl.jit import aligned_empty, inlined
from hfo_marl.sim.gather import BLOCK, load, store
from hfo_marl.sim.lanes import bits, fma, lowest_bit
from hfo_marl.sim.scripted.situation import SIZE
from hfo_marl.sim.stack import stack_array

FORMAT = 2

# A back is a field player in a large defense. One network is too small to know the places of all shirts as well.
KEEPER, DEFENDER, ATTACKER, BACK = range(4)
ROLES = ("keeper", "defender", "attacker", "back")
LARGE_DEFENSE = 5  # players, with the keeper
LAYERS = 3
WIDTH = SIZE  # of every layer

# The outputs. First the scores of what to do.
STAY, TURN, DASH, TACKLE = range(4)
CHOICES = 4
DASH_WAYS = CHOICES  # scores of the eight directions, then of a dash with negative power
BACKWARDS = 8
DASH_POWER = DASH_WAYS + BACKWARDS + 1  # as a share of full power
KICK_SPEED = DASH_POWER + 1
AIMS = KICK_SPEED + 1  # scores of where to turn, tackle or kick: compass points on the pitch, then two places
COMPASS_POINTS = 36
AT_MEETING, AT_BALL = COMPASS_POINTS, COMPASS_POINTS + 1
AIM_COUNT = COMPASS_POINTS + 2


def path_of(team: str) -> Path:
    return Path(__file__).with_name(f"{team}.npz")


def stored_weights(team: str) -> np.ndarray:
    """[role, layer, input, output], with the bias after the inputs."""
    with np.load(path_of(team), allow_pickle=False) as stored:
        return stored["weights"].astype(np.float32)


@functools.cache
def load_weights(offense_team: str = "base", defense_team: str = "base", defenders: int = 0) -> np.ndarray:
    """The weights of a match's KEEPER, DEFENDER and ATTACKER."""
    weights = aligned_empty(BACK, LAYERS * (WIDTH + 1) * WIDTH).reshape(BACK, LAYERS, WIDTH + 1, WIDTH)
    weights[:ATTACKER] = stored_weights(defense_team)[[KEEPER, BACK if defenders >= LARGE_DEFENSE else DEFENDER]]
    if defense_team == "base":  # its tackles follow a rule, and are too rare for a network to learn it
        weights[:ATTACKER, -1, WIDTH, TACKLE] = -np.inf
    weights[ATTACKER] = stored_weights(offense_team)[ATTACKER]
    return weights


@inlined
def run_network(layers: np.ndarray, values: np.ndarray, count: int) -> None:
    """Turns the situations in values[:count], at most BLOCK of them, into the outputs.

    All go through one layer before the next, as the fastest cache has room for one layer's weights only.
    """
    active = stack_array((BLOCK,), np.int64)
    for layer in range(LAYERS):
        # Leaving out what is not positive is the ReLU, and saves most of the work. The inputs are picked in a loop
        # of their own, so that the processor learns early how long each sum will be.
        for row in range(count):
            inputs = load(values, (row, 0), WIDTH)
            active[row] = bits(inputs > 0) if layer else bits(abs(inputs) > 0)
        for row in range(count):
            total, units = load(layers, (layer, WIDTH, 0), WIDTH), active[row]
            while units:
                unit = lowest_bit(units)
                total = fma(values[row, unit], load(layers, (layer, unit, 0), WIDTH), total)
                units &= units - 1
            store(values, (row, 0), total)
