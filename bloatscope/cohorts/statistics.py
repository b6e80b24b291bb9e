"""Estimates how two groups of runs differ in one measure. Each value is one run's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, ndtri, stdtrit

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

_POWER = 0.8
# A large difference: a run of one group beats a run of the other in this share of pairs.
_LARGE = 0.85
# A median says little once one value, such as no errors, is held by this share of the runs.
_TIED_SHARE = 0.3
_MOST_PAIRS = 10_946
_GOLDEN = (math.sqrt(5) - 1) / 2
_FEWEST_SUCCESSES = 3
_FEWEST_FOR_EXACT = 5


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    def excludes(self, value: float) -> bool:
        return self.low > value or self.high < value

    def around(self, estimate: float) -> Interval:
        return Interval(float(estimate), float(min(self.low, estimate)), float(max(self.high, estimate)))


class Effect(NamedTuple):
    summary: str
    """What `value` and `against` are: a `median`, a `mean`, or a `ratio` of sums."""
    value: float
    against: float
    difference: Interval
    ratio: Interval | None
    strength: float
    """From 0, where the groups are mixed through, to 1, where they do not overlap."""
    enough: bool
    """Whether this many runs could show a difference at all."""
    differs: bool


@dataclass(frozen=True)
class Sample:
    values: Floats
    chosen: Flags
    """True for the group, false for the one that it is set against."""
    strata: Ints

    def comparable(self) -> Sample:
        """Drop the runs that lack a value, or whose stratum has no run of the other group."""
        known = self.at(np.flatnonzero(~np.isnan(self.values).reshape(len(self.chosen), -1).any(axis=1)))
        shared = np.logical_and(*known.sizes)
        if shared.all():
            return known
        kept = known.at(np.flatnonzero(shared[known.strata]))
        return Sample(kept.values, kept.chosen, (np.cumsum(shared) - 1)[kept.strata])

    def at(self, rows: Ints) -> Sample:
        return Sample(self.values[rows], self.chosen[rows], self.strata[rows])

    @cached_property
    def sizes(self) -> tuple[Ints, Ints]:
        """The sizes of the two groups in each stratum."""
        cells = 2 * (int(self.strata.max(initial=0)) + 1)
        counts = np.bincount(2 * self.strata + self.chosen, minlength=cells)
        return counts[1::2], counts[::2]

    @cached_property
    def sides(self) -> tuple[Floats, Floats]:
        return self.values.compress(self.chosen), self.values.compress(~self.chosen)

    @cached_property
    def weights(self) -> tuple[Floats, Floats]:
        """The weights of each group's runs that give both groups the same mix of strata."""
        ours, theirs = self.sizes
        shared = ours * theirs / (ours + theirs)
        return (shared / ours)[self.strata[self.chosen]], (shared / theirs)[self.strata[~self.chosen]]

    def count_strata(self) -> tuple[int, int, int]:
        """Count the strata in which the group's mean is lower, the same and higher."""
        ours, theirs = (
            np.bincount(self.strata[side], self.values[side]) / sizes
            for side, sizes in zip((self.chosen, ~self.chosen), self.sizes, strict=True)
        )
        lower, same, higher = np.bincount(np.where(np.isclose(ours, theirs, 1e-9, 0), 1, 2 * (ours > theirs)), None, 3)
        return int(lower), int(same), int(higher)


def estimate_effect(sample: Sample, alpha: float) -> Effect:
    """Run a rank-sum test and invert it for an interval. Where values are mostly tied, compare means instead."""
    order = sample.values.argsort()
    sample = sample.at(order[sample.strata[order].argsort(kind="stable")])
    excess, spread, largest_tie = _test_rank_sum(sample)
    pairs, critical = int(np.dot(*sample.sizes)), _find_critical_value(alpha)
    if largest_tie > _TIED_SHARE or not spread:
        summary, (value, against) = "mean", map(_find_mean, sample.sides, sample.weights)
        difference, ratio = _compare_means(sample, alpha), None
    else:
        summary, (value, against) = "median", map(_find_median, sample.sides, sample.weights)
        difference, ratio = _estimate_shift(sample, (critical * spread + 0.5) / pairs)
        if sample.strata.any():
            value = _reconcile(value, against, difference, ratio)
        # The medians estimate the same shift, and a reader can check them against each other.
        difference = difference.around(value - against)
        ratio = ratio.around(value / against) if ratio and value and against else None
    enough, strength = could_differ(sample, alpha), 2 * abs(excess) / pairs
    differs = enough and (strength == 1 or abs(excess) - 0.5 > critical * spread) and difference.excludes(0)
    effect = Effect(summary, value, against, difference, ratio, strength, enough, differs)
    if not enough and sample.strata.any() and np.array_equal(*sample.sizes):
        # A few pairs can prove nothing, but the same runs taken as two groups of the same mix can.
        pooled = estimate_effect(Sample(sample.values, sample.chosen, np.zeros_like(sample.strata)), alpha)
        return pooled if pooled.differs else effect
    return effect


