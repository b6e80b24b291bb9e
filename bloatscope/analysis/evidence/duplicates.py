"""Finds text that one input holds twice: whole blocks, nearly equal blocks, and paragraphs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise

from msgspec import Struct

from bloatscope.analysis.evidence.actions import SideEffect, guess_effect
from bloatscope.text.marks import Mark
from bloatscope.text.terms import Terms, extract_terms, measure_likeness
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.model import Kind, Role

_COMPARED = (Kind.TEXT, Kind.TOOL_RESULT, Kind.DOCUMENT, Kind.TOOL_SCHEMA)
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
_ESCAPED_BREAK = re.compile(r"\\n\\n")
_CHARACTERS_A_TOKEN = 4
_EDGE = 48
_CANDIDATES = 4
_LONGEST_RECEIPT = 150
_MOST_ARGUMENTS = 50


class Duplicate(Struct, frozen=True):
    earlier: Mark
    later: Mark
    likeness: float
    """1 for the same text. Below that, only the later copy is up to date."""
    first: int
    last: int
    """The first and the last call that send both."""


def find_duplicates(ledger: Ledger, fewest_tokens: int = 50, least_likeness: float = 0.9) -> Iterator[Duplicate]:
    """Pair each copy with the one before it."""
    blocks = ledger.run.blocks
    alike: dict[str, list[int]] = defaultdict(list)
    paragraphs: dict[str, Mark] = {}
    for position, block in enumerate(blocks):
        if (
            ledger.tokens[position] < fewest_tokens
            or block.kind not in _COMPARED
            or not ledger.lifetimes.stays[position]
        ):
            continue
        text = block.text.strip()
        if len(text) < fewest_tokens:
            continue
        # Copies that differ in a few places still share their start or their end. A schema or a reply that
        # differs at all says something else.
        exact = block.kind is Kind.TOOL_SCHEMA or block.role is Role.ASSISTANT
        candidates: set[int] = set()
        for key in (text,) if exact else {text, text[:_EDGE], text[-_EDGE:]}:
            candidates.update(alike[key][-_CANDIDATES:])
            alike[key].append(position)
        copy = _find_nearest_copy(ledger, position, candidates, least_likeness) if candidates else None
        if copy and not _are_receipts(ledger, copy.earlier.position, position):
            yield copy
        if block.kind is Kind.TOOL_SCHEMA:
            continue
        # A file that a tool shows may well repeat itself.
        repeats_itself = ledger.sources[position] is Source.TOOL_RESULT
        cut = _split_prompt if block.role is Role.SYSTEM else _split_paragraphs
        for paragraph, start, end in cut(block.text, fewest_tokens * _CHARACTERS_A_TOKEN):
            earlier, mark = paragraphs.get(paragraph), Mark(position, start, end)
            paragraphs[paragraph] = mark
            if not earlier or copy or (repeats_itself and earlier.position == position):
                continue
            large = ledger.tokens[position] * (end - start) >= fewest_tokens * len(block.text)
            if large and (calls := ledger.lifetimes.together(earlier.position, position)):
                yield Duplicate(earlier, mark, 1.0, *calls)


def _find_nearest_copy(ledger: Ledger, position: int, candidates: set[int], least: float) -> Duplicate | None:
    block = ledger.run.blocks[position]
    for candidate in sorted(candidates, reverse=True):
        other = ledger.run.blocks[candidate]
        sizes = sorted((len(block.text), len(other.text)))
        if sizes[0] < least * sizes[1] or not (calls := ledger.lifetimes.together(candidate, position)):
            continue
        if block.text.strip() == other.text.strip():
            return Duplicate(Mark(candidate), Mark(position), 1.0, *calls)
        if (
            _have_same_subject(ledger, candidate, position)
            and measure_likeness(extract_terms(block.text), extract_terms(other.text)) >= least
            and (score := measure_likeness(_pair_words(block.text), _pair_words(other.text))) >= least
        ):
            return Duplicate(Mark(candidate), Mark(position), min(score, 0.99), *calls)
    return None


def _are_receipts(ledger: Ledger, first: int, second: int) -> bool:
    """Tell whether two short results confirm two different changes, so that both are needed."""
    if ledger.tokens[second] >= _LONGEST_RECEIPT or first not in ledger.partner or second not in ledger.partner:
        return False
    one, other = (ledger.run.blocks[ledger.partner[position]] for position in (first, second))
    return one.text != other.text and guess_effect(other.name or "") is SideEffect.CHANGES


def _have_same_subject(ledger: Ledger, first: int, second: int) -> bool:
    """Tell two copies of one record from two records that only share a template."""
    blocks = ledger.run.blocks
    if first not in ledger.partner or second not in ledger.partner:
        return True
    one, other = (extract_terms(blocks[ledger.partner[position]].text) for position in (first, second))
    texts = blocks[first].text.lower(), blocks[second].text.lower()
    return not (_holds_alone(one - other, *texts) and _holds_alone(other - one, *reversed(texts)))


def _holds_alone(asked: Terms, text: str, other: str) -> bool:
    return any(term in text and term not in other for term in islice(sorted(asked), _MOST_ARGUMENTS))


def _pair_words(text: str) -> frozenset[tuple[str, str]]:
    words = text.split() if text.count(" ") * 20 > len(text) else text.split(",")
    return frozenset(pairwise(words))


def _split_paragraphs(text: str, shortest: int) -> list[tuple[str, int, int]]:
    breaks = (_PARAGRAPH_BREAK if "\n" in text else _ESCAPED_BREAK).finditer(text)
    edges = [0, *(edge for found in breaks for edge in found.span()), len(text)]
    spans = zip(edges[::2], edges[1::2], strict=True)
    return [(text[start:end].strip(), start, end) for start, end in spans if end - start >= shortest]


# The same system prompt opens run after run.
_split_prompt = lru_cache(maxsize=16)(_split_paragraphs)
