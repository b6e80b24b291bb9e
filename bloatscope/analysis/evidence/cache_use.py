"""Compares what each call could have read from the provider's cache with what its usage says that it read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from bloatscope.analysis.evidence.prefix import Prefix, measure_prefixes
from bloatscope.analysis.evidence.reasoning import discards_old_reasoning, opens_turn
from bloatscope.tokens.caching import find_cache_rule
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.model import Call, Kind

MINUTE = 60
SHORT_LIFETIME = 5 * MINUTE
LONG_LIFETIME = 60 * MINUTE
_HALF_HOUR_MODELS = re.compile(r"gpt-(?:5\.(?:[6-9]|\d\d)|[6-9])")
# Providers put these into the prompt, or choose the cache by them.
_KEYED_SETTINGS = ("tool_choice", "thinking", "reasoning", "reasoning_effort", "output_config", "speed")


class CacheUse(Struct, frozen=True):
    """A call, seen against the one before it in its thread."""

    call: int
    previous: int
    prefix: Prefix
    unchanged: int
    """Tokens at the start of the input that the provider had already been sent."""
    missed: int
    """Those of them that were in the cache, and that the usage shows were not read from it."""
    pause: float | None
    """Seconds from the start of one call to the start of the other."""
    lifetime: int
    """Seconds for which the provider keeps an entry at least."""
    setting: str | None
    """A changed parameter of the request that voids the cache."""

    @property
    def expired(self) -> bool:
        return self.pause is not None and self.pause > self.lifetime


def trace_cache_use(ledger: Ledger) -> Iterator[CacheUse]:
    """Yield one for each call that follows another to the same model."""
    run, prefixes = ledger.run, measure_prefixes(ledger)
    for numbers in ledger.lifetimes.threads.values():
        writer, unseen = run.call(numbers[0]), _ReasoningTracker(ledger)
        for previous, number in pairwise(numbers):
            before, call, prefix = run.call(previous), run.call(number), prefixes[number - 1]
            writer = before if before.usage.cache_write else writer
            unchanged = min(_count_unchanged(ledger, previous, number, prefix), unseen.limit(previous, number))
            if before.model != call.model or before.error or call.error:
                continue
            pause = call.started_at - before.started_at if call.started_at and before.started_at else None
            setting = next((key for key in _KEYED_SETTINGS if before.params.get(key) != call.params.get(key)), None)
            missed = _count_missed(before, call, unchanged)
            lifetime = _read_lifetime(ledger, writer) if (pause or 0) > SHORT_LIFETIME else SHORT_LIFETIME
            yield CacheUse(number, previous, prefix, unchanged, missed, pause, lifetime, setting)


def price_miss(ledger: Ledger, number: int, tokens: int) -> float | None:
    """Return what a call paid for tokens that it sent afresh, less what reading them would have cost."""
    call, size = ledger.run.call(number), ledger.count(number).input
    if (rates := ledger.prices.rates_for(call, size)) is None:
        return None
    usage = ledger.billed_usage(call)
    fresh = max(1, size - (usage.cached or 0))
    paid = rates.input_cost(fresh, 0, usage.cache_write or 0, usage.long_cache_write or 0) / fresh
    return tokens * max(0.0, paid - rates.cached)


class _ReasoningTracker:
    """Some providers take a turn's reasoning out of the prompt when the next turn opens, which no log shows."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._before_reasoning: int | None = None

    def limit(self, previous: int, number: int) -> int:
        """Return the most tokens that can be unchanged at this call."""
        ledger, blocks = self._ledger, self._ledger.run.blocks
        entered, limit = ledger.lifetimes.step(number).entered, ledger.count(previous).input
        if any(opens_turn(blocks, at) for at in entered):
            if self._before_reasoning is not None and discards_old_reasoning(ledger.run.call(number)):
                limit = self._before_reasoning
            self._before_reasoning = None
        elif self._before_reasoning is None and any(blocks[at].kind is Kind.REASONING for at in entered):
            self._before_reasoning = limit
        return limit


def _count_unchanged(ledger: Ledger, previous: int, number: int, prefix: Prefix) -> int:
    before, count = ledger.count(previous), ledger.count(number)
    if count.dropped or ledger.run.call(number).edits:
        # The provider itself changed the input.
        return 0
    if prefix.was is None:
        # An input that shrank though the log shows nothing leaving it has changed in some unknown place.
        return before.input if before.input <= count.input else 0
    # What a log leaves out is mostly the system prompt and the tools, which come first.
    unseen = min(before.by_source[Source.UNRECORDED], count.by_source[Source.UNRECORDED])
    return prefix.tokens + (0 if ledger.run.call(number).complete and not prefix.tokens else unseen)


def _count_missed(before: Call, call: Call, unchanged: int) -> int:
    if call.usage.cached is None and not call.usage.cache_write:
        return 0
    rule = find_cache_rule(call.model)
    if rule.on_request:
        unchanged = min(unchanged, (before.usage.cached or 0) + (before.usage.cache_write or 0))
    return max(0, rule.cacheable(unchanged) - (call.usage.cached or 0))


def _read_lifetime(ledger: Ledger, writer: Call) -> int:
    """Return the lifetime of what a call wrote to the cache."""
    if _HALF_HOUR_MODELS.search(writer.model or ""):
        return 30 * MINUTE
    usage = ledger.billed_usage(writer)
    return LONG_LIFETIME if 2 * (usage.long_cache_write or 0) > (usage.cache_write or 0) else SHORT_LIFETIME
