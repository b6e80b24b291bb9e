import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from scipy import stats

from bloatscope.cohorts import bins
from bloatscope.cohorts.statistics import (
    Sample,
    compare_cost_per_success,
    estimate_effect,
    estimate_runs_needed,
    estimate_share,
)


def sample(ours, theirs, strata=None):
    values = np.concatenate([ours, theirs]).astype(float)
    chosen = np.arange(len(values)) < len(ours)
    return Sample(values, chosen, np.zeros(len(values), int) if strata is None else np.array(strata)).comparable()


@pytest.mark.parametrize("seed", range(5))
def test_the_verdict_turns_at_scipys_p_value(seed):
    random = np.random.default_rng(seed)
    ours, theirs = random.normal(1, 1, 30), random.normal(0, 1, 25)
    p = stats.mannwhitneyu(ours, theirs, method="asymptotic").pvalue
    assert estimate_effect(sample(ours, theirs), p * 1.2).differs
    assert not estimate_effect(sample(ours, theirs), p * 0.99).differs


def test_intervals_cover_the_true_ratio_as_often_as_they_claim():
    random = np.random.default_rng(0)
    ratios = [
        estimate_effect(sample(2 * random.lognormal(size=20), random.lognormal(size=25)), 0.05).ratio
        for _ in range(400)
    ]
    assert 0.93 <= np.mean([ratio.low <= 2 <= ratio.high for ratio in ratios]) <= 0.99


def test_many_runs_get_the_interval_that_all_their_pairs_would_give():
    random = np.random.default_rng(0)
    ours, theirs = random.normal(0.5, 1, 900), random.normal(0, 1, 700)
    margin = 1.96 * np.sqrt(1601 / 12 / (900 * 700))
    exact = np.quantile(np.subtract.outer(ours, theirs), [0.5 - margin, 0.5 + margin])
    assert estimate_effect(sample(ours, theirs), 0.05).difference[1:] == pytest.approx(exact, abs=0.01)


def test_one_rare_event_in_a_small_group_is_no_difference():
    assert not estimate_effect(sample([1] + [0] * 5, [0] * 300), 0.05).differs


def test_a_difference_in_counts_that_are_mostly_zero_is_found():
    found = estimate_effect(sample([0] * 40 + [1] * 20, [0] * 59 + [1]), 0.002)
    assert (found.summary, found.differs) == ("mean", True)
    assert found.difference.estimate == pytest.approx(19 / 60)


def test_strata_remove_a_difference_that_comes_from_the_mix_alone():
    random = np.random.default_rng(0)
    strata = np.repeat([0, 1, 0, 1], [10, 50, 50, 10])
    values = 100 + 100 * strata + random.normal(0, 5, 120)
    assert estimate_effect(sample(values[:60], values[60:]), 0.01).differs
    within = estimate_effect(sample(values[:60], values[60:], strata), 0.01)
    assert not within.differs and abs(within.difference.estimate) < 5


def test_pairs_reveal_a_difference_that_the_tasks_spread_hides():
    tasks = np.random.default_rng(0).lognormal(8, 1, 30)
    assert not estimate_effect(sample(tasks * 1.1, tasks), 0.01).differs
    paired = estimate_effect(sample(tasks * 1.1, tasks, [*range(30)] * 2), 0.01)
    assert paired.differs and paired.ratio.estimate == pytest.approx(1.1)


def test_cost_per_success_charges_the_failures_to_the_successes():
    ours, theirs = [[1, 1]] * 25 + [[1, 0]] * 75, [[1, 1]] * 100
    found = compare_cost_per_success(sample(ours, theirs), 0.01)
    assert (found.value, found.against, found.differs) == (pytest.approx(4), pytest.approx(1), True)
    assert compare_cost_per_success(sample([[1, 0]] * 9, theirs), 0.01) is None


def test_the_runs_said_to_be_needed_do_find_a_large_difference():
    random, runs = np.random.default_rng(0), estimate_runs_needed(0.002)
    shift = stats.norm.ppf(0.85) * 2**0.5
    found = [
        estimate_effect(sample(random.normal(shift, 1, runs), random.normal(0, 1, runs)), 0.002) for _ in range(200)
    ]
    assert np.mean([one.differs for one in found]) >= 0.8


def test_wilson_agrees_with_scipy():
    expected = stats.binomtest(3, 20).proportion_ci(method="wilson")
    assert np.ravel(estimate_share(np.array([0.15]), np.array([20]))) == pytest.approx(expected)


values = some.lists(some.integers(0, 5) | some.integers(0, 10**6), min_size=1, max_size=30)


@given(values, values)
def test_an_effect_is_coherent_and_mirrors_when_the_groups_swap(ours, theirs):
    one, other = estimate_effect(sample(ours, theirs), 0.01), estimate_effect(sample(theirs, ours), 0.01)
    assert one.difference.low <= one.difference.estimate <= one.difference.high
    assert one.difference.estimate == pytest.approx(one.value - one.against, abs=1e-6)
    assert not one.differs or (one.enough and one.difference.excludes(0))
    assert one.differs == other.differs
    assert one.difference.low == pytest.approx(-other.difference.high, abs=1e-6)


@given(some.lists(some.floats(1e-6, 1e7), min_size=1, max_size=30))
def test_bins_hold_every_value(numbers):
    numbers = np.array(numbers)
    for edges in (bins.cut_evenly(numbers, 10), bins.cut_widening(numbers, 20)):
        assert len(edges) >= 2
        assert edges[0] <= numbers.min() * (1 + 1e-6) and numbers.max() <= edges[-1] * (1 + 1e-6)
