"""One detector for each way in which a context stops helping."""

from __future__ import annotations

from collections.abc import Sequence

from bloatscope.facts.model import Fact
from bloatscope.findings import unused_tool
from bloatscope.findings.model import Finding, Group, KindInfo
from bloatscope.findings.thresholds import Thresholds
from bloatscope.ledger import Ledger

KINDS: dict[str, KindInfo] = {unused_tool.KIND: unused_tool.INFO}


def find_findings(ledger: Ledger, facts: Sequence[Fact], thresholds: Thresholds) -> list[Finding]:
    return list(unused_tool.detect(ledger))


def grouped(findings: Sequence[Finding]) -> list[Group]:
    """One group a kind: the most harmful first, then the most costly."""
    groups = []
    for kind, info in KINDS.items():
        if members := tuple(finding for finding in findings if finding.kind == kind):
            costs = [finding.cost for finding in members if finding.cost is not None]
            tokens = sum(finding.tokens for finding in members)
            groups.append(Group(kind, f"{len(members)} × {info.title}", members, tokens, sum(costs) if costs else None))
    return sorted(groups, key=lambda group: (-KINDS[group.kind].harm, -group.tokens))
