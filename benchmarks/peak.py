"""The most arithmetic that one core does in a second, which an update's is set against."""

import numpy as np
import torch
from common import rates

from hfo_marl.jit import aligned_empty
from hfo_marl.networks.compiled.bfloat16 import paired_rows, rounded
from hfo_marl.networks.compiled.matmul import product


def peak_flops(in_bfloat16: bool) -> float:
    """Of torch's product or ours, whichever is faster, on operands that stay in the cache."""
    square, left, right, out = (aligned_empty(rows, 256) for rows in (256, 240, 256, 240))
    for matrix in (square, left, right, out):
        matrix[:] = np.random.default_rng(0).standard_normal(matrix.shape)
    tensor = torch.from_numpy(square).to(torch.bfloat16 if in_bfloat16 else torch.float32)
    factors = (rounded(left, np.arange(len(left))), paired_rows(right)) if in_bfloat16 else (left, right)
    by_torch, by_kernel = rates([lambda: tensor @ tensor, lambda: product(*factors, right[0], out, 1.0, out)])
    return 2 * right.size * max(by_torch * len(square), by_kernel * len(left))
