"""Brings stored runs up to date with today's detectors, settings, notes and masks. It needs none of their files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import closing

from bloatscope.loading.analysing import Analyser
from bloatscope.loading.identity.pieces import Piece
from bloatscope.loading.pools import LocalPool, count_cores, run_in_order
from bloatscope.loading.tasks import LoadTask, TaskInput
from bloatscope.store import Store, reads, states
from bloatscope.store.writes import write_runs
from ingest.files import TraceFile

Progress = Callable[[int, int], None]
"""Takes how many runs are done, and how many there are."""
_BATCH_RUNS = 50
_RUNS_FOR_A_WORKER = 200


def refresh_runs(
    store: Store, run_ids: Collection[str] | None = None, progress: Progress | None = None, *, language: bool = True
) -> list[str]:
    """Analyses those of the runs that are due, and returns the ids of those that changed."""
    changed: list[str] = []
    # A run is due again if its settings or notes changed meanwhile.
    while due := states.list_due(store, language=language, among_runs=run_ids):
        changed += reanalyse(store, due, progress, language=language)
    return changed


def reanalyse(
    store: Store, run_ids: Collection[str] | None = None, progress: Progress | None = None, *, language: bool = True
) -> list[str]:
    """Analyses the runs, due or not, and returns the ids of those that changed."""
    wanted = list(reads.read_revisions(store) if run_ids is None else run_ids)
    analyser, changed, done = Analyser.of(store, language=language), [], 0

    def list_tasks() -> Iterator[tuple[list[reads.StoredRun], LoadTask]]:
        for start in range(0, len(wanted), _BATCH_RUNS):
            stored = reads.read_runs(store, wanted[start : start + _BATCH_RUNS])
            # Masks that were ordered for a run are applied here.
            pieces = (Piece(run.options.apply(run.run), run.options, run.origins) for run in stored)
            yield stored, LoadTask([TaskInput(0, TraceFile.of("", b""), pieces=[piece]) for piece in pieces], analyser)

    workers = min(count_cores(), len(wanted) // _RUNS_FOR_A_WORKER) if len(wanted) > _RUNS_FOR_A_WORKER else 1
    with closing(LocalPool(workers)) as pool, store.postponing_rewrite():
        for stored, results in run_in_order(list_tasks(), pool):
            with store.writing():
                now = reads.read_revisions(store, [run.run.id for run in stored])
                # A run that changed meanwhile was analysed by whoever changed it, or is due again.
                current = [
                    (run.run.id, result)
                    for run, result in zip(stored, results, strict=True)
                    if now.get(run.run.id) == run.revision
                ]
                batch = [rows for _, result in current for rows in result.rows]
                analyser.mark_outdated(store, batch)
                changed += write_runs(store, batch)
                for run_id, result in current:
                    for problem in result.problems:
                        states.mark_failed(store, run_id, analyser.stamp, f"Its figures are old: {problem.cause}.")
            done += len(stored)
            if progress:
                progress(done, len(wanted))
    return changed