def _find_mean(values: Floats, weights: Floats) -> float:
    return float(values[0] + np.average(values - values[0], weights=weights))


def _find_median(values: Floats, weights: Floats) -> float:
    order = values.argsort()
    reached = np.cumsum(weights[order]) / weights.sum()
    return float(values[order[np.searchsorted(reached, [0.5 - 1e-9, 0.5 + 1e-9])]].mean())


def _reconcile(value: float, against: float, difference: Interval, ratio: Interval | None) -> float:
    """Return the group's median, or, if the test rules that out, the other's moved by the typical difference.

    Where strata lie far apart, a median can jump from one to the next, and then says little about either.
    """
    if ratio and against:
        return against * ratio.estimate if ratio.excludes(value / against) else value
    return against + difference.estimate if difference.excludes(value - against) else value


def compare_cost_per_success(sample: Sample, alpha: float) -> Effect | None:
    """Compare ratios of cost to successes. Return None unless both groups have some of each."""
    quotients, variances, successes = [], [], []
    for side, weights in zip((sample.chosen, ~sample.chosen), sample.weights, strict=True):
        weighted = sample.values[side] * weights[:, None]
        if not (sums := weighted.sum(axis=0)).all():
            return None
        quotients.append(float(sums[0] / sums[1]))
        # The delta method, on the logarithm.
        influence = weighted[:, 0] / sums[0] - weighted[:, 1] / sums[1]
        variances.append(_dot(influence, influence) * len(influence) / max(1, len(influence) - 1))
        successes.append(int(sample.values[side, 1].sum()))
    value, against = quotients
    margin = float(stdtrit(max(1, min(successes) - 1), 1 - alpha / 2)) * math.sqrt(sum(variances))
    ratio = Interval(*(value / against * math.exp(min(shift, 50)) for shift in (0, -margin, margin)))
    difference = Interval(*((times - 1) * against for times in ratio))
    enough = could_differ(sample, alpha) and min(successes) >= _FEWEST_SUCCESSES
    strength = 1 - min(quotients) / max(quotients)
    differs = enough and ratio.excludes(1) and not math.isclose(value, against)
    return Effect("ratio", value, against, difference, ratio, strength, enough, differs)


def estimate_runs_needed(alpha: float, strength: float = 2 * _LARGE - 1) -> int:
    """Estimate the runs per group that find a difference of this strength four times in five (Noether's formula)."""
    runs = (_find_critical_value(alpha) + ndtri(_POWER)) ** 2 / (1.5 * strength**2)
    step = max(5, 10 ** (int(math.log10(runs)) - 1))
    return int(math.ceil(runs / step) * step)


def estimate_share(share: Floats, runs: Floats) -> tuple[Floats, Floats]:
    """Return the 95% Wilson interval of a share of runs."""
    pull = _find_critical_value(0.05) ** 2 / runs
    centre, margin = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.maximum(0, (centre - margin) / (1 + pull)), np.minimum(1, (centre + margin) / (1 + pull))


def _find_critical_value(alpha: float) -> float:
    return float(ndtri(1 - alpha / 2))


def could_differ(sample: Sample, alpha: float) -> bool:
    """Tell whether the test has enough runs to notice even groups that do not overlap."""
    ours, theirs = sample.sizes
    pairs = ours * theirs
    if pairs.sum() / 2 - 0.5 > _find_critical_value(alpha) * math.sqrt((pairs * (ours + theirs + 1)).sum() / 12):
        return True
    # With few runs the normal curve overstates the chance of no overlap, which is 2 in the number of ways to deal them.
    ways = (gammaln(ours + theirs + 1) - gammaln(ours + 1) - gammaln(theirs + 1)).sum()
    return bool(min(ours.sum(), theirs.sum()) >= _FEWEST_FOR_EXACT and ways >= math.log(2 / alpha))


