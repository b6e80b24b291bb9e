"""Lays out a cohort's tables, worded for reading or plain for a spreadsheet."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from bloatscope.cohorts import sentences
from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.grouping import Cohort
from bloatscope.cohorts.measures import MEASURES, is_yes_or_no
from bloatscope.store.cohorts import EXPORTED_AS
from bloatscope.text.spreadsheet import to_csv


def tabulate_differences(cohort: Cohort, differences: Sequence[Difference]) -> tuple[list[str], list[list[str]]]:
    several = len(cohort.groups) > 2
    compared = ["Group", "Its value"] if several else [f"{cohort.groups[1].label} runs"]
    held = f", {cohort.held_equal} held equal" if cohort.held_equal else ""
    gap = "Difference" + " (likely range)" * any(one.effect.enough for one in differences)
    columns = [f"Measure{held}", *compared, f"{cohort.groups[0].label} runs", gap, "Verdict"]
    rows = []
    for one in differences:
        measure, effect = one.measure, one.effect
        is_plain = is_yes_or_no(measure) or effect.summary == "ratio"
        names = [measure.title if is_plain else f"{measure.title}, {effect.summary}", *[one.group.label] * several]
        values = map(measure.unit.text, (effect.value, effect.against))
        rows.append([*names, *values, sentences.format_gap(one), sentences.state_verdict(one)])
    return columns, rows


def export_differences(differences: Sequence[Difference]) -> str:
    records = [one.record() for one in differences]
    return to_csv(list(records[0]) if records else [], [list(record.values()) for record in records])


def export_runs(runs: pd.DataFrame) -> str:
    labels = ["run_id", "name", "group", "model", "outcome", "started_at"]
    table = runs[[name for name in (*labels, *MEASURES) if name in runs]]
    # Excel shows a time with fractions of a second as minutes and seconds alone.
    return export_frame(table.assign(started_at=table["started_at"].dt.floor("s")).rename(columns=EXPORTED_AS))


def export_frame(frame: pd.DataFrame) -> str:
    return to_csv(list(frame.columns), frame.astype(object).where(frame.notna(), None).itertuples(index=False))
