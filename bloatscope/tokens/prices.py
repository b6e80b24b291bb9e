"""Prices and context windows, from genai-prices' bundled table or from the user. Nothing is fetched."""

from __future__ import annotations

import math
import re
import time
from bisect import bisect_left
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from ingest.jsonio import as_text
from ingest.model import Call, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

    _Listing = tuple[Provider, ModelInfo]

MILLION = 1_000_000
LARGEST_FIGURE = 10**9
"""For a price or a window that the user gives."""
# A model on the user's own machine has neither the price nor the window of its hosted namesake.
_SELF_HOSTED = re.compile(r"^(ollama|hosted_vllm|vllm|lm_?studio|llamafile)\w*[/:]|:(latest|\d+(\.\d+)?b)\b")
# OpenAI's and Azure's names for a fine-tuned model, which has its base model's window but not its price.
_FINE_TUNED = re.compile(r"\bft:([^:]+)|([^/:]+)\.ft-")
# The table matches by prefix, so a model that is named after its teacher would get the teacher's price.
_DERIVED = ("distil", "qwen", "llama", ":free")
# These names have moved on to models with a larger window than the table still gives.
_GROWN_WINDOWS = {"deepseek-chat": 128_000, "deepseek-reasoner": 128_000}
_TABLE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")
_Band = tuple[float | None, ...]
_DAY = 86_400
# Listed prices change by the day, or on the hour or the half hour.
_PRICE_STEP = 1800


class PriceOverride(Struct, frozen=True, omit_defaults=True):
    """US dollars a million tokens. What is left out comes from the bundled table."""

    input: float | None = None
    output: float | None = None
    cached: float | None = None
    window: int | None = None


_NO_OVERRIDE = PriceOverride()
_STANDARD = Usage()


class Cost(Struct, frozen=True):
    """What one request cost, in US dollars."""

    read: float = 0.0
    """The input that was read from the cache."""
    written: float = 0.0
    uncached: float = 0.0
    output: float = 0.0
    other: float = 0.0
    """The further inferences in `Usage.others`, such as a compaction."""

    @property
    def input(self) -> float:
        return self.read + self.written + self.uncached

    @property
    def total(self) -> float:
        return self.input + self.output + self.other


class Rates(Struct, frozen=True):
    """US dollars a token."""

    input: float
    cached: float
    cache_write: float
    long_cache_write: float
    output: float

    def split(self, tokens: int, cached: int = 0, written: int = 0, kept_long: int = 0) -> Cost:
        """Price an input part by part. Each count is part of `tokens`, and `kept_long` is part of `written`."""
        cached = min(cached, tokens)
        written = min(written, tokens - cached)
        surcharge = min(kept_long, written) * (self.long_cache_write - self.cache_write)
        return Cost(
            cached * self.cached, written * self.cache_write + surcharge, (tokens - cached - written) * self.input
        )

    def input_cost(self, tokens: int, cached: int = 0, written: int = 0, kept_long: int = 0) -> float:
        return self.split(tokens, cached, written, kept_long).input


