"""Ranks texts by how well they match the current turn, with BM25."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from bloatscope.text.terms import sentences, terms
from bloatscope.trims.context import Part
from ingest.model import Kind, Role

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_EDGE = 1000
_LATEST_STEPS = 3


def current_turn(pieces: Sequence[Part]) -> list[str]:
    """The terms of the user's last message, counted thrice, and of the talk around it: “yes” says little alone."""
    talk = [p for p in pieces if p.is_turn and p.block.kind in (Kind.TEXT, Kind.TOOL_CALL) and p.block.text.strip()]
    asked = [piece for piece in talk if piece.block.role is Role.USER]
    if not asked:
        return [term for piece in talk[-_LATEST_STEPS:] for term in _edges(piece)]
    latest = [piece for piece in asked if piece.message == asked[-1].message]
    at = talk.index(latest[0])
    around = [*talk[max(0, at - 2) : at], *talk[at + len(latest) :][-_LATEST_STEPS:]]
    return [term for piece in [*latest * 3, *around] for term in _edges(piece)]


def best(texts: Sequence[str], query: Sequence[str], count: int) -> set[int]:
    """The indexes of the `count` best texts. Of equals, the later wins."""
    from rank_bm25 import BM25Plus

    if len(texts) <= count:
        return set(range(len(texts)))
    # Unlike the Okapi variant, this one gives weight to a term that half of a small collection holds.
    scores = BM25Plus([_words(text) or ("",) for text in texts]).get_scores(query)
    return set(sorted(range(len(texts)), key=lambda index: (-scores[index], -index))[:count])


def _edges(piece: Part) -> list[str]:
    """A long message is pasted material with the request at one end."""
    text = piece.block.text
    return sorted(terms(text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]} {text[-_EDGE:]}"))


@lru_cache(maxsize=8192)
def _words(text: str) -> tuple[str, ...]:
    return tuple(term for sentence in sentences(_HUMP.sub(" ", text)) for term in terms(sentence[0]))
