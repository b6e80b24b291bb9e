"""Splits a block's text into plain and highlighted segments, whole or as excerpts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import islice, pairwise

from msgspec import Struct

_HEAD_CHARACTERS = 360
_HEAD_LINES = 4
_MARGIN = 70
_LONGEST_EXCERPT = 400
_MOST_EXCERPTS = 6
_MOST_MATCHES = 500


class HighlightStyle(StrEnum):
    """Where two overlap, the earlier one here shows."""

    MATCH = "match"
    STALE_USE = "stale-use"
    OLD = "old"
    NEW = "new"
    EVIDENCE = "evidence"
    PLAIN = ""
    GAP = "gap"


_RANK = {style: rank for rank, style in enumerate(HighlightStyle)}


class Highlight(Struct, frozen=True):
    start: int
    end: int
    style: HighlightStyle
    note: str = ""
    """Shown just after the highlighted text."""


class TextSegment(Struct, frozen=True, array_like=True):
    text: str
    style: HighlightStyle = HighlightStyle.PLAIN
    note: str = ""


def highlight_matches(text: str, search: re.Pattern[str]) -> list[Highlight]:
    return [Highlight(*found.span(), HighlightStyle.MATCH) for found in islice(search.finditer(text), _MOST_MATCHES)]


def split_text(text: str, highlights: Sequence[Highlight]) -> list[TextSegment]:
    return split_range(text, highlights, 0, len(text))


def split_excerpts(text: str, highlights: Sequence[Highlight]) -> list[TextSegment] | None:
    """Keep the opening and the text around the main highlights. Return None if that would hide little."""
    head = len("\n".join(text[:_HEAD_CHARACTERS].split("\n")[:_HEAD_LINES]))
    shown = sorted(highlights, key=lambda highlight: (_RANK[highlight.style], highlight.start))[:_MOST_EXCERPTS]
    excerpts = [(max(0, h.start - _MARGIN), min(h.end + _MARGIN, h.start + _LONGEST_EXCERPT)) for h in shown]
    windows = _merge_windows([(0, head), *excerpts])
    if sum(min(end, len(text)) - start for start, end in windows) + 2 * _MARGIN >= len(text):
        return None
    segments: list[TextSegment] = []
    for start, end in windows:
        segments += split_range(text, highlights, start, min(end, len(text)))
        if end < len(text):
            segments.append(TextSegment(" … ", HighlightStyle.GAP))
    return segments


def _merge_windows(windows: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(windows):
        if joined and start <= joined[-1][1] + _MARGIN:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def split_range(text: str, highlights: Sequence[Highlight], first: int, last: int) -> list[TextSegment]:
    waiting = sorted(
        (Highlight(max(h.start, first), min(h.end, last), h.style, h.note) for h in highlights),
        key=lambda highlight: -highlight.start,
    )
    waiting = [highlight for highlight in waiting if highlight.start < highlight.end]
    edges = sorted({first, last, *(edge for highlight in waiting for edge in (highlight.start, highlight.end))})
    active: list[Highlight] = []
    segments = []
    for start, end in pairwise(edges):
        active = [highlight for highlight in active if highlight.end > start]
        while waiting and waiting[-1].start == start:
            active.append(waiting.pop())
        style = min((highlight.style for highlight in active), key=_RANK.__getitem__, default=HighlightStyle.PLAIN)
        notes = dict.fromkeys(highlight.note for highlight in active if highlight.end == end and highlight.note)
        segments.append(TextSegment(text[start:end], style, "; ".join(notes)))
    return segments
