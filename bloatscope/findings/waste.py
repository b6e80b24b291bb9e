"""Turns the detectors' claims into tokens and dollars, counting each token under one finding only."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from bloatscope.findings.model import Finding, Waste
from bloatscope.ledger import Ledger


def priced(ledger: Ledger, findings: Iterable[Finding]) -> Iterator[Finding]:
    """Where two claim the same tokens, the earlier has them."""
    taken: dict[int, list[tuple[str, Waste]]] = defaultdict(list)
    for finding in findings:
        granted, tokens = [], 0
        cost = finding.cost or 0.0
        known = bool(finding.waste) or finding.cost is not None
        for claim in finding.waste:
            earlier = taken[claim.position]
            for share in _left_of(claim, finding.kind, earlier, ledger.tokens[claim.position]):
                bill = ledger.bill(share.position, share.tokens, share.first, share.last)
                if bill.calls:
                    earlier.append((finding.kind, share))
                    granted.append(share)
                    tokens += bill.tokens
                    cost += bill.cost or 0
                    known &= bill.cost is not None
        known &= ledger.count(finding.call).resent_rate is not None
        yield replace(finding, waste=tuple(granted), tokens=tokens, cost=cost if known else None)


def _left_of(claim: Waste, kind: str, earlier: list[tuple[str, Waste]], size: int) -> list[Waste]:
    """Findings of one kind claim different parts of a block. Those of another kind may be the same part."""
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
