"""A run with its tokens counted: what facts, findings, replay and the pages all work from."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.tokens.block_lifetimes import BlockLifetimes
from bloatscope.tokens.estimator import estimator_for
from bloatscope.tokens.prices import Cost, Prices, usage_as_served
from bloatscope.tokens.reconcile import reconcile
from bloatscope.tokens.running_estimate import RunningEstimate
from bloatscope.tokens.sources import Source, source_of
from bloatscope.tokens.terms import place_of
from ingest.model import Call, Kind, Run
from ingest.pairing import pair_tools, reports_failure


class CallCount(Struct, frozen=True):
    estimated: int
    """From the request alone."""
    input: int
    """The provider's figure, or else the estimate."""
    by_source: dict[Source, int]
    """Adds up to `input`."""
    scale: float
    """Billed tokens for each one in `Ledger.tokens`."""
    resent: int
    """The part of `input` that the call before it in its thread also sent."""
    window: int | None
    cost: float | None
    """Input and output, in US dollars."""
    resent_rate: float | None
    """What one re-sent token cost, given how much was read from the cache."""
    costs: Cost | None = None
    """`cost` part by part."""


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
        self.carry = BlockLifetimes(run)
        self.partner = pair_tools(run.blocks)
        """Maps a tool call's position to its result's, and back."""
        self.sources = [source_of(block, self.tool(at), run.retrieval_tools) for at, block in enumerate(run.blocks)]
        self.tokens: Sequence[int] = stored[0] if stored else self._count_blocks()
        """The estimate for each position, for the model that was first sent it."""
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
        counts: dict[int, CallCount] = {}
        for numbers in self.carry.threads.values():
            tally = RunningEstimate(self.run.blocks, self.sources, map(self.run.call, numbers))
            held, previous = 0, None
            for number in numbers:
                step = self.carry.step(number)
                tally.change(step.entered, 1)
                tally.change(step.left, -1)
                new = sum(self.tokens[position] for position in step.entered)
                held += new - sum(self.tokens[position] for position in step.left)
                counts[number] = previous = self._count_call(self.run.call(number), tally, held, new, previous)
        return [counts[number] for number in sorted(counts)]

    def _count_call(
        self, call: Call, tally: RunningEstimate, held: int, new: int, previous: CallCount | None
    ) -> CallCount:
        """`held` and `new` are sums of `tokens`: over the blocks of the call, and over those that are new."""
        estimated, framing = tally.estimate(call)
        error = estimator_for(call.model, call.dialect).family.error if call.complete and not tally.opaque else 0
        by_source = reconcile(estimated, call.usage.input, error)
        total, unrecorded, visible = sum(by_source.values()), by_source[Source.UNRECORDED], held + framing
        scale = (total - unrecorded) / visible if visible else 0.0
        resent = 0
        if previous:
            resent = round((visible - new) * scale) + min(unrecorded, previous.by_source[Source.UNRECORDED])
        window = self.prices.window(call.model, call.window, 0 if call.error else call.usage.input or 0)
        costs, rate = self._price(call, total, resent)
        cost = costs.total if costs else None
        return CallCount(sum(estimated.values()), total, by_source, scale, resent, window, cost, rate, costs)

    def _price(self, call: Call, total: int, resent: int) -> tuple[Cost | None, float | None]:
        """Price the call, and one token that it re-sent."""
        usage, rates = usage_as_served(call), self.prices.rates_for(call, total)
        if rates and call.error and not usage.input:
            # Providers do not bill a request that they rejected.
            return Cost(), 0.0
        output = sum(self.tokens[slice(*call.reply)]) if usage.output is None else usage.output
        costs = self.prices.itemise(call.model, replace(usage, input=total, output=output), call.started_at)
        if rates is None or costs is None or not total:
            return None, None
        # A cache holds the start of the input, which is the part that was sent before.
        cached = min(usage.cached or 0, total)
        hit_share = min(1.0, cached / (resent or total))
        uncached_rate = (costs.input - costs.read) / (total - cached) if total > cached else rates.input
        return costs, hit_share * rates.cached + (1 - hit_share) * uncached_rate
