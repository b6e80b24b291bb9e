"""Sets the words around an old and a new value side by side, for the verifier to read together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.conversation import Conversation
from bloatscope.analysis.facts.language.vocabulary import OPENING, SEPARATOR, Floats, Indexes, Vocabulary

OLD, NEW, OLD_AGAIN, NEW_AGAIN = range(4)
"""The columns that mark the two values, and their other places."""
_PART, _SPEAKER, MARKS = 4, 8, 12
# How many word pieces are read before a value, and after it.
_AROUND_OLD, _AROUND_NEW, _OF_A_NEIGHBOUR = (20, 10), (26, 20), 16


class PairExcerpt(NamedTuple):
    pieces: list[int]
    marks: Floats
    """For each piece: the value that it is part of, which of the four texts it is from, and who said that."""


def cut_excerpt(conversation: Conversation, row: Indexes, vocabulary: Vocabulary) -> PairExcerpt:
    """Join the old value's words, the end of the turn before the new, the new value's words, and a prompt answer."""
    new, old = (conversation.places[at - 1] for at in row[:2])
    here, there, before, answer = (conversation.passages[at - 1] if at else None for at in row[5:])
    before = before if before is not there else None
    answer = answer if answer and here and answer.source.call <= here.source.call else None
    pieces, marks = [OPENING], [np.zeros((1, MARKS), np.float32)]
    for part, (passage, place, around) in enumerate(
        ((there, old, _AROUND_OLD), (before, None, None), (here, new, _AROUND_NEW), (answer, None, None))
    ):
        if passage is None:
            continue
        ids, starts, ends = np.array(vocabulary.cut_pieces(passage.source.text)).T
        marked = np.zeros((len(ids) + 1, MARKS), np.float32)
        marked[:, [_PART + part, _SPEAKER + passage.source.speaker]] = 1
        for other in passage.places:
            if other.identity in (old.identity, new.identity):
                column = (OLD if other.identity == old.identity else NEW) + OLD_AGAIN * (other is not place)
                marked[:-1, column] += (starts < other.mention.end) & (ends > other.mention.start)
        kept = slice(-_OF_A_NEIGHBOUR, None) if part == 1 else slice(_OF_A_NEIGHBOUR)
        if place and around:
            first, last = np.searchsorted(ends, [place.mention.start + 1, place.mention.end])
            kept = slice(max(0, first - around[0]), last + 1 + around[1])
        pieces += [*ids[kept].tolist(), SEPARATOR]
        marks += [marked[:-1][kept], marked[-1:]]
    return PairExcerpt(pieces, np.concatenate(marks))
