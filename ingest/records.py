"""Streams the JSON values of a text: JSON Lines, a top-level array, or one document after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from msgspec import Struct

from ingest import limits
from ingest.errors import Refusal
from ingest.jsonio import DECODER, Json, loads

_CHUNK = 8 * limits.MB
# A value that the end of the buffer cuts short fails within a few characters of that end.
_LONGEST_TOKEN = 16
_FILLER = re.compile(r"[\s,]*")
_ARRAY = re.compile(r"\s*\[\s*([{\[\]]|$)")
_UNDECODED = re.compile("[\udc80-\udcff]")
BAD_JSON = (ValueError, RecursionError, MemoryError)


class Record(Struct, frozen=True):
    value: Json
    line: int


class Unparsed(Struct, frozen=True):
    error: BaseException | None
    """None for the half-written last line of a log."""
    line: int


def parse(stream: IO[str]) -> Iterator[Record | Unparsed]:
    opening, blank = "", 0
    while (opening := stream.readline(_CHUNK)).isspace():
        blank += opening.endswith("\n")
    if _ARRAY.match(opening) and not _is_whole_line(opening):
        yield from _Document(stream, opening, blank + 1).values()
        return
    if len(opening) == _CHUNK and not opening.endswith("\n"):
        opening += stream.readline(limits.RECORD_BYTES + 1 - _CHUNK)
    lines = chain([opening], iter(lambda: stream.readline(limits.RECORD_BYTES + 1), "")) if opening else iter(())
    if opening.lstrip().startswith("{") and len(opening) <= limits.RECORD_BYTES:
        first = list(parse_line(blank + 1, next(lines)))
        if isinstance(first[0], Record):
            yield from first
            blank += 1
        else:
            following = list(islice(lines, 2))
            # JSON Lines whose first line is broken, as opposed to one value spread over many lines.
            if not any(line.startswith("{") and _is_whole_line(line) for line in following):
                yield from _Document(stream, "".join([opening, *following]), blank + 1).values()
                return
            lines = chain([opening], following, lines)
    for number, line in enumerate(lines, blank + 1):
        if len(line) > limits.RECORD_BYTES:
            yield Unparsed(Refusal(limits.TOO_LARGE), number)
            while line and not line.endswith("\n"):
                line = stream.readline(_CHUNK)
        elif not line.isspace():
            yield from parse_line(number, line)


def parse_line(number: int, line: str | bytes) -> Iterator[Record | Unparsed]:
    try:
        value = loads(line)
    except BAD_JSON as error:
        cut_short = number > 1 and line.lstrip()[:1] in ("{", b"{") and line[-1:] not in ("\n", b"\n")
        yield Unparsed(None if cut_short else error, number)
    else:
        yield from (Record(item, number) for item in (value if isinstance(value, list) else [value]))


def _is_whole_line(text: str) -> bool:
    try:
        loads(text)
    except BAD_JSON:
        return False
    return True


class _Document:
    """Holds one value at a time, so an array of any length can be read."""

    def __init__(self, stream: IO[str], opening: str, line: int) -> None:
        self._stream, self._text, self._at, self._line = stream, opening, 0, line

    def values(self) -> Iterator[Record | Unparsed]:
        in_array = False
        while mark := self._next_mark():
            if mark == ("]" if in_array else "["):
                in_array = not in_array
                self._at += 1
                continue
            try:
                value, end = self._value()
            except (Refusal, *BAD_JSON) as error:
                ahead = self._text.count("\n", self._at, getattr(error, "pos", self._at))
                yield Unparsed(error, self._line + ahead)
                return
            if not self._text.isascii() and (stray := _UNDECODED.search(self._text, self._at, end)):
                yield Unparsed(UnicodeError(), self._line + self._text.count("\n", self._at, stray.start()))
            else:
                yield Record(value, self._line)
            self._advance(end)
        if in_array:
            yield Unparsed(Refusal("the file ends before its array is closed"), self._line)

    def _next_mark(self) -> str:
        while True:
            filler = _FILLER.match(self._text, self._at)
            self._advance(filler.end() if filler else self._at)
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def _value(self) -> tuple[Json, int]:
        while True:
            try:
                return DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _LONGEST_TOKEN
                if cut_short and len(self._text) - self._at > limits.RECORD_BYTES:
                    raise Refusal(limits.TOO_LARGE) from None
                if not (cut_short and self._read_on()):
                    raise

    def _read_on(self) -> bool:
        held = len(self._text) - self._at
        more = self._stream.read(min(max(_CHUNK, 3 * held), max(1, limits.RECORD_BYTES + 1 - held)))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
