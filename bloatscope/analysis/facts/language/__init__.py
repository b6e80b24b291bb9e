"""The language pass: values that people, the agent or a notice replaced in words, in any language.

A tiny network picks the passages that may replace a value. A larger one reads each with the passages that it may
contradict, and links the old value to the new.
"""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.analysis.facts.language.arguments import Arguments
from bloatscope.analysis.facts.language.decisions import decide
from bloatscope.analysis.facts.language.excerpts import Conversation
from bloatscope.analysis.facts.language.guards import Guards
from bloatscope.analysis.facts.language.keys import name_fact
from bloatscope.analysis.facts.language.model import load_model
from bloatscope.analysis.facts.language.tracking import Slot, SpokenValue, Tracker
from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.repeats import RepeatFinder
from bloatscope.analysis.facts.spellings import ValuePattern
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.analysis.facts.values.model import ValueKind
from bloatscope.text.marks import Mark
from ingest.model import Kind


def find_spoken_timelines(finder: RepeatFinder) -> list[Timeline]:
    model = load_model()
    conversation = Conversation(finder.thread, model.cut)
    if len(conversation.passages) < 2:
        return []
    arguments, searched = Arguments(finder.thread), dict[int, int]()
    slots = Tracker().follow(decide(conversation, model, Guards(finder, arguments)))
    return [
        Timeline(
            name_fact(arguments, slot[0].mentions[0], slot[1].mentions[0]),
            Origin.CORRECTION,
            list(_make_readings(finder, slot, searched)),
        )
        for slot in slots
    ]


def _make_readings(finder: RepeatFinder, slot: Slot, searched: dict[int, int]) -> Iterator[Reading]:
    """`searched` keeps for each value the position up to which its places belong to an earlier reading."""
    for value, following in zip(slot, [*slot[1:], None], strict=True):
        first = value.mentions[0]
        found = [mention.mark for mention in value.mentions]
        if following:
            after = first.passage.position if value.decision else searched.get(value.identity, -1)
            searched[value.identity] = until = following.mentions[0].passage.position
            found += _find_other_places(finder, value, after, until - 1)
        marks: dict[int, list[Mark]] = {}
        for mark in found:
            if not any(map(mark.overlaps, marks.setdefault(mark.position, []))):
                marks[mark.position].append(mark)
        ordered = [mark for position in (marks if value.decision else sorted(marks)) for mark in marks[position]]
        reading = Reading(first.text, value.identity, ordered)
        if change := value.decision:
            _, reading.known_at, reading.withdrawn_at, reading.certain = change
        yield reading


def _find_other_places(finder: RepeatFinder, value: SpokenValue, after: int, until: int) -> Iterator[Mark]:
    """Yield the value's places in messages where the reader found none. A small number is said of too many things."""
    first = value.mentions[0]
    sought, read = ValuePattern(first.text), {mention.passage.position for mention in value.mentions}
    if sought.distinctive or first.value is None or first.value.sort is not ValueKind.NUMBER:
        for search in (finder.asks, finder.replies):
            for position, places in search.find(sought, after, until):
                if position not in read and finder.thread.blocks[position].kind is Kind.TEXT:
                    yield from (Mark(position, *place) for place in places)
