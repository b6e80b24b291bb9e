"""What the user can tune. Kept in the store, so that pages and commands give the same numbers."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version
from pathlib import Path

from msgspec import Struct, to_builtins

from bloatscope import __version__
from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.paths import find_app_root
from bloatscope.tokens.prices import PriceOverride
from ingest.jsonio import digest, dumps


class Settings(Struct, frozen=True):
    thresholds: Thresholds = Thresholds()
    prices: dict[str, PriceOverride] = {}
    """By model name."""

    def stamp(self) -> str:
        """Names all that an analysis depends on besides its run, so that an outdated one is known."""
        return digest(_digest_detectors(), dumps(to_builtins(self), sort_keys=True))[:16]


@cache
def _digest_detectors() -> str:
    """Goes by the source itself, so that no release can change a detector and forget to say so."""
    package = Path(__file__).parents[1]
    files = [file for folder in ("analysis", "tokens", "text") for file in sorted((package / folder).rglob("*.*"))]
    sources = (file.read_text("utf-8") for file in files if file.suffix in (".py", ".json"))
    models = (f"{file.name} {file.stat().st_size}" for file in sorted((find_app_root() / "data" / "facts").glob("*")))
    return digest(__version__, version("genai-prices"), *sources, *models)
