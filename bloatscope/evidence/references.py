"""What the agent's later words and tool calls refer to.

A term in a reply is traced to the blocks of that call's input that hold it. The fewer hold it, and the
more it looks like a value, the more it says. This sees quoting and close paraphrase, not silent reasoning.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from bloatscope.evidence.fields import Path, fields
from bloatscope.evidence.passages import passages
from bloatscope.evidence.terms import Terms, is_value, terms
from bloatscope.facts.model import Mark
from bloatscope.ledger import Ledger
from bloatscope.sources import Source
from ingest.jsonio import Json
from ingest.model import Kind, Role

_WORD_WEIGHT = 0.25
_MOST_HOLDERS = 3
# A short answer has few terms to show where it came from, so a share of them is enough: a small one for a
# source that has just arrived.
_SHARE_IF_NEW = 0.25
_SHARE_IF_OLD = 0.6
_USUAL_TERMS = 150


class Use(Struct, frozen=True):
    """A reply draws on a block, or on one passage of it."""

    call: int
    reply: int
    """The position of the block that refers."""
    source: Mark
    strength: float
    """From 1 up. A value that only this source holds counts 1, and such a word a quarter."""
    only_here: tuple[str, ...]
    """The terms that the reply could not have taken from anywhere else in its input."""


class Field(Struct, frozen=True):
    path: Path
    value: Json
    used: bool


class References:
    """Works lazily, and in time linear in the run's text. Calls are numbered from 1."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._blocks = ledger.run.blocks
        self._terms: dict[int, Terms] = {}

    def terms(self, position: int) -> Terms:
        if position not in self._terms:
            self._terms[position] = terms(self._blocks[position].text)
        return self._terms[position]

    def uses(self, position: int) -> list[Use]:
        """Of a tool result, a document or a user's message, in order."""
        return self._by_source.get(position, [])

    def last_use(self, position: int) -> int | None:
        """The last call whose reply draws on the block."""
        return max((use.call for use in self.uses(position)), default=None)

    def drawn_on(self, call: int) -> list[Use]:
        """What that call's recorded reply took from its input, the clearest first."""
        return sorted(self._by_call.get(call, ()), key=lambda use: -use.strength)

    def passages(self, position: int) -> list[tuple[Mark, bool]]:
        """Each passage of a retrieved block, and whether any reply draws on it."""
        used = {use.source for use in self.uses(position)}
        return [(mark, mark in used) for mark in self._pieces(position)]

    def fields(self, position: int) -> list[Field]:
        """Each value of a structured result, and whether a later reply mentions it."""
        said = self.said_after(position)
        return [
            Field(path, value, _mentioned(path, value, said)) for path, value in fields(self._blocks[position].text)
        ]

    def said_after(self, position: int) -> Terms:
        """Those of a block's terms that the agent went on to write."""
        latest = self._latest_mention
        return frozenset(term for term in self.terms(position) & latest.keys() if latest[term] > position)

    def replies_to(self, position: int, first: int = 1) -> int:
        """How many of the calls that sent a block, from `first` on, have their reply in the log."""
        total = 0
        for stay in self._ledger.carry.stays[position]:
            calls = self._answered[stay.thread]
            total += max(0, bisect_right(calls, stay.last) - bisect_left(calls, max(first, stay.first)))
        return total

    @cached_property
    def authors(self) -> dict[int, int]:
        """For each block that the model wrote in this run, the call that it answered."""
        carry, found = self._ledger.carry, {}
        for position, block in enumerate(self._blocks):
            if block.role is not Role.ASSISTANT or block.kind in (Kind.TOOL_RESULT, Kind.DOCUMENT):
                continue
            if position in carry.written_by:
                found[position] = carry.written_by[position]
            # A log of requests alone shows each reply in the next request.
            elif (first := carry.first_sent(position)) and (previous := carry.step(first).previous):
                start, end = self._ledger.run.call(previous).reply
                if start == end:
                    found[position] = previous
        return found

    @cached_property
    def _answered(self) -> dict[str, list[int]]:
        answered = set(self.authors.values())
        return {name: [n for n in calls if n in answered] for name, calls in self._ledger.carry.threads.items()}

    @cached_property
    def _latest_mention(self) -> dict[str, int]:
        latest: dict[str, int] = {}
        for position, block in enumerate(self._blocks):
            if block.role is Role.ASSISTANT and block.kind not in (Kind.TOOL_RESULT, Kind.DOCUMENT):
                latest.update(dict.fromkeys(self.terms(position), position))
        return latest

    @cached_property
    def _by_source(self) -> dict[int, list[Use]]:
        found = defaultdict(list)
        for uses in self._by_call.values():
            for use in uses:
                found[use.source.position].append(use)
        return found

    @cached_property
    def _by_call(self) -> dict[int, list[Use]]:
        found: dict[int, list[Use]] = defaultdict(list)
        trail = _Trail(self._ledger, frozenset(self._latest_mention))
        for position, block in enumerate(self._blocks):
            source = self._ledger.sources[position]
            if position in self.authors:
                call = self.authors[position]
                found[call] += trail.trace(call, position, self.terms(position))
            elif source is Source.RETRIEVAL:
                for mark in self._pieces(position):
                    trail.add(mark, terms(block.text[mark.start : mark.end]))
            elif source in (Source.SYSTEM, Source.TOOLS):
                trail.add_background(self.terms(position))
            else:
                trail.add(Mark(position), self.terms(position))
        return found

    def _pieces(self, position: int) -> list[Mark]:
        spans = passages(self._blocks[position])
        return [Mark(position, start, end) for start, end in spans] if len(spans) > 1 else [Mark(position)]


