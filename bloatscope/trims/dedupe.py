"""Drops repeated content, and attempts that failed before a retry worked."""

from __future__ import annotations

from collections import defaultdict

from bloatscope.analysis.evidence.actions import find_failed_attempts
from bloatscope.analysis.evidence.duplicates import find_duplicates
from bloatscope.text.marks import Mark
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from ingest.model import Kind, Role

_REPEATED = "[repeated elsewhere]"
_FEWEST_TOKENS = 20


class Dedupe(Trim, frozen=True):
    NAME = "dedupe"
    TITLE = "Drop repeats and failures"
    SUMMARY = "Keeps one copy of repeated content, and drops attempts that a retry made good."

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        present = {part.position: part for part in parts}
        copies, attempts = find_duplicates(history.ledger, _FEWEST_TOKENS), find_failed_attempts(history.ledger)
        failed = {attempt.failure.position for attempt in attempts if attempt.retry.result in present}
        cuts: dict[int | None, list[Mark]] = defaultdict(list)
        for copy in copies:
            earlier, later = present.get(copy.earlier.position), present.get(copy.later.position)
            if earlier and later and not (earlier.changed or later.changed):
                # The later copy is the up-to-date one, but instructions stay where they are.
                spare = copy.later if earlier.block.role is Role.SYSTEM and later.is_turn else copy.earlier
                cuts[spare.position].append(spare)
        left = (_cut(part, cuts[part.position]) for part in parts if part.position not in failed)
        return [part for part in left if part]


def _cut(part: Part, marks: list[Mark]) -> Part | None:
    if not marks:
        return part
    if any(mark.end is None for mark in marks):
        stands_alone = part.block.kind is Kind.DOCUMENT or not part.is_turn
        return None if stands_alone else part.with_text(_REPEATED)
    text = part.block.text
    for mark in sorted(set(marks), key=lambda mark: -mark.start):
        text = text[: mark.start] + _REPEATED + text[mark.end :]
    return part.with_text(text)
