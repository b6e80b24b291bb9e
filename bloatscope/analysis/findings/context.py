"""Holds the run, the thresholds and the evidence that detectors share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bloatscope.analysis.evidence.actions import ToolAction, list_actions
from bloatscope.analysis.evidence.cache_use import CacheUse, trace_cache_use
from bloatscope.analysis.evidence.cuts import Cut, find_cuts
from bloatscope.analysis.evidence.naming import name_block
from bloatscope.analysis.evidence.references import References
from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.findings.model import Finding, Waste
from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.analysis.findings.waste import count_waste_by_call
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_money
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

    @cached_property
    def cache_uses(self) -> list[CacheUse]:
        return list(trace_cache_use(self.ledger))

    @cached_property
    def _wasted(self) -> list[int]:
        """Only the cache detectors read this. They come last, and claim no tokens."""
        return count_waste_by_call(self.ledger, self.found)

    def share_unclaimed(self, calls: Sequence[int]) -> float:
        """Return the share of these calls' re-sent tokens that no finding has priced as waste."""
        resent = sum(self.ledger.count(number).resent or self.ledger.count(number).input for number in calls)
        return max(0.0, 1 - sum(self._wasted[number - 1] for number in calls) / (resent or 1))

    def price_extras(self, extras: Mapping[int, float | None]) -> tuple[float | None, str]:
        """Sum what calls paid too much, less what other findings count, and word it as the end of a sentence."""
        if None in extras.values():
            return None, ""
        whole = sum(filter(None, extras.values()))
        cost = sum((extra or 0) * self.share_unclaimed([number]) for number, extra in extras.items())
        return cost, f", which cost about {format_money(whole)} more{self.describe_overlap(whole, cost)}"

    @staticmethod
    def describe_overlap(whole: float, cost: float) -> str:
        return f" ({format_money(whole - cost)} of it is counted under other findings)" if cost < 0.95 * whole else ""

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
