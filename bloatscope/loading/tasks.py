"""A share of a load that any process can do: from bytes to rows that are ready for the store."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from bloatscope.loading.analysing import Analyser
from bloatscope.loading.identity.pieces import Piece
from bloatscope.store.gate import Row
from bloatscope.store.rows import RunRows
from ingest.errors import Problem
from ingest.files import TraceFile, describe
from ingest.formats import FORMATS
from ingest.options import Options
from ingest.reading import read_as, recognise_file


class TaskInput(Struct, frozen=True):
    """A file or a shard to read, or the pieces that have been read from it."""

    source: int
    file: TraceFile
    options: Options = Options()
    named: bool = False
    format: int | None = None
    """Its place in `FORMATS`, where that is known."""
    pieces: list[Piece] | None = None


class LoadTask(Struct, frozen=True):
    items: list[TaskInput]
    analyser: Analyser


class TaskResult(Struct, frozen=True):
    source: int
    rows: list[RunRows]
    problems: list[Problem]
    looked_for: dict[str, str]
    recognised: bool


def work(task: LoadTask) -> list[TaskResult]:
    shared: dict[str, Row] = {}
    results = []
    for item in task.items:
        file = item.file.afresh()
        pieces: Iterable[Piece] | None = item.pieces
        if pieces is None:
            found = recognise_file(file, named=item.named) if item.format is None else FORMATS[item.format]
            sealed = item.options.seal()
            pieces = (Piece(run, sealed) for run in read_as(found, file, item.options)) if found else None
        rows = []
        for piece in pieces or ():
            try:
                rows.append(task.analyser.build_rows(piece, shared))
            # One run that trips a detector must not cost the user the other ten thousand.
            except Exception as error:
                cause = describe(error) if isinstance(error, RecursionError | MemoryError) else "a fault in Bloatscope"
                file.refuse(f"run {piece.run.name} could not be analysed: {cause}")
        results.append(TaskResult(item.source, rows, file.problems, file.looked_for, pieces is not None))
    return results
