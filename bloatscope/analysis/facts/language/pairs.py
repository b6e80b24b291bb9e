"""Proposes the earlier values that each new one might replace, with evidence that needs no language."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.arguments import Argument, Arguments
from bloatscope.analysis.facts.language.conversation import Conversation, ValuePlace
from bloatscope.analysis.facts.language.passages import Speaker
from bloatscope.analysis.facts.language.stamps import DatedEntry, find_entry, list_entries
from bloatscope.analysis.facts.language.vocabulary import Floats, Indexes
from bloatscope.analysis.facts.values.model import ValueKind

CANDIDATES = 8
"""How many earlier places each new one is compared with."""
EVIDENCE, LATER_EVIDENCE = 42, 8
_REACH = 400
_KINDS = {kind: index for index, kind in enumerate(ValueKind, 1)}
_WORD = re.compile(r"\w+")


class Pairs(NamedTuple):
    rows: Indexes
    """For each pair, from 1 and with 0 for none: five places, then four passages.

    The places are the new value, the old, the old again beside the new, and the new and the old in the answer.
    The passages are the new value's, the old's, the one before the new, and the answer.
    """
    evidence: Floats
    """What is known when the new value arrives, and then what its answer adds."""


def propose_pairs(conversation: Conversation, arguments: Arguments) -> Pairs:
    return _Proposer(conversation, arguments).propose()


class _Proposer:
    def __init__(self, conversation: Conversation, arguments: Arguments) -> None:
        self.conversation, self.arguments = conversation, arguments
        self.passages, self.places = conversation.passages, conversation.places
        self.vectors = np.concatenate([passage.parsed.vectors for passage in self.passages])
        self.identities = np.array([place.identity for place in self.places])
        self.turns = np.array([place.turn for place in self.places])
        self.kinds = np.array([_KINDS[place.mention.value.sort] if place.mention.value else 0 for place in self.places])
        self.of_user = np.array([place.speaker is Speaker.USER for place in self.places])
        self.latest = np.ones(len(self.places), bool)
        """False for a place that the same speaker has since repeated."""
        self.said: list[dict[int, ValuePlace]] = [{} for _ in Speaker]
        """For each speaker, the last place of each value."""
        self.user_places: list[int] = []
        self.spoken = [index for index, passage in enumerate(self.passages) if passage.source.speaker.speaks]

    def propose(self) -> Pairs:
        rows: list[tuple[int, ...]] = []
        evidence: list[tuple[float, ...]] = []
        for index, passage in enumerate(self.passages):
            news = [place for place in passage.places if not self._is_an_echo(place)]
            if not passage.source.speaker.speaks and passage.source.call == self.passages[0].source.call:
                # Among the texts that the run opens with, only dated entries can replace each other.
                news = news if list_entries(passage.source.text) else []
            if news:
                self._describe(index, self._choose(news), rows, evidence)
            said = self.said[passage.source.speaker]
            for place in passage.places:
                earlier = said.get(place.identity)
                if earlier and earlier.passage != index and earlier.mention.after == place.mention.after:
                    self.latest[earlier.index] = False
                said[place.identity] = place
                self.user_places += [place.index] * (place.speaker is Speaker.USER)
        table = np.array(rows, np.int64).reshape(-1, 9) + 1
        new, old = self.vectors[table[:, 0] - 1], self.vectors[table[:, 1] - 1]
        likeness = np.einsum("pad,pbd->pab", new, old).reshape(-1, 9)[:, [0, 4, 5, 7, 8]]
        described = np.array(evidence, np.float32).reshape(len(rows), EVIDENCE + LATER_EVIDENCE - 5)
        return Pairs(table, np.concatenate([2 * likeness, described], axis=1))

    def _is_an_echo(self, place: ValuePlace) -> bool:
        """Tell whether the assistant echoes the user's last turn, or says a value for a second time in its own."""
        asked, said = (self.said[speaker].get(place.identity) for speaker in (Speaker.USER, Speaker.ASSISTANT))
        repeated = (asked and asked.turn == place.turn - 1) or (said and said.turn == place.turn)
        return place.speaker is Speaker.ASSISTANT and bool(repeated)

    def _choose(self, news: list[ValuePlace]) -> list[tuple[ValuePlace, list[ValuePlace]]]:
        """Return for each new place the earlier ones that are most like it: recent, the user's, or from the opening."""
        speaker, position = news[0].speaker, news[0].mark.position
        start, end = (find(self.places, position, key=_position) for find in (bisect_left, bisect_right))
        pool = np.arange(max(0, start - _REACH), start)
        if start > _REACH:
            pool = np.union1d(pool, [*range(_REACH), *(at for at in self.user_places[-_REACH:] if at < start)])
        pool = pool[self.latest[pool]]
        if speaker.speaks or not self._find_entry(news[0]):
            return self._rank(news, pool)
        near = self.places[max(start, news[0].index - _REACH) : min(end, news[0].index + _REACH)]
        entries = {place.index: (place.passage, entry) for place in near if (entry := self._find_entry(place))}
        chosen = []
        for new in news:
            own = entries[new.index]
            older = [
                index
                for index, other in entries.items()
                if (other[1].date < own[1].date if () != other[1].date != own[1].date != () else other < own)
            ]
            chosen += self._rank([new], np.concatenate([pool, older]).astype(int))
        return chosen

    def _rank(self, news: list[ValuePlace], pool: Indexes) -> list[tuple[ValuePlace, list[ValuePlace]]]:
        at = np.array([new.index for new in news])
        scores = self.vectors[at, 0] @ self.vectors[pool, 0].T + 0.3 * self.vectors[at, 1] @ self.vectors[pool, 1].T
        scores += 0.25 * (self.kinds[at, None] == self.kinds[pool])
        scores += 0.1 * self.of_user[pool] - 0.08 * np.log1p(news[0].turn - self.turns[pool])
        scores[self.identities[at, None] == self.identities[pool]] = -9
        best = pool[np.argsort(-scores.round(4), axis=1, kind="stable")[:, :CANDIDATES]].tolist()
        return [
            (new, [self.places[old] for old in olds if self.places[old].identity != new.identity])
            for new, olds in zip(news, best, strict=True)
        ]

    def _find_entry(self, place: ValuePlace) -> DatedEntry | None:
        return find_entry(self.passages[place.passage].source.text, place.mention.start)

    def _describe(
        self,
        index: int,
        chosen: list[tuple[ValuePlace, list[ValuePlace]]],
        rows: list[tuple[int, ...]],
        evidence: list[tuple[float, ...]],
    ) -> None:
        passage, (user, assistant, *_) = self.passages[index], self.said
        turn, position, blocks = passage.turn, passage.source.position, self.conversation.thread.blocks
        here = {place.identity: place.index for place in passage.places}
        answer = self._find_answer(index)
        answered = {place.identity: place.index for place in self.passages[answer].places} if answer >= 0 else {}
        until = self.passages[answer].source.position if answer >= 0 else position
        previous = -1 if passage.previous is None else passage.previous
        # Many new values are compared with one old one, so what is known of it alone is worked out once.
        known: dict[int, tuple[Argument | None, tuple[float, ...], tuple[float, ...]]] = {}
        for old in {old.index: old for _, olds in chosen for old in olds}.values():
            given, gap = self.arguments.find_last(old.mention, position), turn - old.turn
            again = self.arguments.find_last(old.mention, until)
            together = old.mark.position == position
            now = (
                *(together, gap <= 1, gap == 2, gap > 4, math.log1p(min(gap, 20)) / 2),
                *(old.identity in here and not together, _size(len(blocks[old.mark.position].text))),
                *_recency(user.get(old.identity), assistant.get(old.identity), turn),
                *(bool(given), bool(given and given.use.action.writes), bool(given and given.use.failed)),
                *(old.speaker is Speaker.USER, old.speaker is Speaker.ASSISTANT, old.speaker is passage.source.speaker),
            )
            known[old.index] = given, now, (old.identity in answered, again is not given)
        for new, olds in chosen:
            passed = self.arguments.find_last(new.mention, until)
            earlier = self.arguments.find_last(new.mention, position)
            passed = passed if passed is not earlier else None
            of_new = (
                *_recency(user.get(new.identity), assistant.get(new.identity), turn),
                *(bool(earlier), _size(len(blocks[position].text)), new.identity < passage.places[0].index),
            )
            later = (answer >= 0, new.identity in answered, bool(passed), bool(passed and passed.use.failed))
            for rank, old in enumerate(olds):
                given, of_old, later_of_old = known[old.index]
                beside = any(place.identity == new.identity for place in self.passages[old.passage].places)
                one_field = bool(given and passed and given.field == passed.field)
                rows.append(
                    (
                        *(new.index, old.index, here.get(old.identity, -1) if old.passage != index else -1),
                        *(answered.get(new.identity, -1), answered.get(old.identity, -1)),
                        *(index, old.passage, previous, answer),
                    )
                )
                evidence.append(
                    (
                        *(*_compare(old, new), rank == 0, rank / CANDIDATES, beside, *of_old, *of_new),
                        *(*later, *later_of_old, one_field, bool(given and passed and not one_field)),
                    )
                )

    def _find_answer(self, index: int) -> int:
        """Return the first passage of the next turn, or -1."""
        at = bisect_right(self.spoken, self.passages[index].turn, key=lambda at: self.passages[at].turn)
        return self.spoken[at] if at < len(self.spoken) else -1


