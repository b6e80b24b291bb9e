"""Cuts a retrieved block into the passages that a reply can draw on one by one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ingest.model import Block, Kind, Span

# From the clearest break to the faintest: between search hits, paragraphs, lines and sentences.
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"[})],\s*(?=\{|[A-Z]\w+\()|[\"'],\s*(?=[\"'][^\"']{100})", r"\n\s*\n|\\n\\n", r"\n|\\n", r"\. ")
]
_SHORTEST = 300
_LONGEST = 1500


def split_passages(block: Block) -> list[Span]:
    """Return ranges of characters that together cover the block."""
    size = len(block.text)
    if block.kind is Kind.DOCUMENT and size <= _LONGEST:
        return [(0, size)]
    return list(_cut(block.text, 0, size, 0 if block.text.lstrip()[:1] in ("{", "[") else 1))


def _cut(text: str, start: int, end: int, level: int) -> Iterator[Span]:
    cuts = [start]
    for found in _BREAKS[level].finditer(text, start, end):
        if min(found.end() - cuts[-1], end - found.end()) >= _SHORTEST:
            cuts.append(found.end())
    for first, last in zip(cuts, [*cuts[1:], end], strict=True):
        if last - first > _LONGEST and level + 1 < len(_BREAKS):
            yield from _cut(text, first, last, level + 1)
        else:
            yield first, last
