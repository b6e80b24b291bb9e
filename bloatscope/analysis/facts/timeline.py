"""Holds the values that one thing had in turn, and makes facts of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from bloatscope.analysis.facts.model import Cause, Fact, Origin, StaleUse
from bloatscope.analysis.facts.thread import Thread
from bloatscope.text.marks import Mark
from bloatscope.tokens.ledger import Ledger
from ingest.jsonio import digest
from ingest.model import Kind, Role

_LONGEST_SHOWN = 160
_PLACES_RECALLED = 20


@dataclass(slots=True)
class Reading:
    text: str
    identity: object
    """Equal for two spellings of one value."""
    marks: list[Mark]
    """Where it stands. The first is where it arrived."""
    stale_uses: list[StaleUse] = field(default_factory=list)
    value: str = ""
    """The part of `text` that a reply would quote, if not all of it."""
    known_at: int = 0
    """The call whose input settled that this value had taken over, if that came after its arrival."""
    withdrawn_at: int | None = None
    """The call whose input showed that the change to this value was refused."""
    certain: bool = True
    """False where the change to this value is too doubtful for a use of the one before it to be an incident."""


@dataclass(slots=True)
class Timeline:
    key: str
    origin: Origin
    readings: list[Reading] = field(default_factory=list)
    label: str = ""
    """The field's own name. Without one, replies are not searched for the value."""
    owner: str = ""
    """The id of the record, or the name of the file."""
    model_found: bool = False

    @property
    def record_id(self) -> str:
        return self.owner if self.origin is Origin.RECORD else ""

    def find_returns(self) -> dict[int, int]:
        """Map the index of each value that was later changed back to the index of its return."""
        returns: dict[int, int] = {}
        last_seen: dict[object, int] = {}
        for index, reading in enumerate(self.readings):
            if reading.identity in last_seen:
                returns[last_seen[reading.identity]] = index
            last_seen[reading.identity] = index
        return returns

    def state(self, text: str, identity: object, mark: Mark) -> None:
        if self.readings and self.readings[-1].identity == identity:
            self.readings[-1].marks.append(mark)
        else:
            self.readings.append(Reading(text, identity, [mark]))


def make_facts(timeline: Timeline, thread: Thread) -> Iterator[Fact]:
    """Yield a fact for each replaced value that some call was sent together with its replacement."""
    ledger = thread.ledger
    readings, carry, blocks = timeline.readings, ledger.lifetimes, ledger.run.blocks
    arrivals = [carry.first_sent(reading.marks[0].position) for reading in readings]
    comes_back = timeline.find_returns()
    places: dict[object, list[Mark]] = {}
    for index, (old, new) in enumerate(pairwise(readings)):
        # A value that comes back again and again would otherwise list all its earlier places each time.
        earlier = places.get(old.identity, [])
        marks = [*(earlier[-_PLACES_RECALLED:] if index in comes_back else earlier), *old.marks]
        earlier += old.marks
        places[old.identity] = earlier
        # An old version of a document may be fetched after the new one.
        call = arrivals[index + 1] and max(arrivals[index + 1] or 0, arrivals[index] or 0)
        back = arrivals[comes_back[index]] if index in comes_back else None
        back = min(filter(None, (back, new.withdrawn_at)), default=None)
        if call is None or (back is not None and back <= call):
            continue
        if held := {mark for mark in marks if (carry.last_sent(mark.position) or 0) >= call}:
            first, arrival = old.marks[0], new.marks[0]
            uses = (use for use in old.stale_uses if use.call >= call and (not back or use.call < back))
            yield Fact(
                id=digest(blocks[first.position].key, str(first.start), blocks[arrival.position].key)[:16],
                key=timeline.key,
                old=_shorten(old.text),
                new=_shorten(new.text),
                old_marks=tuple(sorted(held, key=lambda mark: (mark.position, mark.start))),
                new_mark=arrival,
                call=call,
                until_call=back - 1 if back else None,
                stale_uses=tuple(use for use in uses if _was_told(ledger, use.call, readings, index + 1)),
                model_found=timeline.model_found,
                origin=timeline.origin,
                known_at=new.known_at,
                certain=new.certain,
                cause=_find_cause(thread, timeline, old, new),
            )


def _find_cause(thread: Thread, timeline: Timeline, old: Reading, new: Reading) -> Cause:
    arrival = new.marks[0].position
    block = thread.blocks[arrival]
    if timeline.origin is Origin.REQUEST or (block.role is Role.USER and timeline.origin is Origin.CORRECTION):
        return Cause.USER
    if block.role is Role.ASSISTANT:
        return Cause.AGENT
    last_seen = max((mark.position for mark in old.marks if mark.position < arrival), default=arrival)
    if timeline.origin in (Origin.RECORD, Origin.FILE) and thread.wrote(timeline.owner, last_seen, arrival):
        return Cause.AGENT
    return Cause.USER if block.role is Role.USER and block.kind is Kind.TEXT else Cause.OUTSIDE


def _was_told(ledger: Ledger, call: int, readings: list[Reading], first: int) -> bool:
    """Tell whether the call was sent a newer value. After a fresh start it could not have known better."""
    later = (readings[index] for index in range(first, len(readings)))
    return any(ledger.run.call(call).sends(mark.position) for reading in later for mark in reading.marks)


def _shorten(text: str) -> str:
    text = " ⏎ ".join(text.split("\n", 8))
    return text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 1] + "…"
