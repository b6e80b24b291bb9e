"""The files of a load, and whether each has changed since the last one."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from bloatscope import __version__
from bloatscope.store.inventory import LoadedFile
from ingest.compression import UNREADABLE, is_compressed, open_decompressed
from ingest.errors import Problem
from ingest.files import TraceFile
from ingest.jsonio import digest, dumps
from ingest.limits import LISTED_PROBLEMS, MB
from ingest.options import Options
from ingest.reading import list_files_under
from ingest.strangers import ADVICE

_TYPICAL_ZIP = 10
_SAMPLE_BYTES = 16 * MB


@dataclass
class InputFile:
    """A file or an archive. Its problems, and those of its members, gather in `file.problems`."""

    file: TraceFile
    named: bool
    options: Options
    stamp: str | None
    """Taken before it is read. None where a later load could not tell whether it has changed."""
    weight: float = 0
    recognised: bool = False
    run_ids: dict[str, None] = field(default_factory=dict)

    def take_over(self, earlier: LoadedFile | None, contents: Mapping[str, str]) -> bool:
        """Takes an earlier load's result as its own, if reading it again would give the same."""
        if earlier is None or earlier.stamp != self._stamp(earlier.run_ids, contents):
            return False
        probe = self.file.afresh()
        for pattern in earlier.companions:
            probe.companions(pattern)
        if probe.looked_for != earlier.companions:
            return False
        self.run_ids, self.file.looked_for = dict.fromkeys(earlier.run_ids), earlier.companions
        self.file.problems += earlier.problems
        return True

    def settle_problems(self) -> None:
        """Puts the problems in the order of their lines, however its shards were shared out."""
        problems = self.file.problems
        if self.options.masks:
            mask = self.options.build_redactor(problems).text
            problems[:] = [replace(problem, cause=mask(problem.cause)) for problem in problems]
        problems[:] = sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))
        if unlisted := problems[LISTED_PROBLEMS:]:
            refused = any(problem.refused for problem in unlisted)
            problems[LISTED_PROBLEMS:] = [Problem(self.file.name, "has more problems, not listed", refused=refused)]
        if not (self.run_ids or any(problem.refused for problem in problems)):
            if self.named and not self.recognised:
                self.file.refuse(f"holds no trace. {ADVICE}")
            elif self.named and not problems:
                self.file.notice("holds no model calls")

    def record(self, contents: Mapping[str, str]) -> LoadedFile | None:
        """Describes this reading, so that a later load can pass over the file."""
        # A refusal without a line may be the machine's fault, such as a full disk, so that file is tried again.
        if self.stamp is None or any(problem.refused and problem.line is None for problem in self.file.problems):
            return None
        file, run_ids = self.file, list(self.run_ids)
        return LoadedFile(file.origin, self._stamp(run_ids, contents), run_ids, file.looked_for, file.problems)

    def _stamp(self, run_ids: list[str], contents: Mapping[str, str]) -> str:
        return digest(str(self.stamp), *(contents.get(run_id, "") for run_id in run_ids))


def gather_files(
    given: Sequence[Path | TraceFile], find_options: Callable[[TraceFile], Options], scratch: Path
) -> list[InputFile]:
    found: dict[Path | int, InputFile] = {}
    for entry in given:
        for file, named in [(entry.afresh(), True)] if isinstance(entry, TraceFile) else list_files_under([entry]):
            source = InputFile(file, named, find_options(file), None)
            if file.path and file.path.is_fifo():
                source.file = _spool(file, scratch / f"pipe-{len(found)}")
            elif file.path and file.path.is_file():
                options = dumps(msgspec.to_builtins(source.options.seal()), sort_keys=True)
                source.stamp = digest(__version__, options, file.name, str(named), file.stamp())
            found.setdefault(file.path or len(found), source)
    return list(found.values())


def weigh_file(file: TraceFile) -> int:
    """Estimates how many bytes there are to read."""
    try:
        with file.open_packed() as stream:
            expansion = _measure_expansion(stream) if is_compressed(stream) else 1
            expansion *= _TYPICAL_ZIP if stream.seek(0) == 0 and stream.read(2) == b"PK" else 1
            return int(stream.seek(0, 2) * expansion)
    except OSError:
        return 0


def _measure_expansion(packed: IO[bytes]) -> float:
    """Unpacks the start, since a request log can shrink a hundredfold, and other text only fivefold."""
    size = 0
    with suppress(*UNREADABLE):
        content = open_decompressed(packed)
        while size < _SAMPLE_BYTES and (chunk := content.read(MB)):
            size += len(chunk)
    return max(1, size / (packed.tell() or 1))


def _spool(pipe: TraceFile, path: Path) -> TraceFile:
    """Copies a pipe, which can be read only once."""
    with pipe.open_packed() as stream, path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return TraceFile.at(path, pipe.name)
