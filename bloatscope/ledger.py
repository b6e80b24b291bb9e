"""A run with its tokens counted: what facts, findings, replay and the pages all work from."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from msgspec import Struct

from bloatscope.carry import Carry
from bloatscope.pairing import pair_tools, reports_failure
from bloatscope.sources import Source, source_of
from bloatscope.tokens.estimator import estimator_for
from bloatscope.tokens.prices import Prices
from bloatscope.tokens.reconcile import reconcile
from bloatscope.tokens.terms import mark, place_of
from ingest.model import Kind, Run


class CallCount(Struct, frozen=True):
    estimated: int
    """From the request alone."""
    input: int
    """The provider's figure, or else the estimate."""
    by_source: dict[Source, int]
    """Adds up to `input`."""
    resent: int
    """The part of `input` that the call before it in its thread also sent."""
    window: int | None
    cost: float | None
    """Input and output, in US dollars."""
    resent_rate: float | None
    """What one re-sent token cost, given how much was read from the cache."""

    @property
    def scale(self) -> float:
        """Billed tokens for each estimated one."""
        return (self.input - self.by_source[Source.UNRECORDED]) / self.estimated if self.estimated else 0.0


class Bill(Struct, frozen=True):
    tokens: int
    cost: float | None
    calls: int


class Ledger:
    """Blocks are given by position, and calls by number, from 1."""

    def __init__(
        self,
        run: Run,
        prices: Prices | None = None,
        stored: tuple[Sequence[int], Sequence[CallCount]] | None = None,
    ) -> None:
        self.run = run
        self.prices = prices or Prices()
        self.carry = Carry(run)
        self.partner = pair_tools(run.blocks)
        """Maps a tool call's position to its result's, and back."""
        self.sources = [source_of(block, self.tool(at), run.retrieval_tools) for at, block in enumerate(run.blocks)]
        self.tokens: Sequence[int] = stored[0] if stored else self._count_blocks()
        """The estimate for each position."""
        self.counts: Sequence[CallCount] = stored[1] if stored else self._count_calls()

    def count(self, number: int) -> CallCount:
        return self.counts[number - 1]

    def tool(self, position: int) -> str | None:
        """The tool that a schema, a call or a result belongs to."""
        block = self.run.blocks[position]
        if block.kind is Kind.TOOL_RESULT and position in self.partner:
            return self.run.blocks[self.partner[position]].name
        return block.name if block.kind in (Kind.TOOL_SCHEMA, Kind.TOOL_CALL, Kind.TOOL_RESULT) else None

    @cached_property
    def failed(self) -> frozenset[int]:
        """Positions of the tool results that report a failure."""
        blocks = enumerate(self.run.blocks)
        return frozenset(at for at, block in blocks if block.kind is Kind.TOOL_RESULT and reports_failure(block))

    def bill(self, position: int, tokens: int | None = None, first: int = 1, last: int | None = None) -> Bill:
        """What was paid for a block, or for `tokens` of it, in the calls from `first` to `last` that sent it."""
        tokens = self.tokens[position] if tokens is None else tokens
        billed, cost, sent, priced = 0.0, 0.0, 0, True
        for stay in self.carry.stays[position]:
            calls = self.carry.threads[stay.thread]
            start, end = (
                bisect_left(calls, max(first, stay.first)),
                bisect_right(calls, min(last or stay.last, stay.last)),
            )
            if start < end:
                scales, costs, unpriced = self._running[stay.thread]
                billed += tokens * (scales[end] - scales[start])
                cost += tokens * (costs[end] - costs[start])
                priced &= unpriced[end] == unpriced[start]
                sent += end - start
        return Bill(int(billed + 1e-6), cost if priced else None, sent)

    @cached_property
    def _running(self) -> dict[str, tuple[list[float], list[float], list[int]]]:
        totals = {}
        for thread, numbers in self.carry.threads.items():
            counts = [self.count(number) for number in numbers]
            totals[thread] = (
                list(accumulate((count.scale for count in counts), initial=0.0)),
                list(accumulate((count.scale * (count.resent_rate or 0) for count in counts), initial=0.0)),
                list(accumulate((int(count.resent_rate is None) for count in counts), initial=0)),
            )
        return totals

    def _count_blocks(self) -> list[int]:
        tokens = []
        for position, block in enumerate(self.run.blocks):
            number = self.carry.first_sent(position) or self.carry.written_by.get(position) or len(self.run.calls)
            call = self.run.call(number) if number else None
            estimator = estimator_for(call.model, call.dialect) if call else estimator_for(None, "")
            tokens.append(estimator.block(block, place_of(self.run.blocks, position)))
        return tokens

    def _count_calls(self) -> list[CallCount]:
        held: dict[str, dict[Source, int]] = defaultdict(lambda: dict.fromkeys(Source, 0))
        kinds: dict[str, Counter[str]] = defaultdict(Counter)
        counts: list[CallCount] = []
        for number, call in enumerate(self.run.calls, 1):
            step = self.carry.step(number)
            for positions, sign in ((step.entered, 1), (step.left, -1)):
                for position in positions:
                    held[call.thread][self.sources[position]] += sign * self.tokens[position]
                    kinds[call.thread][mark(self.run.blocks[position])] += sign
            estimated = held[call.thread].copy()
            for source, tokens in estimator_for(call.model, call.dialect).overhead(call, kinds[call.thread]).items():
                estimated[source] += tokens
            counts.append(self._count_call(number, estimated, counts[step.previous - 1] if step.previous else None))
        return counts

    def _count_call(self, number: int, estimated: dict[Source, int], previous: CallCount | None) -> CallCount:
        call, usage = self.run.call(number), self.run.call(number).usage
        by_source = reconcile(estimated, usage.input, complete=call.complete)
        visible, total, unrecorded = sum(estimated.values()), sum(by_source.values()), by_source[Source.UNRECORDED]
        resent = 0
        if previous:
            new = sum(self.tokens[position] for position in self.carry.step(number).entered)
            resent = (total - unrecorded) * (visible - new) // visible if visible else 0
            resent += min(unrecorded, previous.by_source[Source.UNRECORDED])
        window = self.prices.window(call.model, call.window)
        rates = self.prices.rates(call.model, total, call.started_at)
        if rates is None:
            return CallCount(visible, total, by_source, resent, window, None, None)
        if call.error and usage.input is None:
            # Providers do not bill a request that they rejected.
            return CallCount(visible, total, by_source, resent, window, 0.0, 0.0)
        cached = min(usage.cached or 0, total)
        paid = rates.input_cost(total, cached, min(usage.cache_write or 0, total - cached))
        output = sum(self.tokens[slice(*call.reply)]) if usage.output is None else usage.output
        # A cache holds the start of the input, which is the part that was sent before.
        hit_share = min(1.0, cached / (resent or total)) if total else 0.0
        uncached_rate = (paid - cached * rates.cached) / (total - cached) if total > cached else rates.input
        rate = hit_share * rates.cached + (1 - hit_share) * uncached_rate
        return CallCount(visible, total, by_source, resent, window, paid + output * rates.output, rate)
