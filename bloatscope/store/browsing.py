"""Filters and sorts the runs, sums them up, and reads one page of them."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, date, datetime, time

import numpy as np
from msgspec import Struct

from bloatscope.store.gate import Row
from bloatscope.store.run_index import SERVICE, VERSION, Column, RunIndex
from bloatscope.store.search import Hits, Rank, Search, read_blocks
from bloatscope.tokens.sources import Source
from ingest.model import Outcome

_SUMMED = ("calls", "tokens", "cost", "wasted_tokens", "wasted_cost", "unpriced", "estimated", *Source)
_PAGE = f"""
    SELECT *, {SERVICE} AS service, {VERSION} AS version FROM (FROM runs WHERE list_contains($runs, run_id))
    JOIN (SELECT run_id, rest ->> 'opening' AS opening FROM stored_runs WHERE list_contains($runs, run_id))
    USING (run_id) ORDER BY list_position($runs, run_id)
"""


class RunFilter(Struct, frozen=True):
    demo: bool = False
    """The demo's runs, or else the user's own: they are never added together."""
    phrase: str = ""
    outcome: str | None = None
    kind: str | None = None
    first_day: date | None = None
    last_day: date | None = None
    """In UTC."""


class RunList:
    """The runs that fit a filter, and a search as far as it has come."""

    def __init__(self, index: RunIndex, selection: RunFilter, search: Search | None = None) -> None:
        self._index, runs = index, index.runs
        self._fits = runs["demo"] == selection.demo
        self._hits: Hits | None = search.rank_runs(index) if search else None
        if self._hits:
            # All runs of an agent share its instructions, so these count only for a phrase that is nowhere else.
            elsewhere = self._fits & (self._hits.ranks > Rank.INSTRUCTIONS)
            self._fits = elsewhere if elsewhere.any() else self._fits & (self._hits.ranks > Rank.NOWHERE)
        if selection.outcome:
            self._fits &= runs["outcome"] == selection.outcome
        if selection.kind:
            places = index.findings[selection.kind]["places"] if selection.kind in index.findings else []
            self._fits &= np.isin(np.arange(len(index)), places)
        by_day = selection.first_day or selection.last_day
        self.undated = int(np.isnan(runs["started"][self._fits]).sum()) if by_day else 0
        """How many runs are left out only because their logs have no times."""
        if selection.first_day:
            self._fits &= runs["started"] >= datetime.combine(selection.first_day, time.min, UTC).timestamp()
        if selection.last_day:
            self._fits &= runs["started"] <= datetime.combine(selection.last_day, time.max, UTC).timestamp()

    def __len__(self) -> int:
        return int(self._fits.sum())

    def list_ids(self) -> list[str]:
        return list(self._index.runs["run_id"][self._fits])

    def put_failed_first(self, run_ids: Iterable[str]) -> list[str]:
        failed = set(self._index.runs["run_id"][self._index.runs["outcome"] == Outcome.FAILURE])
        return sorted(run_ids, key=lambda run_id: (run_id not in failed, run_id))

    def sum_kinds(self) -> list[Row]:
        """For each kind of finding, sum its tokens and cost, and count the runs in which it is an incident."""
        return [
            {"kind": kind} | {name: _add(found[name], fits) for name in ("tokens", "cost", "incidents")}
            for kind, found in sorted(self._index.findings.items())
            if (fits := self._fits[found["places"]]).any()
        ]

    def sum_runs(self) -> Row:
        totals: Row = {name: _add(self._index.runs[name], self._fits) for name in _SUMMED}
        # Only the cache findings waste money without wasting tokens.
        cache_cost = sum(kind["cost"] for kind in self.sum_kinds() if not kind["tokens"])
        cost = totals["cost"] if totals["unpriced"] < len(self) else None
        return totals | {"runs": len(self), "cost": cost, "cache_cost": cache_cost}

    def read_page(self, order: str | None, rows: slice, *, descending: bool = True) -> list[Row]:
        """Read rows of the `runs` view, each with the block that is its `hit`, if any.

        With no order, the best hits come first, and then the worst runs.
        """
        places = self._index.sort(order or "findings", descending=descending)
        places = places[self._fits[places]]
        if self._hits and order is None:
            places = places[np.argsort(-self._hits.ranks[places], kind="stable")]
        run_ids, store = list(self._index.runs["run_id"][places[rows]]), self._index.store
        with store.reading():
            hits = dict(zip(run_ids, self._read_hits(places[rows]), strict=True))
            page = store.rows(_PAGE, {"runs": run_ids}) if run_ids else []
        return [row | {"hit": hits[row["run_id"]]} for row in page]

    def _read_hits(self, places: Column) -> list[Row | None]:
        if not self._hits:
            return [None] * len(places)
        ids, positions = self._hits.block_ids[places].tolist(), self._hits.positions[places].tolist()
        blocks = read_blocks(self._index.store, set(ids) - {0})
        return [
            blocks[at] | {"position": position} if at in blocks else None
            for at, position in zip(ids, positions, strict=True)
        ]


def _add(values: Column, chosen: Column) -> float:
    total: float = values.sum(where=chosen).item()
    return total
