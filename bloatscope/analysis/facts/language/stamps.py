"""Puts the entries of a list of memories in order of time. They arrive together, so only their dates can tell."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from bloatscope.analysis.facts.values.lexicon import MONTHS

_BREAKS = [re.compile(pattern) for pattern in (r"\n|\\n", r"[})], ?|\", ?\"(?![\w ]+\":)", r"[;\uff1b。]|(?<!\d)\. ")]
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<!\d){_YEAR}[-/.年년] ?(?P<month>\d\d?)(?!\d)(?:[-/.月월] ?(?P<day>\d\d?)(?!\d))?",
        rf"(?<!\d)(?:(?P<day>\d\d?)[./])?(?P<month>\d\d?)[./]{_YEAR}\b",
        rf"\b(?:(?P<day>\d\d?) )?(?P<month>{_MONTH})\.?(?: \d\d?,)? {_YEAR}\b",
        rf"(?<![\w.,$€£#-]){_YEAR}(?![\w,-])",
    )
]
_AGO = re.compile(r"\b(?:(\d+|an?) (hour|day|week|month|year)s? ago|yesterday|today)\b")
_DAYS = {"hour": 0, "day": 1, "week": 7, "month": 30, "year": 365}
# A day without a year shows that the entries are dated, though not their order: they may run past New Year.
_ANY_STAMP = re.compile(
    rf"(?<!\d)20\d\d(?!\d)|\b(?:{_MONTH})\b(?<!may)|\b\d\d[./]\d\d\b|\d[月월]|\b(?:ago|yesterday)\b", re.IGNORECASE
)


class DatedEntry(NamedTuple):
    start: int
    date: tuple[int, ...]
    """Empty where the entry has no date that can be compared."""


def find_entry(text: str, start: int) -> DatedEntry | None:
    """Return the entry at this place, or None if the text is no list of dated entries."""
    entries = list_entries(text)
    return entries[bisect_right(entries, start, key=lambda entry: entry.start) - 1] if entries else None


@lru_cache(maxsize=1024)
def list_entries(text: str) -> list[DatedEntry]:
    if len(_ANY_STAMP.findall(text)) < 2:
        return []
    for pattern in _BREAKS:
        edges = [0, *(found.end() for found in pattern.finditer(text)), len(text)]
        if sum(bool(_ANY_STAMP.search(text, *edge)) for edge in pairwise(edges)) > 1:
            return [DatedEntry(start, _read_date(text[start:end])) for start, end in pairwise(edges)]
    return []


def _read_date(entry: str) -> tuple[int, ...]:
    if found := next(filter(None, (pattern.search(entry) for pattern in _DATES)), None):
        parts = found.groupdict()
        month = (parts.get("month") or "0").lower()
        number = int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3]) + 1
        return int(parts["year"]), number, int(parts.get("day") or 0)
    if ago := _AGO.search(entry):
        return (-(int(ago[1]) if ago[1].isdigit() else 1) * _DAYS[ago[2]],) if ago[1] else (0,)
    return ()
