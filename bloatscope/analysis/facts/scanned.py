"""Turns what a model scan or the user found into facts. A claim is tied to content, so it outlives a reload."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.naming import stands_alone
from bloatscope.analysis.facts.thread import Thread, split_threads
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.text.marks import Mark
from bloatscope.text.wording import quote_text
from bloatscope.tokens.ledger import Ledger
from ingest.errors import Refusal
from ingest.model import Kind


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
    by_user: bool = False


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


def claim_missed_fact(ledger: Ledger, old: str, new: str, key: str = "") -> Claim:
    """Return the user's claim that `new` replaced `old`: at the first place of the old, and the next of the new."""
    old, new = old.strip(), new.strip()
    if not old or not new or old.casefold() == new.casefold():
        raise Refusal("Give the old value and the new one, as they stand in the run. They must differ.")
    problem = f"No call was sent {quote_text(old)}."
    for thread in split_threads(ledger):
        if not (olds := list(_find_quotes(thread, old))):
            continue
        problem = f"No call was sent {quote_text(new)} together with an earlier {quote_text(old)}."
        for arrival, new_quote in _find_quotes(thread, new):
            for first, old_quote in olds:
                earlier = (first.position, first.end or 0) <= (arrival.position, arrival.start)
                if earlier and ledger.lifetimes.together(first.position, arrival.position):
                    return Claim(key.strip() or "value", old_quote, new_quote, by_user=True)
    raise Refusal(problem)


def _find_quotes(thread: Thread, value: str) -> Iterator[tuple[Mark, Quote]]:
    for position in thread.positions:
        block = thread.blocks[position]
        if block.kind is not Kind.TOOL_SCHEMA and thread.ledger.lifetimes.first_sent(position):
            for found in re.finditer(re.escape(value), block.text, re.IGNORECASE):
                if stands_alone(block.text, *found.span()):
                    yield Mark(position, *found.span()), Quote(block.key, found.start(), found[0])


def make_claimed_timelines(thread: Thread, claims: Sequence[Claim], known: Sequence[Timeline]) -> Iterator[Timeline]:
    """Yield a timeline for each chain of claims, except for those that a detector found too."""
    positions = {thread.blocks[position].key: position for position in reversed(thread.positions)}
    marked: dict[int, list[Mark]] = defaultdict(list)
    for mark in (mark for timeline in known for reading in timeline.readings[:-1] for mark in reading.marks):
        marked[mark.position].append(mark)
    timelines: dict[tuple[str, str], Timeline] = {}
    for claim in claims:
        old, new = (_locate(thread, positions, quote) for quote in (claim.old, claim.new))
        if old is None or new is None or any(old.overlaps(mark) for mark in marked[old.position]):
            continue
        marked[old.position].append(old)
        origin = Origin.INSTRUCTION if claim.conflict else Origin.CORRECTION
        timeline = timelines.pop((claim.key, claim.old.text), None)
        if timeline is None:
            first = Reading(claim.old.text, claim.old.text.casefold(), [old])
            timeline = Timeline(
                claim.key, origin, [first], "" if claim.conflict else claim.key, model_found=not claim.by_user
            )
            yield timeline
        timeline.readings.append(Reading(claim.new.text, claim.new.text.casefold(), [new]))
        timelines[claim.key, claim.new.text] = timeline


def _locate(thread: Thread, positions: dict[str, int], quote: Quote) -> Mark | None:
    position = positions.get(quote.block)
    if position is None or not thread.blocks[position].text.startswith(quote.text, quote.start):
        return None
    return Mark(position, quote.start, quote.start + len(quote.text))
