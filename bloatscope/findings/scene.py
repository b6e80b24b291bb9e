"""What every detector is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bloatscope.facts.model import Fact
from bloatscope.findings.model import Waste
from bloatscope.findings.thresholds import Thresholds
from bloatscope.ledger import Ledger


@dataclass(frozen=True)
class Scene:
    ledger: Ledger
    facts: Sequence[Fact]
    thresholds: Thresholds

    def whole(self, position: int, first: int = 1, last: int | None = None) -> Waste:
        """Claims all of a block."""
        return Waste(position, self.ledger.tokens[position], first, last or len(self.ledger.run.calls))

    def part(self, position: int, characters: int, first: int = 1, last: int | None = None) -> Waste:
        """Claims as much of a block as that many characters take."""
        share = min(1.0, characters / max(1, len(self.ledger.run.blocks[position].text)))
        tokens = max(1, round(self.ledger.tokens[position] * share))
        return Waste(position, tokens, first, last or len(self.ledger.run.calls))
