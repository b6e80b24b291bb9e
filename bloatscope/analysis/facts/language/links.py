"""Turns the reader's scores for word pieces into links from a whole old value to a whole new one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.excerpts import Excerpt
from bloatscope.analysis.facts.language.passages import Passage, Speaker, scan_passage
from bloatscope.analysis.facts.language.vocabulary import Floats
from bloatscope.analysis.facts.values.model import CONTACTS, WORDS, Value
from bloatscope.text.marks import Mark

_LEAST_CHANCE = 0.05
_DENIED = 0.95
_MOST_PIECES = 24
_MOST_ADDED = 10
# In these scripts no space parts a value from the words or the endings around it.
_UNSPACED = "\u0e00-\u0e7f\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963])"
_SURNAME = re.compile(r" [A-Z][a-z]+\b")
_WORD = re.compile(rf"[{_UNSPACED}]|[$€£¥₹#]?{_LETTER}+(?:(?:[.:@/+-]|(?<=\d),(?=\d)){_LETTER}+)*[%+#€]*")


class Mention(NamedTuple):
    """A value at one place in a passage."""

    at: int
    """The index of the passage."""
    passage: Passage
    start: int
    end: int
    value: Value | None
    """Its normal form, if it is a date, an amount, an address or the like."""

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]

    @property
    def mark(self) -> Mark:
        return Mark(self.passage.position, self.passage.start + self.start, self.passage.start + self.end)


class Link(NamedTuple):
    old: Mention
    new: Mention
    chance: float

    @property
    def joins_contacts(self) -> bool:
        return all(mention.value and mention.value.sort in CONTACTS for mention in (self.old, self.new))


def find_links(passages: list[Passage], excerpt: Excerpt, scores: Floats, joined: Floats) -> Iterator[Link]:
    """Grow an old value from each piece that may have been replaced, the likeliest first."""
    odds = np.exp(np.minimum(scores, 30), dtype=np.float64) * excerpt.allowed
    joins = [*((joined[1:] > 0) & (excerpt.passages[1:] == excerpt.passages[:-1])).tolist(), False]
    starts, ends = excerpt.stretches.T

    def cover(mention: Mention) -> np.ndarray:
        pieces: np.ndarray = (excerpt.passages == mention.at) & (starts < mention.end) & (ends > mention.start)
        return pieces

    while (chances := 1 - 1 / (1 + odds.sum(axis=1)))[seed := int(chances.argmax())] >= _LEAST_CHANCE:
        if old := _grow(passages, excerpt, joins, seed):
            pieces = cover(old) | (np.arange(len(odds)) == seed)
            shares = odds[pieces] * (1 - chances[pieces, None])
            if new := _grow(passages, excerpt, joins, int(shares.sum(axis=0).argmax())):
                yield _weigh_denial(Link(old, new, float(chances[seed] + chances[pieces].mean()) / 2))
                # The other values of the old one's message must find a new one of their own.
                odds[np.ix_(excerpt.turns == old.passage.turn, cover(new))] = 0
            odds[pieces] = 0
        odds[seed] = 0


def _weigh_denial(link: Link) -> Link:
    """The reader often doubts "the new, not the old", which leaves no doubt when the user says it."""
    old, new, chance = link
    denied = new.passage.speaker is Speaker.USER and new.passage.text.startswith(f", not {old.text}", new.end)
    return link._replace(chance=max(chance, _DENIED)) if denied else link


def _grow(passages: list[Passage], excerpt: Excerpt, joins: list[bool], seed: int) -> Mention | None:
    """Extend a piece by those that belong with it, and then to whole words and to a whole date, amount or name."""
    first = last = seed
    while joins[last] and last - seed < _MOST_PIECES:
        last += 1
    while joins[first - 1] and seed - first < _MOST_PIECES:
        first -= 1
    index, start, end = int(excerpt.passages[seed]), excerpt.stretches[first, 0], excerpt.stretches[last, 1]
    passage = passages[index]
    words = [word.span() for word in _WORD.finditer(passage.text) if word.start() < end and word.end() > start]
    if index < 0 or not words:
        return None
    start, end = words[0][0], words[-1][1]
    for first, last, value in scan_passage(passage.text):
        # The patterns are English, and may take in the words around a figure in another language.
        fits = first <= start and end <= last and (start - first) + (last - end) <= max(_MOST_ADDED, end - start)
        if fits and value.sort not in WORDS and not _UNSPACED_LETTER.search(passage.text, first, last):
            return Mention(index, passage, first, last, value)
    surname = _SURNAME.match(passage.text, end) if passage.text[start:end].istitle() else None
    return Mention(index, passage, start, surname.end() if surname else end, None)
