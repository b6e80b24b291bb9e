"""Prices and context windows, from genai-prices' bundled table or from the user."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

_MILLION = 1_000_000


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
    output: float

    def input_cost(self, tokens: int, cached: int = 0, written: int = 0) -> float:
        return max(0, tokens - cached - written) * self.input + cached * self.cached + written * self.cache_write


class Prices:
    def __init__(self, overrides: Mapping[str, PriceOverride] | None = None) -> None:
        self._overrides = overrides or {}

    def window(self, model: str | None, stated: int | None = None) -> int | None:
        """The user's figure, else the one that the log states, else the listed one."""
        listed = _listed(model) if model else None
        own = self._overrides.get(model or "", PriceOverride()).window
        return own or stated or (listed and listed.context_window) or None

    def rates(self, model: str | None, input_tokens: int = 0, at: float | None = None) -> Rates | None:
        """None for an unknown model. Some models charge more once the input passes a size."""
        own = self._overrides.get(model or "")
        if own and own.input is not None:
            cached = own.input if own.cached is None else own.cached
            return Rates(*(price / _MILLION for price in (own.input, cached, own.input, own.output or 0)))
        listed = _listed(model) if model else None
        if listed is None:
            return None
        from datetime import UTC, datetime

        price = listed.get_prices(datetime.fromtimestamp(at, UTC) if at else datetime.now(UTC))
        plain = _at_size(price.input_mtok, input_tokens)
        if plain is None:
            return None
        cached_rate, write_rate, output = (
            _at_size(getattr(price, key, None), input_tokens)
            for key in ("cache_read_mtok", "cache_write_mtok", "output_mtok")
        )
        return Rates(plain, plain if cached_rate is None else cached_rate, write_rate or plain, output or 0)


def _at_size(price: Any, tokens: int) -> float | None:
    if price is None:
        return None
    passed = [tier.price for tier in getattr(price, "tiers", ()) if tokens > tier.start]
    return float(passed[-1] if passed else getattr(price, "base", price)) / _MILLION


@lru_cache(maxsize=1024)
def _listed(model: str) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    for name, provider in ((model, None), (model, "litellm"), (model, "aws"), (model.rpartition("/")[2], None)):
        try:
            return get_snapshot().find_provider_model(name, None, provider, None)[1]
        except LookupError:
            continue
    return None
