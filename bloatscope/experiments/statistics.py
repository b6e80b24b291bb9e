"""Intervals in which the unit is the run, since the calls of one run resemble each other."""

from __future__ import annotations

import math
from collections.abc import Sequence

from scipy.special import bdtr, stdtrit

from bloatscope.cohorts.statistics import Interval
from bloatscope.text.verdict import Verdict

ALPHA = 0.05
TOLERATED_LOSS = 0.15
"""“No difference found” needs enough calls to rule out the loss of this share of good replies."""
_TIE = 1e-9


def estimate_share(parts: Sequence[float], wholes: Sequence[float], alpha: float = ALPHA) -> Interval:
    """Divide the sum of the runs' parts by the sum of their wholes. One run gives a point and no range."""
    whole, runs = sum(wholes), len(wholes)
    if not whole:
        return Interval(0, 0, 0)
    estimate = sum(parts) / whole
    if runs == 1:
        return Interval(estimate, estimate, estimate)
    scatter = sum((part - estimate * size) ** 2 for part, size in zip(parts, wholes, strict=True))
    margin = float(stdtrit(runs - 1, 1 - alpha / 2)) * math.sqrt(scatter * runs / (runs - 1)) / whole
    return Interval(estimate, estimate - margin, min(1.0, estimate + margin))


def compare_paired(gains: Sequence[float], calls: Sequence[int], alpha: float = ALPHA) -> tuple[Interval, Verdict]:
    """Test the trim's effect. A run's gain sums, over its calls, the change in the share of good replies."""
    estimate = sum(gains) / sum(calls)
    # One more call that got worse and one that got better, lest a few calls that all held look like proof.
    padded = estimate_share([*gains, -1, 1], [*calls, 1, 1], alpha)
    interval = Interval(estimate, max(-1.0, padded.low), padded.high).around(estimate)
    losing, winning = sum(gain < -_TIE for gain in gains), sum(gain > _TIE for gain in gains)
    if interval.excludes(0) and 2 * bdtr(min(losing, winning), losing + winning, 0.5) < alpha:
        return interval, Verdict.WORSE if estimate < 0 else Verdict.BETTER
    return interval, Verdict.NO_DIFFERENCE if interval.low > -TOLERATED_LOSS else Verdict.TOO_FEW
