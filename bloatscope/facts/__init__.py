"""Finds the values in a run that something later replaced."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from bloatscope.facts.model import Fact
from bloatscope.facts.records import record_timelines
from bloatscope.facts.speech import spoken_timelines
from bloatscope.facts.thread import Thread, threads_of
from bloatscope.facts.timeline import Timeline, facts_of
from bloatscope.ledger import Ledger

_DETECTORS: list[Callable[[Thread], Iterable[Timeline]]] = [record_timelines, spoken_timelines]


def find_facts(ledger: Ledger) -> list[Fact]:
    """In the order in which the new values arrived."""
    timelines = (timeline for thread in threads_of(ledger) for detect in _DETECTORS for timeline in detect(thread))
    return sorted((fact for timeline in timelines for fact in facts_of(timeline, ledger)), key=lambda fact: fact.call)
