"""The way in: from paths to files, and from a file to its runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from ingest.files import UNREADABLE, TraceFile, describe
from ingest.formats import format_of
from ingest.model import Run
from ingest.options import Options


def files_under(paths: Iterable[Path]) -> Iterator[tuple[TraceFile, bool]]:
    """Each file, and whether the user named it or it was only met in a folder."""
    for path in paths:
        if path.is_dir():
            yield from ((TraceFile.at(found), False) for found in sorted(path.rglob("*")) if found.is_file())
        else:
            yield TraceFile.at(path), True


def read_runs(file: TraceFile, options: Options | None = None, *, named: bool = True) -> Iterator[Run]:
    """The runs in a file. What is wrong with it ends up in `file.problems`."""
    try:
        if found := format_of(file):
            for run in found.read(file):
                yield replace((options or Options()).applied_to(run), origin=file.name)
        elif not named:
            file.notice("skipped: not a trace")
        elif problem := file.first_problem():
            file.problems.append(problem)
        else:
            file.refuse("not a trace in any format that Bloatscope reads" if file.head.strip() else "the file is empty")
    except UNREADABLE as error:
        file.refuse(describe(error))
