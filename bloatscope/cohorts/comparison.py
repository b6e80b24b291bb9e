"""Sets each group against the first in every measure, and gives each a verdict."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bloatscope.cohorts import statistics
from bloatscope.cohorts.grouping import Cohort, Group
from bloatscope.cohorts.measures import FINDING, MEASURES, Measure
from bloatscope.cohorts.statistics import Effect, Sample
from bloatscope.text.verdict import Verdict
from ingest.jsonio import JsonObject

FALSE_ALARMS = 0.05
"""The chance that alike groups are said to differ in anything at all. It is shared out among the comparisons."""
_ABOUT_THE_OUTCOME = ("success", "score", "cost_per_success")
_FAINTEST = 0.05


@dataclass(frozen=True)
class Difference:
    measure: Measure
    group: Group
    against: Group
    runs: tuple[int, int]
    """Of each group, those that have the measure and something to be compared with."""
    effect: Effect
    runs_needed: int | None
    """In each group: to find a large difference where there are too few, else to confirm the gap that was seen."""
    held_equal: str
    tasks: tuple[int, int, int] | None
    """If runs are paired, the tasks in which the group is lower, the same and higher."""

    @property
    def verdict(self) -> Verdict:
        if not self.effect.enough:
            return Verdict.TOO_FEW_RUNS
        measurable = abs(self.effect.difference.estimate) > self.measure.resolution * abs(self.effect.against)
        return Verdict.DIFFERS if self.effect.differs and measurable else Verdict.NO_DIFFERENCE

    def record(self) -> JsonObject:
        effect = self.effect
        ratio = effect.ratio if effect.enough else None
        return {
            "metric": self.measure.name,
            "group": self.group.value,
            "against": self.against.value,
            "summary": effect.summary,
            "value": effect.value,
            "against_value": effect.against,
            "difference": effect.difference.estimate,
            "low": effect.difference.low if effect.enough else None,
            "high": effect.difference.high if effect.enough else None,
            "ratio": ratio and ratio.estimate,
            "ratio_low": ratio and ratio.low,
            "ratio_high": ratio and ratio.high,
            "verdict": self.verdict.value,
            "runs": self.runs[0],
            "against_runs": self.runs[1],
            "runs_needed": self.runs_needed,
            "measure": self.measure.title,
            "unit": self.measure.unit.noun,
            "held_equal": self.held_equal or None,
        }


def compare(cohort: Cohort) -> list[Difference]:
    """Compare each group with the first, in each of `MEASURES` that both have."""
    codes, strata = cohort.runs["code"].to_numpy(), cohort.strata(cohort.selection.within)
    pairs = [(group, np.flatnonzero((codes == 0) | (codes == code))) for code, group in enumerate(cohort.groups)][1:]
    samples = []
    for measure in _choose_measures(cohort):
        columns = ["cost_usd", "success"] if measure.name == "cost_per_success" else measure.name
        values = cohort.runs[columns].to_numpy(float)
        for group, rows in pairs:
            if len((sample := Sample(values[rows], codes[rows] > 0, strata[rows]).comparable()).values):
                samples.append((measure, group, sample))
    # Bonferroni's correction. A measure that never varies, or a handful of runs, cannot raise a false alarm.
    varying = [sample for _, _, sample in samples if np.ptp(sample.values)]
    testable = sum(statistics.could_differ(sample, FALSE_ALARMS) for sample in varying)
    alpha = FALSE_ALARMS / (testable or len(varying) or 1)
    differences = []
    for measure, group, sample in samples:
        test = statistics.compare_cost_per_success if measure.name == "cost_per_success" else statistics.estimate_effect
        if effect := test(sample, alpha):
            runs = int(sample.sizes[0].sum()), int(sample.sizes[1].sum())
            needed = _estimate_runs_needed(effect, runs, alpha)
            tasks = sample.count_strata() if cohort.paired_by and effect.summary != "ratio" else None
            differences.append(
                Difference(measure, group, cohort.groups[0], runs, effect, needed, cohort.held_equal, tasks)
            )
    return differences


def _choose_measures(cohort: Cohort) -> list[Measure]:
    """Leave out what differs by definition, findings that no run has, and a score that only repeats success."""
    by, runs = cohort.selection.by, cohort.runs
    skipped = {by, *(_ABOUT_THE_OUTCOME if by == "outcome" or cohort.population.split(by) == "score" else ())}
    if by == f"{FINDING}stale-use":
        skipped.add("stale_uses")
    if runs["score"].equals(runs["success"]):
        skipped.add("score")
    skipped.update(name for name in MEASURES if name.startswith(FINDING) and not runs[name].any())
    return [measure for name, measure in MEASURES.items() if name not in skipped]


def _estimate_runs_needed(effect: Effect, runs: tuple[int, int], alpha: float) -> int | None:
    if not effect.enough:
        return statistics.estimate_runs_needed(alpha)
    if effect.differs or effect.summary != "median" or effect.strength < _FAINTEST:
        return None
    needed = statistics.estimate_runs_needed(alpha, effect.strength)
    return needed if needed > min(runs) else None