class _Trail:
    """Which sources have held each term so far. Only terms that the agent writes at some point are followed."""

    def __init__(self, ledger: Ledger, spoken: Terms) -> None:
        self._carry = ledger.carry
        self._followed = set(spoken)
        self._marks: list[Mark] = []
        self._word_weights: list[float] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._repeated: set[str] = set()

    def add(self, mark: Mark, held: Terms) -> None:
        index = len(self._marks)
        self._marks.append(mark)
        # A long text shares more words by chance.
        self._word_weights.append(_WORD_WEIGHT * min(1.0, _USUAL_TERMS / max(1, len(held))) ** 0.5)
        for term in self._followed & held:
            self._holders[term].append(index)

    def add_background(self, held: Terms) -> None:
        """Words of the instructions are the agent's everyday vocabulary."""
        self._followed -= {term for term in self._followed & held if not is_value(term)}

    def trace(self, call: int, reply: int, written: Terms) -> Iterator[Use]:
        scores: dict[int, float] = defaultdict(float)
        only: dict[int, list[str]] = defaultdict(list)
        sent: dict[int, bool] = {}
        followed = self._followed & written
        for term in sorted(followed):
            value = is_value(term)
            holders = self._holders.get(term)
            if not holders:
                if not value:
                    self._followed.discard(term)
                continue
            live = []
            for index in holders[-2 * _MOST_HOLDERS :]:
                if index not in sent:
                    sent[index] = self._carry.sends(call, self._marks[index].position)
                if sent[index]:
                    live.append(index)
            if len(live) > _MOST_HOLDERS:
                scores[live[-1]] += value / _MOST_HOLDERS
                continue
            for index in live:
                newest = index == live[-1]
                scores[index] += (1.0 if newest else 1 / len(live)) if value else self._word_weights[index] / len(live)
            if len(live) == 1 and term not in self._repeated:
                only[live[0]].append(term)
        self._repeated |= followed
        weight = _WORD_WEIGHT * len(written)
        for index, score in scores.items():
            new = self._carry.first_sent(self._marks[index].position) == call
            if score >= min(1.0, weight * (_SHARE_IF_NEW if new else _SHARE_IF_OLD)):
                yield Use(call, reply, self._marks[index], max(1.0, score), tuple(only.get(index, ())))


def _mentioned(path: Path, value: Json, said: Terms) -> bool:
    wanted = terms(value) if isinstance(value, str) else terms(str(value)) if value else frozenset()
    if not wanted:
        # A flag or an empty field is referred to by its name.
        wanted = frozenset(filter(str.isalpha, terms(str(path[-1]))))
        return bool(wanted) and wanted <= said
    found = wanted & said
    if not found:
        return False
    if values := [term for term in wanted if is_value(term) and "_" not in term]:
        return not found.isdisjoint(values) and (len(wanted) > 6 or 2 * len(found) > len(wanted) or len(values) == 1)
    return 2 * len(found) >= len(wanted) or len(found) >= 8
