"""Text that one input holds twice: whole blocks, nearly equal blocks, and paragraphs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from bloatscope.evidence.terms import likeness, terms
from bloatscope.facts.model import Mark
from bloatscope.ledger import Ledger
from ingest.model import Kind, Role

_COMPARED = (Kind.TEXT, Kind.TOOL_RESULT, Kind.DOCUMENT, Kind.TOOL_SCHEMA)
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n|\\n\\n")
_CHARACTERS_A_TOKEN = 4
_EDGE = 48
_CANDIDATES = 4


class Duplicate(Struct, frozen=True):
    earlier: Mark
    later: Mark
    likeness: float
    """1 for the same text. Below that, only the later copy is up to date."""
    first: int
    last: int
    """The first and the last call that send both."""


def duplicates(ledger: Ledger, fewest_tokens: int = 50, least_likeness: float = 0.9) -> Iterator[Duplicate]:
    """Each copy is paired with the one before it."""
    blocks = ledger.run.blocks
    alike: dict[str, list[int]] = defaultdict(list)
    paragraphs: dict[str, Mark] = {}
    for position, block in enumerate(blocks):
        if ledger.tokens[position] < fewest_tokens or block.kind not in _COMPARED or not ledger.carry.stays[position]:
            continue
        text = block.text.strip()
        if len(text) < fewest_tokens:
            continue
        # Copies that differ in a few places still share their start or their end.
        buckets = [alike[key] for key in {text, text[:_EDGE], text[-_EDGE:]}]
        candidates = sorted({at for bucket in buckets for at in bucket[-_CANDIDATES:]}, reverse=True)
        copy = next(_copies(ledger, position, candidates, least_likeness), None)
        for bucket in buckets:
            bucket.append(position)
        if copy:
            yield copy
        if block.kind is Kind.TOOL_SCHEMA:
            continue
        for paragraph, start, end in _paragraphs(block.text, fewest_tokens * _CHARACTERS_A_TOKEN):
            earlier, mark = paragraphs.get(paragraph), Mark(position, start, end)
            paragraphs[paragraph] = mark
            large = ledger.tokens[position] * (end - start) >= fewest_tokens * len(block.text)
            if earlier and large and not copy and (calls := ledger.carry.together(earlier.position, position)):
                yield Duplicate(earlier, mark, 1.0, *calls)


def _copies(ledger: Ledger, position: int, candidates: list[int], least: float) -> Iterator[Duplicate]:
    block = ledger.run.blocks[position]
    for candidate in candidates:
        other = ledger.run.blocks[candidate]
        sizes = sorted((len(block.text), len(other.text)))
        if sizes[0] < least * sizes[1] or not (calls := ledger.carry.together(candidate, position)):
            continue
        if block.text.strip() == other.text.strip():
            yield Duplicate(Mark(candidate), Mark(position), 1.0, *calls)
        elif (
            block.kind is not Kind.TOOL_SCHEMA
            and block.role is not Role.ASSISTANT
            and likeness(terms(block.text), terms(other.text)) >= least
            and (score := likeness(_phrases(block.text), _phrases(other.text))) >= least
            and _same_subject(ledger, candidate, position)
        ):
            yield Duplicate(Mark(candidate), Mark(position), min(score, 0.99), *calls)


def _same_subject(ledger: Ledger, first: int, second: int) -> bool:
    """Two records can share a template and nearly every word, and still be about different things."""
    blocks = ledger.run.blocks
    if first not in ledger.partner or second not in ledger.partner:
        return True
    asked = [terms(blocks[ledger.partner[position]].text) for position in (first, second)]
    held = [terms(blocks[position].text) for position in (first, second)]
    return not ((asked[0] & held[0]) - held[1] and (asked[1] & held[1]) - held[0])


def _phrases(text: str) -> frozenset[str]:
    words = text.split() if text.count(" ") * 20 > len(text) else text.split(",")
    return frozenset(map(" ".join, pairwise(words)))


def _paragraphs(text: str, shortest: int) -> tuple[tuple[str, int, int], ...]:
    return _cut(text, shortest) if len(text) > 30_000 else _cut_once(text, shortest)


def _cut(text: str, shortest: int) -> tuple[tuple[str, int, int], ...]:
    edges = [0, *(edge for found in _PARAGRAPH_BREAK.finditer(text) for edge in found.span()), len(text)]
    spans = zip(edges[::2], edges[1::2], strict=True)
    return tuple((text[start:end].strip(), start, end) for start, end in spans if end - start >= shortest)


_cut_once = lru_cache(maxsize=256)(_cut)
