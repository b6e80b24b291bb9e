"""Holds the run, the thresholds and the evidence that detectors share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bloatscope.analysis.evidence.actions import ToolAction, list_actions
from bloatscope.analysis.evidence.cuts import Cut, find_cuts
from bloatscope.analysis.evidence.naming import name_block
from bloatscope.analysis.evidence.references import References
from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.findings.model import Finding, Waste
from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.text.marks import Mark
from bloatscope.tokens.ledger import Ledger


@dataclass(frozen=True)
class RunContext:
    ledger: Ledger
    facts: Sequence[Fact]
    thresholds: Thresholds
    found: list[Finding] = field(default_factory=list)
    """What the detectors before this one found, with its waste settled."""

    @cached_property
    def references(self) -> References:
        return References(self.ledger)

    @cached_property
    def actions(self) -> list[ToolAction]:
        return list_actions(self.ledger)

    @cached_property
    def cuts(self) -> list[Cut]:
        return list(find_cuts(self.ledger))

    @cached_property
    def dropped_at(self) -> dict[int, int]:
        """Maps each block that a cut took out of the input to the first call without it."""
        return {position: cut.call for cut in reversed(self.cuts) for position in cut.dropped}

    def size(self, position: int) -> int:
        """Return a block's tokens as they were billed, which is what the Inspector shows."""
        first = self.ledger.carry.first_sent(position)
        return round(self.ledger.tokens[position] * (self.ledger.count(first).scale if first else 1))

    def claim_block(self, position: int, first: int = 1, last: int | None = None) -> Waste:
        """Claim all of a block as waste."""
        return Waste(position, self.ledger.tokens[position], first, last or len(self.ledger.run.calls))

    def claim_part(self, position: int, share: float, first: int = 1, last: int | None = None) -> Waste:
        tokens = max(1, round(self.ledger.tokens[position] * min(1.0, share)))
        return Waste(position, tokens, first, last or len(self.ledger.run.calls))

    def share(self, mark: Mark) -> float:
        """Return the share of its block that a mark covers."""
        size = len(self.ledger.run.blocks[mark.position].text)
        return 1.0 if mark.end is None or not size else (mark.end - mark.start) / size

    def name(self, position: int) -> str:
        return name_block(self.ledger, position)
