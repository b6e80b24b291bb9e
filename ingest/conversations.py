"""Tells which conversation a request carries on, in a log that does not say."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from ingest.exchanges import Exchange
from ingest.identity import is_unique
from ingest.jsonio import dumps, parse_embedded
from ingest.model import Block, Kind, Role

# Less than this in common, such as "Yes" and "Anything else?", could be any conversation.
CONVINCING_TURNS = 3
CONVINCING_LENGTH = 120
_INDEXED_TURNS = 8
_CANDIDATES = 64
_NOT_REPEATED = (Kind.REASONING, Kind.OTHER, Kind.DOCUMENT)


@dataclass
class _Latest:
    """A conversation's latest exchange."""

    blocks: list[Block]
    """The turns that were sent, then those of the reply."""
    turns: list[str]
    asked: int
    """How many of the turns were sent."""
    prefixes: list[int]
    """A hash of the first N turns, for each N from 0."""
    setting: Hashable
    failed: bool

    def list_keys(self) -> set[Hashable]:
        """What a request that carries on from here can look it up by."""
        whole = self.prefixes[-1]
        ends = {self.asked, len(self.turns)}
        return {whole, (whole, self.setting), *(key for end in ends for key in _hash_endings(self.turns, end))}


class Conversations:
    """Exchanges must come in the order in which they happened."""

    def __init__(self) -> None:
        self._latest: list[_Latest] = []
        self._waiting: dict[Hashable, dict[int, None]] = defaultdict(dict)
        self._by_state: dict[str | None, int] = {}
        self._spellings: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._latest)

    def join(self, exchange: Exchange, known: int | None = None, arm: Hashable = None) -> int:
        """Returns the number of the exchange's conversation, which the caller may know already."""
        call, sent = exchange.call, list_turns(exchange.blocks)
        blocks = [*sent, *list_turns(exchange.reply)]
        turns = [self._spell(block) for block in blocks]
        prefixes = list(accumulate(turns, lambda before, turn: hash((before, turn)), initial=0))
        instructions = frozenset(block.key for block in exchange.blocks if block.role is Role.SYSTEM)
        latest = _Latest(blocks, turns, len(sent), prefixes, (instructions, arm), call.error is not None)
        number = known
        if number is None and call.continues:
            number = self._by_state.get(call.continues)
        if number is None:
            number = self._find_continued(latest)
        if number is None:
            number = len(self._latest)
            self._latest.append(latest)
        else:
            self._withdraw(number)
        self._latest[number] = latest
        for key in latest.list_keys():
            self._waiting[key][number] = None
        self._by_state |= dict.fromkeys((call.response_id, call.continues), number)
        return number

    def _withdraw(self, number: int) -> None:
        for key in self._latest[number].list_keys():
            del self._waiting[key][number]
            if not self._waiting[key]:
                del self._waiting[key]

    def _spell(self, block: Block) -> str:
        if block.key not in self._spellings:
            self._spellings[block.key] = spell_turn(block)
        return self._spellings[block.key]

    def _find_continued(self, new: _Latest) -> int | None:
        """Of conversations that are alike so far, takes the one with these instructions that has waited longest."""
        for end in range(new.asked, 0, -1):
            whole = new.prefixes[end]
            exact = (whole, new.setting), whole
            for key in (*exact, *_hash_endings(new.turns, end)):
                waiting = self._waiting.get(key, {})
                if key in exact and end < new.asked and waiting:
                    return next(iter(waiting))
                fits = [
                    (overlap, old.setting == new.setting, -number)
                    for number in islice(reversed(waiting), _CANDIDATES)
                    if (overlap := _measure_overlap(old := self._latest[number], new, end))
                ]
                if fits:
                    return -max(fits)[2]
        return None


def list_turns(blocks: Sequence[Block]) -> list[Block]:
    """Keeps what a next request is sure to repeat: not the instructions, the passages or the reasoning."""
    return [
        block
        for block in blocks
        if block.role is not Role.SYSTEM
        and block.kind not in _NOT_REPEATED
        and (block.kind is not Kind.TEXT or (block.text and not block.text.isspace()))
    ]


def spell_turn(block: Block) -> str:
    """Gives the same text for a turn however a framework trims its spaces or orders its arguments."""
    arguments = parse_embedded(block.text) if block.kind is Kind.TOOL_CALL else None
    text = block.text.strip() if arguments is None else dumps(arguments, sort_keys=True)
    return block.key if block.media else f"{block.role} {block.call_id} {text}"


def _hash_endings(turns: list[str], end: int) -> Iterator[int]:
    """Hashes the last few turns before `end`, the most first."""
    return (hash(("end", *turns[start:end])) for start in range(max(0, end - _INDEXED_TURNS), end))


def _measure_overlap(old: _Latest, new: _Latest, end: int) -> int:
    """Counts how many of the request's first `end` turns repeat the old exchange. 0 where that could be chance."""
    if end == new.asked and not old.failed:
        # The same request again is a retry only if the first failed.
        return 0
    old_end = len(old.turns)
    overlap = _count_common(old, old_end, new, end)
    if not overlap and end < new.asked and any(_resembles(new.blocks[end], turn) for turn in old.blocks[old.asked :]):
        old_end = old.asked
        overlap = _count_common(old, old_end, new, end)
    shared = new.blocks[end - overlap : end]
    if overlap == end or any(is_unique(block.call_id) for block in shared):
        return overlap
    at_length = sum(len(block.text) for block in shared if block.role is Role.ASSISTANT) >= CONVINCING_LENGTH
    before, instead = old.blocks[: old_end - overlap], new.blocks[: end - overlap]
    if before and not _is_excerpt(instead, before):
        # Only a summary may disagree with the turns that it stands for.
        return overlap if at_length and len(instead) < len(before) else 0
    return overlap if at_length or overlap >= CONVINCING_TURNS or any(block.call_id for block in shared) else 0


def _count_common(old: _Latest, old_end: int, new: _Latest, end: int) -> int:
    length = 0
    while length < min(old_end, end) and old.turns[old_end - 1 - length] == new.turns[end - 1 - length]:
        length += 1
    return length


def _is_excerpt(kept: list[Block], earlier: list[Block]) -> bool:
    """Tells whether these turns are some of the earlier ones, in their order."""
    remaining = iter(earlier)
    return all(any(_resembles(turn, other) for other in remaining) for turn in kept)


def _resembles(sent: Block, written: Block) -> bool:
    """An application may keep only part of a turn, add to it, mask a result, or give its tool calls new ids."""
    if sent.key == written.key or (sent.kind is written.kind is Kind.TOOL_RESULT and sent.call_id == written.call_id):
        return True
    if (sent.role, sent.kind, sent.name) != (written.role, written.kind, written.name):
        return False
    shorter, longer = sorted((" ".join(["", *re.findall(r"\w+", b.text), ""]) for b in (sent, written)), key=len)
    return shorter in longer
