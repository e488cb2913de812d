"""Rounds the factors of a product to bfloat16, which is the upper half of a float32.

One instruction multiplies two pairs of them and adds both products to a float32, so it does twice the work. A *pair*
is two neighbours along the axis that is summed, in one uint32. An odd last one is paired with 0.
"""

import numpy as np

from hfo_marl.jit import aligned_empty, inlined, kernel


@inlined
def _rounded(bits: np.uint32) -> np.uint32:
    """To the nearest, and from halfway to the even one, as torch rounds."""
    return np.uint32(np.uint32(bits + np.uint32(0x7FFF) + (bits >> np.uint32(16) & np.uint32(1))) >> np.uint32(16))


@kernel
def paired_columns(matrix: np.ndarray) -> np.ndarray:
    """[row, column / 2], for the left of a product."""
    rows, width = matrix.shape
    pairs = aligned_empty(rows, (width + 1) // 2).view(np.uint32)
    bits, halves = matrix.view(np.uint32), pairs.view(np.uint16)
    for row in range(rows):
        halves[row, halves.shape[1] - 1] = 0
        for column in range(width):
            halves[row, column] = _rounded(bits[row, column])
    return pairs


@kernel
def paired_rows(matrix: np.ndarray) -> np.ndarray:
    """[row / 2, column], for the right of a product, or transposed for its left."""
    rows, width = matrix.shape
    bits, pairs = matrix.view(np.uint32), aligned_empty((rows + 1) // 2, width).view(np.uint32)
    for pair in range(rows // 2):
        for column in range(width):
            pairs[pair, column] = _rounded(bits[2 * pair, column]) | _rounded(bits[2 * pair + 1, column]) << 16
    for column in range(width * (rows % 2)):
        pairs[rows // 2, column] = _rounded(bits[rows - 1, column])
    return pairs
