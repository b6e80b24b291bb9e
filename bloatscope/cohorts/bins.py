"""Cuts a measure's range into bins with round edges."""

from __future__ import annotations

import math

import numpy as np

from bloatscope.cohorts.statistics import Floats, Ints

# Where the largest value is this many times the median, even bins would put nearly every run in the first.
_LONG_TAIL = 12
_STEPS_IN_A_DECADE = (
    (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8),
    (1, 1.5, 2, 3, 5, 7),
    (1, 2, 5),
    (1, 3),
    (1,),
)


def has_long_tail(values: Floats) -> bool:
    return bool(values.min() > 0 and values.max() > _LONG_TAIL * np.median(values))


def cut_evenly(values: Floats, most: int) -> Floats:
    low, high = float(values.min()), float(values.max())
    rough = (high - low) / most or abs(high) / most or 1
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * times for times in (1, 2, 5, 10) if decade * times >= rough)
    if (values == np.round(values)).all():
        step = max(step, 1)
    steps = np.arange(math.floor(low / step + 1e-9), math.floor(high / step + 1e-9) + 2)
    return (steps * step).round(12).astype(np.float64)


def cut_widening(values: Floats, most: int) -> Floats:
    low, high = float(values.min()), float(values.max())
    decades = 10.0 ** np.arange(math.floor(math.log10(low)), math.floor(math.log10(high)) + 2)
    for steps in _STEPS_IN_A_DECADE:
        edges = np.outer(decades, steps).ravel()
        edges = edges[np.searchsorted(edges, low, "right") - 1 : np.searchsorted(edges, high, "right") + 1]
        if len(edges) <= most + 1:
            break
    return edges


def assign_bins(values: Floats, edges: Floats) -> Ints:
    """Return each value's bin. A bin holds its lower edge."""
    return np.clip(np.searchsorted(edges, values, "right") - 1, 0, len(edges) - 2)
