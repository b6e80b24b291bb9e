"""Turns a sequence of requests, or a growing transcript, into a run of positions and ranges."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ingest.jsonio import make_printable
from ingest.model import Block, Call, Kind, Role, Run, Span, compress, expand


class RunBuilder:
    """Either `request` for each call's whole input, or `extend` and `call` along a transcript."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._calls: list[Call] = []
        self._contexts: dict[str, list[Span]] = defaultdict(list)
        self._held: dict[str, list[Block]] = defaultdict(list)
        """The blocks of each context."""
        self._standing: dict[tuple[str, str], int] = {}
        self._variants: dict[int, dict[int, Block]] = defaultdict(dict)
        self._current_since: list[int] = []

    def request(self, call: Call, blocks: Sequence[Block], reply: Sequence[Block] = ()) -> None:
        self.reset(call.thread, blocks)
        self.call(call, reply)

    def extend(self, thread: str, blocks: Sequence[Block]) -> Span:
        """Add to the end of a thread's context."""
        start = len(self._blocks)
        for block in blocks:
            self._place(thread, block)
        self._held[thread] += blocks
        span = (start, len(self._blocks))
        context = self._contexts[thread]
        if context and context[-1][1] == start:
            context[-1] = (context[-1][0], span[1])
        elif blocks:
            context.append(span)
        return span

    def reset(self, thread: str, blocks: Sequence[Block]) -> None:
        """Replace a thread's context. Content that it already held keeps its position."""
        blocks, held = list(blocks), self._held[thread]
        # Readers give one object for a block that is sent again, so this is quick.
        if blocks[: len(held)] == held:
            self.extend(thread, blocks[len(held) :])
            return
        self._held[thread] = blocks
        before = list(expand(self._contexts[thread]))
        positions = []
        for block, position in zip(blocks, self._match(thread, before, blocks), strict=True):
            if position is None:
                position = self._place(thread, block)
            elif self._blocks[position].hash != block.hash:
                self._rewrap(position, block)
            positions.append(position)
        self._contexts[thread] = compress(positions)

    def call(self, call: Call, reply: Sequence[Block] = ()) -> None:
        """Record a call whose input is its thread's context. The reply then joins that context."""
        spans = tuple(self._contexts[call.thread])
        self._calls.append(
            replace(
                call,
                id=make_printable(call.id) or str(len(self._calls) + 1),
                thread=make_printable(call.thread),
                model=make_printable(str(call.model)) if call.model else None,
                spans=spans,
                reply=self.extend(call.thread, reply),
                variants=(),
            )
        )

    def build(self, run: Run) -> Run:
        """Returns the given run, which names and labels it, with the blocks and calls gathered here."""
        calls = list(self._calls)
        for index, variants in self._variants.items():
            calls[index] = replace(calls[index], variants=tuple(sorted(variants.items())))
        return replace(run, name=make_printable(run.name), blocks=tuple(self._blocks), calls=tuple(calls))

    def _place(self, thread: str, block: Block) -> int:
        position = len(self._blocks)
        self._blocks.append(block)
        self._current_since.append(len(self._calls))
        if _is_standing(block):
            self._standing[thread, block.key] = position
        return position

    def _rewrap(self, position: int, block: Block) -> None:
        """The newest wrapping is the likeliest to last, so the calls that sent the old one keep a variant."""
        for index in range(self._current_since[position], len(self._calls)):
            if self._calls[index].sends(position):
                self._variants[index][position] = self._blocks[position]
        self._blocks[position] = block
        self._current_since[position] = len(self._calls)

    def _match(self, thread: str, before: list[int], blocks: Sequence[Block]) -> list[int | None]:
        old_keys = [self._blocks[position].key for position in before]
        new_keys = [block.key for block in blocks]
        if new_keys[: len(old_keys)] == old_keys:
            return [*before, *[None] * (len(blocks) - len(before))]

        places: dict[str, list[int]] = defaultdict(list)
        for index, key in enumerate(old_keys):
            places[key].append(index)
        matches: list[int | None] = []
        taken: set[int | None] = set()
        cursor = 0
        for index, block in enumerate(blocks):
            match = None
            if _is_standing(block):
                # Schemas and instructions come, go and change order without becoming new content.
                match = self._standing.get((thread, block.key))
            elif (first := bisect_left(places[block.key], cursor)) < len(places[block.key]):
                # "Yes" may have been said several times: prefer the one with the same next block.
                candidates = places[block.key][first : first + _CANDIDATES]
                following = new_keys[index + 1 : index + 2]
                place = next((at for at in candidates if old_keys[at + 1 : at + 2] == following), candidates[0])
                match, cursor = before[place], place + 1
            matches.append(None if match in taken else match)
            taken.add(match)
        return matches


_CANDIDATES = 16


def _is_standing(block: Block) -> bool:
    return block.role is Role.SYSTEM or block.kind is Kind.DOCUMENT
