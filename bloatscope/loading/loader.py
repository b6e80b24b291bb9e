"""Loads files into a store, and says what became of them."""

from __future__ import annotations

import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from bloatscope.loading.labelling import apply_labels
from bloatscope.loading.planning import STEP_BYTES, LoadStep, Planner
from bloatscope.loading.pools import LocalPool, Pending, Pool, cores
from bloatscope.loading.sources import InputFile, gather, weight_of
from bloatscope.loading.storing import Analyst
from bloatscope.loading.tasks import Task, TaskResult
from bloatscope.loading.writer import Writer
from bloatscope.store import Store, inventory, reads, writes
from bloatscope.text.wording import counted
from ingest.errors import Problem, Refusal
from ingest.files import TraceFile
from ingest.labels import read_labels
from ingest.options import Options

Progress = Callable[[float, str], None]
"""Takes the share done, from 0 to 1, and what is being read."""
_STEPS_AHEAD = 8
"""For each worker, so that none runs dry while a batch is written."""


@dataclass
class LoadReport:
    runs: dict[str, str] = field(default_factory=dict)
    """Run id to `added`, `updated` or `unchanged`."""
    problems: list[Problem] = field(default_factory=list)
    labelled: int | None = None
    """How many runs got a label, if labels were given."""

    @property
    def refused(self) -> bool:
        return any(problem.refused for problem in self.problems)

    def summary(self) -> str:
        states = list(self.runs.values())
        parts = [f"{states.count(state):,} {state}" for state in ("added", "updated", "unchanged") if state in states]
        read = [f"Read {counted(len(states), 'run')}: {', '.join(parts)}."] if states else []
        labelled = [] if self.labelled is None else [f"Labelled {counted(self.labelled, 'run')}."]
        return " ".join(read + labelled) or "No runs were read."


def load(
    store: Store,
    sources: Sequence[Path | TraceFile],
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    labels: TraceFile | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> LoadReport:
    """Paths may be files or folders; a `TraceFile` is an upload. With no sources, labels go to the stored runs."""
    options = options or Options()
    labels = labels and labels.afresh()
    label_rows = read_labels(labels) if labels else []
    try:
        with tempfile.TemporaryDirectory(prefix="bloatscope-") as scratch:
            found = gather(sources, options, Path(scratch))
            with store.reading():
                before = reads.revisions(store)
                earlier = inventory.loaded_files(store, [source.file.origin for source in found])
            changed = [source for source in found if not source.take_over(earlier.get(source.file.origin), before)]
            for source in changed:
                source.weight = weight_of(source.file)
            if changed:
                with closing(_pool(changed, workers, cluster)) as pool:
                    _read(store, changed, options, Planner(options, Path(scratch), pool.workers), pool, progress)
    except OSError as error:
        raise Refusal(f"The load stopped: {error}. What was loaded so far is kept.") from error
    report = _conclude(store, found, changed, before, options)
    if sources and not found:
        report.problems += [Problem(str(folder), "the folder holds no files") for folder in sources]
    if labels:
        report.labelled = apply_labels(store, labels, label_rows, report.runs if sources else None)
        report.problems += labels.problems
    return report


def _pool(sources: list[InputFile], workers: int | None, cluster: str | None) -> Pool:
    if cluster:
        from bloatscope.loading.cluster import ClusterPool

        return ClusterPool(cluster)
    worth_starting = int(sum(source.weight for source in sources) / STEP_BYTES)
    return LocalPool(workers or (min(cores(), worth_starting) if worth_starting > 1 else 1))


def _read(
    store: Store, sources: list[InputFile], options: Options, planner: Planner, pool: Pool, progress: Progress | None
) -> None:
    analyst, writer = Analyst.of(store), Writer(store)
    total, read, name = sum(source.weight for source in sources) or 1, 0.0, sources[0].file.name
    if progress:
        progress(0, name)
    for step, results in _in_order(planner.steps(sources), pool, options, analyst):
        for item, done in zip(step.items, results, strict=True):
            source, name = sources[done.source], item.file.name
            source.recognised |= done.recognised
            source.run_ids.update((rows.id, None) for rows in done.rows)
            source.file.problems += done.problems
            if item.file.root is None:
                source.file.looked_for |= done.looked_for
            writer.add(done.rows)
        for folder in step.discard:
            shutil.rmtree(folder)
        read += step.weight
        if progress:
            progress(min(read / total, 1), name)
    writer.flush()
    analyst.catch_up(store, [run_id for source in sources for run_id in source.run_ids])


def _in_order(
    steps: Iterable[LoadStep], pool: Pool, options: Options, analyst: Analyst
) -> Iterator[tuple[LoadStep, list[TaskResult]]]:
    """However the work is shared out, the store ends up the same."""
    ahead: deque[tuple[LoadStep, Pending]] = deque()
    for step in steps:
        ahead.append((step, pool.submit(Task(step.items, options, analyst)) if step.items else list))
        if len(ahead) > _STEPS_AHEAD * (pool.workers - 1) * 2:
            first, result = ahead.popleft()
            yield first, result()
    yield from ((step, result()) for step, result in ahead)


def _conclude(
    store: Store, sources: list[InputFile], changed: list[InputFile], before: dict[str, str], options: Options
) -> LoadReport:
    with store.reading():
        after = reads.revisions(store) if changed else before
        heirs = writes.heirs(store, [run for source in changed for run in source.run_ids if run not in after])
    for source in changed:
        source.run_ids = {heirs.get(run_id, run_id): None for run_id in source.run_ids}
        source.settle_problems()
    report = LoadReport(problems=[problem for source in sources for problem in source.file.problems])
    for run_id in (run_id for source in sources for run_id in source.run_ids if run_id in after):
        same = before.get(run_id) == after[run_id]
        report.runs[run_id] = "unchanged" if same else "updated" if run_id in before else "added"
    if changed:
        replaced = "updated" in report.runs.values() or not before.keys() <= after.keys()
        redacting = options.redactor() is not None
        dropped = (replaced or redacting) and writes.drop_unused_blocks(store)
        if redacting and (replaced or dropped):
            store.rewrite()
        inventory.remember_files(store, [record for source in sources if (record := source.record(after))])
    return report
