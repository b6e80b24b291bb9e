"""Measures how much of a call's input a provider's cache could have kept from the call before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate

from msgspec import Struct

from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.model import Run, Span


class Prefix(Struct, frozen=True):
    tokens: int = 0
    """At the start of the input, unchanged since the thread's previous call."""
    blocks: int = 0
    was: int | None = None
    """Where that call's input is not simply continued: the position of its first block that differs."""
    now: int | None = None
    """The block that stands there instead, if any does."""


def measure_prefixes(ledger: Ledger) -> list[Prefix]:
    """Return a prefix for each call. It is empty for a thread's first call, and after a change of model."""
    run = ledger.run
    running = list(accumulate(ledger.tokens, initial=0))
    found = []
    for number, call in enumerate(run.calls, 1):
        previous = ledger.lifetimes.step(number).previous
        if previous is None or run.call(previous).model != call.model:
            found.append(Prefix())
            continue
        shared, was, now = _match_spans(run, run.call(previous).spans, call.spans)
        count = ledger.count(number)
        tokens = int(sum(running[end] - running[start] for start, end in shared) * count.scale)
        # A log still shows the blocks that the provider cleared, so the shared ones can hold more than was read.
        tokens = min(tokens, count.input - count.by_source[Source.UNRECORDED])
        found.append(Prefix(tokens, sum(end - start for start, end in shared), was, now))
    return found


def _match_spans(run: Run, before: Sequence[Span], after: Sequence[Span]) -> tuple[list[Span], int | None, int | None]:
    shared = []
    olds, news = _skip_empty(before), _skip_empty(after)
    old, new = next(olds, None), next(news, None)
    while old and new:
        if old[0] == new[0]:
            length = min(old[1] - old[0], new[1] - new[0])
        elif run.blocks[old[0]].key == run.blocks[new[0]].key:
            length = 1
        else:
            break
        shared.append((new[0], new[0] + length))
        old = (old[0] + length, old[1]) if old[0] + length < old[1] else next(olds, None)
        new = (new[0] + length, new[1]) if new[0] + length < new[1] else next(news, None)
    return shared, old[0] if old else None, new[0] if old and new else None


def _skip_empty(spans: Sequence[Span]) -> Iterator[Span]:
    return (span for span in spans if span[0] < span[1])
