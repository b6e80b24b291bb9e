"""Assembles a replay from a stored run."""

from __future__ import annotations

from functools import cache, partial

from bloatscope.analysis.pipeline import Analysis
from bloatscope.store import Store, peers
from bloatscope.trims.context import CallContext


def open_call(store: Store, analysis: Analysis, number: int) -> CallContext:
    return CallContext(analysis, number, cache(partial(peers.tools_called_with, store)))
