"""Smoothing, and statistics across seeds."""

import math
from collections.abc import Callable

import numpy as np

_RESAMPLES = 2000


def interquartile_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean without the lowest and the highest quarter (Agarwal et al. 2021). Under four values, the mean."""
    count = values.shape[axis]
    return np.sort(values, axis=axis).take(np.arange(count // 4, count - count // 4), axis=axis).mean(axis=axis)


def bootstrap_interval(values: np.ndarray, statistic: Callable[..., np.ndarray]) -> np.ndarray:
    """The 95% percentile interval [2, ...] of a statistic over the first axis. NaN for a single value."""
    if len(values) < 2:
        return np.full((2, *values.shape[1:]), np.nan)
    resamples = np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))
    return np.percentile(statistic(values[resamples], axis=1), [2.5, 97.5], axis=0)


def mean_band(curves: np.ndarray) -> np.ndarray:
    """`bootstrap_interval` of the mean at each point of [seed, point], without holding every resample."""
    seeds = len(curves)
    if seeds < 2:
        return np.full((2, curves.shape[1]), np.nan)
    shares = np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), size=_RESAMPLES // 4) / seeds
    return np.percentile(shares @ curves, [2.5, 97.5], axis=0)


def window_means(sums: np.ndarray, counts: np.ndarray, radius: int) -> np.ndarray:
    """Means over centred windows of bins [..., bin]. NaN where a window holds nothing.

    A window narrows towards both ends so as to stay centred. A trend is then neither delayed nor flattened at the
    start, as it is by a trailing or an exponential average.
    """
    bins = np.arange(sums.shape[-1])
    reach = np.minimum(radius, np.minimum(bins, bins[::-1]))

    def window(values: np.ndarray) -> np.ndarray:
        # Not a difference of running sums, in which one huge loss would wipe out the digits of all later ones.
        return values @ (np.abs(bins[:, None] - bins) <= reach).astype(float)

    with np.errstate(invalid="ignore", divide="ignore"):
        return window(sums) / window(counts)


def first_crossing(positions: np.ndarray, values: np.ndarray, threshold: float) -> float:
    """The first position at which the value is at or over the threshold; infinite if there is none."""
    reached = np.flatnonzero(values >= threshold)
    return float(positions[reached[0]]) if len(reached) else math.inf
