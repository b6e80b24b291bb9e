"""The few figures of every run that a list is filtered, sorted and summed by, held in memory as arrays.

Summing a large store in SQL for each click would take several times as long as drawing the page.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloatscope.analysis.findings.model import Harm
from bloatscope.store.demo import IS_DEMO
from bloatscope.store.gate import Store
from bloatscope.store.listing import WORST_FIRST
from bloatscope.store.memory import remembered
from bloatscope.tokens.sources import Source
from ingest.jsonio import make_printable

Column = NDArray[Any]
VERSION = "coalesce(tags['version'], tags['service.version'], tags['agent_version'], tags['release'])"
# A coding agent's log gives its version, and its name is the format's.
SERVICE = "coalesce(tags['service'], tags['service.name'], tags['agent'], if(tags['agent_version'] > '', format, NULL))"
ORDERS = {
    "findings": WORST_FIRST,
    "name": "lower(coalesce(title, name))",
    "outcome": "outcome",
    "model": "model",
    "service": f"nullif(concat_ws(' ', {SERVICE}, {VERSION}), '')",
    "started": "started_at",
    "calls": "calls",
    "peak": "peak_tokens",
    "waste": "wasted_tokens / greatest(input_tokens, 1)",
    "cost": "cost_usd",
}
_RUNS = f"""
    SELECT run_id, {IS_DEMO} AS demo, coalesce(outcome, '') AS outcome, coalesce(epoch(started_at), 'nan') AS started,
           calls, input_tokens AS tokens, wasted_tokens, coalesce(cost_usd, 0) AS cost,
           coalesce(wasted_usd, 0) AS wasted_cost, cost_usd IS NULL AS unpriced, estimated,
           {", ".join(f"coalesce({source}, 0)::BIGINT AS {source}" for source in Source)}
    FROM runs LEFT JOIN (
        SELECT run_id, {", ".join(f"sum({source}_tokens) AS {source}" for source in Source)}
        FROM stored_calls GROUP BY run_id
    ) USING (run_id) ORDER BY run_id
"""
_FINDINGS = f"""
    SELECT kind, list(places.place) AS places, list(tokens) AS tokens, list(cost) AS cost, list(incident) AS incidents
    FROM (
        SELECT run_id, kind, sum(tokens)::BIGINT AS tokens, coalesce(sum(cost_usd), 0) AS cost,
               coalesce(bool_or(harm = '{Harm.INCIDENT}'), false) AS incident
        FROM stored_findings GROUP BY ALL
    ) JOIN (SELECT run_id, row_number() OVER (ORDER BY run_id) - 1 AS place FROM stored_runs) AS places USING (run_id)
    GROUP BY kind
"""
LABEL_BREAKS = "/=,{}"
"""Besides spaces, these part the words of a path or of tags."""
_LABELS = f"""
    SELECT run_id, title, translate(label, '{LABEL_BREAKS}', '{" " * len(LABEL_BREAKS)}') AS label FROM (
        SELECT run_id, lower(coalesce(title, name)) AS title,
               lower(concat_ws(' ', '', run_id, name, model, format, origin, tags::VARCHAR, '')) AS label
        FROM runs
    ) WHERE contains(title, ?) OR contains(label, ?)
"""


class BlockUses(NamedTuple):
    block_ids: Column
    """A row for each block of each run. A run's rows lie together, in order."""
    starts: Column
    """Each run's first row."""
    places: Column

    def find_runs(self, rows: Column) -> Column:
        """Return, for each row, the index of its run in `starts` and `places`."""
        return np.searchsorted(self.starts, rows, side="right") - 1


class RunIndex:
    """A run is known by its *place* in the arrays. What only a search or a sort needs is read when first asked for."""

    def __init__(self, store: Store) -> None:
        self.store = store
        with store.reading():
            self.runs, findings = self._read(_RUNS), self._read(_FINDINGS)
        kinds = findings.pop("kind")
        self.findings = {kind: {name: lists[at] for name, lists in findings.items()} for at, kind in enumerate(kinds)}
        """For each kind, the `places` of the runs that have it, with its `tokens`, `cost` and `incidents` there."""
        self._sorted: dict[tuple[str, bool], Column] = {}

    def __len__(self) -> int:
        return len(self.runs["run_id"])

    def sort(self, order: str, *, descending: bool) -> Column:
        """Return the places in this order."""
        if (order, descending) not in self._sorted:
            ordering = f"{ORDERS[order]} {'DESC' if descending else 'ASC'} NULLS LAST, run_id"
            places = self._locate(self._read(f"SELECT run_id FROM runs ORDER BY {ordering}")["run_id"])
            self._sorted[order, descending] = places[places >= 0]
        return self._sorted[order, descending]

    def find_labels(self, in_title: str, in_label: str) -> list[tuple[int, str, str]]:
        """List the place, title and label of each run that has either text.

        A label is all else that describes a run, as words between spaces. Both are in lower case.
        """
        read = self._read(_LABELS, make_printable(in_title), make_printable(in_label))
        rows = zip(self._locate(read["run_id"]).tolist(), read["title"], read["label"], strict=True)
        return [row for row in rows if row[0] >= 0]

    @cached_property
    def uses(self) -> BlockUses:
        with self.store.reading():
            runs = self._read("SELECT run_id, len(block_tokens) AS blocks FROM stored_runs")
            block_ids = self._read("SELECT unnest(block_ids[:len(block_tokens)]) AS id FROM stored_runs")["id"]
        return BlockUses(block_ids, np.cumsum(runs["blocks"]) - runs["blocks"], self._locate(runs["run_id"]))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {run_id: place for place, run_id in enumerate(self.runs["run_id"])}

    def _locate(self, run_ids: Column) -> Column:
        """Return the places of runs. One that was stored after the index was read gets -1."""
        return np.array([self._places.get(run_id, -1) for run_id in run_ids], np.int32)

    def _read(self, query: str, *parameters: str) -> dict[str, Column]:
        with self.store.reading() as connection:
            columns = connection.execute(query, parameters).fetchnumpy()
        return {name: np.asarray(column) for name, column in columns.items()}


@remembered
def read_index(store: Store) -> RunIndex:
    return RunIndex(store)
