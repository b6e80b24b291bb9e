"""Finds where tools were given, or gave back, a value that a person replaced, and where the agent then acted on it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator

from bloatscope.analysis.facts.model import StaleUse
from bloatscope.analysis.facts.naming import (
    ToolKind,
    classify_tool,
    make_wordset,
    spell_out,
    split_name,
    stem_all,
    undoes,
)
from bloatscope.analysis.facts.repeats import RepeatFinder
from bloatscope.analysis.facts.spellings import ValuePattern
from bloatscope.analysis.facts.tense import PAST, find_sentence, is_discussed
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.analysis.facts.values.model import CONTACTS, ValueKind
from bloatscope.text.fields import Stretch, walk_leaves
from bloatscope.text.marks import Mark
from ingest.model import Kind

_TURNS_FOR_A_PLAIN_VALUE = 3
_OTHER_PURPOSES = make_wordset("billing invoice sender from origin previous old history pickup")
_WORDS_AROUND_A_VALUE = 4
_SMALL = 10


def add_uses(finder: RepeatFinder, timeline: Timeline) -> None:
    readings, returns = timeline.readings, timeline.find_returns()
    arrivals = [reading.marks[0].position for reading in readings]
    since: dict[object, int] = {}
    for index, old in enumerate(readings[:-1]):
        sought, replaced_at = ValuePattern(old.text), arrivals[index + 1]
        old.marks += _find_copies(finder, timeline.key, sought, old, since.get(old.identity, -1), replaced_at)
        since[old.identity] = replaced_at
        if not readings[index + 1].certain:
            continue
        # Once the user says the old value again, the agent may be right to use it.
        ends = [arrivals[returns[index]] if index in returns else len(finder.thread.blocks)]
        ends += [at for at, _ in [next(finder.asks.find(sought, replaced_at, ends[0]), (ends[0], None))]]
        if not sought.distinctive and not sought.name:
            soon = bisect_right(finder.asks.positions, replaced_at) + _TURNS_FOR_A_PLAIN_VALUE
            ends += finder.asks.positions[soon : soon + 1]
        for position, places in finder.replies.find(sought, replaced_at, min(ends)):
            current = readings[max(index + 1, bisect_right(arrivals, position) - 1)]
            if any(
                not _lies_in(place, places) for place in finder.replies.find_in(ValuePattern(current.text), position)
            ):
                continue
            call = finder.thread.ledger.lifetimes.written_by.get(position)
            if call and sought.text not in current.text.lower().split():
                acts = (place for place in places if _acts_on(finder, timeline.key, sought, old, position, place))
                old.stale_uses += [StaleUse(call, Mark(position, *place)) for place in acts]


def _lies_in(place: Stretch, others: list[Stretch]) -> bool:
    return any(start <= place[0] and place[1] <= end for start, end in others)


def _find_copies(
    finder: RepeatFinder, key: str, sought: ValuePattern, old: Reading, after: int, until: int
) -> Iterator[Mark]:
    """Yield the value's places in arguments and results. Any but a contact detail must have come from the talk."""
    contact = sought.value is not None and sought.value.sort in CONTACTS
    if not contact and not sought.distinctive and not sought.name:
        return
    thread, marked = finder.thread, {mark.position for mark in old.marks}
    found = [*finder.replies.find(sought, after if contact else old.marks[0].position, until)]
    found += finder.results.find(sought, after, until) if contact else ()
    for position, places in found:
        if thread.blocks[position].kind is not Kind.TEXT and position not in marked:
            for place in places:
                field = _find_field(finder, position, place)
                if (contact or field) and not _is_for_another_purpose(field, key):
                    yield Mark(position, *place)


def _find_field(finder: RepeatFinder, position: int, place: Stretch) -> str:
    """Return the name of the field whose value this is, or nothing if it stands in a longer text."""
    fields = finder.thread.fields(position)
    for path, value in walk_leaves(fields.value):
        if (stretch := fields.stretch(path)) and stretch[0] <= place[0] < stretch[1]:
            alone = len(str(value).split()) <= len(fields.text[slice(*place)].split()) + _WORDS_AROUND_A_VALUE
            return spell_out(*(step for step in path if isinstance(step, str))) if alone else ""
    return ""


def _is_for_another_purpose(field: str, key: str) -> bool:
    return bool(_OTHER_PURPOSES.intersection(field.split()).difference(key.split()))


def _acts_on(finder: RepeatFinder, key: str, sought: ValuePattern, old: Reading, position: int, place: Stretch) -> bool:
    block, lower = finder.thread.blocks[position], finder.replies.lower(position)
    if block.kind is Kind.TEXT:
        return not is_discussed(lower, *place)
    field = _find_field(finder, position, place)
    if undoes(block.name or "") or undoes(field) or PAST.search(field):
        return False
    if sought.value and sought.value.sort in CONTACTS and _is_for_another_purpose(field, key):
        return False
    if not field or field in ("command", "cmd"):
        return classify_tool(block.name or "") is not ToolKind.READ and not is_discussed(lower, *place)
    if sought.value and sought.value.sort is ValueKind.NUMBER and sought.value.parts < _SMALL:
        # A small bare number may be anything, unless the field is named for it.
        first = old.marks[0]
        said = " ".join(find_sentence(finder.thread.blocks[first.position].text, first.start, first.end or 0))
        return not stem_all(field.split()).isdisjoint(stem_all(split_name(f"{key} {said}")))
    return True
