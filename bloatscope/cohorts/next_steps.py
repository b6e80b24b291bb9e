"""Suggests the replay that would test a difference, and the comparison that would explain a weak group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bloatscope.analysis.findings import KINDS
from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.grouping import HANDFUL, Cohort, Group
from bloatscope.cohorts.measures import FINDING
from bloatscope.cohorts.selection import CohortSelection
from bloatscope.store import cohorts
from bloatscope.tokens.sources import Source

_TRIMS = {
    Source.TOOLS: "drop-unused-tools",
    Source.HISTORY: "working-state",
    Source.TOOL_RESULT: "mask-results",
    Source.RETRIEVAL: "top-passages",
    "size": "mask-results",
    "errors": "dedupe",
    **{kind: info.trim for kind, info in KINDS.items() if info.trim},
}


@dataclass(frozen=True)
class SuggestedReplay:
    trim: str
    run_id: str
    call: int
    where: tuple[str, ...]
    """Filters that pick the group which has more of what the trim removes."""


def suggest_replay(cohort: Cohort, differences: Sequence[Difference]) -> SuggestedReplay | None:
    """Pick a run, failed if possible, that shows the first difference on which a trim bears."""
    doing_better = {_pick_higher_group(one) for one in differences if one.measure.name == "success"}
    doing_better.update(
        group for group in cohort.groups if (cohort.selection.by, group.value) == ("outcome", "success")
    )
    # What the better group has more of cannot be why the other fails.
    one = next(
        (one for one in differences if one.measure.topic in _TRIMS and _pick_higher_group(one) not in doing_better),
        None,
    )
    if one is None:
        return None
    group = _pick_higher_group(one)
    runs = cohort.runs[(cohort.runs["group"] == group.label) & (cohort.runs[one.measure.name] > 0)]
    failed = runs[runs["outcome"] == "failure"]
    runs = (failed if len(failed) else runs).sort_values(one.measure.name, kind="stable")
    example = runs.iloc[[len(runs) * 3 // 4]]
    call = example["peak_call"].iloc[0]
    if one.measure.name.startswith(FINDING):
        call = cohorts.read_first_finding(cohort.population.store, example, one.measure.topic)["call"].iloc[0]
    return SuggestedReplay(_TRIMS[one.measure.topic], example["run_id"].iloc[0], int(call), _narrow_to(cohort, group))


def _pick_higher_group(one: Difference) -> Group:
    return one.group if one.effect.difference.estimate > 0 else one.against


def find_weakest(cohort: Cohort) -> tuple[Group, CohortSelection] | None:
    """Find the group that succeeds least, and the selection that compares its failures with its successes."""
    by_group = cohort.runs.groupby("code")["success"]
    rates = by_group.mean()[by_group.count() >= HANDFUL]
    if cohort.selection.by == "outcome" or len(rates) < 2 or not 0 < rates.min() < rates.max():
        return None
    group = cohort.groups[int(rates.idxmin())]
    return group, CohortSelection(where=_narrow_to(cohort, group))


def _narrow_to(cohort: Cohort, group: Group) -> tuple[str, ...]:
    by = cohort.selection.by
    return (*(text for text in cohort.selection.where if not text.startswith(f"{by}=")), f"{by}={group.value}")
