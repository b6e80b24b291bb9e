"""Applies a selection: filters the runs and deals them into groups."""

from __future__ import annotations

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from msgspec.structs import replace

from bloatscope.analysis.findings import KINDS
from bloatscope.cohorts.population import SPLITS, Population, format_field_noun, parse_date
from bloatscope.cohorts.selection import CohortSelection
from bloatscope.store import Store
from bloatscope.store.demo import DEMO_TAG
from bloatscope.text.wording import quoted, shortened
from ingest import fields
from ingest.errors import Refusal

MOST_GROUPS = 8
HANDFUL = 5
"""A group with fewer runs than this says too little to be singled out."""
_OUTCOMES = {"success": "Successful", "failure": "Failed"}


@dataclasses.dataclass(frozen=True)
class Group:
    value: str
    label: str
    """For a legend."""
    subject: str
    """For a sentence: "failed runs"."""
    runs: int


@dataclasses.dataclass(frozen=True)
class Cohort:
    population: Population
    selection: CohortSelection
    """With its fields spelled in full."""
    matching: pd.DataFrame
    """The runs that pass the filters."""
    choices: dict[str, int]
    """How many of those have each value of `by`."""
    groups: list[Group]
    """The others are set against the first."""
    runs: pd.DataFrame
    """Those in a group, with its label as `group` and its index as `code`."""
    demo_left_out: int

    @property
    def labels(self) -> list[str]:
        return [group.label for group in self.groups]

    def codes(self, field: str) -> np.ndarray:
        """Number each run's value of a field, with 0 where it has none."""
        return np.asarray(self.population.values(field).cat.codes.to_numpy(np.intp)[self.runs.index] + 1)

    def strata(self, alike_in: Sequence[str]) -> np.ndarray:
        strata = np.zeros(len(self.runs), np.intp)
        for field in alike_in:
            codes = self.codes(field)
            strata = pd.factorize(strata * (codes.max(initial=0) + 1) + codes)[0]
        return strata


def select(population: Population, selection: CohortSelection) -> Cohort:
    matching, demo_left_out = filter_runs(population, selection.where, by=selection.by)
    by = population.with_point(population.known(selection.by), matching)
    within = tuple(population.with_point(population.known(field), matching) for field in selection.within)
    column = population.values(by)[matching.index]
    choices = {str(value): int(runs) for value, runs in column.value_counts().items() if runs}
    wanted = [_match_value(by, value, list(column.cat.categories)) for value in selection.groups]
    if len(wanted) > MOST_GROUPS:
        raise Refusal(f"At most {MOST_GROUPS} groups can be compared at once.")
    values = [value for value in dict.fromkeys(wanted) if value in choices] or _choose_groups(population, by, choices)
    if within and not wanted and len(values) > 2:
        values = _put_best_matched_first(values, column, [population.values(field)[matching.index] for field in within])
    groups = _name_groups(population, by, {value: choices[value] for value in values})
    codes = column.cat.set_categories(values).cat.codes.to_numpy(np.intp)
    labels = pd.array([group.label for group in groups], "str").take(codes[codes >= 0])
    runs = matching[codes >= 0].assign(code=codes[codes >= 0], group=labels)
    selection = replace(selection, by=by, within=tuple(field for field in within if field != by))
    return Cohort(population, selection, matching, choices, groups, runs, demo_left_out)


def ungroup(cohort: Cohort) -> Cohort:
    """Put all the runs that pass the filters into one group."""
    everything = Group("", "All runs", "all runs", len(cohort.matching))
    runs = cohort.matching.assign(code=0, group=everything.label)
    return dataclasses.replace(cohort, groups=[everything], runs=runs)


def find_runs_where(store: Store, where: Sequence[str], *, with_demo: bool = False) -> set[str]:
    """Return the ids of the runs that match every key of the K=V filters, in any of that key's values.

    An unknown key or value is refused. Demo runs count only if `with_demo` is set, or if no other run matches.
    """
    runs, _ = filter_runs(Population(store, with_empty=True), where, by=DEMO_TAG if with_demo else "")
    return set(runs["run_id"])


