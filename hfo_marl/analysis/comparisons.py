"""Whether one group of runs beats another: how often, and whether chance could explain it."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from hfo_marl.analysis.groups import RunGroup
from hfo_marl.analysis.statistics import t_quantile
from hfo_marl.analysis.tables import COMPARISON_KEYS, Row, plain_row

_Z_95 = float(stats.norm.ppf(0.975))


def probability_of_improvement(first: np.ndarray, second: np.ndarray) -> float:
    """The share of all pairs of one value from each in which the first is larger. A tie counts half."""
    return float((np.sign(first[:, None] - second).mean() + 1) / 2)


def improvement_interval(probability: float, first_runs: int, second_runs: int) -> tuple[float, float]:
    """The 95% interval of a probability of improvement: Wilson's, for as many trials as the smaller group has runs.

    That is the largest variance that it can have. It has it if one method is steady and the other is not, where an
    interval that takes the groups' spreads for alike covers as little as two times in three.
    """
    runs = min(first_runs, second_runs)

    def lower_end(share: float) -> float:
        wins = share * runs
        radius = _Z_95 * math.sqrt(wins * (1 - share) + _Z_95**2 / 4)
        low = max(0.0, (wins + _Z_95**2 / 2 - radius) / (runs + _Z_95**2)) if wins else 0.0
        # With few runs Wilson's is too high for a single win, and for a clean sweep. There the exact bounds hold.
        return min(low, 1 - 0.95 ** (1 / runs) if wins <= 1 + 1e-9 else 0.05 ** (1 / runs))

    return lower_end(probability), 1 - lower_end(1 - probability)


def welch_test(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float]:
    """The two-sided p-value for equal means, and the 95% interval of their difference.

    All are NaN if a group has a single run, or if neither has any spread.
    """
    if min(len(first), len(second)) < 2 or np.ptp(first) == np.ptp(second) == 0:
        return math.nan, math.nan, math.nan
    counts = np.array([len(first), len(second)])
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / counts
    freedom = 1 / ((variances / variances.sum()) ** 2 / (counts - 1)).sum()
    difference, error = first.mean() - second.mean(), math.sqrt(variances.sum())
    radius = t_quantile(freedom) * error
    return float(2 * stats.t.sf(abs(difference) / error, freedom)), difference - radius, difference + radius


def holm_corrected(p_values: np.ndarray) -> np.ndarray:
    """The k-th smallest of n is multiplied by n - k + 1, and none falls under a smaller one's. NaN is no test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def compare(groups: Sequence[RunGroup], metric: str, baseline: RunGroup | None = None) -> list[Row]:
    """A row for each pair of groups, or for each group against the baseline. Attackers never meet defenders."""
    pairs = itertools.combinations(groups, 2) if baseline is None else ((group, baseline) for group in groups)
    rows = []
    for group, other in pairs:
        first, second = group.finals(metric), other.finals(metric)
        if group is other or group.defends != other.defends or not (len(first) and len(second)):
            continue
        probability = probability_of_improvement(group.sign(metric) * first, group.sign(metric) * second)
        interval = improvement_interval(probability, len(first), len(second))
        p_value, *of_difference = welch_test(first, second)
        numbers = first.mean() - second.mean(), probability, *interval, p_value, math.nan, *of_difference
        rows.append(dict(zip(COMPARISON_KEYS, (group.label, other.label, *numbers), strict=True)))
    corrected = holm_corrected(np.array([row["p_value"] for row in rows]))
    return [plain_row(row | {"p_corrected": value}) for row, value in zip(rows, corrected, strict=True)]
