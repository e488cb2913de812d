"""Scratch space on a kernel's stack: it costs no allocation, and each thread has its own.

It must not outlive the function that asks for it. A size must be a number or a global name, not a module's attribute,
for Numba to see that it is constant.
"""

import math
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hfo_marl.game import rules
from hfo_marl.jit import CACHE_LINE
from hfo_marl.sim.lanes import LANES, LanesType

MOST_PLAYERS = len(rules.OFFENSE_SHIRTS) + len(rules.DEFENSE_SHIRTS)  # room for any scenario

Table: TypeAlias = Any  # a sequence of Lanes

_INT64 = ir.IntType(64)


@intrinsic(prefer_literal=True)
def new_table(_: Any, length: Any) -> Any:
    """A Table of constant length."""
    if not isinstance(length, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(ir.VectorType(ir.FloatType(), LANES), length.literal_value)

    return types.CPointer(LanesType(LANES))(length), generate


@intrinsic(prefer_literal=True)
def stack_array(_: Any, shape: Any, dtype: Any) -> Any:
    """As `np.empty`, with a tuple of constants for the shape."""
    if not all(isinstance(length, types.IntegerLiteral) for length in shape):
        return None
    lengths = [length.literal_value for length in shape]
    kind = types.Array(dtype.instance_type, len(lengths), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element, size = context.get_data_type(kind.dtype), kind.dtype.bitwidth // 8
        with builder.goto_entry_block():
            room = builder.alloca(element, math.prod(lengths))
        room.align = CACHE_LINE
        shape_values = [_INT64(length) for length in lengths]
        strides = [_INT64(size * math.prod(lengths[axis + 1 :])) for axis in range(kind.ndim)]
        array = context.make_array(kind)(context, builder)
        context.populate_array(
            array, data=room, shape=shape_values, strides=strides, itemsize=_INT64(size), meminfo=None
        )
        return array._getvalue()

    return kind(shape, dtype), generate
