"""Turns the detectors' claims into tokens and dollars, counting each token under one finding only."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise

from msgspec.structs import replace

from bloatscope.analysis.findings.model import Finding, Waste
from bloatscope.tokens.ledger import Ledger


class WasteCounter:
    """Prices findings in turn. Where two claim the same tokens, the earlier one gets them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._taken: dict[int, list[tuple[str, Waste]]] = defaultdict(list)

    def settle(self, finding: Finding) -> Finding:
        if not finding.waste:
            return finding
        granted, tokens, cost = [], 0, 0.0
        known = self._ledger.count(finding.call).resent_rate is not None
        for claim in finding.waste:
            earlier = self._taken[claim.position]
            for share in _subtract_claims(claim, finding.kind, earlier, self._ledger.tokens[claim.position]):
                bill = self._ledger.bill(share.position, share.tokens, share.first, share.last)
                if bill.calls:
                    earlier.append((finding.kind, share))
                    granted.append(share)
                    tokens += bill.tokens
                    cost += bill.cost or 0
                    known &= bill.cost is not None
        return replace(finding, waste=tuple(granted), tokens=tokens, cost=cost if known else None)


def count_waste_by_call(ledger: Ledger, findings: Iterable[Finding]) -> list[int]:
    """Count the tokens in each call's input that these findings report as waste."""
    changes = {thread: [0] * (len(ledger.run.calls) + 2) for thread in ledger.lifetimes.threads}
    unread = {at: number for number, count in enumerate(ledger.counts, 1) for at in count.dropped}
    for finding in findings:
        for waste in finding.waste:
            for stay in ledger.lifetimes.stays[waste.position]:
                first, last = max(waste.first, stay.first), min(waste.last, stay.last)
                last = min(last, unread.get(waste.position, last + 1) - 1)
                if first <= last:
                    changes[stay.thread][first] += waste.tokens
                    changes[stay.thread][last + 1] -= waste.tokens
    held = {thread: list(accumulate(steps)) for thread, steps in changes.items()}
    calls = enumerate(ledger.run.calls, 1)
    return [int(held[call.thread][number] * ledger.count(number).scale) for number, call in calls]


def _subtract_claims(claim: Waste, kind: str, earlier: list[tuple[str, Waste]], size: int) -> list[Waste]:
    """Take out what other kinds have claimed. Findings of one kind claim different parts of a block."""
    if not earlier and claim.tokens <= size:
        return [claim]
    edges = {edge for _, other in earlier for edge in (other.first, other.last + 1) if claim.first < edge <= claim.last}
    shares = []
    for first, end in pairwise([claim.first, *sorted(edges), claim.last + 1]):
        held = [(owner, other.tokens) for owner, other in earlier if other.first <= first <= other.last]
        elsewhere = sum(tokens for owner, tokens in held if owner != kind)
        tokens = min(claim.tokens - elsewhere, size - sum(tokens for _, tokens in held))
        if tokens > 0:
            shares.append(Waste(claim.position, tokens, first, end - 1))
    return shares
