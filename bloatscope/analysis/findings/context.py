"""What every detector is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bloatscope.analysis.evidence.actions import ToolAction, actions
from bloatscope.analysis.evidence.cuts import Cut, cuts
from bloatscope.analysis.evidence.naming import block_name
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
        return actions(self.ledger)

    @cached_property
    def cuts(self) -> list[Cut]:
        return list(cuts(self.ledger))

    @cached_property
    def dropped_at(self) -> dict[int, int]:
        """For each block that a cut took out of the input, the first call to go without it."""
        return {position: cut.call for cut in reversed(self.cuts) for position in cut.dropped}

    def size(self, position: int) -> int:
        """A block's tokens as they were billed, which is what the Inspector shows."""
        first = self.ledger.carry.first_sent(position)
        return round(self.ledger.tokens[position] * (self.ledger.count(first).scale if first else 1))

    def whole(self, position: int, first: int = 1, last: int | None = None) -> Waste:
        """Claims all of a block."""
        return Waste(position, self.ledger.tokens[position], first, last or len(self.ledger.run.calls))

    def part(self, position: int, share: float, first: int = 1, last: int | None = None) -> Waste:
        tokens = max(1, round(self.ledger.tokens[position] * min(1.0, share)))
        return Waste(position, tokens, first, last or len(self.ledger.run.calls))

    def share(self, mark: Mark) -> float:
        """How much of its block a mark covers."""
        size = len(self.ledger.run.blocks[mark.position].text)
        return 1.0 if mark.end is None or not size else (mark.end - mark.start) / size

    def name(self, position: int) -> str:
        return block_name(self.ledger, position)
