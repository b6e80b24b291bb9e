"""A run with its tokens counted: what facts, findings, replay and the pages all work from."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import asdict, replace

from bloatscope.tokens.block_lifetimes import BlockLifetimes
from bloatscope.tokens.estimator import get_estimator
from bloatscope.tokens.prices import Cost, Prices, fill_in_tier
from bloatscope.tokens.scaling import scale_splits
from bloatscope.tokens.sizing import InputSplit, ThreadSizer
from bloatscope.tokens.sources import Source, find_source
from bloatscope.tokens.terms import find_place
from ingest.dialects.cache_markers import find_cache_markers
from ingest.jsonio import as_text
from ingest.model import Call, Kind, Run, Usage
from ingest.pairing import pair_tools, reports_failure


class CallCount(Struct, frozen=True):
    estimated: int
    """From the text of the blocks that the model read, without the provider's figure."""
    input: int
    """The provider's figure, or else the estimate."""
    by_source: dict[Source, int]
    """Adds up to `input`."""
    scale: float
    """Billed tokens for each one in `Ledger.tokens`: 1, unless the count fell unexplained or the model changed."""
    resent: int
    """The part of `input` that the call before it in its thread also sent."""
    window: int | None
    cost: float | None
    """Input and output, in US dollars."""
    resent_rate: float | None
    """What one re-sent token cost, given how much was read from the cache."""
    costs: Cost | None = None
    """`cost` part by part."""
    dropped: tuple[int, ...] = ()
    """Positions that are still sent, but that the model does not read from this call on."""
    note: str | None = None
    """Why the model read less than the log shows, or what the estimate was scaled to."""
    share: Usage | None = None
    """The call's estimated share of figures that the log rounds, or gives only for several calls together."""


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
        self.lifetimes = BlockLifetimes(run)
        self.partner = pair_tools(run.blocks)
        """Maps a tool call's position to its result's, and back."""
        self.sources = [find_source(block, self.tool(at), run.retrieval_tools) for at, block in enumerate(run.blocks)]
        self.tokens = list(stored[0] if stored else self.estimates)
        """The size of each position: its estimate, corrected by how much the reported count grew when it entered."""
        splits = [] if stored else self._split_inputs()
        shares = [count.share for count in stored[1]] if stored else [split.share for split in splits]
        self._shares = {call.id: share for call, share in zip(run.calls, shares, strict=False) if share}
        self.counts: Sequence[CallCount] = stored[1] if stored else list(map(self._count_call, run.calls, splits))
        self._dropped_at = {at: number for number, count in enumerate(self.counts, 1) for at in count.dropped}

    def count(self, number: int) -> CallCount:
        return self.counts[number - 1]

    def is_read(self, number: int, position: int) -> bool:
        """Tell whether the model read a block that this call sent, since the provider may have removed it."""
        return number < self._dropped_at.get(position, number + 1)

    def size_in(self, number: int, positions: Iterable[int]) -> int:
        """Return how much of a call's input these blocks of it took."""
        return round(sum(self.tokens[at] for at in positions if self.is_read(number, at)) * self.count(number).scale)

    def billed_usage(self, call: Call) -> Usage:
        """Return a call's usage, with what its request tells of the rates where the response does not."""
        usage = fill_in_tier(call)
        if share := self._shares.get(call.id):
            output = share.output if usage.output is None else usage.output
            usage = replace(usage, cached=share.cached, cache_write=share.cache_write, output=output)
        if usage.cache_write and usage.long_cache_write is None:
            # Many logs do not split the writes by lifetime, and then the request's markers tell.
            lifetimes = {as_text(marker.get("ttl")) for marker in find_cache_markers(call, self.run.input(call))}
            usage = replace(usage, long_cache_write=usage.cache_write if lifetimes == {"1h"} else 0)
        return usage

    def tool(self, position: int) -> str | None:
        """Name the tool that a schema, a call or a result belongs to."""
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
        """Add up what a block, or `tokens` of it, cost in the calls from `first` to `last` that read it."""
        tokens = self.tokens[position] if tokens is None else tokens
        last = min(last or len(self.counts), self._dropped_at.get(position, len(self.counts) + 1) - 1)
        billed, cost, sent, priced = 0.0, 0.0, 0, True
        for stay in self.lifetimes.stays[position]:
            calls = self.lifetimes.threads[stay.thread]
            start, end = bisect_left(calls, max(first, stay.first)), bisect_right(calls, min(last, stay.last))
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
        for thread, numbers in self.lifetimes.threads.items():
            counts = [self.count(number) for number in numbers]
            totals[thread] = (
                list(accumulate((count.scale for count in counts), initial=0.0)),
                list(accumulate((count.scale * (count.resent_rate or 0) for count in counts), initial=0.0)),
                list(accumulate((int(count.resent_rate is None) for count in counts), initial=0)),
            )
        return totals

    @cached_property
    def estimates(self) -> list[int]:
        """The size of each position from its text alone, for the model that was first sent it."""
        tokens = []
        for position, block in enumerate(self.run.blocks):
            number = (
                self.lifetimes.first_sent(position) or self.lifetimes.written_by.get(position) or len(self.run.calls)
            )
            call = self.run.call(number) if number else None
            estimator = get_estimator(call.model, call.dialect) if call else get_estimator(None, "")
            tokens.append(estimator.block(block, find_place(self.run.blocks, position)))
        return tokens

    def _split_inputs(self) -> list[InputSplit]:
        lifetimes = self.lifetimes
        sizers = {name: ThreadSizer(self.run, lifetimes, self.sources, self.tokens, name) for name in lifetimes.threads}
        splits = [sizers[call.thread].split(number) for number, call in enumerate(self.run.calls, 1)]
        return scale_splits(self.run.calls, splits, self.tokens)

    def _count_call(self, call: Call, split: InputSplit) -> CallCount:
        total = sum(split.by_source.values())
        window = self.prices.window(call.model, call.window, 0 if call.error else call.usage.input or 0)
        costs, rate = self._price(call, total, split.resent)
        cost = costs.total if costs else None
        return CallCount(input=total, window=window, cost=cost, resent_rate=rate, costs=costs, **asdict(split))

    def _price(self, call: Call, total: int, resent: int) -> tuple[Cost | None, float | None]:
        """Price the call, and one token that it re-sent."""
        usage, rates = self.billed_usage(call), self.prices.rates_for(call, total)
        if rates and call.error and not usage.input:
            # Providers do not bill a request that they rejected.
            return Cost(), 0.0
        output = sum(self.estimates[slice(*call.reply)]) if usage.output is None else usage.output
        costs = self.prices.itemise(call.model, replace(usage, input=total, output=output), call.started_at)
        if rates is None or costs is None or not total:
            return None, None
        # A cache holds the start of the input, which is the part that was sent before.
        cached = min(usage.cached or 0, total)
        hit_share = min(1.0, cached / (resent or total))
        uncached_rate = (costs.input - costs.read) / (total - cached) if total > cached else rates.input
        return costs, hit_share * rates.cached + (1 - hit_share) * uncached_rate
