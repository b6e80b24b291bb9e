"""Notices when groups differ in their mix of models or tasks, which could explain any other difference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.grouping import HANDFUL, Cohort
from bloatscope.cohorts.population import format_field_noun
from bloatscope.cohorts.statistics import Ints
from bloatscope.store.demo import DEMO_TAG
from bloatscope.text.wording import shorten

_BY_CHANCE = 0.01
# The share of a group's runs that would have to change for its mix to match the other's.
_NOTICEABLE = 0.15
_WORTH_NAMING = 0.1
_MOST_WARNINGS = 2


@dataclass(frozen=True)
class Imbalance:
    field: str
    sentence: str
    comparable: int
    """How many runs have a like in another group."""
    distance: float


def find_imbalances(cohort: Cohort, leading: Sequence[Difference] = ()) -> list[Imbalance]:
    """List the fields whose mix differs between groups: the model first, and then the largest gaps."""
    about = cohort.groups.index(leading[0].group) if leading else 0
    # A file is only where runs were kept, and says nothing that their model and tags do not.
    skipped = {cohort.selection.by, *cohort.selection.within, "outcome", "file", DEMO_TAG}
    fields = [field for field in cohort.population.fields if field not in skipped] if len(cohort.groups) > 1 else []
    found = [imbalance for field in fields if (imbalance := _measure_imbalance(cohort, field, about))]
    return sorted(found, key=lambda one: (one.field != "model", not one.comparable, -one.distance))[:_MOST_WARNINGS]


def _measure_imbalance(cohort: Cohort, field: str, about: int) -> Imbalance | None:
    codes, values = pd.factorize(cohort.codes(field), sort=True)
    # With a value to nearly every run, the field is an id and has no mix.
    if not 1 < len(values) <= len(codes) / 2:
        return None
    groups, strata = cohort.runs["code"].to_numpy(), cohort.strata(cohort.selection.within)
    seen, by_stratum = _cross_tabulate(groups, codes), _cross_tabulate(groups, strata)
    # What each group would hold if, within what is already held alike, its mix were everyone's.
    expected = np.array([np.bincount(codes, share[strata]) for share in by_stratum / by_stratum.sum(axis=0)])
    surprise = ((seen - expected) ** 2 / np.maximum(expected, 1e-9)).sum()
    sizes = seen.sum(axis=1, keepdims=True)
    shares, excess = seen / sizes, (seen - expected) / sizes
    gaps = np.abs(excess - excess[0]) * (sizes >= HANDFUL)
    distances = gaps.sum(axis=1) / 2
    worst = about if distances[about] >= _NOTICEABLE else int(distances.argmax())
    distance = float(distances[worst])
    if distance < _NOTICEABLE or chdtrc((len(seen) - 1) * (len(values) - 1), surprise) > _BY_CHANCE:
        return None
    example = int(np.where(values > 0, gaps[worst], -1).argmax())
    name = shorten(str(cohort.population.values(field).cat.categories[values[example] - 1]), 40)
    one, first = cohort.groups[worst].subject, cohort.groups[0].subject
    detail = f"{name} makes up {shares[worst, example]:.0%} of {one} and {shares[0, example]:.0%} of {first}"
    if gaps[worst, example] < _WORTH_NAMING:
        detail = f"some come up far more often in {one} than in {first}"
    alike = _cross_tabulate(groups, cohort.strata([*cohort.selection.within, field]))
    comparable = int(alike[:, (alike > 0).sum(axis=0) > 1].sum())
    return Imbalance(field, f"The groups differ in {format_field_noun(field)}: {detail}.", comparable, distance)


def _cross_tabulate(rows: Ints, columns: Ints) -> Ints:
    """Count the runs that have each pair of codes."""
    width = columns.max() + 1
    return np.bincount(rows * width + columns, minlength=(rows.max() + 1) * width).reshape(-1, width)
