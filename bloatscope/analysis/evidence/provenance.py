"""Traces the terms of each reply back to the blocks of its input that hold them.

The fewer blocks hold a term, and the more it looks like a value, the more it says.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from math import sqrt

from msgspec import Struct

from bloatscope.text.marks import Mark
from bloatscope.text.terms import Terms, is_value
from bloatscope.tokens.ledger import Ledger

_WORD_WEIGHT = 0.25
_USUAL_TERMS = 150
_MOST_HOLDERS = 3
_PASSAGES_COMPARED = 50
# A short answer has few terms to show where it came from, so a share of them is enough: a small one for a
# source that has just arrived.
_SHARE_IF_NEW = 0.25
_SHARE_IF_OLD = 0.6


class Use(Struct, frozen=True):
    """A reply draws on a block, or on one passage of it."""

    call: int
    reply: int
    """The position of the block that refers."""
    source: Mark
    strength: float
    """From 1 up. A value that only this source holds counts 1, and such a word a quarter."""
    only_here: tuple[str, ...]
    """The terms that the reply could not have taken from anywhere else in its input."""


def weigh_word(held: Terms) -> float:
    """Return what one shared word counts for. It is less in a long text, which shares more words by chance."""
    return _WORD_WEIGHT * sqrt(min(1.0, _USUAL_TERMS / max(1, len(held))))


class Provenance:
    """Takes a run's blocks in order. Only `spoken`, the terms that the agent writes at some point, are followed."""

    def __init__(self, ledger: Ledger, spoken: Terms) -> None:
        self._lifetimes = ledger.lifetimes
        self._spoken = spoken
        self._followed = set(spoken)
        self._given: set[str] = set()
        self._repeated: set[str] = set()
        self._marks: list[Mark] = []
        self._word_weights: list[float] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._passages: dict[str, list[int]] = defaultdict(list)

    def add(self, mark: Mark, held: Terms, *, question: bool = False) -> None:
        index = len(self._marks)
        self._marks.append(mark)
        self._word_weights.append(weigh_word(held))
        for term in self._followed & held:
            self._holders[term].append(index)
        if question:
            self._given |= held

    def add_passage(self, mark: Mark, held: Terms) -> None:
        for term in self._spoken & held:
            self._passages[term].append(len(self._marks))
        self.add(mark, held)

    def add_background(self, held: Terms) -> None:
        """Stop following the words of instructions or a schema, which are the agent's everyday vocabulary."""
        self._followed -= {term for term in self._followed & held if not is_value(term)}

    def trace(self, call: int, reply: int, written: Terms) -> Iterator[Use]:
        seen: dict[int, bool] = {}

        def sent(index: int) -> bool:
            if index not in seen:
                seen[index] = self._lifetimes.sends(call, self._marks[index].position)
            return seen[index]

        scores, only = self._scores(written, sent)
        weight = _WORD_WEIGHT * len(written)
        used = {index for index, score in scores.items() if score >= min(1.0, weight * self._share(index, call))}
        if self._passages:
            used.update(self._closest_passages(call, written - self._given or written, sent))
        for index in sorted(used):
            yield Use(call, reply, self._marks[index], max(1.0, scores[index]), tuple(sorted(only.get(index, ()))))

    def _scores(self, written: Terms, sent: Callable[[int], bool]) -> tuple[dict[int, float], dict[int, list[str]]]:
        scores: dict[int, float] = defaultdict(float)
        only: dict[int, list[str]] = defaultdict(list)
        followed = self._followed & written
        # Sorted, so that sums of floats do not depend on the hash seed.
        for term in sorted(followed):
            value, holders = is_value(term), self._holders.get(term)
            if not holders:
                if not value:
                    # The agent thought of this word by itself.
                    self._followed.discard(term)
                continue
            live = list(filter(sent, holders[-2 * _MOST_HOLDERS :]))
            if len(live) > _MOST_HOLDERS:
                scores[live[-1]] += value / _MOST_HOLDERS
                continue
            for index in live:
                shared = (1.0 if value else self._word_weights[index]) / len(live)
                scores[index] += 1.0 if value and index == live[-1] else shared
            if len(live) == 1 and term not in self._repeated:
                only[live[0]].append(term)
        self._repeated |= followed
        return scores, only

    def _closest_passages(self, call: int, answer: Terms, sent: Callable[[int], bool]) -> Iterator[int]:
        """Pick the passages that best match the answer, since those on one topic share most of their words."""
        overlap = Counter(index for term in answer for index in self._passages.get(term, ())[-_PASSAGES_COMPARED:])
        by_share: dict[float, list[tuple[int, int]]] = defaultdict(list)
        for index, count in overlap.items():
            share = self._share(index, call)
            if count >= max(min(2, len(answer) // 2), share * min(len(answer), 20)) and sent(index):
                by_share[share].append((count, index))
        for matches in by_share.values():
            best = max(matches)[0]
            closest = [index for count, index in matches if count == best]
            # Many equal matches are a template's words, unless they are all parts of the same few results.
            if len({self._marks[index].position for index in closest}) <= 2 * _MOST_HOLDERS:
                yield from closest

    def _share(self, index: int, call: int) -> float:
        return _SHARE_IF_NEW if self._lifetimes.first_sent(self._marks[index].position) == call else _SHARE_IF_OLD
