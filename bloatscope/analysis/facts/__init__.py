"""Finds the values in a run that something later replaced."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from bloatscope.analysis.facts.merging import merge_timelines
from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.facts.scanned import Claim, make_claimed_timelines
from bloatscope.analysis.facts.thread import LONGEST_MESSAGE, Thread, split_threads
from bloatscope.analysis.facts.timeline import Timeline, make_facts
from bloatscope.tokens.ledger import Ledger
from ingest.model import Kind, Role


def find_facts(ledger: Ledger, claims: Sequence[Claim] = (), language: bool = True) -> list[Fact]:
    """Return the run's facts in the order in which their new values arrived.

    `claims` come from a model scan or from the user. Without `language`, what people say is not read.
    """
    facts: list[Fact] = []
    keys: Counter[str] = Counter()
    for thread in split_threads(ledger):
        for timeline in _find_timelines(thread, claims, language):
            # Facts with one key are shown as one timeline, so two things must not share it.
            key = timeline.key
            timeline.key += f" ({keys[key] + 1})" if keys[key] else ""
            found = list(make_facts(timeline, thread))
            keys[key] += bool(found)
            facts += found
    return sorted(facts, key=lambda fact: fact.call)


def list_unread(ledger: Ledger) -> list[str]:
    """Return a sentence for each part of the run that is too long to be searched for facts."""
    return [
        f"A message of {len(block.text):,} characters was searched for changed values "
        f"only in its first {LONGEST_MESSAGE:,}."
        for block in ledger.run.blocks
        if block.kind is Kind.TEXT and block.role in (Role.USER, Role.ASSISTANT) and len(block.text) > LONGEST_MESSAGE
    ]


def _find_timelines(thread: Thread, claims: Sequence[Claim], language: bool) -> list[Timeline]:
    # Their patterns take a while to compile, and most commands only read stored facts.
    from bloatscope.analysis.facts.documents import find_document_timelines
    from bloatscope.analysis.facts.files import find_file_timelines
    from bloatscope.analysis.facts.records import find_record_timelines
    from bloatscope.analysis.facts.repeats import RepeatFinder
    from bloatscope.analysis.facts.spoken_uses import add_uses

    repeats, detectors = RepeatFinder(thread), (find_record_timelines, find_file_timelines, find_document_timelines)
    timelines = [timeline for detect in detectors for timeline in detect(thread) if len(timeline.readings) > 1]
    repeats.add_to(timelines)
    if language:
        from bloatscope.analysis.facts.language import find_spoken_timelines

        spoken = find_spoken_timelines(repeats)
        for timeline in spoken:
            add_uses(repeats, timeline)
        timelines = list(merge_timelines(spoken, timelines))
    scanned = list(make_claimed_timelines(thread, claims, timelines)) if claims else []
    repeats.add_to(scanned)
    return timelines + scanned
