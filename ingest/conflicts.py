"""Tells when two pieces that a log gives one id are two runs, such as two evaluations of one task."""

from __future__ import annotations

from collections.abc import Mapping

from ingest.conversations import list_turns
from ingest.model import Role, Run


def describe_conflict(earlier: Run, later: Run) -> str | None:
    """Says what sets the two apart, if anything does. Pieces that carry each other on are one run all the same."""
    if {call.thread for call in earlier.calls}.isdisjoint(call.thread for call in later.calls):
        return None
    if earlier.outcome and later.outcome and earlier.outcome is not later.outcome:
        return "its outcome"
    tag, finished = find_clash(earlier.tags, later.tags), earlier.outcome and not later.outcome
    if not (tag or finished):
        return None
    (opening, instructions), (later_opening, later_instructions) = _read_opening(earlier), _read_opening(later)
    restarts = bool(opening) and opening == later_opening
    # A tag of one step, or of one agent among several, is no sign of another run.
    alike = instructions == later_instructions and min(len(earlier.calls), len(later.calls)) > 1
    if tag and (restarts or alike):
        return f"its tag {tag}"
    return "starting again after an outcome" if finished and restarts else None


def find_clash(tags: Mapping[str, str], others: Mapping[str, str]) -> str | None:
    """Finds a tag that has different values in the two."""
    return next((key for key, value in tags.items() if value and others.get(key, value) not in (value, "")), None)


def _read_opening(run: Run) -> tuple[list[str], list[str]]:
    blocks = run.input(run.calls[0])
    return [block.key for block in list_turns(blocks)], [block.key for block in blocks if block.role is Role.SYSTEM]
