"""Ranks texts by how well they match the current turn, with BM25."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from bloatscope.text.terms import extract_terms, split_sentences
from bloatscope.tokens.sources import Source, find_source
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from ingest.model import Kind, Role

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_EDGE = 1000
_LATEST_STEPS = 3
_SATURATION, _LENGTH_WEIGHT = 1.5, 0.75


def is_retrieved(part: Part, history: History) -> bool:
    return bool(part.block.text) and find_source(part.block, part.tool, history.run.retrieval_tools) is Source.RETRIEVAL


def read_query(parts: Sequence[Part]) -> list[str]:
    """List the terms of the user's last message three times, and those around it once, since “yes” says little."""
    talk = [p for p in parts if p.is_turn and p.block.kind in (Kind.TEXT, Kind.TOOL_CALL) and p.block.text.strip()]
    asked = [part for part in talk if part.block.role is Role.USER]
    if not asked:
        return [term for part in talk[-_LATEST_STEPS:] for term in _read_edges(part)]
    latest = [part for part in asked if part.message == asked[-1].message]
    at = talk.index(latest[0])
    around = [*talk[max(0, at - 2) : at], *talk[at + len(latest) :][-_LATEST_STEPS:]]
    return [term for part in [*latest * 3, *around] for term in _read_edges(part)]


def pick_best(texts: Sequence[str], query: Sequence[str], count: int) -> set[int]:
    """Pick the indexes of the `count` texts that best match the query. Of equals, the later wins."""
    if len(texts) <= count:
        return set(range(len(texts)))
    counts = [_count_terms(text) for text in texts]
    lengths = [found.total() for found in counts]
    mean_length = sum(lengths) / len(lengths)
    scores = [0.0] * len(texts)
    for term, weight in Counter(query).items():
        holders = [index for index, found in enumerate(counts) if term in found]
        for index in holders:
            # Unlike Okapi's, this rarity gives weight to a term that half of a small collection holds.
            rarity, frequency = math.log((len(texts) + 1) / len(holders)), counts[index][term]
            length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths[index] / mean_length
            scores[index] += weight * rarity * frequency / (frequency + _SATURATION * length)
    return set(sorted(range(len(texts)), key=lambda index: (-scores[index], -index))[:count])


def _read_edges(part: Part) -> list[str]:
    """Read only the ends of a long message, which is pasted material with the request at one end."""
    text = part.block.text
    return sorted(extract_terms(text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]} {text[-_EDGE:]}"))


@lru_cache(maxsize=8192)
def _count_terms(text: str) -> Counter[str]:
    return Counter(term for sentence in split_sentences(_HUMP.sub(" ", text)) for term in extract_terms(sentence[0]))
