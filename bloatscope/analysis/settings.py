"""What the user can tune. Kept in the store, so that pages and commands give the same numbers."""

from __future__ import annotations

from msgspec import Struct

from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.tokens.prices import PriceOverride


class Settings(Struct, frozen=True):
    thresholds: Thresholds = Thresholds()
    prices: dict[str, PriceOverride] = {}
    """By model name."""
