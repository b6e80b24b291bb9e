"""Searches the runs for a phrase. Stored text has no index, so it is read a slice at a time, the newest first."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Collection
from enum import IntEnum
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from bloatscope.store.gate import Connection, Row, Store
from bloatscope.store.run_index import LABEL_BREAKS, Column, RunIndex
from bloatscope.text.phrases import compile_phrase, split_phrase

_FIRST_SLICE_BLOCKS, _LARGEST_SLICE_BLOCKS = 8192, 500_000


class Rank(IntEnum):
    """Where a run has the phrase, from the least telling place to the most."""

    NOWHERE = 0
    INSTRUCTIONS = 1
    TOOLS = 2
    SAID = 3
    LABELS = 4
    PART_OF_TITLE = 5
    """As `task 1` is of `task 12`."""
    TITLE = 6


_SCAN = f"""
    SELECT block_id, CASE
        WHEN role = 'system' OR kind IN ('tool-schema', 'output-schema') THEN {Rank.INSTRUCTIONS}
        WHEN kind = 'text' THEN {Rank.SAID} ELSE {Rank.TOOLS}
    END AS rank
    FROM stored_blocks WHERE block_id > $low AND block_id <= $high
        AND regexp_matches(if(kind = 'tool-call', concat(name, ' ', text), text), $pattern)
"""


class Hits(NamedTuple):
    ranks: Column
    """A `Rank` for each place of the index."""
    block_ids: Column
    """For each place, its most telling block, or 0."""
    positions: Column


class Search:
    """What has been found so far. Blocks never change, so it outlasts a load, and then reads only what is new."""

    def __init__(self, store: Store, phrase: str, pattern: re.Pattern[str]) -> None:
        self.pattern = pattern
        self._store, self._lock = store, threading.Lock()
        self._ranks = np.zeros(1, np.int8)
        """By block id."""
        self._unread: list[tuple[int, int]] = []
        self._newest: Row | None = None
        self._rank_labels = lru_cache(maxsize=1)(partial(_rank_labels, " ".join(split_phrase(phrase.lower())), pattern))

    @property
    def share_read(self) -> float:
        return 1 - sum(high - low for low, high in self._unread) / len(self._ranks)

    def count_blocks(self) -> int:
        return int(np.count_nonzero(self._ranks))

    def advance(self, seconds: float) -> None:
        """Read on for about this long, and at least one slice."""
        deadline = time.monotonic() + seconds
        with self._lock, self._store.reading() as connection:
            self._notice_changes()
            while self._unread:
                self._read_slice(connection)
                if time.monotonic() > deadline:
                    break

    def rank_runs(self, index: RunIndex) -> Hits:
        # The last entry takes the runs that are newer than the index, whose place is -1.
        ranks, blocks, positions = (np.zeros(len(index) + 1, kind) for kind in (np.int8, np.int64, np.int32))
        if (by_block := self._ranks).any():
            uses = index.uses
            # A block that is newer than the search falls on the last entry, which is never a hit.
            by_use = by_block.take(uses.block_ids, mode="clip")
            for rank in (Rank.INSTRUCTIONS, Rank.TOOLS, Rank.SAID):
                rows = np.flatnonzero(by_use == rank)
                runs, first = np.unique(uses.find_runs(rows), return_index=True)
                places, rows = uses.places[runs], rows[first]
                ranks[places], blocks[places], positions[places] = rank, uses.block_ids[rows], rows - uses.starts[runs]
        return Hits(np.maximum(ranks[:-1], self._rank_labels(index)), blocks[:-1], positions[:-1])

    def _notice_changes(self) -> None:
        query = "SELECT block_id, hash FROM stored_blocks WHERE block_id = ?"
        if self._newest and self._store.rows(query, [self._newest["block_id"]]) != [self._newest]:
            # The ids of deleted blocks are given out again, but only when the newest is among them.
            self._ranks, self._unread, self._newest = np.zeros(1, np.int8), [], None
        known = self._newest["block_id"] if self._newest else 0
        (row,) = self._store.rows("SELECT coalesce(max(block_id), 0) AS id FROM stored_blocks")
        if row["id"] > known:
            (self._newest,) = self._store.rows(query, [row["id"]])
            self._ranks = np.pad(self._ranks, (0, row["id"] + 2 - len(self._ranks)))
            self._unread.append((known, row["id"]))

    def _read_slice(self, connection: Connection) -> None:
        start, high = self._unread[-1]
        # A small slice gives the first hits at once, and a large one is read on every core.
        low = max(start, high - min(max(_FIRST_SLICE_BLOCKS, len(self._ranks) - high), _LARGEST_SLICE_BLOCKS))
        found = connection.execute(_SCAN, {"low": low, "high": high, "pattern": self.pattern.pattern}).fetchnumpy()
        self._ranks[np.asarray(found["block_id"])] = found["rank"]
        self._unread[-1:] = [(start, low)] * (low > start)


def _rank_labels(phrase: str, pattern: re.Pattern[str], index: RunIndex) -> Column:
    ranks = np.zeros(len(index), np.int8)
    # A plain test spares most titles the pattern, which is ten times as slow.
    needle = max(re.findall(r"\w+", phrase), key=len, default="")
    words = re.sub(f"[{LABEL_BREAKS}]", " ", phrase).split() or [phrase]
    # One word may be the start of an id. Several must each be whole, since any label has a 1 somewhere.
    longest, *others = sorted((f" {word} " if words[1:] else word for word in words), key=len, reverse=True)
    for place, title, label in index.find_labels(needle, longest.strip()):
        if found := pattern.search(title):
            ranks[place] = Rank.PART_OF_TITLE if title[found.end() : found.end() + 1].isalnum() else Rank.TITLE
        elif longest in label and all(word in label for word in others):
            ranks[place] = Rank.LABELS
    return ranks


@lru_cache(maxsize=8)
def start_search(store: Store, phrase: str) -> Search | None:
    """Return the search for this phrase, which visitors share. There is none if nothing was typed."""
    return Search(store, phrase, pattern) if (pattern := compile_phrase(phrase)) else None


def read_blocks(store: Store, block_ids: Collection[int]) -> dict[int, Row]:
    if not block_ids:
        return {}
    # The first test skips row groups, and the second keeps DuckDB from unpacking the text of the rest.
    listed = ", ".join(map(str, sorted(block_ids)))
    query = f"""
        SELECT block_id, kind, role, name, text FROM stored_blocks
        WHERE block_id IN ({listed}) AND list_contains([{listed}], block_id)
    """
    return {row["block_id"]: row for row in store.rows(query)}
