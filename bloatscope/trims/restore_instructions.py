"""Puts back a system prompt, or the rules of one, that earlier calls sent and this one does not."""

from __future__ import annotations

from bloatscope.analysis.evidence.commitments import commitments, missing
from bloatscope.trims.base import PendingPrompts, Trim
from bloatscope.trims.context import CallContext, Part, note
from ingest.model import Block, Kind, Role


class RestoreInstructions(Trim, frozen=True):
    NAME = "restore-instructions"
    TITLE = "Restore instructions"
    SUMMARY = "Puts back a system prompt, or the rules in it, that an earlier call had."

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        blocks, carry = scene.run.blocks, scene.ledger.carry
        lost = [position for position in scene.dropped if _instructs(blocks[position])]
        if not lost:
            return pieces
        held = [piece.block for piece in scene.pieces if _instructs(piece.block)]
        if held:
            rules = missing(commitments(scene.ledger, lost), scene.ledger, held)
            replaced = {mark.position for fact in scene.analysis.facts for mark in fact.old_marks if mark.end is None}
            texts = list(dict.fromkeys(rule.text for rule in rules if rule.mark.position not in replaced))
        else:
            latest = max(carry.last_sent(position) or 0 for position in lost)
            texts = [blocks[position].text for position in lost if carry.last_sent(position) == latest]
        first_turn = next((index for index, piece in enumerate(pieces) if piece.is_turn), len(pieces))
        restored = [note("\n".join(texts), Role.SYSTEM)] if texts else []
        return [*pieces[:first_turn], *restored, *pieces[first_turn:]]


def _instructs(block: Block) -> bool:
    return block.role is Role.SYSTEM and block.kind is Kind.TEXT and bool(block.text.strip())
