"""Cuts a large JSON Lines file into shards of whole runs, which read the same apart as together."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Protocol

from ingest import limits
from ingest.files import TraceFile
from ingest.jsonio import Json
from ingest.linking import LinkedGroups
from ingest.records import Record, Unparsed, parse_line

Line = tuple[int, int, int]
"""Number, offset and length."""
Key = str | None
_BUFFER = limits.MB


class Splitter(Protocol):
    """Tells which runs a line has parts of, at far less cost than reading it."""

    def keys(self, line: bytes) -> Iterable[tuple[Key, ...]]:
        """Lists, for each part, the ids that tie it to others. None ties together all that have no id."""

    @staticmethod
    def narrowed(record: Json, keys: frozenset[Key]) -> Json:
        """Returns the record without its parts of other runs."""


class Shard(TraceFile):
    """Some lines of a file, under their own numbers."""

    def __init__(self, whole: TraceFile, lines: list[Line], narrowing: dict[int, Callable[[Json], Json]]) -> None:
        """`narrowing` is by line number, for the lines that other shards have a part of."""
        super().__init__(whole.name, whole.open_packed)
        self.origin = whole.origin
        self._lines, self._narrowing = lines, narrowing

    @property
    def size(self) -> int:
        return sum(length for _, _, length in self._lines)

    def detached(self) -> Shard:
        """Returns a copy with its lines in memory, for a machine that cannot see the file."""
        content, lines = bytearray(), []
        for number, line in self._read():
            lines.append((number, len(content), len(line)))
            content += line
        copy = Shard(self, lines, self._narrowing)
        copy.open_packed = partial(io.BytesIO, bytes(content))
        return copy

    def find_cut(self) -> None:
        """Only a file that is one document can be cut short."""

    def _read(self) -> Iterator[tuple[int, bytes]]:
        with self.open_packed() as stream:
            for number, offset, length in self._lines:
                stream.seek(offset)
                yield number, stream.read(length)

    def _parse(self) -> Iterator[Record | Unparsed]:
        for number, line in self._read():
            for item in parse_line(number, line):
                if number in self._narrowing and isinstance(item, Record):
                    item = Record(self._narrowing[number](item.value), number)
                yield item


def has_lines(file: TraceFile) -> bool:
    """Tells whether it is UTF-8 JSON Lines, as opposed to one document."""
    if not json.detect_encoding(file.head).startswith("utf-8"):
        return False
    with file.open() as stream:
        opening = [stream.readline(limits.RECORD_BYTES) for _ in range(3)]
    return any(line.startswith(b"{") and isinstance(next(parse_line(1, line)), Record) for line in opening[1:])


def cut_shards(file: TraceFile, splitter: Splitter, size: int) -> Iterator[Shard]:
    """Cuts an uncompressed file into shards of about this many bytes, unless one run is larger."""
    groups = LinkedGroups[Key]()
    found: list[tuple[Line, list[Key]]] = []
    with file.open_packed() as stream:
        for line, content in _read_lines(file, stream):
            # A line that belongs to no run goes with the one before it.
            keys = list(dict.fromkeys(map(groups.tie, splitter.keys(content))))
            found.append((line, keys or (found[-1][1][:1] if found else [None])))
    lines_of: dict[Key, set[Line]] = {}
    mixed = set()
    for line, keys in found:
        roots = dict.fromkeys(map(groups.find_root, keys))
        if len(roots) > 1:
            mixed.add(line)
        for root in roots:
            lines_of.setdefault(root, set()).add(line)
    members = groups.list_members()
    lines: set[Line] = set()
    wanted: list[Key] = []
    filled = 0
    for place, (root, own) in enumerate(lines_of.items(), 1):
        filled += sum(length for _, _, length in own - lines)
        lines |= own
        wanted += members[root]
        if filled >= size or place == len(lines_of):
            narrowed = partial(splitter.narrowed, keys=frozenset(wanted))
            yield Shard(file, sorted(lines), {number: narrowed for number, _, _ in lines & mixed})
            lines, wanted, filled = set(), [], 0


def _read_lines(file: TraceFile, packed: IO[bytes]) -> Iterator[tuple[Line, bytes]]:
    stream = io.BufferedReader(packed, _BUFFER)  # type: ignore[type-var]
    offset = len(stream.read(3)) if file.head.startswith(b"\xef\xbb\xbf") else 0
    for number, content in enumerate(iter(partial(stream.readline, limits.RECORD_BYTES + 1), b""), 1):
        if len(content) > limits.RECORD_BYTES:
            file.refuse(limits.TOO_LARGE, number)
            while content and not content.endswith(b"\n"):
                offset += len(content)
                content = stream.readline(_BUFFER)
        elif not content.isspace():
            yield (number, offset, len(content)), content
        offset += len(content)
