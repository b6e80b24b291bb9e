"""Finds the values in a run that something later replaced."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from bloatscope.facts.model import Fact
from bloatscope.ledger import Ledger

_DETECTORS: list[Callable[[Ledger], Iterable[Fact]]] = []


def find_facts(ledger: Ledger) -> list[Fact]:
    return [fact for detect in _DETECTORS for fact in detect(ledger)]
