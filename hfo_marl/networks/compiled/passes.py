"""The forward and backward pass of a stack of layers whose weights lie in one flat array.

`widths` are the input's, then each layer's, padded to `matmul.LANES`. A layer takes a matrix [inputs, outputs] and
then a bias. Each row of `weights` is another copy of the network.

With `rounds`, the factors of every product are rounded to bfloat16. Sums, biases and weights stay float32. It is True
or None, and not False, so that Numba compiles only the branch that is taken.
"""

import numpy as np

from hfo_marl.jit import aligned_empty, kernel, subroutine
from hfo_marl.networks.compiled.bfloat16 import paired_columns, paired_rows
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
def _filled(rows: int, width: int, value: float) -> np.ndarray:
    out = aligned_empty(rows, width)
    for row in range(rows):
        for column in range(width):
            out[row, column] = value
    return out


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
def _multiply(
    left: np.ndarray,
    right: np.ndarray,
    bias: np.ndarray,
    gate: np.ndarray,
    slope: float,
    out: np.ndarray,
    rounds: bool | None,
) -> None:
    if rounds is None:
        product(left, right, bias, gate, slope, out)
    if rounds is not None:
        product(paired_columns(left), paired_rows(right), bias, gate, slope, out)


@kernel
def forward(
    inputs: np.ndarray, weights: np.ndarray, widths: np.ndarray, outputs: int, rounds: bool | None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the result [copy, row, output], and the activations that `backward` needs."""
    if inputs.shape[1] != widths[0]:
        raise ValueError("The network was built for another number of inputs.")
    rows, layers = len(inputs), len(widths) - 1
    tape = aligned_empty(len(weights), rows * _units(widths, layers))
    result = np.empty((len(weights), rows, outputs), dtype=np.float32)
    for copy in range(len(weights)):
        values = inputs
        for index in range(layers):
            matrix, bias = _layer(weights[copy], widths, index)
            out = _activations(tape[copy], widths, rows, index)
            _multiply(values, matrix, bias, out, LEAK if index < layers - 1 else 1.0, out, rounds)
            values = out
        for row in range(rows):
            for column in range(outputs):
                result[copy, row, column] = values[row, column]
    return result, tape


@kernel
def evaluate(
    inputs: np.ndarray, weights: np.ndarray, widths: np.ndarray, outputs: int, rounds: bool | None
) -> np.ndarray:
    """The result of `forward`, a block of rows at a time."""
    result = np.empty((len(weights), len(inputs), outputs), dtype=np.float32)
    blocks = max(1, (len(inputs) + BLOCK_ROWS // 2) // BLOCK_ROWS)
    for index in range(blocks):
        start, stop = index * len(inputs) // blocks, (index + 1) * len(inputs) // blocks
        block = forward(inputs[start:stop], weights, widths, outputs, rounds)[0]
        for copy in range(len(weights)):
            target = result[copy, start:].ravel()
            for place, value in enumerate(block[copy].ravel()):
                target[place] = value
    return result


@kernel
def _transposed(matrix: np.ndarray) -> np.ndarray:
    """Padded with zeros to a width that `product` takes."""
    out = aligned_empty(matrix.shape[1], -(-len(matrix) // LANES) * LANES)
    transpose(matrix, out)
    return out


@kernel
def _layer_gradient(
    below: np.ndarray,
    gradient: np.ndarray,
    zeros: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
    rounds: bool | None,
) -> None:
    """Fills `matrix` and `bias`, from a layer's inputs and the gradient by its outputs."""
    if rounds is None:
        product(below.T, gradient, zeros, matrix, 1.0, matrix)
    if rounds is not None:
        product(paired_rows(below).T, paired_rows(gradient), zeros, matrix, 1.0, matrix)
    for column in range(len(bias)):
        bias[column] = 0
    for row in range(len(gradient)):
        for column in range(len(bias)):
            bias[column] += gradient[row, column]


@kernel
def backward(
    result_gradient: np.ndarray,
    inputs: np.ndarray,
    weights: np.ndarray,
    widths: np.ndarray,
    tape: np.ndarray,
    weight_gradient: np.ndarray,
    input_gradient: np.ndarray,
    rounds: bool | None,
) -> None:
    """Fills `weight_gradient`, unless it is empty, and adds to `input_gradient`, which covers the last inputs."""
    rows, layers, wanted = len(inputs), len(widths) - 1, input_gradient.shape[1]
    zeros = _filled(1, widths[0] + _units(widths, layers) + LANES, 0.0)[0]
    for copy in range(len(weights)):
        gradient = _filled(rows, widths[layers], 0.0)
        for row in range(rows):
            for column in range(result_gradient.shape[2]):
                gradient[row, column] = result_gradient[copy, row, column]
        for index in range(layers - 1, -1, -1):
            below = _activations(tape[copy], widths, rows, index - 1) if index else inputs
            matrix, _ = _layer(weights[copy], widths, index)
            if len(weight_gradient):
                matrix_gradient, bias_gradient = _layer(weight_gradient[copy], widths, index)
                _layer_gradient(below, gradient, zeros, matrix_gradient, bias_gradient, rounds)
            if index:
                passed = aligned_empty(rows, widths[index])
                _multiply(gradient, _transposed(matrix), zeros, below, LEAK, passed, rounds)
                gradient = passed
            elif wanted:
                last_rows = _transposed(matrix[len(matrix) - wanted :])
                passed = aligned_empty(rows, last_rows.shape[1])
                _multiply(gradient, last_rows, zeros, passed, 1.0, passed, rounds)
                for row in range(rows):
                    for column in range(wanted):
                        input_gradient[row, column] += passed[row, column]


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
