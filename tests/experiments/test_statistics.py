import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.experiments.statistics import compare_paired
from bloatscope.text.verdict import Verdict


def simulated(random, runs, loss):
    """Two calls a run and two replies a side. Runs differ in how hard they are."""
    ease = random.beta(4, 2, (runs, 1)).repeat(2, axis=1)
    gains = (random.binomial(2, ease * (1 - loss)) - random.binomial(2, ease)) / 2
    return compare_paired(list(gains.sum(axis=1)), [2] * runs)


def test_a_trim_that_does_nothing_is_seldom_blamed_or_praised():
    random = np.random.default_rng(1)
    results = [simulated(random, 25, 0)[1] for _ in range(400)]
    assert sum(result in (Verdict.WORSE, Verdict.BETTER) for result in results) <= 20


def test_a_trim_that_halves_good_replies_is_found_and_the_range_holds_the_truth():
    random = np.random.default_rng(2)
    trials = [simulated(random, 25, 0.5) for _ in range(200)]
    assert sum(result is Verdict.WORSE for _, result in trials) >= 170
    assert sum(interval.low < -1 / 3 < interval.high for interval, _ in trials) >= 185


@pytest.mark.parametrize(
    ("gains", "calls", "result"),
    [
        ([0, 0, 0], [1, 1, 1], Verdict.TOO_FEW),
        ([-1, -1], [1, 1], Verdict.TOO_FEW),
        ([-40], [40], Verdict.TOO_FEW),
        ([0] * 30, [2] * 30, Verdict.NO_DIFFERENCE),
        ([-1] * 8, [1] * 8, Verdict.WORSE),
        ([1] * 8, [1] * 8, Verdict.BETTER),
    ],
)
def test_the_unit_is_the_run(gains, calls, result):
    assert compare_paired(gains, calls)[1] is result


@given(st.lists(st.lists(st.sampled_from([-1, -0.5, 0, 0.5, 1]), min_size=1, max_size=4), min_size=1, max_size=30))
def test_the_range_holds_the_estimate_and_agrees_with_the_verdict(runs):
    interval, result = compare_paired([sum(run) for run in runs], [len(run) for run in runs])
    assert -1 <= interval.low <= interval.estimate <= interval.high <= 1
    assert result is not Verdict.WORSE or interval.high < 0
    assert result is not Verdict.BETTER or interval.low > 0
