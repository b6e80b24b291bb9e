"""A value in the instructions, a document or a prose result, which a later message says has changed."""

from __future__ import annotations

from bisect import bisect_left

from bloatscope.analysis.facts.lazy import lazy
from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Stance, Turn
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.values.model import CONTACTS, WORDS, ValueKind, comparable, same
from ingest.model import Kind, Role

_MOST_SOURCES = 8
_LONGEST_SOURCE = 12_000
_LONGEST_ANNOUNCEMENT = 600
_THE_USER = {"custo", "user", "clien", "membe", "patie", "fil", "accou"}


class Sources:
    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self._turns: dict[int, Turn] = {}

    def replaced_by(self, mention: Mention) -> list[Mention]:
        """The places of the one value that is about the same thing; none if there are several."""
        turn = mention.turn
        if mention.value.sort in (*WORDS, ValueKind.CODE) or len(turn.text) > _LONGEST_ANNOUNCEMENT:
            return []
        if not (turn.notice or mention.beside(cues.ANNOUNCING)) or mention.sentence.rstrip()[-1:] == "?":
            return []
        # What a number counts, as the "days" of "14 days", is no part of what it is about.
        topic = roles.stems(roles.content(turn.lower if turn.brief else mention.sentence))
        topic -= roles.stems(roles.content(mention.text.lower()))
        near = roles.stems(roles.content(mention.clause)) & topic
        if mention.value.sort in CONTACTS:
            topic |= _THE_USER
        rejected = [other.value for other in turn.mentions if other.stance is Stance.REJECTED]
        scored = []
        for other in self._mentions(turn, topic):
            if comparable(other.value, mention.value) and (other.value.units or not mention.value.units):
                if roles.conflict(other.tags, mention.tags):
                    continue
                words = roles.stems(roles.content(other.sentence))
                named = any(same(value, other.value) for value in rejected)
                shared = len(words & topic) + len(roles.stems(roles.content(other.clause)) & near)
                scored.append(
                    (4 * named + shared + (bool(shared) and roles.agreement(other.tags, mention.tags)), other)
                )
        best = max((score for score, _ in scored), default=0)
        found = [other for score, other in scored if score == best > 0]
        if all(same(other.value, found[0].value) and same(other.value, mention.value) is False for other in found):
            return found
        return []

    def _mentions(self, turn: Turn, topic: set[str]) -> list[Mention]:
        earlier = self._positions[: bisect_left(self._positions, turn.position)]
        found = []
        for position in dict.fromkeys((*earlier[:2], *earlier[-_MOST_SOURCES:])):
            if position not in self._turns:
                text = self.thread.blocks[position].text
                self._turns[position] = Turn(turn.index - 1, position, Speaker.SOURCE, text, turn.choices)
            if any(stem in self._turns[position].lower for stem in topic):
                found += self._turns[position].mentions
        return found

    @lazy
    def _positions(self) -> list[int]:
        blocks = ((position, self.thread.blocks[position]) for position in self.thread.positions)
        return [
            position
            for position, block in blocks
            if block.kind in (Kind.DOCUMENT, Kind.TOOL_RESULT)
            or (block.kind is Kind.TEXT and block.role is Role.SYSTEM)
            if len(block.text) < _LONGEST_SOURCE and not block.text.startswith(("{", "["))
        ]
