"""Puts the entries of a list of memories in order of time. They arrive together, so only their dates can tell."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import groupby, pairwise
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


class Entry(NamedTuple):
    start: int
    end: int
    dated: bool


@lru_cache(maxsize=256)
def order_entries(text: str) -> list[Entry]:
    """Return the undated stretches and then the dated entries, oldest first; or nothing, for a text with no such list.

    Entries whose dates cannot be compared keep their order.
    """
    if len(_ANY_STAMP.findall(text)) < 2:
        return []
    for pattern in _BREAKS:
        edges = [0, *(found.end() for found in pattern.finditer(text)), len(text)]
        stretches = [Entry(start, end, bool(_ANY_STAMP.search(text, start, end))) for start, end in pairwise(edges)]
        if len(dated := [entry for entry in stretches if entry.dated]) > 1:
            dates = {entry: _read_date(text[entry.start : entry.end]) for entry in dated}
            ordered = iter(sorted(filter(dates.get, dated), key=dates.__getitem__))
            runs = (list(run) for has_date, run in groupby(stretches, lambda entry: entry.dated) if not has_date)
            undated = [Entry(run[0].start, run[-1].end, False) for run in runs]
            return undated + [next(ordered) if dates[entry] else entry for entry in dated]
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
