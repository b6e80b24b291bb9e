"""A cohort's tables: worded for reading, and plain for a spreadsheet."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from bloatscope.cohorts import sentences
from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.grouping import Cohort
from bloatscope.cohorts.measures import MEASURES, is_yes_or_no
from bloatscope.text.spreadsheet import to_csv


def differences_table(cohort: Cohort, differences: Sequence[Difference]) -> tuple[list[str], list[list[str]]]:
    several = len(cohort.groups) > 2
    compared = ["Group", "Its value"] if several else [f"{cohort.groups[1].label} runs"]
    columns = ["Measure", *compared, f"{cohort.groups[0].label} runs", "Difference (likely range)", "Verdict"]
    rows = []
    for one in differences:
        measure, effect = one.measure, one.effect
        title = (
            measure.title
            if is_yes_or_no(measure) or effect.summary == "ratio"
            else f"{measure.title}, {effect.summary}"
        )
        values = map(measure.unit.text, (effect.value, effect.against))
        rows.append(
            [title, *([one.group.label] if several else []), *values, sentences.gap(one), sentences.verdict(one)]
        )
    return columns, rows


def differences_csv(differences: Sequence[Difference]) -> str:
    records = [one.record() for one in differences]
    return to_csv(list(records[0]) if records else [], [list(record.values()) for record in records])


def runs_csv(runs: pd.DataFrame) -> str:
    labels = ["run_id", "name", "group", "model", "outcome", "started_at"]
    return frame_csv(runs[[name for name in (*labels, *MEASURES) if name in runs]])


def frame_csv(frame: pd.DataFrame) -> str:
    return to_csv(list(frame.columns), frame.astype(object).where(frame.notna(), None).itertuples(index=False))
