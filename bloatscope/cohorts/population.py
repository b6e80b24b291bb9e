"""Holds all stored runs with their measures, and the fields that they can be grouped by."""

from __future__ import annotations

import re
from functools import cached_property

import numpy as np
import pandas as pd

from bloatscope.analysis.findings import KINDS
from bloatscope.cohorts.measures import FINDING
from bloatscope.cohorts.pairing import SIGNS
from bloatscope.store import Store, cohorts
from bloatscope.store.gate import Row
from bloatscope.store.memory import remembered
from bloatscope.text.wording import quote_text
from ingest import fields
from ingest.errors import Refusal

_COLUMNS = ("outcome", "model", "format")
SPLITS = {"score": ("below", "at-least"), "date": ("before", "after"), "finding": ("without", "with")}
"""Fields that cut the runs in two at a point, spelled `score:0.5`, `date:2026-03-01` or `finding:stale-use`."""
_TITLES = {"finding": "Has a finding", "date": "Before and after a date", "format": "Log format"}


class Population:
    """All stored runs. Visitors share one instance, so it must never be changed."""

    def __init__(self, store: Store, *, with_empty: bool = False) -> None:
        """Runs that made no call have no measures, and are left out unless `with_empty` is set."""
        self.store = store
        self.runs, self._tags, found = cohorts.read_measures(store, with_empty=with_empty)
        places = found.groupby("kind").indices
        flags = {}
        for kind in KINDS:
            flag = np.where(self.runs["unseen"], np.nan, 0.0)
            flag[found["place"].to_numpy()[places.get(kind, [])]] = 1
            flags[FINDING + kind] = flag
        self.runs = pd.concat([self.runs, pd.DataFrame(flags)], axis=1)
        self._columns: dict[str, pd.Series] = {}

    @cached_property
    def _tag_rows(self) -> dict[str, np.ndarray]:
        return dict(self._tags.groupby("key").indices)

    @cached_property
    def tasks(self) -> list[Row]:
        """The signs of each run's task, in the order of `runs`."""
        found = {row["run_id"]: row for row in cohorts.read_tasks(self.store, self.runs["run_id"])}
        # A run may have been deleted since its measures were read.
        return [found.get(run_id) or dict.fromkeys(SIGNS) for run_id in self.runs["run_id"]]

    @cached_property
    def fields(self) -> list[str]:
        """The fields whose values are names, as opposed to the splits."""
        tags = [f"tag:{key}" if key in _COLUMNS else key for key in sorted(self._tag_rows)]
        return list(dict.fromkeys([*_COLUMNS, *tags, "file"]))

    def known(self, field: str) -> str:
        """Return the field's own spelling, whatever the letter case, or refuse an unknown field."""
        field = field.strip()
        if field in self.fields:
            return field
        if same := [name for name in self.fields if name.casefold() == field.casefold()]:
            return same[0]
        name, colon, point = field.partition(":")
        if name.lower() in SPLITS:
            return name.lower() + colon + point.strip()
        listed = ", ".join(dict.fromkeys([*self.fields[:40], *SPLITS]))
        raise Refusal(f"No run has a field or a tag called {quote_text(field)}. There are: {listed}.")

    def split(self, field: str) -> str | None:
        """Return the split that a field names, or None. A tag of the same name comes first."""
        return None if field in self.fields else field.partition(":")[0]

    def with_point(self, field: str, runs: pd.DataFrame) -> str:
        """Give a split that names no point the one that cuts these runs most evenly."""
        if self.split(field) is None or ":" in field:
            return field
        if field == "finding":
            return min((FINDING + kind for kind in KINDS), key=lambda name: abs(runs[name].sum() - len(runs) / 2))
        values = (runs["score"] if field == "score" else runs["started_at"].dt.floor("D")).dropna()
        if values.empty:
            raise Refusal(f"None of these runs has a {field}.")
        counts = values.value_counts().sort_index()
        point = (counts.cumsum() - counts - len(values) / 2).abs().idxmin()
        return f"score:{float(point)!r}".removesuffix(".0") if field == "score" else f"date:{point:%Y-%m-%d}"

    def values(self, field: str) -> pd.Series:
        """Return each run's value as a category, missing where the run has none."""
        if self.split(field):
            return self._halves(*field.split(":", 1))
        if field not in self._columns:
            rows = None if field in _COLUMNS else self._tag_rows.get(field, self._tag_rows.get(field[len("tag:") :]))
            column = self.runs[field] if rows is None else self._tags.iloc[rows].set_index("place")["value"]
            self._columns[field] = column.astype("category").reindex(self.runs.index)
        return self._columns[field]

    def _halves(self, split: str, point: str) -> pd.Series:
        if split == "finding":
            if point not in KINDS:
                raise Refusal(f"There is no finding called {quote_text(point)}. There are: {', '.join(KINDS)}.")
            column, cut = self.runs[FINDING + point], 1.0
        elif split == "score":
            if (number := fields.read_number(point)) is None:
                raise Refusal(f"{quote_text(point)} is not a score. Give a number, as in score:0.5.")
            column, cut = self.runs["score"], number
        else:
            column, cut = self.runs["started_at"], parse_date(point)
        return pd.Series(pd.Categorical.from_codes(np.where(column.isna(), -1, column >= cut), SPLITS[split]))


@remembered
def read_population(store: Store) -> Population:
    return Population(store)


def parse_date(date: str) -> pd.Timestamp:
    # Digits alone would pass for seconds since 1970.
    seconds = fields.read_timestamp(re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date))
    if seconds is None or re.fullmatch(r"[\d.]{1,7}", date):
        raise Refusal(f"{quote_text(date)} is not a date. Write it as YYYY-MM-DD.")
    return pd.Timestamp(int(seconds), unit="s")


def format_field_title(field: str) -> str:
    words = field.removeprefix("tag:").replace("_", " ")
    return _TITLES.get(field) or words[:1].upper() + words[1:] + (" (tag)" if field.startswith("tag:") else "")


def format_field_noun(field: str) -> str:
    """Word a field for the middle of a sentence, where a tag of several words needs quotes."""
    words = format_field_title(field).lower()
    return f"“{words}”" if " " in words and field not in _TITLES else words
