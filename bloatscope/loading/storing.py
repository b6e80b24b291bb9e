"""Stores pieces of runs, joined with whatever the store already has of them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bloatscope.loading.analysing import Analyser
from bloatscope.loading.identity.links import list_links
from bloatscope.loading.identity.pieces import Piece, ResolvedRun
from bloatscope.loading.identity.resolving import resolve_pieces
from bloatscope.loading.refreshing import refresh_runs
from bloatscope.store import Store, reads, states
from bloatscope.store.rows import RunRows, digest_content
from bloatscope.store.writes import write_runs
from ingest.errors import Problem
from ingest.model import Run
from ingest.options import Options

_LONG_RUN_CALLS = 50
_GROWTH = 1.1


@dataclass
class Placement:
    """Where a load's pieces ended up."""

    runs: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """The ids of each source's runs, in order."""
    sources: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The sources of each run."""
    notices: list[Problem] = field(default_factory=list)

    def add(self, source: str, run_id: str) -> None:
        self.runs[source][run_id] = None
        self.sources[run_id].add(source)

    def move(self, heirs: Mapping[str, str]) -> None:
        moved = [(source, old, new) for old, new in heirs.items() for source in self.sources.pop(old, ())]
        for source, old, _ in moved:
            del self.runs[source][old]
        for source, _, new in moved:
            self.add(source, new)


def store_runs(store: Store, runs: Iterable[Run], options: Options | None = None, *, live: bool = False) -> list[str]:
    """Stores runs that arrive by themselves, and returns their ids. `options` have been applied to them.

    With `live`, more is expected, so a long run is analysed whole only each time that it has grown by a tenth.
    """
    sealed = (options or Options()).seal()
    pieces = [Piece(run, sealed, source=str(number)) for number, run in enumerate(runs)]
    placement = Placement()
    store_pieces(store, pieces, sealed, Analyser.of(store), placement, purge=False, live=live)
    refresh_runs(store, states.list_due(store, language=True, among_runs=placement.sources, growing=not live))
    return list(placement.sources)


def store_pieces(
    store: Store,
    pieces: Sequence[Piece],
    given: Options,
    analyser: Analyser,
    placement: Placement,
    analysed: Collection[RunRows] = (),
    *,
    purge: bool = True,
    live: bool = False,
) -> None:
    """Joins pieces with their stored runs and writes them, again if another writer changes those meanwhile.

    `analysed` holds rows that were made of the pieces, which serve for any that turn out to be whole runs.
    """
    links, clashing = [list_links(piece) for piece in pieces], set[str]()
    ready = {(rows.run["content"], *rows.run["origins"]): rows for rows in analysed}

    def find_linked() -> set[str]:
        return clashing.union(*states.find_relatives(store, links).values())

    def build_rows(piece: Piece, old: Piece | None) -> RunRows:
        if live and old and _can_wait(store, old, piece):
            return analyser.extend_rows(piece, reads.read_found(store, old.run.id))
        return analyser.build_rows(piece)

    while True:
        with store.reading():
            found = reads.read_runs(store, find_linked())
        stored = [Piece(*run[:3], held_by=frozenset(placement.sources.get(run.run.id, ()))) for run in found]
        by_id = {piece.run.id: piece for piece in stored}
        before = {run_id: _describe(piece) for run_id, piece in by_id.items()}
        arrived = [Piece(piece.run, piece.options, piece.origins, piece.source) for piece in pieces]
        resolution = resolve_pieces(stored, arrived, links, given)
        changed = [(run.piece, key) for run in resolution.runs if (key := _describe(run.piece)) != before.get(run.id)]
        batch = [ready.get(key) or build_rows(piece, by_id.get(piece.run.id)) for piece, key in changed]
        heirs = _list_heirs(resolution.runs)
        with store.writing():
            # An id made from content may be that of a run which is not linked to these.
            clashing |= reads.read_revisions(store, [rows.id for rows in batch]).keys()
            if reads.read_revisions(store, find_linked()) == {run.run.id: run.revision for run in found}:
                analyser.mark_outdated(store, batch)
                write_runs(store, batch, heirs, purge=purge)
                break
    placement.move(heirs)
    placement.notices += resolution.notices
    places = {piece: run.id for run in resolution.runs for piece in run.members}
    for piece in arrived:
        placement.add(str(piece.source), places[piece])


def _can_wait(store: Store, old: Piece, new: Piece) -> bool:
    """Tells whether a long run only got a few more calls, so that all that was found in it still stands."""
    before, after = len(old.run.calls), len(new.run.calls)
    return (
        before >= _LONG_RUN_CALLS
        and int(math.log(before, _GROWTH)) == int(math.log(after, _GROWTH))
        and old.options == new.options
        and [call.id for call in old.run.calls] == [call.id for call in new.run.calls[:before]]
        and [block.key for block in old.run.blocks] == [block.key for block in new.run.blocks[: len(old.run.blocks)]]
        and not states.list_due(store, language=True, among_runs=[old.run.id], growing=False)
    )


def _describe(piece: Piece) -> tuple[str, ...]:
    return digest_content(piece.run, piece.options), *piece.origins


def _list_heirs(runs: Iterable[ResolvedRun]) -> dict[str, str]:
    return {old.run.id: run.id for run in runs for old in run.members if old.source is None and old.run.id != run.id}
