"""Gathers finished runs and writes them in large batches, each one a transaction."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable

from bloatscope.loading.storing import store_runs
from bloatscope.store import Store, reads
from bloatscope.store.rows import RunRows
from bloatscope.store.writes import write_runs
from ingest.limits import MB

BATCH_BYTES = 24 * MB
_ROW_BYTES = 300
_LONGEST_WAIT_SECONDS = 10


class Writer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: list[RunRows] = []
        self._seen: set[str] = set()
        self._bytes = 0
        self._since = time.monotonic()

    def add(self, batch: Iterable[RunRows]) -> None:
        for rows in batch:
            self._waiting.append(rows)
            self._bytes += _ROW_BYTES * sum(map(len, rows.tables.values()))
            for block in rows.blocks:
                if block["hash"] not in self._seen:
                    self._seen.add(block["hash"])
                    self._bytes += _ROW_BYTES + len(block["text"]) + len(block["native"] or "")
            if self._bytes >= BATCH_BYTES:
                self.flush()
        if time.monotonic() - self._since >= _LONGEST_WAIT_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Each run was analysed as if it were whole. Those that turn out to be pieces are joined first."""
        waiting, self._waiting, self._seen, self._bytes = self._waiting, [], set(), 0
        claims = Counter(piece for rows in waiting if rows.run["grows"] for piece in rows.pieces)
        whole = {rows.id: rows for rows in waiting if all(claims[piece] < 2 for piece in rows.pieces)}
        outdated = set(write_runs(self._store, list(whole.values())).outdated) if whole else set()
        store_runs(
            self._store, [reads.unstored_run(rows) for rows in waiting if rows.id in outdated or rows.id not in whole]
        )
        self._since = time.monotonic()
