"""Finds what the agent's replies refer to. It sees quoting and close paraphrase, not silent reasoning."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cached_property

from msgspec import Struct

from bloatscope.analysis.evidence.passages import split_passages
from bloatscope.analysis.evidence.provenance import Provenance, Use
from bloatscope.text.fields import Path, read_fields, walk_leaves
from bloatscope.text.marks import Mark
from bloatscope.text.terms import Terms, extract_terms, is_figure
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.jsonio import Json
from ingest.model import Block, Kind, Role

# A message this long is pasted material, whose passages are used one by one.
_LONGEST_MESSAGE = 6000
_LONGEST_INSTRUCTIONS = 40_000


class ResultField(Struct, frozen=True):
    path: Path
    value: Json
    used: bool


class References:
    """Indexes a run lazily, in time linear in its text. Calls are numbered from 1."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._blocks = ledger.run.blocks
        self._terms: dict[int, Terms] = {}

    def terms(self, position: int) -> Terms:
        if position not in self._terms:
            self._terms[position] = extract_terms(self._blocks[position].text)
        return self._terms[position]

    def uses(self, position: int) -> list[Use]:
        """List the uses of a tool result, a document or a user's message, in order."""
        return self._by_source.get(position, [])

    def drawn_on(self, call: int) -> list[Use]:
        """List what a call's reply took from its input, the clearest use first."""
        return sorted(self._by_call.get(call, ()), key=lambda use: -use.strength)

    def passages(self, position: int) -> list[tuple[Mark, bool]]:
        """List each passage of a retrieved block, and whether any reply draws on it."""
        used = {use.source for use in self.uses(position)}
        return [(mark, mark in used) for mark in self._split(position)]

    def fields(self, position: int) -> list[ResultField]:
        """List each value of a structured result, and whether a later reply mentions it."""
        said = self.said_after(position)
        return [
            ResultField(path, value, _is_mentioned(path, value, said))
            for path, value in walk_leaves(read_fields(self._blocks[position].text).value)
        ]

    def said_after(self, position: int) -> Terms:
        """Return those of a block's terms that the agent went on to write."""
        latest = self._latest_mention
        return frozenset(term for term in self.terms(position) & self.spoken if latest[term] > position)

    def replies_to(self, position: int, first: int = 1) -> int:
        """Count the calls from `first` on that sent a block and have their reply in the log."""
        total = 0
        for stay in self._ledger.lifetimes.stays[position]:
            calls = self._answered[stay.thread]
            total += max(0, bisect_right(calls, stay.last) - bisect_left(calls, max(first, stay.first)))
        return total

    @cached_property
    def spoken(self) -> Terms:
        """Every term that the agent writes."""
        return frozenset(self._latest_mention)

    @cached_property
    def authors(self) -> dict[int, int]:
        """Maps each block that the model wrote in this run to the call that it answered."""
        lifetimes, found = self._ledger.lifetimes, {}
        for position, block in enumerate(self._blocks):
            if block.role is not Role.ASSISTANT or block.kind in (Kind.TOOL_RESULT, Kind.DOCUMENT):
                continue
            if position in lifetimes.written_by:
                found[position] = lifetimes.written_by[position]
            # A log of requests alone shows each reply in the next request.
            elif (first := lifetimes.first_sent(position)) and (previous := lifetimes.step(first).previous):
                start, end = self._ledger.run.call(previous).reply
                if start == end:
                    found[position] = previous
        return found

    @cached_property
    def _answered(self) -> dict[str, list[int]]:
        answered = set(self.authors.values())
        return {name: [n for n in calls if n in answered] for name, calls in self._ledger.lifetimes.threads.items()}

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
        provenance = Provenance(self._ledger, self.spoken)
        for position, block in enumerate(self._blocks):
            source = self._ledger.sources[position]
            if position in self.authors:
                call = self.authors[position]
                found[call] += provenance.trace(call, position, self.terms(position))
            elif source is Source.RETRIEVAL or _is_pasted(block):
                for mark in self._split(position):
                    provenance.add_passage(mark, extract_terms(block.text[mark.start : mark.end]))
            elif source in (Source.SYSTEM, Source.TOOLS):
                provenance.add_background(self.terms(position))
            else:
                provenance.add(Mark(position), self.terms(position), question=_is_from_user(block))
        return found

    def _split(self, position: int) -> list[Mark]:
        spans = split_passages(self._blocks[position])
        return [Mark(position, start, end) for start, end in spans] if len(spans) > 1 else [Mark(position)]


def _is_pasted(block: Block) -> bool:
    longest = _LONGEST_INSTRUCTIONS if block.role is Role.SYSTEM else _LONGEST_MESSAGE
    return block.kind is Kind.TEXT and block.role is not Role.ASSISTANT and len(block.text) > longest


def _is_from_user(block: Block) -> bool:
    return block.role is Role.USER and block.kind is Kind.TEXT


def _is_mentioned(path: Path, value: Json, said: Terms) -> bool:
    wanted = extract_terms(str(value)) if value and value is not True else None
    if not wanted:
        # A flag or an empty field is referred to by its name.
        wanted = frozenset(filter(str.isalpha, extract_terms(str(path[-1]))))
        return bool(wanted) and wanted <= said
    if wanted.isdisjoint(said):
        return False
    found = wanted & said
    if len(found) < len(wanted) and (values := list(filter(is_figure, wanted))):
        return not found.isdisjoint(values) and (len(wanted) > 6 or 2 * len(found) > len(wanted) or len(values) == 1)
    return 2 * len(found) >= len(wanted) or len(found) >= 8
