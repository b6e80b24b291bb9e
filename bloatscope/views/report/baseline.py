"""Measures how much runs grew against earlier ones, task by task where they share tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean

from msgspec import Struct

from bloatscope.cohorts.pairing import SIGNS, Pairing, choose_pairing
from bloatscope.store.gate import Row
from bloatscope.text.wording import format_count
from bloatscope.views.report.budgets import Breach
from ingest.errors import Refusal

_MEASURES = {"input_tokens": ("input-growth", "Input tokens per run"), "peak_tokens": ("peak-growth", "Peak input")}
GROWTH_BUDGETS = {budget for budget, _ in _MEASURES.values()}


class Growth(Struct, frozen=True):
    measure: str
    baseline: float
    value: float
    """This and `baseline` are means over the same mix of tasks."""
    change: float
    """0.1 is a rise of 10%."""
    detail: str


class BaselineComparison(Struct, frozen=True):
    runs: int
    baseline_runs: int
    """This and `runs` count the runs that were compared."""
    paired_by: str | None
    tasks: int
    """How many are on both sides."""
    left_out: int
    """The checked runs of new tasks, which have nothing to be compared with."""
    tolerance: float
    growth: list[Growth]

    def describe(self) -> str:
        paired = (
            f"paired by {self.paired_by} ({format_count(self.tasks, 'task')})" if self.tasks else "with no task shared"
        )
        left_out = f" Not compared: {format_count(self.left_out, 'run')} whose task the baseline lacks."
        return (
            f"Compared {format_count(self.runs, 'run')} with {self.baseline_runs:,} of the baseline, {paired}."
            + left_out * bool(self.left_out)
        )


def compare_with_baseline(
    runs: Sequence[Row], baseline: Sequence[Row], tolerance: float
) -> tuple[BaselineComparison, list[Breach]]:
    """Compare rows of `read_tasks`. A measure that grew too much is a breach, which names the run that grew most."""
    runs, baseline = ([run for run in side if run["input_tokens"]] for side in (runs, baseline))
    if not (runs and baseline):
        raise Refusal(f"{'The baseline holds' if runs else 'The runs to check hold'} no model call with any input.")
    pairing = choose_pairing(runs, baseline)
    ours, theirs = _group_by_task(runs, pairing), _group_by_task(baseline, pairing)
    tasks = [task for task in ours if task in theirs]
    growth, breaches = [], []
    for measure, (budget, title) in _MEASURES.items():
        now, before = ({task: fmean(run[measure] for run in side[task]) for task in tasks} for side in (ours, theirs))
        weights = [len(ours[task]) for task in tasks]
        value, against = fmean(now.values(), weights), fmean(before.values(), weights)
        change = (value - against) / against
        detail = f"{title} {_describe_change(against, value, change)}"
        if len(pairing.shared) > 1 and change:
            alike = sum((now[task] - before[task]) * change > 0 for task in pairing.shared)
            detail += f" ({'up' if change > 0 else 'down'} in {alike:,} of {len(pairing.shared):,} tasks)"
        growth.append(Growth(measure, against, value, change, f"{detail}."))
        if round(change, 9) > tolerance:
            task = max(tasks, key=lambda task: now[task] - before[task])
            worst = max(ours[task], key=lambda run: run[measure])
            detail += (
                f"; the tolerance is {100 * tolerance:g}%. "
                f"This run is furthest above its baseline: {worst[measure]:,} against {before[task]:,.0f}."
            )
            breaches.append(
                Breach(worst["run_id"], worst["name"], worst["origin"], budget, tolerance, change, None, detail)
            )
    compared, earlier = (sum(len(side[task]) for task in tasks) for side in (ours, theirs))
    paired_by = SIGNS[pairing.sign] if pairing.shared else None
    left_out = len(runs) - compared
    return BaselineComparison(compared, earlier, paired_by, len(pairing.shared), left_out, tolerance, growth), breaches


def _group_by_task(runs: Sequence[Row], pairing: Pairing) -> dict[Hashable, list[Row]]:
    """Pool the runs without a partner under None, so that one whose opening changed as it grew is still compared."""
    tasks = defaultdict(list)
    for run in runs:
        tasks[run[pairing.sign] if run[pairing.sign] in pairing.shared else None].append(run)
    return tasks


def _describe_change(before: float, after: float, change: float) -> str:
    if round(before) == round(after):
        return f"stayed at {after:,.0f}"
    return f"{'grew' if change > 0 else 'fell'} {abs(change):.1%}, from {before:,.0f} to {after:,.0f} on average"
