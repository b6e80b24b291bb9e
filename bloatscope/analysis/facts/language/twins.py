"""Pairs a contact detail or an id that the user gives with an earlier one like it. The scout sees no spelling."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from operator import ne

from bloatscope.analysis.facts.language.passages import Passage, Speaker, scan_passage
from bloatscope.analysis.facts.values.model import CONTACTS, ValueKind

_RECALLED = 20
_SHORTEST_ID = 5
_MOST_SLIPS = 2


def find_twins(passages: list[Passage]) -> Iterator[tuple[int, int]]:
    """Yield the index of a user's passage with a value not said before, and that of the last value like it.

    Any two addresses are alike, and two ids are if they differ by a slip of the finger.
    """
    known: dict[ValueKind | int, deque[tuple[str, int]]] = defaultdict(lambda: deque(maxlen=_RECALLED))
    for at, passage in enumerate(passages):
        for start, end, value in scan_passage(passage.text):
            text, is_contact = passage.text[start:end].lower(), value.sort in CONTACTS
            is_id = value.sort in (ValueKind.CODE, ValueKind.NUMBER) and len(text) >= _SHORTEST_ID and " " not in text
            if not (is_contact or is_id):
                continue
            earlier = known[value.sort if is_contact else len(text)]
            if any(text == other for other, _ in earlier):
                continue
            alike = [place for other, place in earlier if is_contact or sum(map(ne, text, other)) <= _MOST_SLIPS]
            if alike and passage.speaker is Speaker.USER:
                yield at, alike[-1]
            earlier.append((text, at))
