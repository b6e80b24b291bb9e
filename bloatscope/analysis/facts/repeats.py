"""Finds where replies repeat a value from a tool or a document: before it was replaced or, as a stale use, after."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import lru_cache

from bloatscope.analysis.facts.model import StaleUse
from bloatscope.analysis.facts.naming import ToolKind, classify_tool, split_name, stem_all
from bloatscope.analysis.facts.spellings import BlockSearch, ValuePattern
from bloatscope.analysis.facts.tense import LOOKING_BACK, PAST, SENTENCE_BREAK, find_sentence, is_discussed
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.analysis.facts.values.lexicon import FUNCTION_WORDS
from bloatscope.analysis.facts.values.model import MONEY, ValueKind
from bloatscope.text.fields import walk_leaves
from bloatscope.text.marks import Mark
from bloatscope.text.terms import Terms
from ingest.model import Kind, Role

_LONGEST_VALUE = 80
_REACH = 300
_PREDICATE = re.compile(r"(?:\b(?:is|are|still|currently|remains|shows?(?: as)?)|'s|:)[ *\"'`]+$")


class RepeatFinder:
    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self.replies, self.results, self.asks = (
            BlockSearch(thread, role) for role in (Role.ASSISTANT, Role.TOOL, Role.USER)
        )

    def add_to(self, timelines: list[Timeline]) -> None:
        for timeline in (timeline for timeline in timelines if timeline.label):
            own = {mark.position for reading in timeline.readings for mark in reading.marks}
            arrivals = [reading.marks[0].position for reading in timeline.readings]
            elsewhere: dict[str, int] = {}
            returns = timeline.find_returns()
            for index, old in enumerate(timeline.readings[:-1]):
                if old.marks[0].end is not None and len(old.value or old.text) <= _LONGEST_VALUE:
                    until = arrivals[returns[index]] if index in returns else None
                    self._follow(timeline, index, arrivals, until, own, elsewhere)

    def _follow(
        self,
        timeline: Timeline,
        index: int,
        arrivals: list[int],
        until: int | None,
        own: set[int],
        elsewhere: dict[str, int],
    ) -> None:
        """Mark one value's repeats. `elsewhere` keeps the first result that holds each value for another fact."""
        old, blocks = timeline.readings[index], self.thread.blocks
        sought, replaced_at = _make_pattern(old), max(arrivals[index : index + 2])
        for position, places in self.replies.find(sought, arrivals[index], until):
            called, after = blocks[position].kind is Kind.TOOL_CALL, position >= replaced_at
            current = _make_pattern(timeline.readings[max(index + 1, bisect_right(arrivals, position) - 1)])
            if position in own or (
                (sought.text in current.text or self.replies.find_in(current, position)) if after else called
            ):
                continue
            if sought.text not in elsewhere:
                others = (at for at, _ in self.results.find(sought, -1) if at not in own)
                elsewhere[sought.text] = next(others, len(blocks))
            unique = elsewhere[sought.text] > position and not any(self.asks.find(sought, replaced_at, position))
            call = self.thread.ledger.lifetimes.written_by.get(position)
            for start, end in places:
                ties = self._ties_argument if called else self._ties_words
                if not ties(timeline, sought, position, start, end, unique):
                    continue
                if not after:
                    old.marks.append(Mark(position, start, end))
                elif call and self._acts_on(sought, position, start, end, called):
                    old.stale_uses.append(StaleUse(call, Mark(position, start, end)))

    def _ties_argument(
        self, timeline: Timeline, sought: ValuePattern, position: int, start: int, end: int, unique: bool
    ) -> bool:
        fields = self.thread.fields(position)
        for path, value in walk_leaves(fields.value):
            stretch = fields.stretch(path)
            if stretch and stretch[0] <= start < stretch[1]:
                if len(str(value).split()) > len(sought.text.split()) + 6:
                    return self._ties_words(timeline, sought, position, start, end, unique)
                named = not _stem_text(timeline.label).isdisjoint(_stem_text(" ".join(map(str, path))))
                owned = bool(timeline.record_id) and f'{timeline.record_id.lower()}"' in self.replies.lower(position)
                if (
                    timeline.record_id
                    and not owned
                    and _find_nearest_record(self.replies.lower(position), timeline.record_id.lower(), start, end)
                ):
                    return False
                return (named and owned) or (unique and (named or sought.distinctive))
        return False

    def _ties_words(
        self, timeline: Timeline, sought: ValuePattern, position: int, start: int, end: int, unique: bool
    ) -> bool:
        lower = self.replies.lower(position)
        sentence = lower[start:end].join(find_sentence(lower, start, end))
        named = not _stem_text(timeline.label).isdisjoint(_stem_text(sentence))
        nearest = _find_nearest_record(lower, timeline.record_id.lower(), start, end) if timeline.record_id else None
        if nearest is not None and nearest != timeline.record_id.lower():
            return False
        if sought.value and sought.value.sort is ValueKind.NUMBER and not sought.distinctive:
            priced = lower[start] in "$€£" or MONEY in sought.value.units
            return (named or (priced and unique)) and (unique or nearest is not None)
        if nearest is not None and (nearest in sentence or named or sought.distinctive):
            return unique or named or "status" in timeline.label or sought.distinctive
        return unique and (named or sought.distinctive or _is_predicated(lower, start))

    def _acts_on(self, sought: ValuePattern, position: int, start: int, end: int, called: bool) -> bool:
        """Tell whether the reply relies on the value, and does not just look it up, set it again or describe by it."""
        lower = self.replies.lower(position)
        if called and classify_tool(self.thread.blocks[position].name or "") in (ToolKind.READ, ToolKind.UPDATE):
            return False
        if called and lower[start - 1] in '": ' and lower[end : end + 1] in '",}' and lower[start - 2] in ': ["':
            return not PAST.search(lower[max(0, start - 25) : start].replace("_", " "))
        if (
            sought.text.replace(" ", "").replace("_", "").isalpha()
            and not sought.name
            and not _is_predicated(lower, start)
        ):
            return False
        looks_back = LOOKING_BACK.search(lower, max(0, start - _REACH), start)
        return not (looks_back or is_discussed(lower, start, end))


def _make_pattern(reading: Reading) -> ValuePattern:
    return ValuePattern(reading.value or reading.text)


def _is_predicated(lower: str, start: int) -> bool:
    return bool(_PREDICATE.search(lower, max(0, start - 20), start))


def _find_nearest_record(lower: str, owner: str, start: int, end: int) -> str | None:
    """Return the id, of the same length and shape as the owner's, that the text speaks of at this place."""
    ids = re.compile(rf"(?<![\w#])[\w#-]{{{len(owner)}}}(?![\w-])")

    def alike(text: str) -> list[str]:
        return [
            found
            for found in ids.findall(text)
            if found == owner or (not found.isalpha() and any(map(str.isdigit, found)))
            if found.isdigit() == owner.isdigit() and found.count("-") == owner.count("-")
        ]

    before = lower[max(0, start - _REACH) : start]
    same_sentence = alike(SENTENCE_BREAK.split(before)[-1])[-1:] or alike(
        SENTENCE_BREAK.split(lower[end : end + 60])[0]
    )
    return next(iter(same_sentence or alike(before)[-1:]), None)


@lru_cache(maxsize=1024)
def _stem_text(text: str) -> Terms:
    return stem_all(word for word in split_name(text) if word.isalpha() and word not in FUNCTION_WORDS) - {
        "id",
        "max",
        "min",
    }
