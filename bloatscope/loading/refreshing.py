"""Brings stored runs up to date with today's detectors, settings, notes and masks. It needs none of their files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing

from bloatscope.loading.analysing import Analyser
from bloatscope.loading.identity.pieces import Piece
from bloatscope.loading.pools import Pool, run_in_order, start_pool
from bloatscope.loading.tasks import LoadTask, TaskInput, TaskResult
from bloatscope.store import Store, reads, states
from bloatscope.store.writes import write_runs
from ingest.files import TraceFile

Progress = Callable[[int, int], None]
"""Takes how many runs are done, and how many there are."""
RUNS_FOR_A_WORKER = 100
# Each batch scans the store's ids to read and to write, so a large job takes larger ones.
_BATCHES_A_WORKER = 10
_FEWEST_CALLS = 500
_MOST_CALLS = 4000
_BATCHES_AHEAD = 3
_Batch = tuple[dict[str, str], Analyser]
"""The revision of each run as it was read, and what analyses them."""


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
    store: Store,
    run_ids: Collection[str] | None = None,
    progress: Progress | None = None,
    *,
    language: bool = True,
    workers: int | None = None,
    cluster: str | None = None,
) -> list[str]:
    """Analyses the runs, due or not, and returns the ids of those that changed."""
    calls = states.count_calls(store, reads.read_revisions(store) if run_ids is None else run_ids)
    changed, done = [], 0
    with closing(start_pool(len(calls) // RUNS_FOR_A_WORKER, workers, cluster)) as pool:
        size = min(max(_FEWEST_CALLS, sum(calls.values()) // (_BATCHES_A_WORKER * pool.workers)), _MOST_CALLS)
        for read, written in analyse_batches(store, split_runs(calls, size), pool, language=language):
            changed += written
            done += read
            if progress:
                progress(done, len(calls))
    return changed


def split_runs(calls: dict[str, int], size: int) -> Iterator[list[str]]:
    """Splits runs, each given with its number of calls, into batches of about `size` calls."""
    batch, filled = [], 0
    for run_id, count in calls.items():
        batch.append(run_id)
        filled += count + 1
        if filled >= size:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def analyse_batches(
    store: Store, batches: Iterable[Sequence[str]], pool: Pool, *, language: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yields, as each batch is written, how many runs it had and the ids of those that changed."""
    tasks = (_read_batch(store, run_ids, Analyser.of(store, language=language)) for run_ids in batches)
    with store.postponing_rewrite():
        for (revisions, analyser), results in run_in_order(tasks, pool, _BATCHES_AHEAD):
            yield len(revisions), _write_batch(store, revisions, analyser, results)


def _read_batch(store: Store, run_ids: Sequence[str], analyser: Analyser) -> tuple[_Batch, LoadTask]:
    stored = reads.read_runs(store, run_ids)
    # Masks that were ordered for a run are applied here.
    pieces = (Piece(run.options.apply(run.run), run.options, run.origins) for run in stored)
    no_file = TraceFile.of("", b"")
    task = LoadTask([TaskInput(0, no_file, pieces=[piece]) for piece in pieces], analyser)
    return ({run.run.id: run.revision for run in stored}, analyser), task


def _write_batch(store: Store, revisions: dict[str, str], analyser: Analyser, results: list[TaskResult]) -> list[str]:
    with store.writing():
        now = reads.read_revisions(store, revisions)
        # A run that changed meanwhile was analysed by whoever changed it, or is due again.
        current = {
            run_id: result
            for run_id, result in zip(revisions, results, strict=True)
            if now.get(run_id) == revisions[run_id]
        }
        batch = [rows for result in current.values() for rows in result.rows]
        analyser.mark_outdated(store, batch)
        changed = write_runs(store, batch)
        for run_id, result in current.items():
            for problem in result.problems:
                states.mark_failed(store, run_id, analyser.stamp, f"Its figures are old: {problem.cause}.")
    return changed
