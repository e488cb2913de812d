"""The small networks, one a role, that say what upstream's player would do in a situation."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hfo_marl.jit import aligned_empty, inlined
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
        weights = stored["weights"]
    aligned = aligned_empty(1, weights.size).reshape(weights.shape)
    aligned[:] = weights
    return aligned


@intrinsic
def _add_rows(_: Any, weights: Any, factors: Any, rows: Any, count: Any, out: Any) -> Any:
    """out = weights[WIDTH] + the sum of factors[row] * weights[row] over rows[:count].

    It is written in LLVM's vectors, which keep the sums in registers. The arithmetic is exact and in order.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        weights, factors, rows, out = (
            context.make_array(signature.args[index])(context, builder, arguments[index]).data for index in (0, 1, 2, 4)
        )
        vector, lane = ir.VectorType(ir.FloatType(), WIDTH), ir.IntType(32)
        matrix = builder.bitcast(weights, vector.as_pointer())
        total = cgutils.alloca_once_value(builder, builder.load(builder.gep(matrix, [lane(WIDTH)]), align=4))
        with cgutils.for_range(builder, arguments[3]) as loop:
            row = builder.load(builder.gep(rows, [loop.index]))
            first = builder.insert_element(vector(ir.Undefined), builder.load(builder.gep(factors, [row])), lane(0))
            factor = builder.shuffle_vector(first, first, ir.VectorType(lane, WIDTH)(None))
            term = builder.fmul(factor, builder.load(builder.gep(matrix, [row]), align=4))
            builder.store(builder.fadd(builder.load(total), term), total)
        builder.store(builder.load(total), builder.bitcast(out, vector.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(weights, factors, rows, count, out), generate


@inlined
def run_network(layers: np.ndarray, values: np.ndarray, rows: np.ndarray) -> None:
    """From the situation in values[0] to the outputs in values[LAYERS]. `rows` is room for WIDTH indices."""
    for layer in range(LAYERS):
        count = 0
        for row in range(WIDTH):  # leaving out what is not positive is the ReLU, and saves most of the work
            rows[count] = row
            count += values[layer, row] > 0 if layer else values[layer, row] != 0
        _add_rows(layers[layer], values[layer], rows, count, values[layer + 1])
