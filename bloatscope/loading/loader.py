"""Loads files into a store, and says what became of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from bloatscope.loading.labelling import apply_labels
from bloatscope.loading.storing import store_runs
from bloatscope.store import Store
from bloatscope.wording import counted
from ingest.errors import Problem
from ingest.files import TraceFile
from ingest.labels import read_labels
from ingest.options import Options
from ingest.reading import files_under, read_runs

Progress = Callable[[float, str], None]
"""Takes the share done, from 0 to 1, and what is being read."""
_BATCH_RUNS = 500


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
    label_rows = read_labels(labels) if labels else []
    files = [(source, True) for source in sources if isinstance(source, TraceFile)]
    files += files_under(source for source in sources if isinstance(source, Path))
    report = LoadReport()
    for done, (file, named) in enumerate(files):
        if progress:
            progress(done / len(files), file.name)
        runs = read_runs(file, options, named=named)
        while batch := list(islice(runs, _BATCH_RUNS)):
            written = store_runs(store, batch)
            for state in ("added", "updated", "unchanged"):
                for run_id in getattr(written, state):
                    report.runs.setdefault(run_id, state)
        report.problems += file.problems
    if labels:
        report.labelled = apply_labels(store, labels, label_rows, report.runs if sources else None)
        report.problems += labels.problems
    return report
