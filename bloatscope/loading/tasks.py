"""A share of a load that any process can do: from bytes to rows that are ready for the store."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from bloatscope.loading.storing import Analyst
from bloatscope.store.gate import Row
from bloatscope.store.rows import RunRows
from ingest.errors import Problem
from ingest.files import TraceFile, describe
from ingest.formats import FORMATS
from ingest.model import Run
from ingest.options import Options
from ingest.reading import read_as, recognised


class TaskInput(Struct, frozen=True):
    """A file or a shard to read, or runs that have been read from it."""

    source: int
    file: TraceFile
    named: bool = False
    format: int | None = None
    """Its place in `FORMATS`, where that is known."""
    runs: list[Run] | None = None


class Task(Struct, frozen=True):
    items: list[TaskInput]
    options: Options
    analyst: Analyst


class TaskResult(Struct, frozen=True):
    source: int
    rows: list[RunRows]
    problems: list[Problem]
    looked_for: dict[str, str]
    recognised: bool


def work(task: Task) -> list[TaskResult]:
    shared: dict[str, Row] = {}
    results = []
    for item in task.items:
        file = item.file.afresh()
        runs: Iterable[Run] | None = item.runs
        if runs is None:
            found = recognised(file, named=item.named) if item.format is None else FORMATS[item.format]
            runs = read_as(found, file, task.options) if found else None
        rows = []
        for run in runs or ():
            try:
                rows.append(task.analyst.rows(run, shared=shared))
            # One run that trips a detector must not cost the user the other ten thousand.
            except Exception as error:
                cause = describe(error) if isinstance(error, RecursionError | MemoryError) else repr(error)
                file.refuse(f"run {run.name} could not be analysed: {cause}")
        results.append(TaskResult(item.source, rows, file.problems, file.looked_for, runs is not None))
    return results
