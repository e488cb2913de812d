"""The small networks, one a role, that say what upstream's player would do in a situation."""

import functools
from pathlib import Path

import numpy as np

from hfo_marl.jit import inlined
from hfo_marl.sim.scripted.situation import SIZE

FORMAT = 1
PATH = Path(__file__).with_name("base.npz")

KEEPER, DEFENDER, ATTACKER = range(3)
ROLES = ("keeper", "defender", "attacker")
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


@functools.cache
def load_weights() -> np.ndarray:
    """[role, layer, input, output], with the bias after the inputs."""
    with np.load(PATH, allow_pickle=False) as stored:
        return stored["weights"].astype(np.float32)


@inlined
def run_network(layers: np.ndarray, values: np.ndarray) -> None:
    """From the situation in values[0] to the outputs in values[LAYERS]."""
    for layer in range(LAYERS):
        weights, inputs, out = layers[layer], values[layer], values[layer + 1]
        for column in range(WIDTH):
            out[column] = weights[WIDTH, column]
        for row in range(0, WIDTH, 4):  # four rows a pass, as the sums live in memory
            first, second, third, fourth = inputs[row], inputs[row + 1], inputs[row + 2], inputs[row + 3]
            for column in range(WIDTH):
                out[column] += (first * weights[row, column] + second * weights[row + 1, column]) + (
                    third * weights[row + 2, column] + fourth * weights[row + 3, column]
                )
        if layer < LAYERS - 1:
            for column in range(WIDTH):
                out[column] = max(out[column], np.float32(0))
