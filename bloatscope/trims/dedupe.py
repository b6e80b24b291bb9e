"""Drops repeated content, and attempts that failed before a retry worked."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache

from bloatscope.analysis.evidence.actions import FailedAttempt, failed_attempts
from bloatscope.analysis.evidence.duplicates import Duplicate, duplicates
from bloatscope.text.marks import Mark
from bloatscope.tokens.ledger import Ledger
from bloatscope.trims.base import PendingPrompts, Trim
from bloatscope.trims.context import CallContext, Part
from ingest.model import Kind, Role

_REPEATED = "[repeated elsewhere]"
_FEWEST_TOKENS = 20


class Dedupe(Trim, frozen=True):
    NAME = "dedupe"
    TITLE = "Drop repeats and failures"
    SUMMARY = "Keeps one copy of repeated content, and drops attempts that a retry made good."

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        present = {piece.position: piece for piece in pieces}
        copies, attempts = _evidence(scene.ledger)
        failed = {attempt.failure.position for attempt in attempts if attempt.retry.result in present}
        cuts: dict[int | None, list[Mark]] = defaultdict(list)
        for copy in copies:
            earlier, later = present.get(copy.earlier.position), present.get(copy.later.position)
            if earlier and later and not (earlier.changed or later.changed):
                # The later copy is the up-to-date one, but instructions stay where they are.
                spare = copy.later if earlier.block.role is Role.SYSTEM and later.is_turn else copy.earlier
                cuts[spare.position].append(spare)
        left = (_cut(piece, cuts[piece.position]) for piece in pieces if piece.position not in failed)
        return [piece for piece in left if piece]


@lru_cache(maxsize=4)
def _evidence(ledger: Ledger) -> tuple[list[Duplicate], list[FailedAttempt]]:
    return list(duplicates(ledger, _FEWEST_TOKENS)), list(failed_attempts(ledger))


def _cut(piece: Part, marks: list[Mark]) -> Part | None:
    if not marks:
        return piece
    if any(mark.end is None for mark in marks):
        stands_alone = piece.block.kind is Kind.DOCUMENT or not piece.is_turn
        return None if stands_alone else piece.saying(_REPEATED)
    text = piece.block.text
    for mark in sorted(set(marks), key=lambda mark: -mark.start):
        text = text[: mark.start] + _REPEATED + text[mark.end :]
    return piece.saying(text)
