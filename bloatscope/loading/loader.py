"""Loads files into a store, and says what became of them."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from bloatscope.loading.analysing import Analyser
from bloatscope.loading.labelling import apply_labels, split_off_labels
from bloatscope.loading.planning import STEP_BYTES, Planner
from bloatscope.loading.pools import Pool, run_in_order, start_pool
from bloatscope.loading.refreshing import refresh_runs
from bloatscope.loading.remembering import RememberedOptions
from bloatscope.loading.sources import InputFile, gather_files, weigh_file
from bloatscope.loading.tasks import LoadTask
from bloatscope.loading.writer import Writer
from bloatscope.store import Store, inventory, states
from bloatscope.text.wording import format_count
from ingest.errors import Problem, Refusal
from ingest.files import TraceFile, describe
from ingest.labels import read_labels
from ingest.options import Options
from ingest.scratch import open_scratch
from ingest.strangers import ADVICE

Progress = Callable[[float, str], None]
"""Takes the share done, from 0 to 1, and what is being read."""
_STEPS_AHEAD = 16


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
        read = [f"Read {format_count(len(states), 'run')}: {', '.join(parts)}."] if states else []
        labelled = [] if self.labelled is None else [f"Labelled {format_count(self.labelled, 'run')}."]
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
    quick: bool = False,
) -> LoadReport:
    """Loads files, folders and uploads. With no traces, labels go to the stored runs.

    A `quick` load leaves the language pass for later.
    """
    options = options or Options()
    sources, label_files = split_off_labels(sources)
    tables = [(file, read_labels(file)) for file in (*label_files, *([labels.afresh()] if labels else ()))]

    def show_refresh(done: int, runs: int) -> None:
        if progress:
            progress(done / runs, "Bringing stored runs up to date")

    try:
        with open_scratch() as scratch, store.postponing_rewrite():
            before = states.read_contents(store)
            remembered = RememberedOptions(store, [path for path in sources if isinstance(path, Path)], options)
            refreshed = refresh_runs(store, progress=show_refresh, language=not quick)
            # A run that an older release stored is compared as it is after its upgrade.
            before |= states.read_contents(store, [run_id for run_id in refreshed if not before.get(run_id)])
            found = gather_files(sources, remembered.find, scratch)
            with store.reading():
                earlier = inventory.read_loaded_files(store, [source.file.origin for source in found])
                contents = states.read_contents(store, {run_id for file in earlier.values() for run_id in file.run_ids})
            changed = [source for source in found if not source.take_over(earlier.get(source.file.origin), contents)]
            report = LoadReport(problems=list(remembered.notices))
            if changed:
                for source in changed:
                    source.weight = weigh_file(source.file)
                steps = int(sum(source.weight for source in changed) / STEP_BYTES)
                with closing(start_pool(steps, workers, cluster)) as pool:
                    planner = Planner(scratch, pool.workers, masks_here=bool(cluster))
                    analyser = Analyser.of(store, language=not quick)
                    report.problems += _read(changed, planner, pool, Writer(store, options.seal(), analyser), progress)
                refresh_runs(store, progress=show_refresh, language=not quick)
            _conclude(store, report, found, changed, before)
    except OSError as error:
        raise Refusal(f"The load stopped: {describe(error)}. What was loaded so far is kept.") from error
    if sources and not found:
        report.problems += [Problem(str(folder), "the folder holds no files") for folder in sources]
    elif sources and not (report.runs or report.refused):
        names = (source.name if isinstance(source, TraceFile) else str(source) for source in sources)
        report.problems += [Problem(name, f"no trace was found. {ADVICE}") for name in names]
    for file, rows in tables:
        report.labelled = (report.labelled or 0) + apply_labels(store, file, rows, report.runs if sources else None)
        report.problems += file.problems
    return report


def _read(
    sources: list[InputFile], planner: Planner, pool: Pool, writer: Writer, progress: Progress | None
) -> list[Problem]:
    """Reads and stores the files' runs. Returns what there is to say about runs that were kept apart."""
    total, read, name = sum(source.weight for source in sources) or 1, 0.0, sources[0].file.name
    readings: dict[int, dict[str, None]] = defaultdict(dict)
    if progress:
        progress(0, name)
    tasks = ((step, LoadTask(step.items, writer.analyser)) for step in planner.plan_steps(sources))
    for step, results in run_in_order(tasks, pool, _STEPS_AHEAD):
        for item, done in zip(step.items, results, strict=True):
            source, name = sources[done.source], item.file.name
            source.recognised |= done.recognised
            source.file.problems += done.problems
            if item.file.root is None:
                source.file.looked_for |= done.looked_for
            # Each file in an archive is read by itself.
            readings[done.source][reading := f"{done.source} {item.file.origin}"] = None
            writer.add(reading, done.rows)
        for folder in step.discard:
            shutil.rmtree(folder)
        read += step.weight
        if progress:
            progress(min(read / total, 1), name)
    writer.flush()
    for index, source in enumerate(sources):
        source.run_ids = {run_id: None for reading in readings[index] for run_id in writer.placement.runs[reading]}
        source.settle_problems()
    return writer.placement.notices


def _conclude(
    store: Store, report: LoadReport, sources: list[InputFile], changed: list[InputFile], before: dict[str, str]
) -> None:
    after = states.read_contents(store, {run_id for source in sources for run_id in source.run_ids})
    report.problems += [problem for source in sources for problem in source.file.problems]
    for run_id in (run_id for source in sources for run_id in source.run_ids if run_id in after):
        same = before.get(run_id) == after[run_id]
        report.runs[run_id] = "unchanged" if same else "updated" if run_id in before else "added"
    for _, name, origin, shortfall in states.read_shortfalls(store, report.runs):
        report.problems.append(Problem(origin, f"run {name}: {shortfall}", refused=False))
    if changed:
        inventory.remember_files(store, [record for source in sources if (record := source.record(after))])
