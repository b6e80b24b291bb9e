"""Tells what is new in a call's input from what only moved, or took the place of something longer."""

from __future__ import annotations

from bloatscope.analysis.evidence.cuts import find_cuts
from bloatscope.tokens.ledger import Ledger
from ingest.dialects.base import COMPACTION
from ingest.model import Block, Kind, Role


class News:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._blocks = ledger, ledger.run.blocks
        cuts = list(find_cuts(ledger))
        self.summaries = {cut.summary for cut in cuts if cut.summary is not None}
        """The positions of the summaries that took the place of earlier turns."""
        self.summaries |= {at for at, block in enumerate(self._blocks) if block.name == COMPACTION}
        self._cut = {cut.call: cut.dropped for cut in cuts}

    def list_new(self, number: int) -> list[int]:
        """List the turns that this call is the first of its thread to send, with any summary first."""
        step, blocks = self._ledger.lifetimes.step(number), self._blocks
        known = {_identify(blocks[at]) for at in step.left}
        new = [
            at
            for at in step.entered
            if at in self.summaries or (_is_turn(blocks[at]) and _identify(blocks[at]) not in known)
        ]
        return sorted(new, key=lambda at: at not in self.summaries)

    def count_lost(self, number: int) -> int:
        """Count the turns that were cut from this call, or that the provider stopped reading at it."""
        lost = {*self._cut.get(number, ()), *self._ledger.count(number).dropped}
        return sum(_is_turn(self._blocks[at]) and self._blocks[at].kind is not Kind.REASONING for at in lost)


def _is_turn(block: Block) -> bool:
    return block.role is not Role.SYSTEM and block.kind not in (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA)


def _identify(block: Block) -> str:
    """A result that was replaced by a stub keeps its call's id."""
    return block.call_id if block.kind is Kind.TOOL_RESULT and block.call_id else block.key
