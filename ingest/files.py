"""Gives readers a trace file as bytes or JSON records, and a place to report what is wrong with it."""

from __future__ import annotations

import copy
import glob
import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ingest import limits
from ingest.compression import UNREADABLE, open_decompressed
from ingest.errors import Problem, Refusal, Unreadable
from ingest.jsonio import JsonObject
from ingest.records import CutShort, Record, Unparsed, parse

__all__ = ["MISSHAPEN", "UNREADABLE", "Record", "TraceFile", "describe"]

_SAMPLE_RECORDS = 25
_HEAD_BYTES = 4096
# What a reader raises when a record is valid JSON in the wrong shape.
MISSHAPEN = (KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
_JSON_FAULTS = {
    "Unterminated": "a text without its closing quote starts",
    "property name": "a name in double quotes is missing",
    "Expecting value": "a value is missing or not in double quotes",
    "','": "a comma or a closing bracket is missing",
    "':'": "a colon is missing",
    "trailing comma": "a comma has nothing after it",
    "control character": "a text holds a line break or a tab",
    "escape": "a backslash needs doubling",
    "Extra data": "more text follows the value",
}


class TraceFile:
    def __init__(self, name: str, opener: Callable[[], IO[bytes]], path: Path | None = None) -> None:
        self.name = name
        """As the user knows it, for messages."""
        self.origin = name
        """The same from any working folder."""
        self.path = path
        """Where its bytes are, which for a member of an archive is a scratch copy."""
        self.root: Path | None = None
        """The folder that its archive was unpacked into."""
        self.problems: list[Problem] = []
        self.looked_for: dict[str, str] = {}
        """The patterns that a reader gave to `companions`, each with the stamps of the files that it matched."""
        self.open_packed = opener
        self._home = Path()

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> TraceFile:
        opener: Callable[[], IO[Any]] = partial(open, path.absolute(), "rb")
        file = cls(name or str(path), opener, path.absolute())
        file.origin = name or os.path.normpath(path.absolute())
        return file

    @classmethod
    def of(cls, name: str, content: bytes) -> TraceFile:
        return cls(name, partial(io.BytesIO, content))

    def afresh(self) -> TraceFile:
        """Return the same file as if nothing had been read from it."""
        other = copy.copy(self)
        other.problems, other.looked_for = [], {}
        for cached in ("head", "sample", "_opening"):
            vars(other).pop(cached, None)
        return other

    def companions(self, pattern: str) -> list[TraceFile]:
        """Find the files that match a glob pattern relative to this one's folder. Their problems count as its own."""
        found = []
        for path, relative in self._matches(pattern):
            if path.is_file() and (self.root is None or path.resolve().is_relative_to(self.root)):
                other = TraceFile.at(path, os.path.normpath(Path(self.name).parent / relative))
                other.root, other.problems, other.looked_for = self.root, self.problems, self.looked_for
                other._home = self._home / glob.escape(str(Path(relative).parent))
                found.append(other)
        self.looked_for[str(self._home / pattern)] = " ".join(other.stamp() for other in found)
        return found

    def stamp(self) -> str:
        """Return a value that changes whenever the file on disk does."""
        status = self.path.stat() if self.path else None
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}" if status else ""

    def beside(self, name: str) -> TraceFile | None:
        """Find the file at this path, relative to this one's folder."""
        return next(iter(self.companions(glob.escape(name))), None)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the content, decompressed."""
        with self.open_packed() as stream:
            yield open_decompressed(stream)

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        with self.open() as stream:
            yield io.TextIOWrapper(stream, json.detect_encoding(self.head), errors="surrogateescape")

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def sample(self) -> list[JsonObject]:
        """The first few JSON objects, to recognise the format by."""
        return [item.value for item in self._opening if isinstance(item, Record) and isinstance(item.value, dict)]

    def records(self) -> Iterator[Record]:
        """Yield each object of a JSON or JSON Lines file. A top-level array gives its items."""
        whole = "_opening" in vars(self) and len(self._opening) < _SAMPLE_RECORDS
        for item in self._opening if whole else self._parse():
            if isinstance(item, Unparsed):
                self._report(self._problem(item))
            elif isinstance(item.value, dict):
                yield item
            else:
                self.refuse("expected a JSON object", item.line)

    def first_problem(self) -> Problem | None:
        first = next((self._problem(item) for item in self._opening[:1] if isinstance(item, Unparsed)), None)
        return first or self.find_cut()

    def find_cut(self) -> Problem | None:
        """Return the problem of a file that is one document, of which only the start could be kept."""
        ends = (item for item in self._opening[1:2] if isinstance(item, Unparsed) and isinstance(item.error, CutShort))
        return next(map(self._problem, ends), None)

    def refuse(self, cause: str, line: int | None = None) -> None:
        self._report(Problem(self.name, cause, line))

    def notice(self, cause: str, line: int | None = None) -> None:
        self._report(Problem(self.name, cause, line, refused=False))

    def notice_once(self, cause: str, line: int | None = None) -> None:
        if all(problem.cause != cause for problem in self.problems):
            self.notice(cause, line)

    @contextmanager
    def reading(self, line: int | None, place: str = "") -> Iterator[None]:
        """Report a record that cannot be read, and let the reader go on to the next."""
        try:
            yield
        except (Refusal, *MISSHAPEN) as error:
            self.refuse(f"{place}: {describe(error)}" if place else describe(error), line)

    def _matches(self, pattern: str) -> list[tuple[Path, str]]:
        if self.path is None or Path(pattern).is_absolute() or "\0" in pattern:
            return []
        names = glob.glob(pattern, root_dir=self.path.parent, recursive=True)  # noqa: PTH207
        return [(self.path.parent / name, name) for name in sorted(names)]

    def _report(self, problem: Problem) -> None:
        if len(self.problems) < limits.LISTED_PROBLEMS:
            self.problems.append(problem)
        elif len(self.problems) == limits.LISTED_PROBLEMS:
            self.problems.append(Problem(self.name, "has more problems, not listed"))

    def _problem(self, item: Unparsed) -> Problem:
        if item.error is None:
            return Problem(self.name, "skipped the half-written last line", item.line, refused=False)
        return Problem(self.name, describe(item.error), item.line)

    @cached_property
    def _opening(self) -> list[Record | Unparsed]:
        return list(islice(self._parse(), _SAMPLE_RECORDS))

    def _parse(self) -> Iterator[Record | Unparsed]:
        line = 0
        with self.open_text() as stream:
            try:
                for item in parse(stream):
                    line = item.line
                    yield item
            except (*UNREADABLE, UnicodeError) as error:
                # What came before the damage is still worth having.
                yield Unparsed(error, line + 1)


def describe(error: BaseException) -> str:
    """Say what went wrong in words for the user, who cannot act on Python's own."""
    match error:
        case Refusal():
            return str(error)
        case Unreadable():
            return f"cannot be read ({error})"
        case json.JSONDecodeError():
            fault = next((words for sign, words in _JSON_FAULTS.items() if sign in error.msg), "something is wrong")
            return f"not valid JSON ({fault} at column {error.colno})"
        case UnicodeError():
            return "not UTF-8 text; save the file as UTF-8"
        case RecursionError():
            return limits.TOO_DEEP
        case MemoryError():
            return "too large for this machine's memory"
        case KeyError():
            return f"the field {error} is missing"
        case OSError(strerror=str(reason)):
            return f"cannot be read ({reason})"
    return (
        "cannot be read (it is damaged or cut short)"
        if isinstance(error, UNREADABLE)
        else "a field has the wrong type or shape"
    )
