"""Where replies repeat a value from a tool or a document: before it was replaced, or, as a stale use, after."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from bloatscope.analysis.facts.lazy import lazy
from bloatscope.analysis.facts.model import StaleUse
from bloatscope.analysis.facts.naming import ToolKind, action_of, stands_alone, stem_all, words
from bloatscope.analysis.facts.speech import cues
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.analysis.facts.values.lexicon import FUNCTION_WORDS
from bloatscope.analysis.facts.values.model import CONTACTS, MONEY, WORDS, Value, ValueKind, same
from bloatscope.analysis.facts.values.scanner import lowered, scan
from bloatscope.text.fields import leaves
from bloatscope.text.marks import Mark
from bloatscope.text.terms import Terms
from ingest.model import Kind, Role

_SPEAKING = (Kind.TEXT, Kind.TOOL_CALL, Kind.TOOL_RESULT)
_MOST_BLOCKS = 150
"""How far from a value its repeats are looked for."""
_LONGEST_VALUE = 80
_REACH = 300
_PREDICATE = re.compile(r"(?:\b(?:is|are|still|currently|remains|shows?(?: as)?)|'s|:)[ *\"'`]+$")
_SENTENCE_BREAK = re.compile(r"[.!?]\s|\n|\\n")


class ValuePattern:
    """A value, to be found in any spelling."""

    def __init__(self, reading: Reading) -> None:
        self.text = lowered(reading.value or reading.text)
        found = scan(reading.value or reading.text) if any(map(str.isdigit, self.text)) else []
        whole = len(found) == 1 and found[0].end - found[0].start >= len(self.text) - 1
        self.value: Value | None = (
            found[0].value if whole and found[0].value.sort not in (*WORDS, ValueKind.CODE) else None
        )
        self.name = reading.text[:1].isupper() and not reading.text.isupper()
        self.clue = self._clue()

    def _clue(self) -> str:
        """What every spelling holds: cheap to look for."""
        if self.value and self.value.sort is ValueKind.NUMBER:
            return str(int(self.value.parts))[-3:]
        if self.value and self.value.sort is ValueKind.DATE and self.value.parts.day:
            return str(self.value.parts.day)
        return self.text[-2:] if self.value and self.value.sort is ValueKind.PHONE else self.text

    @property
    def distinctive(self) -> bool:
        """Unlikely to be said of something else by chance."""
        if self.value is None:
            return len(self.text) >= 4 and (any(map(str.isdigit, self.text)) or " " in self.text)
        if self.value.sort is ValueKind.NUMBER:
            return bool(self.value.parts >= 100 or self.value.parts % 1 or self.value.units)
        return self.value.sort in (*CONTACTS, ValueKind.DATE, ValueKind.TIME)

    def places(self, text: str, lower: str) -> Iterator[tuple[int, int]]:
        at = lower.find(self.clue) if self.clue else -1
        while at >= 0:
            end = at + len(self.clue)
            if self.value and self.value.sort not in (ValueKind.ADDRESS, ValueKind.EMAIL):
                if not lower[end : end + 1].isdigit():
                    yield from self._respelt(text, at)
            elif stands_alone(lower, at, end):
                yield at, end
            at = lower.find(self.clue, end)

    def _respelt(self, text: str, at: int) -> Iterator[tuple[int, int]]:
        start = text.rfind(" ", 0, max(0, at - 14)) + 1 if at < 60 or " " in text[at - 60 : at - 14] else at - 14
        for first, last, value in scan(text[start : at + 24]):
            if value.sort is ValueKind.CODE and value.parts.isdigit():
                value = Value(ValueKind.NUMBER, float(value.parts))
            whole = value.sort in (ValueKind.DATE, ValueKind.TIME) or stands_alone(text, start + first, start + last)
            if first <= at - start < last and self.value and same(self.value, value) and whole:
                yield start + first, start + last


class RepeatFinder:
    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self._lower: dict[int, str] = {}

    def add_to(self, timelines: list[Timeline]) -> None:
        for timeline in timelines:
            for old, new in pairwise(timeline.readings) if timeline.label else ():
                if old.marks[0].end is not None and len(old.value or old.text) <= _LONGEST_VALUE:
                    self._follow(timeline, old, new)

    @lazy
    def _positions(self) -> list[int]:
        blocks = ((position, self.thread.blocks[position]) for position in self.thread.positions)
        return [position for position, block in blocks if block.kind in _SPEAKING and block.role is not Role.SYSTEM]

    def _follow(self, timeline: Timeline, old: Reading, new: Reading) -> None:
        sought = ValuePattern(old)
        own = {mark.position for reading in timeline.readings for mark in reading.marks}
        replaced_at, blocks = max(new.marks[0].position, old.marks[0].position), self.thread.blocks
        first, split = (bisect_right(self._positions, at) for at in (old.marks[0].position, replaced_at))
        first = max(first, split - _MOST_BLOCKS)
        later = self._positions[first : split + _MOST_BLOCKS]
        replies = [at for at in later if blocks[at].role is Role.ASSISTANT and sought.clue in self._lowered(at)]
        if not (replies := [at for at in replies if at not in own]):
            return
        others = (
            at
            for at in self._positions[max(0, first - _MOST_BLOCKS // 2) : split + _MOST_BLOCKS]
            if blocks[at].kind is Kind.TOOL_RESULT or (at > replaced_at and blocks[at].role is Role.USER)
            if at not in own and sought.clue in self._lowered(at)
        )
        unique = not any(any(sought.places(blocks[at].text, self._lowered(at))) for at in others)
        current = ValuePattern(timeline.readings[-1] if timeline.readings[-1].identity != old.identity else new)
        for position in replies:
            text, lower = blocks[position].text, self._lowered(position)
            called = blocks[position].kind is Kind.TOOL_CALL
            after = position >= replaced_at
            if (sought.text in current.text or any(current.places(text, lower))) if after else called:
                continue
            for start, end in dict.fromkeys(sought.places(text, lower)):
                tied = self._argument if called else self._said
                if not tied(timeline, sought, position, start, end, unique):
                    continue
                call = self.thread.ledger.carry.written_by.get(position)
                if not after:
                    old.marks.append(Mark(position, start, end))
                elif call and self._acts(sought, position, start, end, called):
                    old.stale_uses.append(StaleUse(call, Mark(position, start, end)))

    def _lowered(self, position: int) -> str:
        if position not in self._lower:
            self._lower[position] = lowered(self.thread.blocks[position].text)
        return self._lower[position]

    def _argument(
        self, timeline: Timeline, sought: ValuePattern, position: int, start: int, end: int, unique: bool
    ) -> bool:
        fields = self.thread.fields(position)
        for path, value in leaves(fields.value):
            stretch = fields.stretch(path)
            if stretch and stretch[0] <= start < stretch[1]:
                if len(str(value).split()) > len(sought.text.split()) + 6:
                    return self._said(timeline, sought, position, start, end, unique)
                named = not _stems(timeline.label).isdisjoint(_stems(" ".join(map(str, path))))
                owned = bool(timeline.record_id) and f'{timeline.record_id.lower()}"' in self._lowered(position)
                if (
                    timeline.record_id
                    and not owned
                    and _nearest_record(self._lowered(position), timeline.record_id.lower(), start, end)
                ):
                    return False
                return (named and owned) or (unique and (named or sought.distinctive))
        return False

    def _said(
        self, timeline: Timeline, sought: ValuePattern, position: int, start: int, end: int, unique: bool
    ) -> bool:
        lower = self._lowered(position)
        sentence = lower[start:end].join(_around(lower, start, end))
        named = not _stems(timeline.label).isdisjoint(_stems(sentence))
        nearest = _nearest_record(lower, timeline.record_id.lower(), start, end) if timeline.record_id else None
        if nearest is not None and nearest != timeline.record_id.lower():
            return False
        if sought.value and sought.value.sort is ValueKind.NUMBER and not sought.distinctive:
            priced = lower[start] in "$€£" or MONEY in sought.value.units
            return (named or (priced and unique)) and (unique or nearest is not None)
        if nearest is not None and (nearest in sentence or named or sought.distinctive):
            return unique or named or "status" in timeline.label or sought.distinctive
        return unique and (named or sought.distinctive or _predicated(lower, start))

    def _acts(self, sought: ValuePattern, position: int, start: int, end: int, called: bool) -> bool:
        """Looking an old value up, setting it again and calling an order "the pending one" rely on nothing stale."""
        lower = self._lowered(position)
        if called and action_of(self.thread.blocks[position].name or "") in (ToolKind.READ, ToolKind.UPDATE):
            return False
        if called and lower[start - 1] in '": ' and lower[end : end + 1] in '",}' and lower[start - 2] in ': ["':
            return not cues.PAST.search(lower[max(0, start - 25) : start].replace("_", " "))
        if (
            sought.text.replace(" ", "").replace("_", "").isalpha()
            and not sought.name
            and not _predicated(lower, start)
        ):
            return False
        looks_back = cues.LOOKING_BACK.search(lower, max(0, start - _REACH), start)
        return not (looks_back or cues.discusses(*_around(lower, start, end)))


def _predicated(lower: str, start: int) -> bool:
    return bool(_PREDICATE.search(lower, max(0, start - 20), start))


def _around(lower: str, start: int, end: int) -> tuple[str, str]:
    """The rest of its sentence, on either side."""
    lead = _SENTENCE_BREAK.split(lower[max(0, start - _REACH) : start])[-1]
    return lead, _SENTENCE_BREAK.split(lower[end : end + _REACH], 1)[0]


def _nearest_record(lower: str, owner: str, start: int, end: int) -> str | None:
    """The id, of the owner's length and make, that the text is speaking of at this place."""
    ids = re.compile(rf"(?<![\w#])[\w#-]{{{len(owner)}}}(?![\w-])")

    def alike(text: str) -> list[str]:
        return [
            found
            for found in ids.findall(text)
            if found == owner or (not found.isalpha() and any(map(str.isdigit, found)))
            if found.isdigit() == owner.isdigit() and found.count("-") == owner.count("-")
        ]

    before = lower[max(0, start - _REACH) : start]
    same_sentence = alike(_SENTENCE_BREAK.split(before)[-1])[-1:] or alike(
        _SENTENCE_BREAK.split(lower[end : end + 60])[0]
    )
    return next(iter(same_sentence or alike(before)[-1:]), None)


@lru_cache(maxsize=1024)
def _stems(text: str) -> Terms:
    return stem_all(word for word in words(text) if word.isalpha() and word not in FUNCTION_WORDS) - {
        "id",
        "max",
        "min",
    }
