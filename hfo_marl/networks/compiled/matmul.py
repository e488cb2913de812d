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

from hfo_marl.jit import kernel, subroutine
from hfo_marl.networks.compiled.bfloat16 import emit_conversion

LANES = 16  # a result's width must be a multiple of this
# Six rows of four vectors fill AVX-512's 32 registers; six rows of one fill AVX2's 16. A narrow tile needs more rows,
# or each of its few sums waits for its own last addition.
_WIDE_ROWS = 6
_WIDE_VECTORS, _NARROW_ROWS = (4, 12) if llvmlite.binding.get_host_cpu_features().get("avx512f") else (1, 6)

_INDEX, _WORD, _BYTES = ir.IntType(64), ir.IntType(32), ir.IntType(8).as_pointer()
_VECTOR, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_WORD, LANES)


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _add_product(context: Any, builder: Any, total: Any, first: Any, second: Any) -> Any:
    """total + first x second. Vectors of words hold pairs of bfloat16, and both of a pair's products are added."""
    if first.type == _VECTOR:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", first, second, total)
    if "+avx512bf16" in context.codegen().magic_tuple()[2]:  # of Numba's target, which need not be this processor
        return _call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", total, first, second)
    uppers = [builder.and_(pairs, _WORDS([-(1 << 16)] * LANES)) for pairs in (first, second)]
    lowers = [builder.shl(pairs, _WORDS([16] * LANES)) for pairs in (first, second)]
    for halves in (uppers, lowers):
        total = _add_product(context, builder, total, *(builder.bitcast(half, _VECTOR) for half in halves))
    return total


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, _WORD(0))
    return builder.shuffle_vector(first, first, _WORDS(None))


def _vector_at(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """A pointer into a contiguous matrix."""
    place = builder.gep(matrix.data, [builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)])
    return builder.bitcast(place, ir.VectorType(matrix.data.type.pointee, LANES).as_pointer())


def _tile(rows: int, vectors: int) -> Callable[..., None]:
    """Builds the kernel for the tile of `product`'s result that starts at [row, column]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, bias, gate, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:5], arguments, strict=False)
        )
        slope, first_row, first_column = arguments[5:]
        row_stride, depth_stride = cgutils.unpack_tuple(builder, left.strides)
        if signature.args[0].dtype == types.uint16:  # neighbours in a row are a pair as they lie
            depth_stride = _INDEX(4)
        tile_rows = [builder.add(first_row, _INDEX(offset)) for offset in range(rows)]
        columns = [builder.add(first_column, _INDEX(vector * LANES)) for vector in range(vectors)]
        biases = [builder.bitcast(builder.gep(bias.data, [column]), _VECTOR.as_pointer()) for column in columns]
        starts = [builder.load(place, align=4) for place in biases]
        sums = [[cgutils.alloca_once_value(builder, start) for start in starts] for _ in tile_rows]
        with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:
            factors = [builder.load(_vector_at(builder, right, loop.index, column), align=4) for column in columns]
            for row, row_sums in zip(tile_rows, sums, strict=True):
                place = builder.add(builder.mul(row, row_stride), builder.mul(loop.index, depth_stride))
                address = builder.gep(builder.bitcast(left.data, _BYTES), [place])
                scalar = _broadcast(builder, builder.load(builder.bitcast(address, right.data.type)))
                for factor, total in zip(factors, row_sums, strict=True):
                    builder.store(_add_product(context, builder, builder.load(total), scalar, factor), total)
        gates_itself = builder.icmp_unsigned("==", gate.data, out.data)
        for row, row_sums in zip(tile_rows, sums, strict=True):
            for column, total in zip(columns, row_sums, strict=True):
                value, target = builder.load(total), _vector_at(builder, out, row, column)
                gates = emit_conversion(builder, builder.load(_vector_at(builder, gate, row, column), align=2), _VECTOR)
                is_open = builder.fcmp_ordered(">", builder.select(gates_itself, value, gates), _VECTOR(None))
                value = builder.select(is_open, value, builder.fmul(value, _broadcast(builder, slope)))
                builder.store(emit_conversion(builder, value, target.type.pointee), target, align=2)
        return context.get_dummy_value()

    @intrinsic
    def tile(_: Any, left: Any, right: Any, bias: Any, gate: Any, out: Any, slope: Any, row: Any, column: Any) -> Any:
        return types.void(left, right, bias, gate, out, types.float32, types.int64, types.int64), generate

    return tile


_wide_tile, _narrow_tile, _row_tile = _tile(_WIDE_ROWS, _WIDE_VECTORS), _tile(_NARROW_ROWS, 1), _tile(1, 1)


@kernel
def product(
    left: np.ndarray, right: np.ndarray, bias: np.ndarray, gate: np.ndarray, slope: float, out: np.ndarray
) -> None:
    """out = (left @ right + bias) * where(gate > 0, 1, slope), summed in float32.

    `left` may have any strides; the others are contiguous. With `out` as the gate this is a leaky ReLU, and with a
    layer's activations as the gate it is that ReLU's derivative.

    `right` may be `paired_rows`. `left` then is such pairs transposed, or contiguous bfloat16, as `out` and `gate` may
    be.
    """
    rows, width = out.shape
    column = 0
    while column < width:  # in each loop, the last tile overlaps the one before
        if rows >= _WIDE_ROWS and width - column >= _WIDE_VECTORS * LANES:
            for row in range(0, rows, _WIDE_ROWS):
                _wide_tile(left, right, bias, gate, out, slope, min(row, rows - _WIDE_ROWS), column)
            column += _WIDE_VECTORS * LANES
            continue
        if rows >= _NARROW_ROWS:
            for row in range(0, rows, _NARROW_ROWS):
                _narrow_tile(left, right, bias, gate, out, slope, min(row, rows - _NARROW_ROWS), column)
        else:
            for row in range(rows):
                _row_tile(left, right, bias, gate, out, slope, row, column)
        column += LANES


@intrinsic
def _transpose_square(_: Any, matrix: Any, row: Any, column: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, target = (context.make_array(matrix)(context, builder, arguments[place]) for place in (0, 3))
        row, column = arguments[1:3]
        places = [_vector_at(builder, source, builder.add(row, _INDEX(lane)), column) for lane in range(LANES)]
        vectors, half = [builder.load(place, align=4) for place in places], LANES // 2
        zips = [_WORDS([start + lane // 2 + LANES * (lane % 2) for lane in range(LANES)]) for start in (0, half)]
        for _ in range(LANES.bit_length() - 1):  # so many perfect shuffles are a transposition
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [builder.shuffle_vector(*pair, order) for pair in pairs for order in zips]
        for lane, vector in enumerate(vectors):
            builder.store(vector, _vector_at(builder, target, builder.add(column, _INDEX(lane)), row), align=4)
        return context.get_dummy_value()

    return types.void(matrix, types.int64, types.int64, matrix), generate


@subroutine
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """Both are contiguous, and as wide as some vectors. Columns of `out` beyond the matrix's rows become 0."""
    whole = len(matrix) // LANES * LANES
    for row in range(0, whole, LANES):
        for column in range(0, len(out), LANES):
            _transpose_square(matrix, row, column, out)
    for column in range(len(out)):
        for row in range(whole, out.shape[1]):
            out[column, row] = matrix[row, column] if row < len(matrix) else 0
