"""A trace file as its readers see it: bytes or JSON records, and a place to report what is wrong."""

from __future__ import annotations

import gzip
import io
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec

from ingest.errors import Problem, Refusal
from ingest.jsonio import Json, JsonObject, loads

_GZIP_MAGIC = b"\x1f\x8b"
_SAMPLE_RECORDS = 25
_HEAD_BYTES = 4096
UNREADABLE = (OSError, EOFError, zlib.error)
# What a reader raises when a record is valid JSON in the wrong shape.
MISSHAPEN = (KeyError, IndexError, TypeError, AttributeError, ValueError, RecursionError)


class Record(msgspec.Struct, frozen=True):
    value: Json
    line: int


class TraceFile:
    def __init__(self, name: str, opener: Callable[[], IO[bytes]], path: Path | None = None) -> None:
        self.name = name
        self.path = path
        self.problems: list[Problem] = []
        self.looked_for: list[str] = []
        """The patterns that a reader gave to `companions`."""
        self._opener = opener

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> TraceFile:
        return cls(name or str(path), lambda: path.open("rb"), path)

    @classmethod
    def of(cls, name: str, content: bytes) -> TraceFile:
        return cls(name, lambda: io.BytesIO(content))

    def companions(self, pattern: str) -> list[TraceFile]:
        """The files that match a glob pattern in this one's folder. Their problems count as its own."""
        self.looked_for.append(pattern)
        if self.path is None:
            return []
        found = []
        for path in sorted(filter(Path.is_file, self.path.parent.glob(pattern))):
            name = os.path.normpath(Path(self.name).parent / path.relative_to(self.path.parent))
            found.append(TraceFile.at(path, name))
            found[-1].problems = self.problems
        return found

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        with self._opener() as stream:
            compressed = stream.read(2) == _GZIP_MAGIC
            stream.seek(0)
            yield gzip.GzipFile(fileobj=stream) if compressed else stream  # type: ignore[misc]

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
        records = islice(self._parse(), _SAMPLE_RECORDS)
        return [record.value for record in records if isinstance(record, Record) and isinstance(record.value, dict)]

    def records(self) -> Iterator[Record]:
        """Each object of a JSON or JSON Lines file; a top-level array gives its items."""
        for record in self._parse():
            if isinstance(record, Problem):
                self.problems.append(record)
            elif isinstance(record.value, dict):
                yield record
            else:
                self.refuse("expected a JSON object", record.line)

    def first_problem(self) -> Problem | None:
        return next((item for item in islice(self._parse(), 1) if isinstance(item, Problem)), None)

    def refuse(self, cause: str, line: int | None = None) -> None:
        self.problems.append(Problem(self.name, cause, line))

    def notice(self, cause: str, line: int | None = None) -> None:
        self.problems.append(Problem(self.name, cause, line, refused=False))

    @contextmanager
    def reading(self, line: int | None, place: str = "") -> Iterator[None]:
        """Report a record that cannot be read, and let the reader go on to the next."""
        try:
            yield
        except (Refusal, *MISSHAPEN) as error:
            self.refuse(f"{place}: {describe(error)}" if place else describe(error), line)

    def _parse(self) -> Iterator[Record | Problem]:
        with self.open_text() as stream:
            lines = ((number, line) for number, line in enumerate(stream, 1) if not line.isspace())
            opening = list(islice(lines, 3))
            if opening and _opens_a_document([line for _, line in opening]):
                yield from self._document
                return
            for source in (opening, lines):
                for number, line in source:
                    yield from self._line(number, line)

    def _line(self, number: int, line: str) -> Iterator[Record | Problem]:
        try:
            value = loads(line)
        except (ValueError, RecursionError) as error:
            if number > 1 and line.lstrip().startswith("{") and not line.endswith("\n"):
                yield Problem(self.name, "skipped the half-written last line", number, refused=False)
            else:
                yield Problem(self.name, describe(error), number)
        else:
            yield from (Record(item, number) for item in (value if isinstance(value, list) else [value]))

    @cached_property
    def _document(self) -> list[Record | Problem]:
        with self.open_text() as stream:
            text = stream.read()
        try:
            value = loads(text)
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, error.start) + 1 if isinstance(error, UnicodeEncodeError) else None
            return [Problem(self.name, describe(error), getattr(error, "lineno", line))]
        if not isinstance(value, list):
            return [Record(value, 1)]
        return [Record(item, line) for item, line in zip(value, _item_lines(text), strict=False)]


def _opens_a_document(lines: list[str]) -> bool:
    """One value spread over many lines, as opposed to JSON Lines whose first line is broken."""
    first = lines[0].strip()
    if not first.startswith(("{", "[")) or _is_json(first):
        return False
    return first.startswith("[") or not any(line.startswith("{") and _is_json(line) for line in lines[1:])


def _is_json(text: str) -> bool:
    try:
        loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _item_lines(text: str) -> Iterator[int]:
    """The line on which each item of a top-level array starts."""
    decoder, at, line = json.JSONDecoder(), text.index("[") + 1, 1
    counted = 0
    while True:
        while text[at] in ", \t\n":
            at += 1
        line += text.count("\n", counted, at)
        counted = at
        yield line
        at = decoder.raw_decode(text, at)[1]


def describe(error: BaseException) -> str:
    match error:
        case json.JSONDecodeError():
            return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        case UnicodeError():
            return "not UTF-8 text; save the file as UTF-8"
        case RecursionError():
            return "nested too deeply"
        case KeyError():
            return f"the field {error} is missing"
        case Refusal():
            return str(error)
        case OSError() | EOFError() | zlib.error():
            return f"cannot be read ({getattr(error, 'strerror', None) or error})"
    return f"a field has the wrong type or shape ({error})"
