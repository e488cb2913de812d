"""The statistics of a report, against known values, and the coverage of every interval that a command prints."""

import collections
import functools
import math

import numpy as np
import pytest
from scipy import stats

from hfo_marl.analysis import comparisons, statistics
from hfo_marl.analysis.cross_table import CrossTable
from hfo_marl.evaluation.episodes import wilson_interval
from hfo_marl.evaluation.ratings import fit_ratings

STUDIES = 2000  # so that a measured coverage has a standard error of 0.005


def coverage(low, high, true):
    return np.mean((low <= true) & (true <= high))


def test_the_interquartile_mean_leaves_out_a_quarter_at_each_end():
    assert statistics.interquartile_mean(np.array([1, 2, 3, 4, 5, 6, 7, 1000])) == 4.5
    for count in range(1, 12):
        values = np.random.default_rng(count).normal(size=count)
        middle = np.sort(values)[count // 4 : count - count // 4]  # as its interval has it
        assert statistics.interquartile_mean(values) == pytest.approx(middle.mean())


def test_wilsons_interval_is_scipys():
    for goals in range(8):
        assert wilson_interval(goals, 7) == pytest.approx(
            stats.binomtest(goals, 7).proportion_ci(method="wilson"), abs=1e-6
        )


def test_the_interval_of_a_mean_is_students_and_absent_without_any_spread():
    values = np.random.default_rng(0).normal(size=5)
    assert statistics.mean_interval(values) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert np.isnan([statistics.mean_interval(values[:1]), statistics.mean_interval(np.full(3, 0.1))]).all()


@pytest.mark.parametrize("runs", [2, 3, 4, 5, 8, 10, 20])
def test_intervals_of_means_and_of_interquartile_means_cover(runs):
    random = np.random.default_rng(0)
    values = random.normal(size=(runs, 5 * STUDIES))  # as the points of a band are
    assert coverage(*statistics.mean_interval(values), 0) == pytest.approx(0.95, abs=0.007)
    assert coverage(*statistics.interquartile_mean_interval(values), 0) == pytest.approx(0.945, abs=0.015)
    skewed = stats.beta(8, 1)  # as goal rates near 1 are
    assert coverage(*statistics.mean_interval(skewed.rvs(values.shape, random)), skewed.mean()) > 0.88


@pytest.mark.parametrize(("runs", "others", "spread"), [(3, 3, 1), (5, 5, 0.1), (3, 10, 0.3)])
def test_the_interval_of_a_difference_covers(runs, others, spread):
    random = np.random.default_rng(0)
    pairs = zip(random.normal(1, 1, (STUDIES, runs)), random.normal(0, spread, (STUDIES, others)), strict=True)
    _, low, high = np.transpose([comparisons.welch_test(*pair) for pair in pairs])
    assert 0.93 <= coverage(low, high, 1) <= 0.975


def test_the_probability_of_improvement_is_mann_and_whitneys_u_over_the_pairs():
    assert comparisons.probability_of_improvement(np.array([1, 3, 5]), np.array([2, 3])) == pytest.approx(3.5 / 6)
    for seed in range(10):
        first, second = np.split(np.random.default_rng(seed).integers(6, size=12), [5])
        expected = stats.mannwhitneyu(first, second).statistic / 35
        assert comparisons.probability_of_improvement(first, second) == pytest.approx(expected)


def test_its_interval_is_wilsons_for_the_smaller_group_and_has_a_width_after_a_clean_sweep():
    for wins in (2, 3):
        assert comparisons.improvement_interval(wins / 5, 5, 9) == pytest.approx(wilson_interval(wins, 5), abs=1e-6)
    assert comparisons.improvement_interval(1, 5, 5) == (pytest.approx(0.549, abs=0.001), 1)


@pytest.mark.parametrize(("runs", "others"), [(2, 2), (3, 3), (5, 5), (10, 10), (3, 10), (5, 20)])
@pytest.mark.parametrize("spread", [1, 0.02])
def test_its_interval_covers_even_if_one_method_is_steady_and_the_other_is_not(runs, others, spread):
    random, interval = np.random.default_rng(0), functools.cache(comparisons.improvement_interval)
    first, second = random.normal(size=(STUDIES, runs, 1)), random.normal(0, spread, (STUDIES, 1, others))
    coverages = []
    for true in np.arange(0.5, 1, 0.02):
        measured = (first + stats.norm.ppf(true) * math.hypot(1, spread) > second).mean(axis=(1, 2))
        coverages.append(coverage(*np.transpose([interval(value, runs, others) for value in measured]), true))
    assert (np.mean(coverages) >= 0.95, min(coverages) >= 0.88) == (True, True)  # so few runs give few values


@pytest.mark.parametrize("episodes", [20, 200, 2000])
def test_the_interval_of_a_goal_rate_covers(episodes):
    goals, rates = np.arange(episodes + 1), np.linspace(0.02, 0.98, 97)[:, None]
    low, high = np.transpose([wilson_interval(count, episodes) for count in goals])
    coverages = (stats.binom.pmf(goals, episodes, rates) * ((low <= rates) & (rates <= high))).sum(axis=1)
    assert (coverages.mean(), coverages.min() > 0.92) == (pytest.approx(0.95, abs=0.005), True)


@pytest.mark.parametrize("episodes", [20, 500])
def test_the_intervals_of_ratings_cover(episodes):
    random, covered = np.random.default_rng(0), []
    facts = collections.defaultdict(int)  # of a match, on which ratings do not depend
    for _ in range(200):
        true = random.normal(0, 400, 4) * [1, 1, 0, 1]  # the first defense is the anchor
        goals = random.binomial(episodes, 1 / (1 + 10 ** ((true[2:] - true[:2, None]) / 400)))
        fit = fit_ratings(goals, np.full((2, 2), episodes), np.zeros(4), np.array([1000, 1000, 1e-3, 1000]))
        printed = CrossTable("ab", "cd", {(0, 0): facts}, *fit).as_json()
        low, high = np.transpose([own["rating_interval"] for own in (*printed["offenses"], printed["defenses"][1])])
        covered.append(coverage(low, high, true[[0, 1, 3]]))
    assert 0.93 <= np.mean(covered) <= 0.98


def test_welchs_test_gives_the_published_value_for_students_sleep_data():
    first = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
    second = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])
    assert comparisons.welch_test(first, second) == pytest.approx((0.07939, -3.36548, 0.20548), abs=1e-5)
    assert np.isnan([comparisons.welch_test(first[:1], second), comparisons.welch_test(np.ones(3), np.zeros(3))]).all()


def test_holms_correction_steps_down_and_counts_only_the_tests_that_were_made():
    corrected = comparisons.holm_corrected(np.array([0.01, 0.04, math.nan, 0.03, 0.005]))
    np.testing.assert_allclose(corrected, [0.03, 0.06, math.nan, 0.06, 0.02])
    assert comparisons.holm_corrected(np.array([0.6, 0.9])).tolist() == [1, 1]