class Prices:
    def __init__(self, overrides: Mapping[str, PriceOverride] | None = None) -> None:
        self._overrides = {model.lower(): own for model, own in (overrides or {}).items()}

    def own(self, model: str | None) -> PriceOverride:
        return self._overrides.get((model or "").lower(), _NO_OVERRIDE)

    def window(self, model: str | None, stated: int | None = None, accepted: int = 0) -> int | None:
        """Return the user's window, else the log's, else the table's unless the provider accepted more."""
        listed = _look_up_window(model)
        listed = max(listed, _GROWN_WINDOWS.get((model or "").rpartition("/")[2], 0)) if listed else 0
        return self.own(model).window or stated or (listed if listed >= accepted else 0) or None

    def rates(
        self, model: str | None, input_tokens: int = 0, at: float | None = None, served: Usage = _STANDARD
    ) -> Rates | None:
        """Look up the rates for an input of this size, at the tier and speed of `served`. None if there are none."""
        # A fixed hour, so that a call with no time does not get a night rate from being loaded at night.
        moment = at or time.time() // _DAY * _DAY + _DAY / 3
        sizes, prices = _list_bands(model, moment // _PRICE_STEP * _PRICE_STEP, served.tier, served.speed)
        return _make_rates(prices[bisect_left(sizes, input_tokens)], self.own(model))

    def rates_for(self, call: Call, input_tokens: int) -> Rates | None:
        """Look up the rates that a recorded call paid, for an input of this size."""
        return self.rates(call.model, input_tokens, call.started_at, fill_in_tier(call))

    def itemise(self, model: str | None, usage: Usage, at: float | None = None) -> Cost | None:
        """Price one request, part by part. None without an input count, or if any model in it has no price."""
        if usage.input is None or (rates := self.rates(model, usage.input, at, usage)) is None:
            return None
        others = [
            self.cost(other.model or model, replace(other.usage, tier=usage.tier, speed=usage.speed), at)
            for other in usage.others
        ]
        if None in others:
            return None
        cost = rates.split(usage.input, usage.cached or 0, usage.cache_write or 0, usage.long_cache_write or 0)
        return replace(cost, output=(usage.output or 0) * rates.output, other=sum(filter(None, others)))

    def cost(self, model: str | None, usage: Usage, at: float | None = None) -> float | None:
        """Price one request in US dollars. For a forecast, give `Usage(input=..., output=...)`."""
        cost = self.itemise(model, usage, at)
        return cost.total if cost else None


def fill_in_tier(call: Call) -> Usage:
    """Return the call's usage, with the tier and speed that it asked for where the log does not say what it got."""
    usage, asked = call.usage, call.params.get("service_tier") or call.params.get("serviceTier")
    if not (asked or "speed" in call.params):
        return usage
    tier = as_text(asked.get("type") if isinstance(asked, dict) else asked).lower()
    return replace(
        usage, tier=usage.tier or tier or None, speed=usage.speed or as_text(call.params.get("speed")) or None
    )


@lru_cache(maxsize=1024)
def _make_rates(band: _Band, own: PriceOverride) -> Rates | None:
    listed, cached, written, long_written, output = band
    plain, output = _prefer(own.input, listed), _prefer(own.output, output)
    if plain is None or output is None:
        return None
    # Providers set the price of a write as a multiple of the input's.
    write = plain * written / listed if written and listed else plain
    long_write = plain * long_written / listed if long_written and listed else write
    read = min(plain, _prefer(cached, plain) or 0) if own.cached is None else own.cached
    return Rates(*(price / MILLION for price in (plain, read, write, long_write, output)))


def _prefer(price: float | None, otherwise: float | None) -> float | None:
    return otherwise if price is None else price


@lru_cache(maxsize=4096)
def _list_bands(model: str | None, at: float, tier: str | None, speed: str | None) -> tuple[list[int], list[_Band]]:
    """List the input sizes past which prices change, and the prices up to each of them and past the last."""
    if (model or "").strip().lower().endswith(":free"):
        return [], [(0.0,) * len(_TABLE_KEYS)]
    served = {"processing" if tier == "batch" else "service_tier": tier, "speed": speed}
    context = {key: value for key, value in served.items() if value}
    table = _look_up(listing[1], datetime.fromtimestamp(at, UTC), context) if (listing := _find_listing(model)) else {}
    prices = [table.get(key) for key in _TABLE_KEYS]
    sizes = sorted({band.start for price in prices for band in getattr(price, "tiers", ())})
    return sizes, [tuple(_price_at_size(price, tokens) for price in prices) for tokens in (*sizes, math.inf)]


def _look_up(entry: ModelInfo, moment: datetime, context: dict[str, str]) -> dict[str, Any]:
    """Look up a model's prices. A call from before the table listed its tier gets the tier's first price."""
    variants = [found for found in entry.price_variants or () if found.when.items() <= context.items()]
    starts = [getattr(found.constraint, "start_date", moment.date()) for found in variants]
    listed = max(moment, datetime.combine(min(starts, default=moment.date()), moment.timetz()))
    repriced = entry.get_prices(listed).input_mtok != entry.get_prices(moment).input_mtok
    return vars(entry.get_prices(moment if repriced else listed, context))


def _price_at_size(price: Any, tokens: float) -> float | None:
    if price is None:
        return None
    passed = [tier.price for tier in getattr(price, "tiers", ()) if tokens > tier.start]
    return float(passed[-1] if passed else getattr(price, "base", price))


@lru_cache(maxsize=1024)
def _look_up_window(model: str | None) -> int:
    """Look up a model's window under its maker, or else under a reseller. Zero is unknown."""
    tuned = _FINE_TUNED.search((model or "").lower())
    if not (listing := _find_listing(tuned[1] or tuned[2] if tuned else model)):
        return 0
    provider, entry = listing
    bare = entry.id.rpartition("/")[2]
    others = (_find(None, bare), _find("openrouter", f"{provider.id}/{bare}"))
    window = next((found[1].context_window for found in (listing, *others) if found and found[1].context_window), 0)
    # GPT-5 keeps 128,000 of this window for output, and rejects an input that reaches into it.
    return 272_000 if window == 400_000 and "gpt-5" in bare else window


@lru_cache(maxsize=1024)
def _find_listing(model: str | None) -> _Listing | None:
    """Find the table's entry for a name such as `gpt-4.1`, `azure/gpt-4.1` or `openai:gpt-4.1`."""
    name = (model or "").strip().lower()
    if tuned := _FINE_TUNED.search(name):
        return _find("openai", f"ft:{tuned[1] or tuned[2]}")
    if not name or _SELF_HOSTED.search(name):
        return None
    host, rest = parts.groups() if (parts := re.fullmatch(r"([a-z_-]+)[/:](.+)", name)) else (None, name)
    # OpenRouter replies with the version first: `claude-4.5-sonnet`.
    bare = re.sub(r"^claude-([4-9])\.(\d)-([a-z]+)", r"claude-\3-\1-\2", rest.rpartition("/")[2])
    places = ((host, rest), ("aws" if "anthropic." in bare else None, bare), ("aws", bare))
    marks = [mark for mark in _DERIVED if mark in bare]
    listings = filter(None, (_find(*place) for place in places))
    return next((found for found in listings if all(mark in found[1].id.lower() for mark in marks)), None)


def _find(provider: str | None, name: str) -> _Listing | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(name, None, provider, None)
    except LookupError:
        return None
