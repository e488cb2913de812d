"""A matrix product for small layers, with bias and activation fused in.

At these sizes a BLAS call, a bias pass and an activation pass cost two to three times the arithmetic, and the BLAS in
PyTorch's CPU build leaves AVX-512 unused on AMD processors. The kernel keeps a tile of the result in vector registers.
Numba cannot express vector types, so the tile is written in LLVM's, which compile for any processor.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hfo_marl.jit import kernel

LANES = 16  # a result's width must be a multiple of this
_TILE_ROWS = 6
# Six rows of four vectors fill AVX-512's 32 registers; six rows of one fill AVX2's 16.
_WIDE_VECTORS = 4 if llvmlite.binding.get_host_cpu_features().get("avx512f") else 1

_FLOAT, _INDEX, _LANE_INDEX = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


def _tile(rows: int, vectors: int) -> Callable[..., None]:
    """Builds the kernel for the tile of `product`'s result that starts at [row, column]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, bias, gate, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:5], arguments, strict=False)
        )
        slope, row, column = arguments[5:]
        depth, width = cgutils.unpack_tuple(builder, right.shape)
        row_stride, depth_stride = (
            builder.sdiv(stride, _INDEX(4)) for stride in cgutils.unpack_tuple(builder, left.strides)
        )
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
        )

        def vector_at(array: Any, array_row: Any, vector: int) -> Any:
            place = builder.add(builder.mul(array_row, width), builder.add(column, _INDEX(vector * LANES)))
            return builder.bitcast(builder.gep(array.data, [place]), _VECTOR.as_pointer())

        def broadcast(scalar: Any) -> Any:
            first = builder.insert_element(_VECTOR(ir.Undefined), scalar, _LANE_INDEX(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_LANE_INDEX, LANES)(None))

        tile_rows = [builder.add(row, _INDEX(offset)) for offset in range(rows)]
        starts = [builder.load(vector_at(bias, _INDEX(0), vector), align=4) for vector in range(vectors)]
        sums = [[cgutils.alloca_once_value(builder, start) for start in starts] for _ in tile_rows]
        with cgutils.for_range(builder, depth) as loop:
            factors = [builder.load(vector_at(right, loop.index, vector), align=4) for vector in range(vectors)]
            for tile_row, row_sums in zip(tile_rows, sums, strict=True):
                place = builder.add(builder.mul(tile_row, row_stride), builder.mul(loop.index, depth_stride))
                scalar = broadcast(builder.load(builder.gep(left.data, [place])))
                for factor, total in zip(factors, row_sums, strict=True):
                    builder.store(builder.call(multiply_add, [scalar, factor, builder.load(total)]), total)
        for tile_row, row_sums in zip(tile_rows, sums, strict=True):
            for vector, total in enumerate(row_sums):
                value, target = builder.load(total), vector_at(out, tile_row, vector)
                builder.store(value, target, align=4)  # first, as the gate may be the result itself
                is_open = builder.fcmp_ordered(
                    ">", builder.load(vector_at(gate, tile_row, vector), align=4), _VECTOR(None)
                )
                builder.store(builder.select(is_open, value, builder.fmul(value, broadcast(slope))), target, align=4)
        return context.get_dummy_value()

    @intrinsic
    def tile(_: Any, left: Any, right: Any, bias: Any, gate: Any, out: Any, slope: Any, row: Any, column: Any) -> Any:
        return types.void(left, right, bias, gate, out, types.float32, types.int64, types.int64), generate

    return tile


_wide_tile, _narrow_tile, _row_tile = _tile(_TILE_ROWS, _WIDE_VECTORS), _tile(_TILE_ROWS, 1), _tile(1, 1)


@kernel
def product(
    left: np.ndarray, right: np.ndarray, bias: np.ndarray, gate: np.ndarray, slope: float, out: np.ndarray
) -> None:
    """out = (left @ right + bias) * where(gate > 0, 1, slope), in float32.

    `left` may have any strides; the others are contiguous. With `out` as the gate this is a leaky ReLU, and with a
    layer's activations as the gate it is that ReLU's derivative.
    """
    rows, width = out.shape
    column = 0
    while column < width:
        wide = rows >= _TILE_ROWS and width - column >= _WIDE_VECTORS * LANES
        if rows < _TILE_ROWS:
            for row in range(rows):
                _row_tile(left, right, bias, gate, out, slope, row, column)
        else:
            for start in range(0, rows, _TILE_ROWS):
                row = min(start, rows - _TILE_ROWS)  # the last tile overlaps the one before
                if wide:
                    _wide_tile(left, right, bias, gate, out, slope, row, column)
                else:
                    _narrow_tile(left, right, bias, gate, out, slope, row, column)
        column += _WIDE_VECTORS * LANES if wide else LANES
