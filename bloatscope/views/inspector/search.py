"""Finds a phrase in the whole of a run, and names the call of each place."""

from __future__ import annotations

import re
from functools import lru_cache

from msgspec import Struct

from bloatscope.views.inspector.blocks import describe_block
from bloatscope.views.inspector.guide import Guide

_BEFORE, _AFTER = 30, 70


class Hit(Struct, frozen=True):
    call: int
    at: int
    label: str
    excerpt: tuple[str, str, str]
    """What comes before the words, the words, and what comes after."""


@lru_cache(maxsize=8)
def find_matches(guide: Guide, phrase: re.Pattern[str]) -> list[int]:
    """List the positions of the blocks that hold the phrase in their text or their name, by call."""
    found = [
        at for at, block in enumerate(guide.run.blocks) if phrase.search(block.text) or phrase.search(block.name or "")
    ]
    return sorted(found, key=guide.find_first_call)


def describe_hit(guide: Guide, phrase: re.Pattern[str], position: int) -> Hit:
    text = guide.run.blocks[position].text
    start, end = found.span() if (found := phrase.search(text)) else (0, 0)
    before = "…" * (start > _BEFORE) + text[max(0, start - _BEFORE) : start]
    after = text[end : end + _AFTER] + "…" * (end + _AFTER < len(text))
    label = describe_block(guide.ledger, position)
    return Hit(guide.find_first_call(position), position, label, (before, text[start:end], after))
