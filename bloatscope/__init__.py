"""Bloatscope: what a model was really sent, what had stopped helping, and what happens without it."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bloatscope.api import BudgetError, analyse, check, read
    from bloatscope.store import Store
    from bloatscope.trims.runtime import TrimState, trim
    from bloatscope.views.results import RunAnalysis
    from ingest.errors import Refusal
    from ingest.model import Run

__version__ = "0.2.0"
__all__ = ["BudgetError", "Refusal", "Run", "RunAnalysis", "Store", "TrimState", "analyse", "check", "read", "trim"]

# Each is imported at its first use, so an agent that only trims never loads a database.
_MODULES = {
    **dict.fromkeys(("BudgetError", "analyse", "check", "read"), "bloatscope.api"),
    **dict.fromkeys(("TrimState", "trim"), "bloatscope.trims.runtime"),
    "Store": "bloatscope.store",
    "RunAnalysis": "bloatscope.views.results",
    "Refusal": "ingest.errors",
    "Run": "ingest.model",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'bloatscope' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
