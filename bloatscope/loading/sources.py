"""The files of a load, and whether each has changed since the last one."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bloatscope import __version__
from bloatscope.store.inventory import LoadedFile
from ingest.compression import is_compressed
from ingest.errors import Problem
from ingest.files import TraceFile
from ingest.jsonio import digest, dumps
from ingest.limits import LISTED_PROBLEMS
from ingest.options import Options
from ingest.reading import files_under

_TYPICAL_COMPRESSION = 10


@dataclass
class InputFile:
    """A file or an archive. Its problems, and those of its members, gather in `file.problems`."""

    file: TraceFile
    named: bool
    stamp: str | None
    """Taken before it is read. None where a later load could not tell whether it has changed."""
    weight: float = 0
    recognised: bool = False
    run_ids: dict[str, None] = field(default_factory=dict)

    def take_over(self, earlier: LoadedFile | None, revisions: Mapping[str, str]) -> bool:
        """Takes an earlier load's result as its own, if reading it again would give the same."""
        if earlier is None or earlier.stamp != self._stamp(earlier.run_ids, revisions):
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
        """In the order of their lines, however its shards were shared out."""
        problems = self.file.problems
        problems[:] = sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))
        if unlisted := problems[LISTED_PROBLEMS:]:
            refused = any(problem.refused for problem in unlisted)
            problems[LISTED_PROBLEMS:] = [Problem(self.file.name, "has more problems, not listed", refused=refused)]
        if not (self.run_ids or any(problem.refused for problem in problems)):
            if self.named and not self.recognised:
                self.file.refuse("holds no trace in any format that Bloatscope reads")
            elif self.named and not problems:
                self.file.notice("holds no model calls")

    def record(self, revisions: Mapping[str, str]) -> LoadedFile | None:
        # A refusal without a line may be the machine's fault, such as a full disk, so that file is tried again.
        if self.stamp is None or any(problem.refused and problem.line is None for problem in self.file.problems):
            return None
        file, run_ids = self.file, list(self.run_ids)
        return LoadedFile(file.origin, self._stamp(run_ids, revisions), run_ids, file.looked_for, file.problems)

    def _stamp(self, run_ids: list[str], revisions: Mapping[str, str]) -> str:
        return digest(str(self.stamp), *(revisions.get(run_id, "") for run_id in run_ids))


def gather(given: Sequence[Path | TraceFile], options: Options, scratch: Path) -> list[InputFile]:
    settings = digest(__version__, dumps(options))
    found: dict[Path | int, InputFile] = {}
    for entry in given:
        for file, named in [(entry.afresh(), True)] if isinstance(entry, TraceFile) else files_under([entry]):
            source = InputFile(file, named, None)
            if file.path and file.path.is_fifo():
                source.file = _spooled(file, scratch / f"pipe-{len(found)}")
            elif file.path and file.path.is_file():
                source.stamp = digest(settings, file.name, str(named), file.stamp())
            found.setdefault(file.path or len(found), source)
    return list(found.values())


def weight_of(file: TraceFile) -> int:
    """About how many bytes there are to read."""
    try:
        with file.open_packed() as stream:
            packed = stream.read(2) == b"PK" or (stream.seek(0) == 0 and is_compressed(stream))
            return stream.seek(0, 2) * (_TYPICAL_COMPRESSION if packed else 1)
    except OSError:
        return 0


def _spooled(pipe: TraceFile, path: Path) -> TraceFile:
    """A pipe can be read only once."""
    with pipe.open_packed() as stream, path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return TraceFile.at(path, pipe.name)
