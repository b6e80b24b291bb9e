"""Notices when groups differ in their mix of models or tasks, which could explain any other difference."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from bloatscope.cohorts.grouping import HANDFUL, Cohort
from bloatscope.cohorts.population import field_title
from bloatscope.store.demo import DEMO_TAG
from bloatscope.wording import shortened

_BY_CHANCE = 0.01
# The share of a group's runs that would have to change for its mix to match the other's.
_NOTICEABLE = 0.15
_MOST_WARNINGS = 2


@dataclass(frozen=True)
class Imbalance:
    field: str
    sentence: str
    comparable: int
    """How many runs have a like in another group."""
    distance: float


def imbalances(cohort: Cohort) -> list[Imbalance]:
    """The model first, then the largest."""
    # A file is only where runs were kept, and says nothing that their model and tags do not.
    skipped = {cohort.selection.by, *cohort.selection.within, "outcome", "file", DEMO_TAG}
    fields = [field for field in cohort.population.fields if field not in skipped] if len(cohort.groups) > 1 else []
    found = [imbalance for field in fields if (imbalance := _imbalance(cohort, field))]
    return sorted(found, key=lambda one: (one.field != "model", not one.comparable, -one.distance))[:_MOST_WARNINGS]


def _imbalance(cohort: Cohort, field: str) -> Imbalance | None:
    values, codes = np.unique(cohort.codes(field), return_inverse=True)
    # With a value to nearly every run, the field is an id and has no mix.
    if not 1 < len(values) <= len(codes) / 2:
        return None
    groups, strata = cohort.runs["code"].to_numpy(), cohort.strata(cohort.selection.within)
    seen = np.zeros((len(cohort.groups), len(values)))
    np.add.at(seen, (groups, codes), 1)
    # What each group would hold if, within what is already held alike, its mix were everyone's.
    group_shares = np.zeros((strata.max() + 1, len(cohort.groups)))
    np.add.at(group_shares, (strata, groups), 1 / np.bincount(strata)[strata])
    expected = np.zeros(seen.shape[::-1])
    np.add.at(expected, codes, group_shares[strata])
    surprise = ((seen - expected.T) ** 2 / np.maximum(expected.T, 1e-9)).sum()
    shares = seen / seen.sum(axis=1, keepdims=True)
    gaps = np.abs(shares - shares[0]) * (seen.sum(axis=1, keepdims=True) >= HANDFUL)
    worst = int(gaps.sum(axis=1).argmax())
    distance = float(gaps[worst].sum() / 2)
    if distance < _NOTICEABLE or chdtrc((len(seen) - 1) * (len(values) - 1), surprise) > _BY_CHANCE:
        return None
    example = int(np.where(values > 0, gaps[worst], -1).argmax())
    name = shortened(str(cohort.population.values(field).cat.categories[values[example] - 1]), 40)
    sentence = (
        f"The groups differ in {field_title(field).lower()}: {name} makes up {shares[worst, example]:.0%} of "
        f"{cohort.groups[worst].subject} and {shares[0, example]:.0%} of {cohort.groups[0].subject}."
    )
    alike = cohort.strata([*cohort.selection.within, field])
    shared = np.intersect1d(alike[groups == 0], alike[groups > 0])
    return Imbalance(field, sentence, int(np.isin(alike, shared).sum()), distance)
