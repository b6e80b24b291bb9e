"""Finds a value in a thread's blocks, in any of its spellings."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from bloatscope.analysis.facts.naming import stands_alone
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.values.model import CONTACTS, WORDS, Value, ValueKind, are_same
from bloatscope.analysis.facts.values.scanner import scan, to_lower
from bloatscope.text.fields import Stretch
from ingest.model import Kind, Role

# A number is known by its last three digits, which no thousands separator parts, without leading zeros.
_TOKEN = re.compile(r"[a-z]+|(?:[1-9]\d{0,2}|0)(?!\d)|[^\x00-\x7f]")
_BLOCKS_READ_DIRECTLY = 400


class ValuePattern:
    def __init__(self, text: str) -> None:
        self.text = to_lower(text)
        found = scan(text) if any(map(str.isdigit, text)) else []
        whole = len(found) == 1 and found[0].end - found[0].start >= len(text) - 1
        self.value = found[0].value if whole and found[0].value.sort not in (*WORDS, ValueKind.CODE) else None
        self.name = text[:1].isupper() and not text.isupper()
        self.clue = self._choose_clue()
        """What every spelling holds, and is cheap to look for."""

    def _choose_clue(self) -> str:
        sort = self.value and self.value.sort
        if self.value and sort is ValueKind.NUMBER:
            return str(int(self.value.parts))[-3:]
        if self.value and sort is ValueKind.DATE and self.value.parts.day:
            return str(self.value.parts.day)
        if sort is ValueKind.ADDRESS:
            return self.text.split(",")[0] if self.text[0].isdigit() else self.text
        return re.findall(r"\d+", self.text)[-1][-3:] if sort is ValueKind.PHONE else self.text

    @property
    def distinctive(self) -> bool:
        """The value is unlikely to be said of something else by chance."""
        if self.value is None:
            return len(self.text) >= 4 and (any(map(str.isdigit, self.text)) or " " in self.text)
        if self.value.sort is ValueKind.NUMBER:
            return bool(self.value.parts >= 100 or self.value.parts % 1 or self.value.units)
        return self.value.sort in (*CONTACTS, ValueKind.DATE, ValueKind.TIME)

    def find(self, text: str, lower: str) -> Iterator[Stretch]:
        at = lower.find(self.clue) if self.clue else -1
        while at >= 0:
            end = at + len(self.clue)
            if self.value and self.value.sort not in (ValueKind.ADDRESS, ValueKind.EMAIL):
                if not lower[end : end + 1].isdigit():
                    yield from self._find_respelt(text, at)
            elif stands_alone(lower, at, end):
                yield at, at + len(self.text) if lower.startswith(self.text, at) else end
            at = lower.find(self.clue, end)

    def _find_respelt(self, text: str, at: int) -> Iterator[Stretch]:
        start = text.rfind(" ", 0, max(0, at - 14)) + 1 if at < 60 or " " in text[at - 60 : at - 14] else at - 14
        for first, last, value in scan(text[start : at + 24]):
            if value.sort is ValueKind.CODE and value.parts.isdigit():
                value = Value(ValueKind.NUMBER, float(value.parts))
            whole = value.sort in (ValueKind.DATE, ValueKind.TIME) or stands_alone(text, start + first, start + last)
            if first <= at - start < last and self.value and are_same(self.value, value) and whole:
                yield start + first, start + last


class BlockSearch:
    """Searches one role's blocks. It builds an index once it has been asked often, so a long run stays linear."""

    def __init__(self, thread: Thread, role: Role) -> None:
        self._blocks = blocks = thread.blocks
        kinds = (Kind.TOOL_RESULT,) if role is Role.TOOL else (Kind.TEXT, Kind.TOOL_CALL)
        self.positions = [
            at for at in thread.positions if blocks[at].kind in kinds and role in (Role.TOOL, blocks[at].role)
        ]
        self._lower: dict[int, str] = {}
        self._read = 0

    def lower(self, position: int) -> str:
        if position not in self._lower:
            self._lower[position] = to_lower(self._blocks[position].text)
        return self._lower[position]

    def find_in(self, pattern: ValuePattern, position: int) -> list[Stretch]:
        return list(dict.fromkeys(pattern.find(self._blocks[position].text, self.lower(position))))

    def find(self, pattern: ValuePattern, after: int, until: int | None = None) -> Iterator[tuple[int, list[Stretch]]]:
        """Yield each position after `after`, up to `until`, that holds the value, with its places there."""
        positions = self.positions
        if self._read > _BLOCKS_READ_DIRECTLY + 20 * len(positions):
            tokens = _TOKEN.findall(pattern.clue)
            positions = min((self._index.get(token, []) for token in tokens), key=len, default=positions)
        end = len(positions) if until is None else bisect_right(positions, until)
        for index in range(bisect_right(positions, after), end):
            self._read += 1
            if pattern.clue in self.lower(at := positions[index]) and (found := self.find_in(pattern, at)):
                yield at, found

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for position in self.positions:
            for token in set(_TOKEN.findall(self.lower(position).replace("\\n", " "))):
                index[token].append(position)
        return index
