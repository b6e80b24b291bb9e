"""Gathers analysed runs and writes them in large batches, each one a transaction."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bloatscope.loading.analysing import Analyser
from bloatscope.loading.identity.links import find_pairs
from bloatscope.loading.identity.pieces import Piece
from bloatscope.loading.storing import Placement, store_pieces
from bloatscope.store import Store, reads, states
from bloatscope.store.rows import RunRows
from bloatscope.store.writes import write_runs
from ingest.limits import MB
from ingest.options import Options

BATCH_BYTES = 24 * MB
_ROW_BYTES = 300
_LONGEST_WAIT_SECONDS = 10


class _Arrival(NamedTuple):
    source: str
    rows: RunRows


class Writer:
    """Each run was analysed as if it were whole. Those that are linked to others are joined with them first."""

    def __init__(self, store: Store, given: Options, analyser: Analyser) -> None:
        self.placement = Placement()
        self.analyser = analyser
        self._store, self._given = store, given
        self._waiting: list[_Arrival] = []
        self._undecided: list[_Arrival] = []
        """Linked pieces that can be placed only when it is known what else their file holds."""
        self._seen: set[str] = set()
        self._bytes = 0
        self._since = time.monotonic()

    def add(self, source: str, batch: Iterable[RunRows]) -> None:
        for rows in batch:
            self._waiting.append(_Arrival(source, rows))
            self._bytes += _ROW_BYTES * sum(map(len, rows.tables.values()))
            for block in rows.blocks:
                if block["hash"] not in self._seen:
                    self._seen.add(block["hash"])
                    self._bytes += _ROW_BYTES + len(block["text"]) + len(block["native"] or "")
            if self._bytes >= BATCH_BYTES:
                self.flush(source)
        if time.monotonic() - self._since >= _LONGEST_WAIT_SECONDS:
            self.flush(source)

    def flush(self, unfinished: str | None = None) -> None:
        """Writes what has gathered. `unfinished` is the source of which more may come."""
        waiting, self._waiting, self._seen, self._bytes = self._waiting, [], set(), 0
        linked = [*self._undecided, *(self._write_unlinked(waiting) if waiting else ())]
        self._undecided = [item for item in linked if item.source == unfinished and not item.rows.is_named]
        if ready := [item for item in linked if item.source != unfinished or item.rows.is_named]:
            pieces = [Piece(reads.rebuild_run(rows), rows.options, source=source) for source, rows in ready]
            store_pieces(self._store, pieces, self._given, self.analyser, self.placement, [rows for _, rows in ready])
        self._since = time.monotonic()

    def _write_unlinked(self, waiting: Sequence[_Arrival]) -> list[_Arrival]:
        """Writes the new runs that stand alone, passes over those that are stored already, and returns the rest."""
        with self._store.writing():
            stored = states.read_states(self._store, [rows.id for _, rows in waiting])
            fresh = []
            for item in waiting:
                state, row = stored.get(item.rows.id), item.rows.run
                if state and state.content == row["content"] and row["origin"] in state.origins:
                    self.placement.add(item.source, item.rows.id)
                else:
                    fresh.append(item)
            links = [rows.links for _, rows in fresh]
            # The records of one file are distinct, unless an id ties them.
            linked = {at for at, item in enumerate(fresh) if item.rows.id in stored}
            for pair in find_pairs(links):
                if len({fresh[at].source for at in pair}) > 1 or any(fresh[at].rows.is_named for at in pair):
                    linked.update(pair)
            for at, relatives in states.find_relatives(self._store, links).items():
                own = self.placement.runs[fresh[at].source]
                if fresh[at].rows.is_named or not relatives <= own.keys():
                    linked.add(at)
            alone = [item for at, item in enumerate(fresh) if at not in linked]
            self.analyser.mark_outdated(self._store, [rows for _, rows in alone])
            write_runs(self._store, [rows for _, rows in alone])
        for source, rows in alone:
            self.placement.add(source, rows.id)
        return [fresh[at] for at in sorted(linked)]
