"""Analyses runs and stores them, joining each growing run with what the store already has of it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from itertools import islice

from bloatscope.analysis import analyse
from bloatscope.store import Store, reads, user
from bloatscope.store.rows import rows_of
from bloatscope.store.writes import Written, write_runs
from ingest.merge import merge
from ingest.model import Run

_BATCH_RUNS = 200


def store_runs(store: Store, runs: Iterable[Run]) -> Written:
    """Safe beside other writers: a run that one of them changed meanwhile is merged again."""
    waiting: dict[str, Run] = {}
    for run in runs:
        waiting[run.id] = merge([waiting[run.id], run]) if run.grows and run.id in waiting else run
    total = Written()
    while waiting:
        with store.reading():
            settings, notes = user.settings(store), user.notes(store)
            growing = [run for run in waiting.values() if run.grows]
            known = reads.revisions(store, [piece for run in growing for piece in (run.id, *run.absorbs)])
            earlier = {run_id: reads.read_run(store, run_id)[0] for run_id in known}
        batch = []
        for run in waiting.values():
            pieces = [earlier[piece] for piece in (*run.absorbs, run.id) if piece in earlier] if run.grows else []
            whole = merge([*pieces, run]) if _adds_to(pieces, run) else run
            batch.append(rows_of(analyse(whole, settings, notes.get(run.id)), known.get(run.id)))
        written = write_runs(store, batch)
        total.added += written.added
        total.updated += written.updated
        total.unchanged += written.unchanged
        waiting = {run_id: waiting[run_id] for run_id in written.outdated}
    return total


def _adds_to(pieces: list[Run], run: Run) -> bool:
    ids = {call.id for call in run.calls}
    return any(call.id not in ids for piece in pieces for call in piece.calls)


def reanalyse(
    store: Store, run_ids: Collection[str] | None = None, progress: Callable[[int, int], None] | None = None
) -> Written:
    """Applies today's detectors, settings and dismissals to stored runs. Needs none of their files."""
    wanted = list(reads.revisions(store, run_ids))
    total, remaining = Written(), iter(wanted)
    while chunk := list(islice(remaining, _BATCH_RUNS)):
        with store.reading():
            settings, notes = user.settings(store), user.notes(store)
            stored = [reads.read_run(store, run_id) for run_id in reads.revisions(store, chunk)]
        batch = [rows_of(analyse(run, settings, notes.get(run.id)), revision) for run, revision in stored]
        written = write_runs(store, batch)
        # A run that changed meanwhile was analysed afresh by whoever changed it.
        total.updated += written.updated + written.outdated
        total.unchanged += written.unchanged
        if progress:
            progress(len(total.updated) + len(total.unchanged), len(wanted))
    return total
