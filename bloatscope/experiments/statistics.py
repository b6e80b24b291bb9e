"""Intervals in which the unit is the run, since the calls of one run resemble each other."""

from __future__ import annotations

import math
from collections.abc import Sequence

from scipy.special import stdtrit

from bloatscope.cohorts.statistics import Interval

ALPHA = 0.05


def share(parts: Sequence[float], wholes: Sequence[float], alpha: float = ALPHA) -> Interval | None:
    """The sum of the runs' parts over the sum of their wholes. One run gives a point and no range."""
    whole, runs = sum(wholes), len(wholes)
    if not whole:
        return None
    estimate = sum(parts) / whole
    if runs == 1:
        return Interval(estimate, estimate, estimate)
    scatter = sum((part - estimate * size) ** 2 for part, size in zip(parts, wholes, strict=True))
    margin = float(stdtrit(runs - 1, 1 - alpha / 2)) * math.sqrt(scatter * runs / (runs - 1)) / whole
    return Interval(estimate, estimate - margin, min(1.0, estimate + margin))
