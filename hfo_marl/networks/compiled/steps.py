"""An optimizer step and a target update, each in one pass over flat weights."""

import math

import numpy as np

from hfo_marl.jit import relaxed_kernel

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8


@relaxed_kernel
def adam(
    weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, steps: np.ndarray, rate: float, max_norm: float
) -> float:
    """Returns the gradient's norm, and changes nothing if that is not finite."""
    weights, gradient, means, squares = weights.ravel(), gradient.ravel(), moments[0].ravel(), moments[1].ravel()
    total = np.float32(0)
    for index in range(len(gradient)):
        total += gradient[index] * gradient[index]
    norm = math.sqrt(total)
    if not math.isfinite(norm):
        return norm
    steps[0] += 1
    clip = np.float32(max_norm / max(norm, max_norm))
    correction = math.sqrt(1 - SQUARE_DECAY ** steps[0])
    size, epsilon = np.float32(rate * correction / (1 - MEAN_DECAY ** steps[0])), np.float32(EPSILON * correction)
    for index in range(len(weights)):
        clipped = gradient[index] * clip
        mean = means[index] + np.float32(1 - MEAN_DECAY) * (clipped - means[index])
        square = squares[index] + np.float32(1 - SQUARE_DECAY) * (clipped * clipped - squares[index])
        means[index], squares[index] = mean, square
        weights[index] -= size * mean / (np.sqrt(square) + epsilon)
    return norm


@relaxed_kernel
def soft_update(weights: np.ndarray, source: np.ndarray, rate: float) -> None:
    weights, source = weights.ravel(), source.ravel()
    for index in range(len(weights)):
        weights[index] += np.float32(rate) * (source[index] - weights[index])
