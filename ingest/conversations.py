"""Tells which conversation a request carries on, in a log that does not say."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ingest.exchanges import Exchange
from ingest.jsonio import dumps, embedded
from ingest.model import Block, Kind, Role

# Less than this in common, such as "Yes" and "Anything else?", could be any conversation.
_CONVINCING_TURNS = 3
_CONVINCING_LENGTH = 120
_CANDIDATES = 256
_NOT_REPEATED = (Kind.REASONING, Kind.OTHER, Kind.DOCUMENT)


@dataclass
class _Latest:
    """A conversation's latest exchange."""

    asked: list[str]
    turns: list[str]
    """What was asked, then the reply."""
    reply: list[Block]
    instructions: frozenset[str]
    failed: bool


class Conversations:
    """Exchanges must come in the order in which they happened."""

    def __init__(self) -> None:
        self._latest: list[_Latest] = []
        self._ending_in: dict[str, dict[int, None]] = defaultdict(dict)
        self._by_response: dict[str | None, int] = {}
        self._marks: dict[str, str] = {}

    def join(self, exchange: Exchange, known: int | None = None) -> int:
        """The number of the exchange's conversation, which the caller may know already."""
        spoken, reply = _spoken(exchange.blocks), _spoken(exchange.reply)
        asked = [self._mark(block) for block in spoken]
        instructions = frozenset(block.key for block in exchange.blocks if block.role is Role.SYSTEM)
        latest = _Latest(asked, [*asked, *map(self._mark, reply)], reply, instructions, exchange.call.error is not None)
        number = known
        if number is None and (previous := exchange.call.params.get("previous_response_id")):
            number = self._by_response.get(previous)
        if number is None:
            number = self._continued(latest, spoken)
        if number is None:
            number = len(self._latest)
            self._latest.append(latest)
        for mark in _endings(self._latest[number]):
            self._ending_in[mark].pop(number, None)
        self._latest[number] = latest
        for mark in _endings(latest):
            self._ending_in[mark][number] = None
        self._by_response[exchange.response_id] = number
        return number

    def _mark(self, block: Block) -> str:
        """The same for a turn however a framework trims its spaces or orders its arguments."""
        if block.key not in self._marks:
            arguments = embedded(block.text) if block.kind is Kind.TOOL_CALL else None
            text = block.text.strip() if arguments is None else dumps(arguments, sort_keys=True)
            self._marks[block.key] = block.key if block.media else f"{block.role} {block.call_id} {text}"
        return self._marks[block.key]

    def _continued(self, new: _Latest, spoken: list[Block]) -> int | None:
        for end in range(len(spoken), 0, -1):
            numbers = islice(reversed(self._ending_in.get(new.asked[end - 1], {})), _CANDIDATES)
            fits = [
                # Of conversations that are alike so far, the one with these instructions that has waited longest.
                (overlap, old.instructions == new.instructions, -number)
                for number in numbers
                if (overlap := _overlap(old := self._latest[number], new, spoken, end))
            ]
            if fits:
                return -max(fits)[2]
        return None


def _endings(latest: _Latest) -> set[str]:
    return {*latest.asked[-1:], *latest.turns[-1:]}


def _overlap(old: _Latest, new: _Latest, spoken: list[Block], end: int) -> int:
    """How many of the request's first `end` turns repeat the old exchange; 0 where that could be chance."""
    if end == len(spoken) and not old.failed:
        # The same request again is a retry only if the first failed.
        return 0
    overlap = _common_ending(old.turns, new.asked, end)
    if not overlap and end < len(spoken) and any(_resembles(spoken[end], block) for block in old.reply):
        overlap = _common_ending(old.asked, new.asked, end)
    shared = spoken[end - overlap : end]
    replied = sum(len(block.text) for block in shared if block.role is Role.ASSISTANT)
    convincing = overlap == end or overlap >= _CONVINCING_TURNS or replied >= _CONVINCING_LENGTH
    return overlap if convincing or any(block.call_id for block in shared) else 0


def _resembles(sent: Block, written: Block) -> bool:
    """An application may keep only part of a reply, add to it, or give its tool calls new ids."""
    if (sent.role, sent.kind, sent.name) != (written.role, written.kind, written.name):
        return False
    shorter, longer = sorted(("".join(block.text.split()) for block in (sent, written)), key=len)
    return shorter in longer


def _spoken(blocks: Sequence[Block]) -> list[Block]:
    """What a next request is sure to repeat: not the instructions, the passages or the reasoning."""
    return [
        block
        for block in blocks
        if block.role is not Role.SYSTEM
        and block.kind not in _NOT_REPEATED
        and (block.kind is not Kind.TEXT or (block.text and not block.text.isspace()))
    ]


def _common_ending(first: list[str], second: list[str], end: int) -> int:
    length = 0
    while length < min(len(first), end) and first[-1 - length] == second[end - 1 - length]:
        length += 1
    return length
