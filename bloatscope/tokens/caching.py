"""What a sequence of requests costs when the provider caches the start that each shares with the one before.

This is the best case for the cache: no entry has expired, and where caching must be asked for, the marker
sits on the last block. Use it to compare variants; what a recorded call paid is in the ledger.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from bloatscope.tokens.estimator import estimate, estimator_for
from bloatscope.tokens.prices import Prices
from ingest.jsonio import dumps
from ingest.model import Block, Call

_MARKERS = ('"cache_control"', '"cachePoint"')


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

    def __add__(self, other: Charge) -> Charge:
        return Charge(
            self.tokens + other.tokens,
            self.read + other.read,
            self.written + other.written,
            _sum(self.cost, other.cost),
            _sum(self.cost_without_cache, other.cost_without_cache),
        )


def total(charges: Iterable[Charge]) -> Charge:
    return sum(charges, Charge(0, 0, 0, 0.0, 0.0))


@lru_cache(maxsize=1024)
def cache_rule(model: str | None) -> CacheRule:
    name = (model or "").lower()
    return next((rule for pattern, rule in _RULES.items() if re.search(pattern, name)), _DEFAULT_RULE)


def uses_cache(call: Call, blocks: Iterable[Block] = ()) -> bool:
    """Whether the call's provider caches by itself, or the call asked it to."""
    if not cache_rule(call.model).on_request or call.usage.cached or call.usage.cache_write:
        return True
    parts = (dumps(block.native.part) for block in blocks if block.native)
    return "cache_control" in call.params or any(marker in part for part in parts for marker in _MARKERS)


def charge(call: Call, tokens: int, shared: int, prices: Prices, *, caching: bool = True) -> Charge:
    """A request of `tokens` to this call's model, of which the first `shared` were also sent just before."""
    rule = cache_rule(call.model)
    read = rule.cacheable(min(shared, tokens)) if caching else 0
    written = rule.cacheable(tokens) - read if caching else 0
    rates = prices.rates_for(call, tokens)
    if rates is None:
        return Charge(tokens, read, written, None, None)
    return Charge(tokens, read, written, rates.input_cost(tokens, read, written), rates.input_cost(tokens))


def charge_sequence(
    requests: Iterable[tuple[Call, Sequence[Block]]], prices: Prices, *, caching: bool = True
) -> list[Charge]:
    """One charge for each request, by estimated tokens. Each thread and model has a cache of its own."""
    latest: dict[tuple[str, str | None], Sequence[Block]] = {}
    charges = []
    for call, blocks in requests:
        tokens = estimate(blocks, call)
        same = shared_blocks(latest.get((call.thread, call.model), ()), blocks)
        fresh = sum(map(estimator_for(call.model, call.dialect).block, blocks[same:]))
        charges.append(charge(call, tokens, tokens - fresh if same else 0, prices, caching=caching))
        latest[call.thread, call.model] = blocks
    return charges


def shared_blocks(before: Sequence[Block], after: Sequence[Block]) -> int:
    """How many leading blocks two inputs have in common, which is also the index of the first that differs."""
    pairs = enumerate(zip(before, after, strict=False))
    return next((index for index, (old, new) in pairs if old.key != new.key), min(len(before), len(after)))


def _sum(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second
