"""What the model did under each trim, beside what it did on the same calls untrimmed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import NamedTuple

from bloatscope.cohorts.statistics import Interval
from bloatscope.experiments import records
from bloatscope.experiments.design import name_trim
from bloatscope.experiments.grading import Grade
from bloatscope.experiments.records import CallResult, Experiment, Pair
from bloatscope.experiments.sets import keep_stored
from bloatscope.experiments.statistics import ALPHA, compare_paired
from bloatscope.store import Store
from bloatscope.text.verdict import Verdict

WEAK_BASELINE = 0.3


class Scores(NamedTuple):
    """Sums up one side's replies. A score is None where it applies to no reply."""

    replies: int
    good: float
    agreement: float
    right_tool: float | None
    well_formed: float | None
    stale_uses: int
    input_tokens: float
    """Is the estimated mean."""
    seconds: float
    """Is the median."""
    cost_per_good_reply: float | None


class KeptRuns(NamedTuple):
    """How one side did when carried on, over the runs whose recording takes an action."""

    runs: int
    kept: int
    """Counts the runs in which most repeats made just the recorded tool calls."""
    cost_per_kept_run: float | None


class TrimResult(NamedTuple):
    trim: str
    call: CallResult
    pair: Pair

    @property
    def title(self) -> str:
        return name_trim(self.trim)


@dataclass(frozen=True)
class Arm:
    """Compares one trim with its baseline, on the calls that it changed."""

    trim: str
    tried: list[TrimResult]
    baseline: Scores
    trimmed: Scores
    difference: Interval
    """Is the change in the share of good replies."""
    result: Verdict

    @property
    def title(self) -> str:
        return name_trim(self.trim)

    @property
    def runs(self) -> int:
        return len({one.call.run_id for one in self.tried})

    @cached_property
    def kept(self) -> tuple[KeptRuns, KeptRuns]:
        """The baseline's figures, and then the trim's."""
        acting = [one for one in self.tried if one.pair.baseline[0].right_tool is not None]
        return (
            _count_kept([(one.call.run_id, one.pair.baseline) for one in acting]),
            _count_kept([(one.call.run_id, one.pair.trimmed) for one in acting]),
        )

    @property
    def broken(self) -> int:
        return sum(one.pair.broken for one in self.tried)

    @property
    def fixed(self) -> int:
        return sum(one.pair.fixed for one in self.tried)


@dataclass(frozen=True)
class Results:
    experiment: Experiment
    calls: list[CallResult]
    planned: int
    """The calls of its set that are still in the store."""

    @cached_property
    def tried(self) -> list[TrimResult]:
        """Every call under every trim, with the worst first and then the earliest in its run."""
        pairs = (TrimResult(trim, call, pair) for call in self.calls for trim, pair in call.pairs.items())
        return sorted(pairs, key=lambda one: (one.pair.gain, one.call.number, one.call.run_id, one.trim))

    @cached_property
    def arms(self) -> list[Arm]:
        """The trims that changed some call, the most harmful first."""
        by_trim: dict[str, list[TrimResult]] = defaultdict(list)
        for one in self.tried:
            by_trim[one.trim].append(one)
        arms = [_compare_arm(trim, tried, ALPHA / len(by_trim)) for trim, tried in by_trim.items()]
        return sorted(arms, key=lambda arm: (arm.result is not Verdict.WORSE, arm.difference.estimate, arm.trim))

    @property
    def broken(self) -> list[TrimResult]:
        return [one for one in self.tried if one.pair.broken]

    @property
    def errors(self) -> Counter[str]:
        return Counter(error for call in self.calls for error in call.errors)

    @property
    def done(self) -> int:
        return sum(not (call.errors or call.refusals) for call in self.calls)

    @property
    def refused(self) -> int:
        """The calls on which some trim could not be tried. Asking again would not change that."""
        return sum(bool(call.refusals) and not call.errors for call in self.calls)

    @property
    def complete(self) -> bool:
        return self.done + self.refused >= self.planned


def load_results(store: Store, experiment: Experiment) -> Results:
    with store.reading():
        return Results(
            experiment, records.load_call_results(store, experiment), keep_stored(store, experiment.calls).size
        )


def _compare_arm(trim: str, tried: list[TrimResult], alpha: float) -> Arm:
    baseline = _score([mark for one in tried for mark in one.pair.baseline])
    trimmed = _score([mark for one in tried for mark in one.pair.trimmed])
    # Two replies in words alone agree whatever they say, so they must not pass for proof that nothing was lost.
    compared = [one for one in tried if one.pair.compared]
    gains: dict[str, list[float]] = defaultdict(list)
    for one in compared or tried:
        gains[one.call.run_id].append(one.pair.gain)
    difference, result = compare_paired(list(map(sum, gains.values())), list(map(len, gains.values())), alpha)
    result = result if compared else Verdict.NOTHING_COMPARED
    # A model that seldom gets these calls right has little to lose, so it cannot show that nothing was lost.
    if result is Verdict.NO_DIFFERENCE and baseline.good < WEAK_BASELINE:
        result = Verdict.TOO_FEW
    return Arm(trim, tried, baseline, trimmed, difference, result)


def _score(marks: Sequence[Grade]) -> Scores:
    good = sum(mark.fault is None for mark in marks)
    priced = good and all(mark.cost is not None for mark in marks)
    return Scores(
        replies=len(marks),
        good=good / len(marks),
        agreement=fmean(mark.agrees for mark in marks),
        right_tool=_average(mark.right_tool for mark in marks),
        well_formed=_average(mark.well_formed for mark in marks),
        stale_uses=sum(mark.stale for mark in marks),
        input_tokens=fmean(mark.tokens for mark in marks),
        seconds=median(mark.seconds for mark in marks),
        cost_per_good_reply=sum(mark.cost or 0 for mark in marks) / good if priced else None,
    )


def _count_kept(calls: Sequence[tuple[str, list[Grade]]]) -> KeptRuns:
    runs = {run_id for run_id, _ in calls}
    kept = len(runs - {run_id for run_id, marks in calls if fmean(mark.agrees for mark in marks) <= 0.5})
    priced = kept and all(mark.cost is not None for _, marks in calls for mark in marks)
    cost = sum(fmean(mark.cost or 0 for mark in marks) for _, marks in calls)
    return KeptRuns(len(runs), kept, cost / kept if priced else None)


def _average(flags: Iterable[bool | None]) -> float | None:
    known = [flag for flag in flags if flag is not None]
    return fmean(known) if known else None
