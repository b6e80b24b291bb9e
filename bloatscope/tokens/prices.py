"""Prices and context windows, from genai-prices' bundled table or from the user. Nothing is fetched."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct

MILLION = 1_000_000
# A model on the user's own machine has neither the price nor the window of its hosted namesake.
_SELF_HOSTED = re.compile(r"^(ollama|hosted_vllm|vllm|lm_?studio|llamafile)\w*[/:]|:(latest|\d+(\.\d+)?b)\b")
_TABLE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")


class PriceOverride(Struct, frozen=True, omit_defaults=True):
    """US dollars a million tokens. What is left out comes from the bundled table."""

    input: float | None = None
    output: float | None = None
    cached: float | None = None
    window: int | None = None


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
        return self._overrides.get((model or "").lower(), PriceOverride())

    def window(self, model: str | None, stated: int | None = None, accepted: int = 0) -> int | None:
        """The user's figure, else the log's, else the table's, unless the provider accepted more tokens than that."""
        listed = next((entry.context_window for entry in _entries(model) if entry.context_window), 0)
        return self.own(model).window or stated or (listed if listed >= accepted else 0) or None

    def rates(self, model: str | None, input_tokens: int = 0, at: float | None = None) -> Rates | None:
        """None unless input and output both have a price. Some models charge more once the input passes a size."""
        own = self.own(model)
        listed, cached, written, long_written, output = _listed_prices(model, input_tokens, at)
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


def _listed_prices(model: str | None, tokens: int, at: float | None) -> list[float | None]:
    if not (entries := _entries(model)):
        return [None] * len(_TABLE_KEYS)
    # A fixed hour, so that a call with no time does not get a night rate from being loaded at night.
    moment = datetime.fromtimestamp(at, UTC) if at else datetime.now(UTC).replace(hour=8)
    prices = entries[0].get_prices(moment)
    return [_at_size(vars(prices).get(key), tokens) for key in _TABLE_KEYS]


def _at_size(price: Any, tokens: int) -> float | None:
    if price is None:
        return None
    passed = [tier.price for tier in getattr(price, "tiers", ()) if tokens > tier.start]
    return float(passed[-1] if passed else getattr(price, "base", price))


@lru_cache(maxsize=1024)
def _entries(model: str | None) -> list[Any]:
    """What the table lists for a name such as `gpt-4.1`, `azure/gpt-4.1` or `openai:gpt-4.1`, the best match first."""
    name = (model or "").strip().lower()
    if not name or _SELF_HOSTED.search(name):
        return []
    from genai_prices.data_snapshot import get_snapshot

    host, rest = found.groups() if (found := re.fullmatch(r"(?!ft:)([a-z_-]+)[/:](.+)", name)) else (None, name)
    bare = rest.rpartition("/")[2]
    entries = []
    for provider, known_as in ((host, rest), ("aws" if "anthropic." in bare else None, bare), ("aws", bare)):
        with suppress(LookupError):
            entries.append(get_snapshot().find_provider_model(known_as, None, provider, None)[1])
    return entries
