"""Analyses runs and stores them, joining each growing run with what the store already has of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.analysis.pipeline import Notes, analyse
from bloatscope.analysis.settings import Settings
from bloatscope.store import Store, reads, user
from bloatscope.store.gate import Row
from bloatscope.store.rows import RunRows, rows_of
from bloatscope.store.writes import Written, heirs, write_runs
from ingest.merge import facets_of, merge
from ingest.model import Run

_BATCH_RUNS = 200


class Analyst(Struct, frozen=True):
    """All that analysis needs from the store, so that it can happen anywhere."""

    settings: Settings
    notes: dict[str, Notes]

    @classmethod
    def of(cls, store: Store) -> Analyst:
        with store.reading():
            return cls(user.settings(store), user.notes(store))

    def rows(self, run: Run, based_on: str | None = None, shared: dict[str, Row] | None = None) -> RunRows:
        return rows_of(analyse(run, self.settings, self.notes.get(run.id)), based_on, shared)

    def catch_up(self, store: Store, run_ids: Collection[str]) -> None:
        """Analyses again those runs whose settings or dismissals changed while they were on their way."""
        now = Analyst.of(store)
        stale = [run for run in run_ids if now.settings != self.settings or now.notes.get(run) != self.notes.get(run)]
        if stale:
            reanalyse(store, stale)


def store_runs(store: Store, runs: Iterable[Run]) -> Written:
    """Safe beside other writers: a run that one of them changed meanwhile is merged again."""
    waiting, total = list(runs), Written()
    while waiting:
        with store.reading():
            analyst = Analyst.of(store)
            arrived = _by_run(waiting, heirs(store, [run.id for run in waiting if run.grows]))
            kin = {run_id: _kin(run_id, pieces) for run_id, pieces in arrived.items()}
            known = reads.revisions(store, [piece for pieces in kin.values() for piece in pieces])
            earlier = {run_id: reads.read_run(store, run_id)[0] for run_id in known}
        batch = [
            analyst.rows(
                _whole(run_id, [earlier[at] for at in kin[run_id] if at in earlier], pieces), known.get(run_id)
            )
            for run_id, pieces in arrived.items()
        ]
        written = write_runs(store, batch)
        total.added += written.added
        total.updated += written.updated
        total.unchanged += written.unchanged
        if any(piece in analyst.notes for pieces in kin.values() for piece in pieces):
            analyst.catch_up(store, written.added + written.updated)
        waiting = [piece for run_id in written.outdated for piece in arrived[run_id]]
    return total


def _by_run(runs: list[Run], stored_heirs: Mapping[str, str]) -> dict[str, list[Run]]:
    heir_of = {**stored_heirs, **{piece: run.id for run in runs if run.grows for piece in run.absorbs}}
    found = defaultdict(list)
    for run in runs:
        run_id, seen = run.id, set()
        while run_id in heir_of and run_id not in seen:
            seen.add(run_id)
            run_id = heir_of[run_id]
        found[run_id].append(run)
    return found


def _kin(run_id: str, pieces: list[Run]) -> list[str]:
    """The ids under which the store may hold parts of this run."""
    others = {other for piece in pieces for other in (piece.id, *piece.absorbs)} - {run_id}
    return [*sorted(others), run_id] if pieces[-1].grows else []


def _whole(run_id: str, stored: list[Run], arrived: list[Run]) -> Run:
    if not arrived[-1].grows:
        return arrived[-1]
    brought = facets_of(arrived)
    # A stored run with nothing more than what has arrived is replaced, so that old options go with it.
    pieces = [*(run for run in stored if facets_of([run]) - brought), *arrived]
    whole = merge(pieces) if len(pieces) > 1 else pieces[0]
    named = next((run for run in reversed([*stored, *arrived]) if run.id == run_id), whole)
    absorbs = {other for run in (*stored, *arrived) for other in (run.id, *run.absorbs)} - {run_id}
    return replace(whole, id=run_id, name=named.name, absorbs=tuple(sorted(absorbs)))


def reanalyse(
    store: Store, run_ids: Collection[str] | None = None, progress: Callable[[int, int], None] | None = None
) -> Written:
    """Applies today's detectors, settings and dismissals to stored runs. Needs none of their files."""
    wanted = list(reads.revisions(store, run_ids))
    total, remaining = Written(), iter(wanted)
    while chunk := list(islice(remaining, _BATCH_RUNS)):
        with store.reading():
            analyst = Analyst.of(store)
            stored = [reads.read_run(store, run_id) for run_id in reads.revisions(store, chunk)]
        written = write_runs(store, [analyst.rows(run, revision) for run, revision in stored])
        # A run that changed meanwhile was analysed afresh by whoever changed it.
        total.updated += written.updated + written.outdated
        total.unchanged += written.unchanged
        if progress:
            progress(len(total.updated) + len(total.unchanged), len(wanted))
    return total
