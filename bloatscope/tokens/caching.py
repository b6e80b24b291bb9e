"""Prices inputs that were never sent: a variant of a recorded call, or a call whose cache worked at its best."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.tokens.estimator import get_estimator
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.prices import Prices
from ingest.dialects.cache_markers import find_cache_markers
from ingest.model import Block, Call, Fidelity, Role

_SHORT_LIFETIME = 300
_LOOKBACK = 20


class CacheRule(Struct, frozen=True):
    minimum: int
    """A shorter prefix is not cached."""
    step: int = 1
    """A prefix is read in whole steps."""
    on_request: bool = False
    """Nothing is cached unless the request asks for it."""

    def cacheable(self, tokens: int) -> int:
        return tokens - tokens % self.step if tokens >= self.minimum else 0


# The first pattern found in the model's name holds. Prices come from the price table.
_RULES = {
    r"claude-(haiku-4|opus-4[-.][56]\b)": CacheRule(4096, on_request=True),
    r"claude-(3.*haiku|opus-4[-.]7\b|mythos-preview)": CacheRule(2048, on_request=True),
    r"claude-(sonnet-5[-.]5\b|(opus|haiku)-5|fable|mythos)": CacheRule(512, on_request=True),
    r"claude|nova-": CacheRule(1024, on_request=True),
    r"gemini-2\.5-flash": CacheRule(1024),
    r"gemini-2": CacheRule(2048),
    r"gemini": CacheRule(4096),
    r"deepseek": CacheRule(64, step=64),
}
# OpenAI's rule, which most other hosts follow. A model with no cheaper price for cached input saves nothing by it.
_DEFAULT_RULE = CacheRule(1024, step=128)


class Charge(Struct, frozen=True):
    """The input of one request, or the sum over several. Costs are US dollars, and None for an unknown price."""

    tokens: int
    read: int
    written: int
    cost: float | None
    cost_without_cache: float | None
    cost_with_cache: float | None = None
    """The same as `cost`, unless the log has no cache count: then it is the cost had the cache worked at its best."""

    def __add__(self, other: Charge) -> Charge:
        return Charge(
            self.tokens + other.tokens,
            self.read + other.read,
            self.written + other.written,
            _add_known(self.cost, other.cost),
            _add_known(self.cost_without_cache, other.cost_without_cache),
            _add_known(self.cost_with_cache, other.cost_with_cache),
        )


def add_charges(charges: Iterable[Charge]) -> Charge:
    return sum(charges, Charge(0, 0, 0, 0.0, 0.0, 0.0))


@lru_cache(maxsize=1024)
def find_cache_rule(model: str | None) -> CacheRule:
    name = (model or "").lower()
    return next((rule for pattern, rule in _RULES.items() if re.search(pattern, name)), _DEFAULT_RULE)


def uses_cache(call: Call, blocks: Iterable[Block] = ()) -> bool:
    """Tell whether the call's provider caches by itself, or the call asked it to."""
    if not find_cache_rule(call.model).on_request or call.usage.cached or call.usage.cache_write:
        return True
    return any(True for _ in find_cache_markers(call, blocks))


def charge_variant(
    ledger: Ledger, number: int, blocks: Sequence[Block], previous: Sequence[Block] = (), call: Call | None = None
) -> Charge:
    """Price a call's input had it been `blocks`, after `previous` in the call before. `call` gives another model.

    The cache works as well as it did in the recorded call, so the recorded blocks cost exactly what was paid.
    """
    run, count, earlier = ledger.run, ledger.count(number), ledger.lifetimes.step(number).previous
    recorded = run.call(number)
    original = run.input(recorded)
    sizes = {
        block.key: ledger.tokens[position] * ledger.is_read(number, position)
        for position, block in zip(recorded.positions(), original, strict=True)
    }
    estimator = get_estimator(recorded.model, recorded.dialect)

    def measure(some: Iterable[Block]) -> int:
        return round(sum(sizes[b.key] if b.key in sizes else estimator.block(b) for b in some) * (count.scale or 1))

    def measure_shared(before: Sequence[Block], after: Sequence[Block], whole: int) -> int:
        kept = count_shared_blocks(before, after)
        if find_cache_rule(recorded.model).on_request and len(before) - kept > _LOOKBACK:
            # Such a cache is searched only near a marker, and the nearest that is left ends the instructions.
            kept = next((at for at in range(kept) if after[at].role is not Role.SYSTEM), kept)
        # What the log does not show, mostly tools and instructions, comes first and stays cached.
        return max(0, whole - measure(after[kept:])) if before else 0

    tokens = max(0, count.input + measure(blocks) - measure(original))
    shared = measure_shared(previous, blocks, tokens)
    priced = call if call and call.model != recorded.model else recorded
    was_cached = uses_cache(recorded, original) or bool(count.share and count.share.cached)
    if uses_cache(call or recorded, blocks) and priced is recorded and not was_cached:
        # The variant is the first to ask for a cache, so only the pause since the last call can spoil it.
        times = (recorded.started_at, run.call(earlier).started_at if earlier else None)
        expired = times[0] is not None and times[1] is not None and times[0] - times[1] > _SHORT_LIFETIME
        best = charge(recorded, tokens, 0 if expired else shared, ledger.prices)
        return replace(best, cost_with_cache=best.cost)
    was_shared = measure_shared(run.input(run.call(earlier)) if earlier else (), original, count.input)
    billed = ledger.billed_usage(recorded)
    was_read = min(billed.cached or 0, count.input)
    if was_read < was_shared:
        read = shared * was_read // was_shared
    else:
        # Whatever was read beyond the shared start was left in the cache by another run.
        rest, was_rest = tokens - shared, count.input - was_shared
        read = shared + (was_read - was_shared) * min(rest, was_rest) // max(1, was_rest) if was_read else 0
    read = 0 if read < find_cache_rule(recorded.model).minimum <= was_read else read
    was_fresh = count.input - was_read
    written = (tokens - read) * min(billed.cache_write or 0, was_fresh) // max(1, was_fresh)
    rates = ledger.prices.rates_for(priced, tokens)
    if rates is None:
        return Charge(tokens, read, written, None, None)
    kept_long = written * (billed.long_cache_write or 0) // (billed.cache_write or 1)
    cost = rates.input_cost(tokens, read, written, kept_long)
    # Only a record of the request itself shows that it had no marker.
    may_cache = recorded.fidelity is not Fidelity.EXACT or uses_cache(priced, blocks)
    is_unknown = billed.cached is None and may_cache
    with_cache = charge(priced, tokens, shared, ledger.prices).cost if is_unknown else cost
    return Charge(tokens, read, written, cost, rates.input_cost(tokens), with_cache)


def charge(call: Call, tokens: int, shared: int, prices: Prices, *, caching: bool = True) -> Charge:
    """Price an input of `tokens` with the cache at its best: the first `shared` are read, the rest written."""
    rule = find_cache_rule(call.model)
    read = rule.cacheable(min(shared, tokens)) if caching else 0
    written = rule.cacheable(tokens) - read if caching else 0
    rates = prices.rates_for(call, tokens)
    if rates is None:
        return Charge(tokens, read, written, None, None)
    return Charge(tokens, read, written, rates.input_cost(tokens, read, written), rates.input_cost(tokens))


def count_shared_blocks(before: Sequence[Block], after: Sequence[Block]) -> int:
    """Count the leading blocks that two inputs have in common."""
    pairs = enumerate(zip(before, after, strict=False))
    return next((index for index, (old, new) in pairs if old.key != new.key), min(len(before), len(after)))


def _add_known(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second
