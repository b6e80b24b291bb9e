"""Applies a selection: filters the runs and deals them into groups."""

from __future__ import annotations

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress

import numpy as np
import pandas as pd
from msgspec.structs import replace

from bloatscope.analysis.findings import KINDS
from bloatscope.cohorts.pairing import SIGNS, choose_pairing
from bloatscope.cohorts.population import SPLITS, Population, format_field_noun, parse_date
from bloatscope.cohorts.selection import CohortSelection
from bloatscope.store import Store
from bloatscope.store.demo import DEMO_TAG
from bloatscope.text.wording import quote_text, shorten
from ingest import fields
from ingest.errors import Refusal

MOST_GROUPS = 8
HANDFUL = 5
"""A group with fewer runs than this says too little to be singled out."""
_OUTCOMES = {"success": "Successful", "failure": "Failed"}
# Runs are paired if, of any two groups that are compared, one has partners for this share of its runs.
_PARTNERED = 0.8
_REFERENCES = ("before", "baseline", "control", "old", "original", "off", "none", "untrimmed")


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
    paired_by: str = ""
    """The noun for what shows two runs to share a task, if runs are paired. They then have a number as `task`."""

    @property
    def held_equal(self) -> str:
        """Word what compared runs have in common, such as "model and task"."""
        nouns = [*map(format_field_noun, self.selection.within), self.paired_by]
        return " and ".join(dict.fromkeys(filter(None, nouns)))

    @property
    def labels(self) -> list[str]:
        return [group.label for group in self.groups]

    def codes(self, field: str) -> np.ndarray:
        """Number each run's value of a field, with 0 where it has none."""
        return np.asarray(self.population.values(field).cat.codes.to_numpy(np.intp)[self.runs.index] + 1)

    def strata(self, alike_in: Sequence[str]) -> np.ndarray:
        """Number the sets of runs that are alike in these fields, and in their task if runs are paired."""
        strata = pd.factorize(self.runs["task"])[0] if self.paired_by else np.zeros(len(self.runs), np.intp)
        for field in alike_in:
            codes = self.codes(field)
            strata = pd.factorize(strata * (codes.max(initial=0) + 1) + codes)[0]
        return np.asarray(strata)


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
    cohort = Cohort(population, selection, matching, choices, groups, runs, demo_left_out)
    # A group that is defined by how its runs turned out is no second try at the same tasks.
    is_result = by == "outcome" or population.split(by) in ("score", "finding")
    return _pair_by_task(cohort) if selection.paired and len(groups) > 1 and not is_result else cohort


def _pair_by_task(cohort: Cohort) -> Cohort:
    """Pair the runs if they are of several tasks, and the groups mostly did the same ones."""
    signs, codes = [cohort.population.tasks[place] for place in cohort.runs.index], cohort.runs["code"].to_numpy()
    sign, shared = choose_pairing(list(compress(signs, codes > 0)), list(compress(signs, codes == 0)))
    if len(shared) < 2:
        return cohort
    numbers = {
        value: number for number, value in enumerate(dict.fromkeys(run[sign] for run in signs)) if value in shared
    }
    tasks = [numbers.get(run[sign], -1 - code) for run, code in zip(signs, codes, strict=True)]
    paired = dataclasses.replace(cohort, runs=cohort.runs.assign(task=tasks), paired_by=SIGNS[sign])
    before, after = (_count_comparable(one) for one in (cohort, paired))
    return paired if (after >= _PARTNERED * before).any(axis=1).all() else cohort


def _count_comparable(cohort: Cohort) -> np.ndarray:
    """Count, for each group and the first, the runs of either that share a stratum with a run of the other."""
    codes, strata = cohort.runs["code"].to_numpy(), cohort.strata(cohort.selection.within)
    first, *others = (strata[codes == code] for code in range(len(cohort.groups)))
    return np.array([[np.isin(first, other).sum(), np.isin(other, first).sum()] for other in others])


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
        kept &= column.isin(_match_any(field, values, list(column.cat.categories))).to_numpy()
    demo = runs["demo"].to_numpy(bool)
    if DEMO_TAG in (*allowed, by) or not (kept & ~demo).any():
        return runs[kept], 0
    return runs[kept & ~demo], int((kept & demo).sum())


def _parse_condition(population: Population, condition: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in condition.partition("="))
    if not (key and equals):
        raise Refusal(f"The filter {quote_text(condition)} is not K=V.")
    if key not in population.fields:
        if key in SPLITS["date"]:
            return f"date:{value}", key
        if key in SPLITS["finding"] or key == "finding":
            return f"finding:{value}", "without" if key == "without" else "with"
    field = population.known(key)
    if population.split(field) and ":" not in field:
        raise Refusal("Filter by score as in score:0.5=at-least, and by date as in after=2026-03-01.")
    return field, value


def _match_any(field: str, typed: list[str], values: list[str]) -> list[str]:
    """Match those of the typed values that some run has, and refuse them only if there is none."""
    matched = []
    for value in typed:
        with suppress(Refusal):
            matched.append(_match_value(field, value, values))
    return matched or [_match_value(field, typed[0], values)]


def _match_value(field: str, typed: str, values: list[str]) -> str:
    if typed in values:
        return typed
    if field == "outcome" and (outcome := fields.read_outcome(typed)):
        return outcome.value
    if same := [value for value in values if value.casefold() == typed.strip().casefold()]:
        return same[0]
    listed = ", ".join(shorten(value, 60) for value in values[:12]) + (", …" if len(values) > 12 else "")
    raise Refusal(f"No run has {quote_text(typed)} as its {field}. There are: {listed or 'none'}.")


def _choose_groups(population: Population, by: str, choices: dict[str, int]) -> list[str]:
    """Choose the default groups. Their order never depends on a measure, which would favour finding differences."""
    if split := population.split(by):
        return [value for value in SPLITS[split] if value in choices]
    if by == "outcome":
        return [value for value in _OUTCOMES if value in choices]
    ordered = sorted(choices, key=_split_numbers)
    if len(ordered) > 2:
        ordered.sort(key=lambda value: -choices[value])
    return sorted(ordered, key=lambda value: value.casefold() not in _REFERENCES)[:MOST_GROUPS]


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
            label = shorten(value, 36) or "(empty)"
            return label, f"runs of {label}" if by == "model" else f"runs with {format_field_noun(by)} {label}"
    return words[0].upper() + words[1:], f"runs {words}"