def _test_rank_sum(sample: Sample) -> tuple[float, float, float]:
    """Return the pairs won beyond half, that number's standard deviation by chance, and the largest tie's share."""
    values, chosen, strata = sample.values, sample.chosen, sample.strata
    ours, theirs = sample.sizes
    sizes = ours + theirs
    tie = np.cumsum(np.append(False, (values[1:] != values[:-1]) | (strata[1:] != strata[:-1])))
    tied = np.bincount(tie)
    # Middle ranks, measured from the middle of their stratum.
    ranks = (np.cumsum(tied) - tied / 2)[tie] - (np.cumsum(sizes) - sizes / 2)[strata]
    variance = (ours * theirs / (sizes * (sizes - 1)) * np.bincount(strata, ranks**2)).sum()
    largest = tied.max() if len(sizes) == 1 else np.unique(values, return_counts=True)[1].max()
    return _dot(ranks, chosen), math.sqrt(variance), float(largest / len(values) if largest > 1 else 0)


def _estimate_shift(sample: Sample, margin: float) -> tuple[Interval, Interval | None]:
    """Return the median difference and ratio over all pairs of runs, and those `margin` of the pairs to each side."""
    ours, theirs = sample.sizes
    pairs = ours * theirs
    total = int(pairs.sum())
    picked = np.arange(total) if total <= _MOST_PAIRS else (2 * np.arange(_MOST_PAIRS) + 1) * total // (2 * _MOST_PAIRS)
    stratum = np.searchsorted(np.cumsum(pairs), picked, side="right")
    first, second = np.divmod(picked - (np.cumsum(pairs) - pairs)[stratum], theirs[stratum])
    if total > _MOST_PAIRS:
        # A Fibonacci lattice covers the sorted pairs far more evenly than a random sample would.
        second = ((np.arange(_MOST_PAIRS) + 0.5) * _GOLDEN % 1 * theirs[stratum]).astype(np.intp)
    one = sample.sides[0][(np.cumsum(ours) - ours)[stratum] + first]
    other = sample.sides[1][(np.cumsum(theirs) - theirs)[stratum] + second]

    def middle(ordered: Floats) -> Interval:
        edge = max(0, math.ceil((0.5 - margin) * len(ordered)) - 1)
        centre = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
        return Interval(float(centre), float(ordered[edge]), float(ordered[-1 - edge]))

    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = middle(np.sort(np.where(one == other, 1, one / other)))
    meaningful = sample.values.min() >= 0 and ratio.low > 0 and math.isfinite(ratio.high)
    return middle(np.sort(one - other)), ratio if meaningful else None


def _compare_means(sample: Sample, alpha: float) -> Interval:
    """Compare means after adding a lowest and a highest run to each group, as Agresti and Caffo do for shares.

    Without them, rare events would look certain.
    """
    low, high = sample.values.min(), sample.values.max()
    padded = Sample(
        np.append(sample.values, [low, high, low, high]),
        np.append(sample.chosen, [True, True, False, False]),
        np.append(sample.strata, [np.add(*sample.sizes).argmax()] * 4),
    )
    estimate, (centre, error) = _fit_slope(sample)[0], _fit_slope(padded)
    margin = _find_critical_value(alpha) * error
    widest = float(high - low)
    return Interval(centre, max(-widest, centre - margin), min(widest, centre + margin)).around(estimate)


def _fit_slope(sample: Sample) -> tuple[float, float]:
    """Return the difference of means within strata, and its robust standard error."""
    sizes = np.add(*sample.sizes)
    group, values = (
        part - (np.bincount(sample.strata, part) / sizes)[sample.strata]
        for part in (sample.chosen.astype(float), sample.values - sample.values[0])
    )
    spread = _dot(group, group)
    slope = _dot(group, values) / spread
    noise = group * (values - slope * group)
    freedom = max(1, len(values) - len(sizes) - 1)
    return slope, math.sqrt(_dot(noise, noise) * len(values) / freedom) / spread


def _dot(one: Floats, other: Floats | Flags) -> float:
    """Multiply and sum without `@`, whose threads cost far more than the sum past 10,000 values."""
    return float((one * other).sum())
