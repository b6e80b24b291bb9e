"""What a model scan found, turned into facts. It is tied to content, so it outlives a reload and a growing run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.text.marks import Mark


class Quote(Struct, frozen=True):
    block: str
    """The block's key."""
    start: int
    text: str


class Claim(Struct, frozen=True):
    key: str
    old: Quote
    new: Quote
    conflict: bool = False
    """Two instructions that cannot both be followed, as opposed to a corrected value."""


class Scan(Struct, frozen=True, kw_only=True):
    model: str
    claims: tuple[Claim, ...]
    calls: int
    """How many the run had."""
    discarded: int = 0
    """Results whose quotes were not in the trace."""
    problems: tuple[str, ...] = ()
    """Why parts of the run were not read."""
    cost: float | None = None


def scanned_timelines(thread: Thread, claims: Sequence[Claim], known: Sequence[Timeline]) -> Iterator[Timeline]:
    """Leaves out what the rules found too."""
    positions = {thread.blocks[position].key: position for position in reversed(thread.positions)}
    marked: dict[int, list[Mark]] = defaultdict(list)
    for mark in (mark for timeline in known for reading in timeline.readings[:-1] for mark in reading.marks):
        marked[mark.position].append(mark)
    timelines: dict[tuple[str, str], Timeline] = {}
    for claim in claims:
        old, new = (_mark(thread, positions, quote) for quote in (claim.old, claim.new))
        if old is None or new is None or any(old.overlaps(mark) for mark in marked[old.position]):
            continue
        marked[old.position].append(old)
        origin = Origin.INSTRUCTION if claim.conflict else Origin.CORRECTION
        timeline = timelines.pop((claim.key, claim.old.text), None)
        if timeline is None:
            first = Reading(claim.old.text, claim.old.text.casefold(), [old])
            timeline = Timeline(claim.key, origin, [first], "" if claim.conflict else claim.key, model_found=True)
            yield timeline
        timeline.readings.append(Reading(claim.new.text, claim.new.text.casefold(), [new]))
        timelines[claim.key, claim.new.text] = timeline


def _mark(thread: Thread, positions: dict[str, int], quote: Quote) -> Mark | None:
    position = positions.get(quote.block)
    if position is None or not thread.blocks[position].text.startswith(quote.text, quote.start):
        return None
    return Mark(position, quote.start, quote.start + len(quote.text))
