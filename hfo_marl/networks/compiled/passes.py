"""The forward and backward pass of a stack of layers whose weights lie in one flat array.

`widths` are the input's, then each layer's, padded to `matmul.LANES`. A layer takes a matrix [inputs, outputs] and
then a bias. Each row of `weights` is another copy of the network.

With inputs of bfloat16, so are the hidden activations, the gradients by each layer's outputs, and the weights as they
enter a product. Sums, results and the weights' gradients are float32.
"""

import numpy as np

from hfo_marl.jit import aligned_empty, kernel, subroutine
from hfo_marl.networks.compiled.bfloat16 import converted, factor
from hfo_marl.networks.compiled.matmul import LANES, product, transpose

LEAK = 0.01
BLOCK_ROWS = 500  # about as many as have activations that stay in the cache


@subroutine
def _units(widths: np.ndarray, layers: int) -> int:
    """The first layers' units. Here and below, a loop compiles faster than NumPy's sums and slice assignments."""
    total = 0
    for index in range(layers):
        total += widths[index + 1]
    return total


@kernel
def _empty(rows: int, width: int, like: np.ndarray) -> np.ndarray:
    return aligned_empty(rows, width * like.itemsize // 4).view(like.dtype)


@subroutine
def _copy_columns(source: np.ndarray, out: np.ndarray) -> None:
    """Converts as many as `out` has, and fills any further ones of its own with 0."""
    for row in range(len(out)):
        for column in range(min(source.shape[1], out.shape[1])):
            out[row, column] = converted(source[row, column], out.dtype)
        for column in range(source.shape[1], out.shape[1]):
            out[row, column] = 0


@kernel
def _layer(weights: np.ndarray, widths: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
    start = 0
    for earlier in range(index):
        start += (widths[earlier] + 1) * widths[earlier + 1]
    inputs, outputs = widths[index], widths[index + 1]
    bias = start + inputs * outputs
    return weights[start:bias].reshape(inputs, outputs), weights[bias : bias + outputs]


@kernel
def _activations(tape: np.ndarray, widths: np.ndarray, rows: int, index: int) -> np.ndarray:
    start = rows * _units(widths, index)
    return tape[start : start + rows * widths[index + 1]].reshape(rows, widths[index + 1])


@kernel
def _forward(inputs: np.ndarray, weights: np.ndarray, widths: np.ndarray, tape: np.ndarray, result: np.ndarray) -> None:
    """Of one copy."""
    values, last = inputs, len(widths) - 2
    for index in range(last):
        matrix, bias = _layer(weights, widths, index)
        out = _activations(tape, widths, len(inputs), index)
        product(values, factor(matrix, inputs), bias, out, LEAK, out)
        values = out
    matrix, bias = _layer(weights, widths, last)
    padded = aligned_empty(len(inputs), len(bias))
    product(values, factor(matrix, inputs), bias, padded, 1.0, padded)
    _copy_columns(padded, result)


@kernel
def forward(inputs: np.ndarray, weights: np.ndarray, widths: np.ndarray, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the result [copy, row, output], and the activations that `backward` needs."""
    tape = _empty(len(weights), len(inputs) * _units(widths, len(widths) - 2), inputs)
    result = np.empty((len(weights), len(inputs), outputs), dtype=np.float32)
    for copy in range(len(weights)):
        _forward(inputs, weights[copy], widths, tape[copy], result[copy])
    return result, tape


@kernel
def evaluate(inputs: np.ndarray, weights: np.ndarray, widths: np.ndarray, outputs: int) -> np.ndarray:
    """The result of `forward`, a block of rows at a time."""
    rows, blocks = len(inputs), max(1, (len(inputs) + BLOCK_ROWS // 2) // BLOCK_ROWS)
    tape = _empty(1, (rows // blocks + 1) * _units(widths, len(widths) - 2), inputs)[0]
    result = np.empty((len(weights), rows, outputs), dtype=np.float32)
    for copy in range(len(weights)):
        for block in range(blocks):
            start, stop = block * rows // blocks, (block + 1) * rows // blocks
            _forward(inputs[start:stop], weights[copy], widths, tape, result[copy, start:stop])
    return result


@kernel
def _transposed(matrix: np.ndarray) -> np.ndarray:
    """Padded with zeros to a width that `product` takes."""
    out = aligned_empty(matrix.shape[1], -(-len(matrix) // LANES) * LANES)
    transpose(matrix, out)
    return out


@subroutine
def _sum_rows(matrix: np.ndarray, out: np.ndarray) -> None:
    for column in range(len(out)):
        out[column] = 0
    for row in range(len(matrix)):
        for column in range(len(out)):
            out[column] += converted(matrix[row, column], np.float32)


@kernel
def backward(
    result_gradient: np.ndarray,
    inputs: np.ndarray,
    weights: np.ndarray,
    widths: np.ndarray,
    tape: np.ndarray,
    weight_gradient: np.ndarray,
    input_gradient: np.ndarray,
) -> None:
    """Fills `weight_gradient`, unless it is empty, and adds to `input_gradient`, which covers the last inputs."""
    rows, layers, wanted = len(inputs), len(widths) - 1, input_gradient.shape[1]
    zeros = np.zeros(widths[0] + _units(widths, layers) + LANES, dtype=np.float32)
    for copy in range(len(weights)):
        gradient = _empty(rows, widths[layers], inputs)
        _copy_columns(result_gradient[copy], gradient)
        for index in range(layers - 1, -1, -1):
            below = _activations(tape[copy], widths, rows, index - 1) if index else inputs
            matrix, _ = _layer(weights[copy], widths, index)
            if len(weight_gradient):
                by_matrix, by_bias = _layer(weight_gradient[copy], widths, index)
                product(factor(below, inputs).T, factor(gradient, inputs), zeros, by_matrix, 1.0, by_matrix)
                _sum_rows(gradient, by_bias)
            if index:
                passed = _empty(rows, widths[index], inputs)
                product(gradient, factor(_transposed(matrix), inputs), zeros, below, LEAK, passed)
                gradient = passed
            elif wanted:
                last_rows = _transposed(matrix[len(matrix) - wanted :])
                by_input = aligned_empty(rows, last_rows.shape[1])
                product(gradient, factor(last_rows, inputs), zeros, by_input, 1.0, by_input)
                for row in range(rows):
                    for column in range(wanted):
                        input_gradient[row, column] += by_input[row, column]


@kernel
def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    out = np.empty((len(first), first.shape[1] + second.shape[1]), dtype=np.float32)
    for row in range(len(out)):
        target = out[row]
        for column, value in enumerate(first[row]):
            target[np.uint64(column)] = value
        for column, value in enumerate(second[row]):
            target[np.uint64(first.shape[1] + column)] = value
    return out
