"""Decides which new values replace old ones. The quick scorer proposes, and the slow verifier is asked about those."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.conversation import Conversation, ValuePlace
from bloatscope.analysis.facts.language.doubts import Doubts
from bloatscope.analysis.facts.language.pairs import Pairs
from bloatscope.analysis.facts.language.passages import Speaker
from bloatscope.analysis.facts.language.vocabulary import Floats
from bloatscope.analysis.facts.values.model import CONTACTS, are_comparable

# These were chosen on written cases and dialogues that training leaves out.
_WORTH_WEIGHING = 0.04
"""The scorer's chance from which a pair's doubts are measured."""
_LEAST_SCORE = (1.0, -0.5)
"""The joint log odds from which a change counts: as the new value arrives, and once it has been answered."""
_LEAST_ODDS = -2.0
"""The log odds, after doubts, from which a pair is put to the verifier."""
_CERTAIN, _CERTAIN_CONTACT = 2.5, 1.2
_REFUSED = 0.02
_FAR_BEHIND = 0.5


class Decision(NamedTuple):
    known_at: int
    withdrawn_at: int | None
    score: float
    old: ValuePlace
    new: ValuePlace
    doubted: frozenset[int]
    """Places of the old value that stand for something else, as a billing address may beside a delivery address."""

    @property
    def certain(self) -> bool:
        """The change is sure enough to call a later use of the old value an incident."""
        one, other = self.old.mention, self.new.mention
        if one.value and other.value:
            alike = are_comparable(one.value, other.value)
        else:
            alike = one.value is other.value and one.text[0].isupper() == other.text[0].isupper()
        alike &= self.new.speaker is not Speaker.ASSISTANT
        least = _CERTAIN_CONTACT if one.value and one.value.sort in CONTACTS else _CERTAIN
        return bool(alike and self.score >= least)


def decide(
    conversation: Conversation, pairs: Pairs, scores: Floats, verify: Callable[[int], float], doubts: Doubts
) -> Iterator[Decision]:
    """Yield each new place that replaces an old value. An answer counts only from the call that was sent it."""
    places, passages = conversation.places, conversation.passages
    news, olds, answers = (pairs.rows[:, column] - 1 for column in (0, 1, 8))
    odds = np.exp(np.minimum(scores, 20).astype(np.float64))
    totals = 1 + np.stack([np.bincount(news, column) for column in odds.T], axis=1)
    for index in np.flatnonzero((1 - 1 / totals >= _WORTH_WEIGHING).any(axis=1)):
        start, end = np.searchsorted(news, [index, index + 1]).tolist()
        new, candidates = places[index], [places[at] for at in olds[start:end]]
        arrived = passages[new.passage].source.call
        answered = passages[answers[start]].source.call if answers[start] >= 0 else None
        chances = odds[start:end] / totals[index]
        identities = np.array([place.identity for place in candidates])
        by_value = (identities[:, None] == identities) @ chances
        stages = {0: arrived} if answered is None or answered > arrived else {}
        for stage, call in (stages | ({1: max(answered, arrived)} if answered else {})).items():
            likeliest = {identities[at]: at for at in np.argsort(chances[:, stage], kind="stable").tolist()}
            proposed = [
                (np.log(chance / (1.001 - chance)) - doubts.measure(candidates[at], new), at)
                for at in likeliest.values()
                if (chance := by_value[at, stage]) >= _WORTH_WEIGHING
            ]
            judged = [(own + verify(start + at), at) for own, at in proposed if own >= _LEAST_ODDS]
            score, best = max(judged, default=(-np.inf, 0))
            if score >= _LEAST_SCORE[stage]:
                old, behind = candidates[best], chances[:, stage] < _FAR_BEHIND * chances[best, stage]
                doubted = (it for it, far in zip(candidates, behind, strict=True) if far and it.passage == old.passage)
                refused = answered if by_value[best, 1] < _REFUSED else None
                yield Decision(call, refused, score, old, new, frozenset(place.index for place in doubted))
                break
