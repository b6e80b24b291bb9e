"""The way in: from paths to files, and from a file to its runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from ingest import limits
from ingest.archives import is_archive, unpack
from ingest.dialects.base import describe_unknown
from ingest.errors import Refusal
from ingest.files import MISSHAPEN, UNREADABLE, TraceFile, describe
from ingest.formats import detect_format
from ingest.formats.base import Format
from ingest.jsonio import Json, is_too_deep, make_printable
from ingest.model import Kind, Run
from ingest.options import Options
from ingest.scratch import open_scratch
from ingest.strangers import describe_stranger
from ingest.walking import walk


def list_files_under(paths: Iterable[Path]) -> Iterator[tuple[TraceFile, bool]]:
    """Yields each file, and whether the user named it or it was only met in a folder."""
    for path in paths:
        if path.is_dir():
            yield from ((TraceFile.at(found), False) for found in walk(path))
        else:
            yield TraceFile.at(path), True


def read_runs(file: TraceFile, options: Options | None = None, *, named: bool = True) -> Iterator[Run]:
    """Reads the runs in a file or an archive. What is wrong with it ends up in `file.problems`."""
    if is_archive(file):
        with open_scratch() as scratch:
            for member in unpack(file, scratch):
                yield from read_runs(member, options, named=False)
                file.problems += member.problems
    elif found := recognise_file(file, named=named):
        yield from read_as(found, file, options or Options())


def recognise_file(file: TraceFile, *, named: bool) -> Format | None:
    """Detects the file's format. If it has none, `file.problems` says why."""
    try:
        if found := detect_format(file):
            return found
        if not named:
            file.notice("skipped: not a trace")
        elif cause := describe_stranger(file) if file.head.strip() else "the file is empty":
            file.refuse(cause)
        elif problem := file.first_problem():
            file.problems.append(problem)
    except (*UNREADABLE, *MISSHAPEN) as error:
        file.refuse(describe(error))
    return None


def read_as(found: Format, file: TraceFile, options: Options) -> Iterator[Run]:
    shallow: set[str] = set()
    noticed: set[str] = set()
    try:
        for run in found.read(file):
            with file.reading(None, f"run {run.name}"):
                _check_nesting(run, shallow)
                if (notice := describe_unknown(run.blocks)) and notice not in noticed:
                    noticed.add(notice)
                    file.notice(notice)
                yield replace(options.apply(run), origin=make_printable(file.origin))
    except (Refusal, MemoryError, *UNREADABLE, *MISSHAPEN) as error:
        file.refuse(describe(error))
    # A reader that needs only the file's first value never comes to the cut.
    if (cut := file.find_cut()) and cut not in file.problems:
        file.problems.append(cut)


def _check_nesting(run: Run, shallow: set[str]) -> None:
    """Refuses JSON that nests too deep. Once for each distinct block costs far less than once a line."""
    values: list[Json] = [call.params for call in run.calls]
    for block in (*run.blocks, *(block for call in run.calls for _, block in call.variants)):
        if block.native and block.hash not in shallow:
            values += (block.native.part, block.native.frame)
    if is_too_deep(values):
        raise Refusal(limits.TOO_DEEP)
    shallow.update(block.hash for block in run.blocks if block.kind is Kind.TOOL_SCHEMA)
