"""Puts back a system prompt, or the rules of one, that earlier calls sent and this one does not."""

from __future__ import annotations

from bloatscope.analysis.evidence.commitments import find_commitments, find_missing
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part, make_note
from ingest.model import Block, Kind, Role


class RestoreInstructions(Trim, frozen=True):
    NAME = "restore-instructions"
    TITLE = "Restore instructions"
    SUMMARY = "Puts back a system prompt, or the rules in it, that an earlier call had."
    NEEDS_EARLIER_CALLS = True

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        blocks = history.run.blocks
        lost = [position for position in history.dropped if _instructs(blocks[position])]
        if not lost:
            return parts
        held = list(filter(_instructs, history.run.input(history.call)))
        if held:
            rules = find_missing(find_commitments(history.ledger, lost), history.ledger, held)
            replaced = {mark.position for fact in history.facts for mark in fact.old_marks if mark.end is None}
            texts = list(dict.fromkeys(rule.text for rule in rules if rule.mark.position not in replaced))
        else:
            latest = max(history.dropped[position] for position in lost)
            texts = [blocks[position].text for position in lost if history.dropped[position] == latest]
        first_turn = next((index for index, part in enumerate(parts) if part.is_turn), len(parts))
        restored = [make_note("\n".join(texts), Role.SYSTEM)] if texts else []
        return [*parts[:first_turn], *restored, *parts[first_turn:]]


def _instructs(block: Block) -> bool:
    return block.role is Role.SYSTEM and block.kind is Kind.TEXT and bool(block.text.strip())
