"""Drops repeated content, and attempts that failed before a retry worked."""

from __future__ import annotations

from collections import defaultdict

from bloatscope.analysis.evidence.actions import find_failed_attempts
from bloatscope.analysis.evidence.duplicates import find_duplicates
from bloatscope.analysis.evidence.repeats import find_repeats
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
        parts = _drop_small_copies(parts)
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
        left = (_stub_copies(part, cuts[part.position]) for part in parts if part.position not in failed)
        return [part for part in left if part]


def _drop_small_copies(parts: list[Part]) -> list[Part]:
    """These go without a trace, since a stub would be as long as the copy."""
    cuts: dict[int, list[Mark]] = defaultdict(list)
    for repeat in find_repeats([part.block for part in parts]):
        cuts[repeat.copy.position].append(repeat.copy)
    kept = []
    for index, part in enumerate(parts):
        if index not in cuts:
            kept.append(part)
        elif (text := _replace_marks(part.block.text, cuts[index], "")).strip():
            kept.append(part.with_text(text))
    return kept


def _stub_copies(part: Part, marks: list[Mark]) -> Part | None:
    if not marks:
        return part
    if any(mark.end is None for mark in marks):
        stands_alone = part.block.kind is Kind.DOCUMENT or not part.is_turn
        return None if stands_alone else part.shorten(_REPEATED)
    return part.shorten(_replace_marks(part.block.text, marks, _REPEATED))


def _replace_marks(text: str, marks: list[Mark], stub: str) -> str:
    kept, reached = [], 0
    for mark in sorted(set(marks), key=lambda mark: mark.start):
        between = text[reached : mark.start]
        # A copy that leaves no stub takes the space before it along.
        kept += [between if stub else between.rstrip(), stub]
        reached = len(text) if mark.end is None else mark.end
    return "".join([*kept, text[reached:]])
