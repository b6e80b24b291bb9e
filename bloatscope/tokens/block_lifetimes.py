"""Which calls carry which blocks, worked out from ranges so that a long run stays cheap."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from ingest.model import Run, Span, expand


class InputChange(Struct, frozen=True):
    """How a call's input differs from that of the call before it in its thread."""

    previous: int | None
    entered: list[int]
    left: list[int]


class Lifetime(Struct, frozen=True):
    """Every call of a thread from `first` to `last` sends the block."""

    thread: str
    first: int
    last: int


class BlockLifetimes:
    """Calls are given by number, from 1."""

    def __init__(self, run: Run) -> None:
        self.threads: dict[str, list[int]] = defaultdict(list)
        self.stays: list[list[Lifetime]] = [[] for _ in run.blocks]
        self.written_by: dict[int, int] = {}
        """For the position of a reply block, the call that produced it."""
        self._steps: list[InputChange] = []
        self._calls = run.calls
        since: dict[str, dict[int, int]] = defaultdict(dict)
        for number, call in enumerate(run.calls, 1):
            calls, held = self.threads[call.thread], since[call.thread]
            previous = calls[-1] if calls else None
            before = run.call(previous).spans if previous else ()
            step = InputChange(previous, _subtract(call.spans, before), _subtract(before, call.spans))
            for position in step.left:
                self.stays[position].append(Lifetime(call.thread, held.pop(position), calls[-1]))
            held.update(dict.fromkeys(step.entered, number))
            self.written_by.update(dict.fromkeys(range(*call.reply), number))
            self._steps.append(step)
            calls.append(number)
        for thread, held in since.items():
            for position, first in held.items():
                self.stays[position].append(Lifetime(thread, first, self.threads[thread][-1]))

    def step(self, number: int) -> InputChange:
        return self._steps[number - 1]

    def first_sent(self, position: int) -> int | None:
        """Return the first call that sent the block; None if none did, as with the last reply."""
        return self.stays[position][0].first if self.stays[position] else None

    def last_sent(self, position: int) -> int | None:
        return self.stays[position][-1].last if self.stays[position] else None

    def calls_sending(self, position: int, first: int = 1, last: int | None = None) -> list[int]:
        """List the calls from `first` to `last` whose input holds the block."""
        sending: list[int] = []
        for stay in self.stays[position]:
            calls = self.threads[stay.thread]
            end = stay.last if last is None else min(last, stay.last)
            sending += calls[bisect_left(calls, max(first, stay.first)) : bisect_right(calls, end)]
        return sending

    def sends(self, number: int, position: int) -> bool:
        thread = self._calls[number - 1].thread
        return any(stay.first <= number <= stay.last and stay.thread == thread for stay in self.stays[position])

    def together(self, position: int, other: int) -> tuple[int, int] | None:
        """Return the first and the last call of the earliest stretch in which one input holds both blocks."""
        for one in self.stays[position]:
            for two in self.stays[other]:
                first, last = max(one.first, two.first), min(one.last, two.last)
                if one.thread == two.thread and first <= last:
                    return first, last
        return None


def _subtract(spans: Sequence[Span], others: Sequence[Span]) -> list[int]:
    remaining: list[Span] = []
    cuts, index = sorted(others), 0
    for start, end in sorted(spans):
        while index < len(cuts) and cuts[index][0] < end:
            cut_start, cut_end = cuts[index]
            if cut_start > start:
                remaining.append((start, cut_start))
            start = max(start, cut_end)
            if cut_end > end:
                break
            index += 1
        if start < end:
            remaining.append((start, end))
    return list(expand(remaining))
