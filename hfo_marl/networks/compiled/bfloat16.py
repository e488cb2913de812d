"""bfloat16, the upper half of a float32, in arrays of uint16: Numba has no such type.

One instruction multiplies two pairs of them and adds both products to a float32, so it does twice the work. A *pair*
is two neighbours along the axis that is summed, in one uint32. An odd last one is paired with 0.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from hfo_marl.jit import aligned_empty, kernel, prefetch

BFLOAT16 = np.uint16
_ROWS_AHEAD = 8  # that are asked for early, as rows in a random order come from RAM


def emit_conversion(builder: Any, value: Any, target: Any) -> Any:
    """From float32 to bfloat16 or back, of an LLVM number or vector. It rounds to the nearest even, as torch does."""
    if value.type == target:
        return value
    words = ir.VectorType(ir.IntType(32), target.count) if isinstance(target, ir.VectorType) else ir.IntType(32)
    if getattr(target, "element", target) == ir.FloatType():
        return builder.bitcast(builder.shl(builder.zext(value, words), words(16)), target)
    bits = builder.bitcast(value, words)
    under_half = builder.add(builder.and_(builder.lshr(bits, words(16)), words(1)), words(0x7FFF))
    return builder.trunc(builder.lshr(builder.add(bits, under_half), words(16)), target)


@intrinsic
def converted(_: Any, number: Any, dtype: Any) -> Any:
    """A float32 or a bfloat16 as either."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_conversion(builder, arguments[0], context.get_value_type(dtype.dtype))

    return dtype.dtype(number, dtype), generate


@kernel
def rounded(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """matrix[rows] as bfloat16, in whole pairs."""
    width = matrix.shape[1]
    out = aligned_empty(len(rows), (width + 1) // 2).view(BFLOAT16)
    for place in range(len(rows)):
        prefetch(matrix, rows[min(place + _ROWS_AHEAD, len(rows) - 1)])
        row, out[place, out.shape[1] - 1] = rows[place], 0
        for column in range(width):
            out[place, column] = converted(matrix[row, column], BFLOAT16)
    return out


@kernel
def paired_rows(matrix: np.ndarray) -> np.ndarray:
    """[row / 2, column], from float32 or bfloat16."""
    rows, width = matrix.shape
    pairs = aligned_empty((rows + 1) // 2, width).view(np.uint32)
    for pair in range(rows // 2):
        for column in range(width):
            first, second = matrix[2 * pair, column], matrix[2 * pair + 1, column]
            pairs[pair, column] = converted(first, BFLOAT16) | converted(second, BFLOAT16) << 16
    for column in range(width * (rows % 2)):
        pairs[rows // 2, column] = converted(matrix[rows - 1, column], BFLOAT16)
    return pairs


def factor(matrix: np.ndarray, like: np.ndarray) -> np.ndarray:
    """For kernels: a matrix whose rows `product` is to sum over, in the precision of `like`."""
    return paired_rows(matrix) if like.dtype == BFLOAT16 else matrix


@overload(factor, strict=False)
def _factor_by_type(matrix: Any, like: Any) -> Any:
    if like.dtype == types.uint16:
        return lambda matrix, like: paired_rows(matrix)
    return lambda matrix, like: matrix
