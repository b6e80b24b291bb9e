"""Finds the passages that may replace a value, and the earlier ones that may hold it. Only those are read closely.

The scout, a tiny network, sums up each passage alone. Two passages are then compared by a few products.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.passages import Passage, Speaker
from bloatscope.analysis.facts.language.twins import find_twins
from bloatscope.analysis.facts.language.vocabulary import Floats, Indexes, Pieces

SLOTS, SLOT_WIDTH, AGES = 4, 32, 10
SUMMARY_PARTS = [SLOTS * SLOT_WIDTH, SLOTS * SLOT_WIDTH, AGES, 1]
"""A summary's parts: its values as new ones, its values as old ones, its liking for each age, and its prompt.

The prompt raises the odds of the next turn, as "that is sold out" should.
"""
FLAGS = len(Speaker) + 4
_AT_ONCE = 32
_REACH = 300
_MOST_OLDS = 4
_FAR_BEHIND = 3.0
_FOR_A_TWIN = 5.0


class Lead(NamedTuple):
    new: int
    olds: list[int]
    """Indexes of passages, the likeliest first."""
    score: float
    """The log odds that the new passage replaces a value in the first of them."""


def flag_pieces(passages: list[Passage], cut: Callable[[str], Pieces]) -> Iterator[Floats]:
    """Yield for each passage's pieces who says them, and whether they were said before, lately, or by the user."""
    said: dict[int, int] = {}
    said_by_user: set[int] = set()
    for turn, group in groupby(passages, lambda passage: passage.turn):
        own = [(passage.speaker, cut(passage.text).ids) for passage in group]
        for speaker, ids in own:
            flags = np.zeros((len(ids), FLAGS), np.float32)
            flags[:, speaker] = 1
            if speaker.speaks:
                ages = turn - np.array([said.get(piece, -_REACH) for piece in ids])
                flags[:, -4:-1] = ages[:, None] <= (1, 2, _REACH - 1)
                flags[:, -1] = [piece in said_by_user for piece in ids]
            yield flags
        for speaker, ids in (it for it in own if it[0].speaks):
            said.update(dict.fromkeys(ids, turn))
            said_by_user.update(ids if speaker is Speaker.USER else ())


def find_leads(passages: list[Passage], summaries: Floats, least: float) -> Iterator[Lead]:
    """Compare each passage with the earlier ones: the recent, the user's recent, and those of the opening."""
    as_new, as_old, likings, prompts = np.split(summaries, np.cumsum(SUMMARY_PARTS[:-1]), axis=1)
    turns = np.array([passage.turn for passage in passages])
    of_user = np.flatnonzero([passage.speaker is Speaker.USER for passage in passages])
    prompted = np.append(prompts, 0)[np.searchsorted(turns, turns) - 1]
    twins = dict(find_twins(passages))
    for start in range(0, len(passages), _AT_ONCE):
        end = min(start + _AT_ONCE, len(passages))
        news = np.array([at for at in range(start, end) if passages[at].may_replace], int)
        pool = np.arange(max(0, start - _REACH), end)
        if start > _REACH:
            pool = np.union1d(pool, [*range(_REACH), *of_user[: np.searchsorted(of_user, start)][-_REACH:]])
        # A matrix product would wake BLAS's threads, which then spin on the cores that the other workers need.
        products = np.einsum("nd,od->no", as_new[news].reshape(-1, SLOT_WIDTH), as_old[pool].reshape(-1, SLOT_WIDTH))
        gaps = turns[news, None] - turns[pool]
        scores = products.reshape(len(news), SLOTS, len(pool), SLOTS).max(axis=1).max(axis=2)
        scores += np.take_along_axis(likings[news], find_ages(gaps), axis=1) + prompted[news, None]
        for row, new in enumerate(news.tolist()):
            scores[row, pool == twins.get(new, -1)] += _FOR_A_TWIN
        # The last digits of a product may depend on the size of its table, and so on later passages.
        scores = np.where(gaps > 0, scores.round(2), -np.inf)
        for row in np.flatnonzero(scores.max(axis=1) >= least).tolist():
            best = np.argsort(-scores[row], kind="stable")[:_MOST_OLDS]
            close = best[scores[row, best] > scores[row, best[0]] - _FAR_BEHIND]
            yield Lead(int(news[row]), pool[close].tolist(), float(scores[row, best[0]]))


def find_ages(gaps: Indexes) -> Indexes:
    """Sort gaps in turns into ages: one each up to six turns, and then one for each doubling."""
    return np.searchsorted([2, 3, 4, 5, 6, 7, 12, 24, 48], gaps, side="right")
