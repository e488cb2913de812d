"""Smoothing, and statistics across seeds. Each run is one sample.

The t-intervals and the t-test assume roughly normal values. There a mean's interval covers 95 times in 100 at any
number of runs. For strongly skewed ones, such as goal rates close to 0 or 1, it covers about 89 times at three to five
runs, as `tests/analysis/test_statistics.py` measures. P(A beats B) assumes no distribution. It and the interquartile
mean follow Agarwal et al. 2021, "Deep Reinforcement Learning at the Edge of the Statistical Precipice".

What `analyze` reports:
    A run's value: Its last evaluation. For a column from training, the mean over the last tenth of the run.
    Brackets and bands: Student's 95% interval of the mean. One run, or equal ones, give none. Tables for reading cut a
        rate's at 0 and 1, and CSV and JSON do not.
    Interquartile mean: Without the lowest and the highest quarter of the runs, with Yuen's interval.
    Reached X: How many runs got to the threshold at some time. Where lower is better, that means down to it.
    Steps to X: The median of when they first did. A run that never did counts as the slowest.
    Mean of A - B: With Welch's 95% interval, which is not corrected for the number of pairs.
    P(A beats B): The share of all pairs of runs in which A's is better, with ties as halves. Its interval is Wilson's
        for as many trials as the smaller group has runs, which holds even if only one method is steady.
    The corrected p: Welch's two-sided t-test, with Holm's correction for the pairs in the table. It is blank if a group
        has one run, or if neither has any spread.
    A curve: For training, a mean over a centred window that narrows at both ends, with at most 400 points a run.
        Evaluations are not smoothed. A group's ends where its shortest run does.
"""

import math

import numpy as np
import scipy  # it loads a submodule on first use, and a run that draws its curve needs none


def t_quantile(degrees_of_freedom: float) -> float:
    """The number of standard errors on each side of a 95% interval."""
    return float(scipy.special.stdtrit(degrees_of_freedom, 0.975))


def interquartile_mean(values: np.ndarray) -> float:
    """The mean without the lowest and the highest quarter (Agarwal et al. 2021). Under four values, the mean."""
    return float(scipy.stats.trim_mean(values, 0.25))


def mean_interval(values: np.ndarray, trimmed: int = 0) -> np.ndarray:
    """Student's 95% interval [2, ...] for the mean over the first axis, without the `trimmed` lowest and highest.

    A trimmed mean's standard error comes from the winsorized values (Yuen 1974). The interval is NaN for a single
    value, and for equal ones: they do not show how far the next may fall, and an interval of no width never covers.
    """
    kept = np.sort(values, axis=0)[trimmed : len(values) - trimmed]
    if len(kept) < 2:
        return np.full((2, *values.shape[1:]), np.nan)
    squares = len(values) * values.clip(kept[0], kept[-1]).var(axis=0)
    radius = t_quantile(len(kept) - 1) * np.sqrt(squares / (len(kept) * (len(kept) - 1)))
    radius = np.where(kept[0] < kept[-1], radius, np.nan)
    return np.array([kept.mean(axis=0) - radius, kept.mean(axis=0) + radius])


def interquartile_mean_interval(values: np.ndarray) -> np.ndarray:
    return mean_interval(values, trimmed=len(values) // 4)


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
