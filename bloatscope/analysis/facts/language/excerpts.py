"""Gathers the passages around a lead into one short text for the reader, with evidence that needs no language."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.leads import Lead
from bloatscope.analysis.facts.language.passages import Speaker, list_passages, scan_passage
from bloatscope.analysis.facts.language.vocabulary import OPENING, SEPARATOR, Floats, Indexes, Pieces
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.values.model import ValueKind
from bloatscope.analysis.facts.values.scanner import to_lower
from bloatscope.text.fields import Stretch, walk_leaves

# The columns of a piece's marks. The first four say who speaks.
_AGE = len(Speaker)
_AFTER_A_GAP, _AFTER_A_TOOL, _AFTER_A_FAILURE, _SAID_BEFORE, _SAID_AGAIN, _PASSED, _KIND = range(_AGE + 4, _AGE + 11)
_KINDS = {kind: column for column, kind in enumerate(ValueKind, _KIND)}
MARKS = _KIND + len(_KINDS)
_MOST_PIECES = (140, 96)
"""In an excerpt from the first passages, and from later ones. A long run has many excerpts to pay for."""
_FIRST_PASSAGES = 30
_RECENT = 12
_LONGEST_ARGUMENT = 120
_WORD = re.compile(r"[\u3041-\u9fff]|[^\W_\u3041-\u9fff]+")


class Excerpt(NamedTuple):
    ids: list[int]
    marks: Floats
    passages: Indexes
    """For each piece the index of its passage, or -1 for a separator."""
    stretches: Indexes
    """For each piece its start and end in that passage."""
    turns: Indexes
    call: int
    """The first call that was sent all of it."""

    @property
    def allowed(self) -> np.ndarray:
        """For each two pieces, whether the second could replace the first."""
        real = self.passages >= 0
        allowed: np.ndarray = (self.turns[:, None] < self.turns) & real & real[:, None]
        return allowed


class Conversation:
    def __init__(self, thread: Thread, cut: Callable[[str], Pieces]) -> None:
        self.thread, self.cut = thread, cut
        self.passages = list_passages(thread)
        self._turns = [passage.turn for passage in self.passages]

    def find_answer(self, index: int) -> int | None:
        """Return the first passage of the next turn."""
        at = bisect_right(self._turns, self._turns[index])
        return at if at < len(self._turns) else None

    def choose_passages(self, lead: Lead, call: int) -> tuple[int, ...]:
        """Return the passages to read for a lead, of those that were sent by the given call."""
        new, answer = lead.new, self.find_answer(lead.new)
        answers = [] if answer is None else [answer]
        needed = [new, lead.olds[0], *answers]
        asked = bisect_left(self._turns, self._turns[new]) - 1
        nearby = [new - 1, *lead.olds[1:], asked, new + 1, lead.olds[0] - 1, *range(new - 2, new - _RECENT, -1)]
        chosen, size = [], 0
        for at in dict.fromkeys(needed + nearby):
            if 0 <= at < len(self.passages) and self.passages[at].call <= call:
                more = len(self.cut(self.passages[at].text).ids) + 1
                if at in needed or size + more <= _MOST_PIECES[new >= _FIRST_PASSAGES]:
                    chosen.append(at)
                    size += more
        return tuple(sorted(chosen))

    def cut_excerpt(self, chosen: tuple[int, ...]) -> Excerpt:
        passages = [self.passages[at] for at in chosen]
        turns_of: dict[str, set[int]] = defaultdict(set)
        for passage in passages:
            for word, _ in _list_words(passage.text):
                turns_of[word].add(passage.turn)
        ids, marks, owners, stretches = list[int](), [], [], []
        for at, before in zip(chosen, (-1, *chosen), strict=False):
            passage, pieces = self.passages[at], self.cut(self.passages[at].text)
            marked = self._mark(at, before, passages[-1].position, turns_of)
            marked[:, _AGE + min(3, passages[-1].turn - passage.turn)] = 1
            # A passage that carries straight on from the one before needs no separator.
            skip = int(before == at - 1 >= 0 and self._turns[before] == passage.turn)
            ids += [SEPARATOR if ids else OPENING, *pieces.ids][skip:]
            owners += [-1, *[at] * len(pieces.ids)][skip:]
            stretches += [(0, 0), *pieces.stretches][skip:]
            marks.append(marked[skip:])
        turns = np.array([self._turns[at] for at in owners])
        call = max(passage.call for passage in passages)
        return Excerpt(ids, np.concatenate(marks), np.array(owners), np.array(stretches), turns, call)

    def _mark(self, at: int, before: int, end: int, turns_of: dict[str, set[int]]) -> Floats:
        """Return the marks of a passage's separator and pieces. `end` is the excerpt's last position."""
        passage = self.passages[at]
        starts, ends = np.array([(0, 0), *self.cut(passage.text).stretches]).T
        marks = np.zeros((len(starts), MARKS), np.float32)
        since = self.passages[before].position if before >= 0 else passage.position
        results, failures = (bisect_right(it, passage.position) > bisect_right(it, since) for it in self._results)
        marks[:, passage.speaker] = 1
        marks[0, _AFTER_A_GAP : _AFTER_A_FAILURE + 1] = before != at - 1, results, failures
        if words := _list_words(passage.text):
            edges = np.array([stretch for _, stretch in words]).T
            flags = [
                (self._first_said[word] < passage.turn, len(turns_of[word]) > 1, self._passed.get(word, end) < end)
                for word, _ in words
            ]
            overlaps = (starts[:, None] < edges[1]) & (ends[:, None] > edges[0])
            marks[:, _SAID_BEFORE : _PASSED + 1] = overlaps @ np.array(flags)
        for start, stop, value in scan_passage(passage.text):
            marks[(starts < stop) & (ends > start), _KINDS[value.sort]] = 1
        return marks

    @cached_property
    def _first_said(self) -> dict[str, int]:
        return {word: passage.turn for passage in reversed(self.passages) for word, _ in _list_words(passage.text)}

    @cached_property
    def _passed(self) -> dict[str, int]:
        """For each word, the position of the first tool call that had it in a short argument."""
        return {
            word: use.call
            for use in reversed(self.thread.uses)
            for _, value in walk_leaves(use.arguments)
            if use.call is not None and len(str(value)) <= _LONGEST_ARGUMENT
            for word in _WORD.findall(str(value).lower())
        }

    @cached_property
    def _results(self) -> tuple[list[int], list[int]]:
        """The positions of all tool results, and of the failed ones."""
        results = sorted(use.result for use in self.thread.uses if use.result is not None)
        return results, [at for at in results if at in self.thread.ledger.failed]


@lru_cache(maxsize=4096)
def _list_words(passage: str) -> list[tuple[str, Stretch]]:
    return [(match[0], match.span()) for match in _WORD.finditer(to_lower(passage))]