def filter_runs(population: Population, where: Sequence[str], by: str = "") -> tuple[pd.DataFrame, int]:
    """Return the runs that pass the filters, and how many demo runs were kept apart from the user's own."""
    allowed: dict[str, list[str]] = defaultdict(list)
    for condition in where:
        field, value = _parse_condition(population, condition)
        allowed[field].append(value)
    runs = population.runs
    kept = np.ones(len(runs), bool)
    for field, values in allowed.items():
        column = population.values(field)
        kept &= column.isin([_match_value(field, value, list(column.cat.categories)) for value in values]).to_numpy()
    demo = runs["demo"].to_numpy(bool)
    if DEMO_TAG in (*allowed, by) or not (kept & ~demo).any():
        return runs[kept], 0
    return runs[kept & ~demo], int((kept & demo).sum())


def _parse_condition(population: Population, condition: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in condition.partition("="))
    if not (key and equals):
        raise Refusal(f"The filter {quoted(condition)} is not K=V.")
    if key not in population.fields:
        if key in SPLITS["date"]:
            return f"date:{value}", key
        if key in SPLITS["finding"] or key == "finding":
            return f"finding:{value}", "without" if key == "without" else "with"
    field = population.known(key)
    if population.split(field) and ":" not in field:
        raise Refusal("Filter by score as in score:0.5=at-least, and by date as in after=2026-03-01.")
    return field, value


def _match_value(field: str, typed: str, values: list[str]) -> str:
    if typed in values:
        return typed
    if field == "outcome" and (outcome := fields.outcome(typed)):
        return outcome.value
    if same := [value for value in values if value.casefold() == typed.strip().casefold()]:
        return same[0]
    listed = ", ".join(shortened(value, 60) for value in values[:12]) + (", …" if len(values) > 12 else "")
    raise Refusal(f"No run has {quoted(typed)} as its {field}. There are: {listed or 'none'}.")


def _choose_groups(population: Population, by: str, choices: dict[str, int]) -> list[str]:
    """Choose the default groups. Their order never depends on a measure, which would favour finding differences."""
    if split := population.split(by):
        return [value for value in SPLITS[split] if value in choices]
    if by == "outcome":
        return [value for value in _OUTCOMES if value in choices]
    ordered = sorted(choices, key=_split_numbers)
    return ordered if len(ordered) <= 2 else sorted(ordered, key=lambda value: -choices[value])[:MOST_GROUPS]


def _put_best_matched_first(values: list[str], column: pd.Series, alike_in: list[pd.Series]) -> list[str]:
    """Lead with the group that shares a stratum with most others, since the rest are compared only with it."""
    strata = column.groupby(alike_in, dropna=False).ngroup()
    held = {value: set(strata[column == value]) for value in values}
    first = max(values, key=lambda value: sum(not held[value].isdisjoint(other) for other in held.values()))
    return [first, *(value for value in values if value != first)]


def _split_numbers(value: str) -> list[str]:
    """Make a sort key that puts v9 before v10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", value.casefold())]


def _name_groups(population: Population, by: str, sizes: dict[str, int]) -> list[Group]:
    names = [name_group(population, by, value) for value in sizes]
    labels = [label for label, _ in names]
    return [
        Group(value, label if labels.count(label) == 1 else f"{label} ({number})", subject, runs)
        for number, ((value, runs), (label, subject)) in enumerate(zip(sizes.items(), names, strict=True), 1)
    ]


def name_group(population: Population, by: str, value: str) -> tuple[str, str]:
    """Return the group's label for a legend, and its subject for a sentence."""
    point = by.partition(":")[2]
    match population.split(by):
        case "score":
            words = f"scoring below {point}" if value == "below" else f"scoring {point} or more"
        case "date":
            day = parse_date(point)
            words = f"{'before' if value == 'before' else 'from'} {day.day} {day:%b %Y}"
        case "finding":
            words = f"{value} “{KINDS[point].title}”"
        case _ if by == "outcome":
            return _OUTCOMES[value], f"{_OUTCOMES[value].lower()} runs"
        case _:
            label = shortened(value, 36) or "(empty)"
            return label, f"runs of {label}" if by == "model" else f"runs with {format_field_noun(by)} {label}"
    return words[0].upper() + words[1:], f"runs {words}"