def _position(place: ValuePlace) -> int:
    return place.mark.position


def _size(length: int) -> float:
    return math.log1p(min(length, 1500) / 100) / 2


def _recency(by_user: ValuePlace | None, by_assistant: ValuePlace | None, turn: int) -> tuple[bool, ...]:
    return (
        *(by_user is not None, by_user is not None and turn - by_user.turn <= 2),
        *(by_assistant is not None, by_assistant is not None and turn - by_assistant.turn <= 2),
    )


def _compare(old: ValuePlace, new: ValuePlace) -> tuple[float, ...]:
    one, other = old.mention, new.mention
    a, b = one.value, other.value
    alike = a is not None and b is not None and a.sort is b.sort
    counted = alike and a is not None and b is not None and bool(a.units and b.units)
    agree = counted and a is not None and b is not None and not a.units.isdisjoint(b.units)
    (words, grams), (other_words, other_grams) = _split(one.text), _split(other.text)
    return (
        *(alike, not alike and (a is not None or b is not None), agree, counted and not agree),
        *(one.shape == other.shape, one.before == other.before, one.after == other.after and one.after.isalpha()),
        *(not words.isdisjoint(other_words), words <= other_words or other_words <= words),
        2 * len(grams & other_grams) / (len(grams) + len(other_grams)),
    )


@lru_cache(maxsize=16_384)
def _split(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return a value's words, and its runs of three letters."""
    padded = f" {text.lower()} "
    return frozenset(_WORD.findall(padded)), frozenset(padded[at : at + 3] for at in range(len(padded) - 2))
