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

from ingest.model import Call

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

    _Listing = tuple[Provider, ModelInfo]

MILLION = 1_000_000
LARGEST_FIGURE = 10**9
"""For a price or a window that the user gives."""
# A model on the user's own machine has neither the price nor the window of its hosted namesake.
_SELF_HOSTED = re.compile(r"^(ollama|hosted_vllm|vllm|lm_?studio|llamafile)\w*[/:]|:(latest|\d+(\.\d+)?b)\b")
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


class Rates(Struct, frozen=True):
    """US dollars a token."""

    input: float
    cached: float
    cache_write: float
    long_cache_write: float
    output: float

    def input_cost(self, tokens: int, cached: int = 0, written: int = 0, kept_long: int = 0) -> float:
        """Each count is part of `tokens`, and `kept_long` is part of `written`."""
        cached = min(cached, tokens)
        written = min(written, tokens - cached)
        surcharge = min(kept_long, written) * (self.long_cache_write - self.cache_write)
        return (tokens - cached - written) * self.input + cached * self.cached + written * self.cache_write + surcharge


class Prices:
    def __init__(self, overrides: Mapping[str, PriceOverride] | None = None) -> None:
        self._overrides = {model.lower(): own for model, own in (overrides or {}).items()}

    def own(self, model: str | None) -> PriceOverride:
        return self._overrides.get((model or "").lower(), _NO_OVERRIDE)

    def window(self, model: str | None, stated: int | None = None, accepted: int = 0) -> int | None:
        """The user's figure, else the log's, else the table's, unless the provider accepted more tokens than that."""
        listed = _listed_window(model)
        listed = max(listed, _GROWN_WINDOWS.get((model or "").rpartition("/")[2], 0)) if listed else 0
        return self.own(model).window or stated or (listed if listed >= accepted else 0) or None

    def rates(
        self, model: str | None, input_tokens: int = 0, at: float | None = None, service_tier: str | None = None
    ) -> Rates | None:
        """None unless input and output both have a price. Some models charge more once the input passes a size."""
        # A fixed hour, so that a call with no time does not get a night rate from being loaded at night.
        moment = at or time.time() // _DAY * _DAY + _DAY / 3
        sizes, prices = _price_bands(model, moment // _PRICE_STEP * _PRICE_STEP, service_tier)
        return _rates(prices[bisect_left(sizes, input_tokens)], self.own(model))

    def rates_for(self, call: Call, input_tokens: int) -> Rates | None:
        """At the time of the call, and at the tier of service that it asked for, such as OpenAI's `flex`."""
        tier = call.params.get("service_tier")
        return self.rates(call.model, input_tokens, call.started_at, tier if isinstance(tier, str) else None)


@lru_cache(maxsize=1024)
def _rates(band: _Band, own: PriceOverride) -> Rates | None:
    listed, cached, written, long_written, output = band
    plain, output = _first(own.input, listed), _first(own.output, output)
    if plain is None or output is None:
        return None
    # Providers set the price of a write as a multiple of the input's.
    write = plain * written / listed if written and listed else plain
    long_write = plain * long_written / listed if long_written and listed else write
    read = min(plain, _first(cached, plain) or 0) if own.cached is None else own.cached
    return Rates(*(price / MILLION for price in (plain, read, write, long_write, output)))


def _first(price: float | None, otherwise: float | None) -> float | None:
    return otherwise if price is None else price


@lru_cache(maxsize=4096)
def _price_bands(model: str | None, at: float, service_tier: str | None) -> tuple[list[int], list[_Band]]:
    """The input sizes past which prices change, and the prices up to each of them and past the last."""
    listing, table = _listing(model), {}
    if listing:
        context = {"service_tier": service_tier} if service_tier else None
        table = vars(listing[1].get_prices(datetime.fromtimestamp(at, UTC), context))
    prices = [table.get(key) for key in _TABLE_KEYS]
    sizes = sorted({tier.start for price in prices for tier in getattr(price, "tiers", ())})
    return sizes, [tuple(_at_size(price, tokens) for price in prices) for tokens in (*sizes, math.inf)]


def _at_size(price: Any, tokens: float) -> float | None:
    if price is None:
        return None
    passed = [tier.price for tier in getattr(price, "tiers", ()) if tokens > tier.start]
    return float(passed[-1] if passed else getattr(price, "base", price))


@lru_cache(maxsize=1024)
def _listed_window(model: str | None) -> int:
    """The table lacks some windows under the model's maker that it has under a reseller."""
    if not (listing := _listing(model)):
        return 0
    provider, entry = listing
    bare = entry.id.rpartition("/")[2]
    others = (_find(None, bare), _find("openrouter", f"{provider.id}/{bare}"))
    window = next((found[1].context_window for found in (listing, *others) if found and found[1].context_window), 0)
    # GPT-5 keeps 128,000 of this window for output, and rejects an input that reaches into it.
    return 272_000 if window == 400_000 and "gpt-5" in bare else window


@lru_cache(maxsize=1024)
def _listing(model: str | None) -> _Listing | None:
    """What the table lists for a name such as `gpt-4.1`, `azure/gpt-4.1` or `openai:gpt-4.1`."""
    name = (model or "").strip().lower()
    if not name or _SELF_HOSTED.search(name):
        return None
    host, rest = found.groups() if (found := re.fullmatch(r"(?!ft:)([a-z_-]+)[/:](.+)", name)) else (None, name)
    # OpenRouter replies with the version first: `claude-4.5-sonnet`.
    bare = re.sub(r"^claude-([4-9])\.(\d)-([a-z]+)", r"claude-\3-\1-\2", rest.rpartition("/")[2])
    return _find(host, rest) or _find("aws" if "anthropic." in bare else None, bare) or _find("aws", bare)


def _find(provider: str | None, name: str) -> _Listing | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(name, None, provider, None)
    except LookupError:
        return None
