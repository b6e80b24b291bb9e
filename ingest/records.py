"""Streams the JSON values of a text: JSON Lines, a top-level array, or one document after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

from msgspec import Struct

from ingest import limits
from ingest.errors import Refusal
from ingest.jsonio import DECODER, Json, loads

_CHUNK = 8 * limits.MB
# A value that the end of the buffer cuts short fails within a few characters of that end.
_LONGEST_TOKEN = 16
_DEEPEST_LIST = 3
_FILLER = re.compile(r"[\s,]*")
_ARRAY = re.compile(r"\s*\[\s*([{\[\]]|$)")
_UNDECODED = re.compile("[\udc80-\udcff]")
_LAST_TOKEN = re.compile(r"[\w.+\\-]*\s*")
_COLON = re.compile(r"\s*:\s*")
BAD_JSON = (ValueError, RecursionError, MemoryError)


class CutShort(Refusal):
    """A document ends too early, and the whole records before its end were kept."""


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


def _skip_filler(text: str, at: int) -> int:
    return filler.end() if (filler := _FILLER.match(text, at)) else at


def _read_start(text: str, at: int, depth: int) -> tuple[Json, int]:
    """Read an unfinished object or list as far as its records are whole. Return None if it has none, and the end."""
    if text.startswith("[", at):
        items: list[Json] = []
        at += 1
        with suppress(ValueError):
            while True:
                item, at = DECODER.raw_decode(text, _skip_filler(text, at))
                items.append(item)
        return items if items and isinstance(items[0], dict) else None, at
    if not (depth and text.startswith("{", at)):
        return None, at
    whole: dict[str, Json] = {}
    key, at = None, at + 1
    with suppress(ValueError):
        while True:
            key = None
            name, at = DECODER.raw_decode(text, _skip_filler(text, at))
            if not (colon := _COLON.match(text, at)):
                break
            key, at = name, colon.end()
            whole[key], at = DECODER.raw_decode(text, at)
    # Half of a request would pass for a call with a shorter input.
    if key is not None and key != "request":
        rest, at = _read_start(text, at, depth - 1)
        if rest:
            return whole | {key: rest}, at
    return whole if any(isinstance(value, list) and value for value in whole.values()) else None, at


class _Document:
    """Holds one value at a time, so an array of any length can be read."""

    def __init__(self, stream: IO[str], opening: str, line: int) -> None:
        self._stream, self._text, self._at, self._line = stream, opening, 0, line

    def values(self) -> Iterator[Record | Unparsed]:
        in_array, is_first = False, True
        while mark := self._next_mark():
            if mark == ("]" if in_array else "["):
                in_array = not in_array
                self._at += 1
                continue
            try:
                value, end = self._value()
            except (Refusal, *BAD_JSON) as error:
                ahead = self._text.count("\n", self._at, getattr(error, "pos", self._at))
                if is_first and not in_array and (kept := self._keep_whole_records(error)):
                    yield Record(kept, self._line)
                    error = CutShort("the file is cut short; only the whole records before this point can be read")
                yield Unparsed(error, self._line + ahead)
                return
            is_first = False
            if not self._text.isascii() and (stray := _UNDECODED.search(self._text, self._at, end)):
                yield Unparsed(UnicodeError(), self._line + self._text.count("\n", self._at, stray.start()))
            else:
                yield Record(value, self._line)
            self._advance(end)
        if in_array:
            yield Unparsed(Refusal("the file ends before its array is closed"), self._line)

    def _keep_whole_records(self, error: BaseException) -> Json:
        """Return the start of a document that ends inside a list of records, or None for any other fault."""
        if not isinstance(error, json.JSONDecodeError):
            return None
        if not (error.msg.startswith("Unterminated") or _LAST_TOKEN.fullmatch(self._text, error.pos)):
            return None
        kept, end = _read_start(self._text, self._at, _DEEPEST_LIST)
        return None if _UNDECODED.search(self._text, self._at, end) else kept

    def _next_mark(self) -> str:
        while True:
            self._advance(_skip_filler(self._text, self._at))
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
