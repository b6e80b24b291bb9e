"""Runs one detector for each way in which a context stops helping, and ranks what they find."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.findings import (
    buried_evidence,
    cache_break,
    cache_expired,
    cache_unused,
    carried_reasoning,
    duplicate_content,
    encoded_data,
    error_loop,
    failed_attempt,
    false_success,
    lost_history,
    lost_instructions,
    orphan_tool_message,
    oversized_result,
    repeated_action,
    repeated_question,
    spent_result,
    stale_use,
    superseded_fact,
    tool_budget,
    unused_retrieval,
    unused_tool,
    window_pressure,
)
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, FindingGroup, KindInfo
from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.analysis.findings.waste import WasteCounter
from bloatscope.text.wording import shorten
from bloatscope.tokens.ledger import Ledger


class _Detector(Protocol):
    KIND: str
    INFO: KindInfo

    @property
    def detect(self) -> Callable[[RunContext], Iterable[Finding]]: ...


# The order breaks ties in ranking, and says which of two findings counts the tokens that both claim.
_DETECTORS: tuple[_Detector, ...] = (
    stale_use,
    false_success,
    error_loop,
    lost_instructions,
    repeated_action,
    repeated_question,
    lost_history,
    orphan_tool_message,
    window_pressure,
    tool_budget,
    buried_evidence,
    superseded_fact,
    unused_tool,
    encoded_data,
    carried_reasoning,
    failed_attempt,
    duplicate_content,
    unused_retrieval,
    spent_result,
    oversized_result,
    cache_break,
    cache_expired,
    cache_unused,
)
KINDS: dict[str, KindInfo] = {detector.KIND: detector.INFO for detector in _DETECTORS}
LEADING = 3
"""How many kinds a page or a report shows in full."""


def find_findings(ledger: Ledger, facts: Sequence[Fact], thresholds: Thresholds) -> list[Finding]:
    """Run every detector. The most harmful findings come first, then the most costly."""
    context, counter = RunContext(ledger, facts, thresholds), WasteCounter(ledger)
    for detector in _DETECTORS:
        context.found.extend([counter.settle(finding) for finding in detector.detect(context)])
    return sorted(context.found, key=_rank)


def group_findings(findings: Sequence[Finding]) -> list[FindingGroup]:
    """Make one group of each kind. The most harmful come first, but the costliest is always among the leaders."""
    by_kind: dict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=_rank):
        by_kind[finding.kind].append(finding)
    groups = [_group(kind, by_kind[kind]) for kind in KINDS if kind in by_kind]
    return promote_costliest(sorted(groups, key=lambda group: (-group.harm.rank, -(group.cost or 0), -group.tokens)))


def promote_costliest(groups: list[FindingGroup]) -> list[FindingGroup]:
    """Move the costliest group up to the last of the leading places, if it is not in one."""
    costliest = max(groups, key=lambda group: (group.cost or 0, group.tokens), default=None)
    if costliest is None or any(group is costliest for group in groups[:LEADING]):
        return groups
    others = [group for group in groups if group is not costliest]
    return [*others[: LEADING - 1], costliest, *others[LEADING - 1 :]]


def _rank(finding: Finding) -> tuple[int, float, int]:
    return -finding.harm.rank, -(finding.cost or 0), -finding.tokens


def _group(kind: str, members: list[Finding]) -> FindingGroup:
    info, first = KINDS[kind], members[0]
    count = sum(finding.harm is first.harm for finding in members)
    template = info.by_harm.get(first.harm, (info.one, info.many))[count > 1]
    costs = [finding.cost for finding in members if finding.cost is not None]
    return FindingGroup(
        kind=kind,
        headline=template.format(subject=shorten(first.subject, 60), count=f"{count:,}"),
        findings=tuple(members),
        tokens=sum(finding.tokens for finding in members),
        cost=sum(costs) if costs else None,
        harm=first.harm,
        trim=unused_tool.choose_trim(first.harm) if kind == unused_tool.KIND else info.trim,
    )
