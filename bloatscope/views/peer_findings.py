"""Weighs a run's unused tools against what the agent's other runs did, which the analysis of one run cannot see."""

from __future__ import annotations

import dataclasses

from msgspec.structs import replace

from bloatscope.analysis.findings import unused_tool
from bloatscope.analysis.findings.model import Finding, Harm
from bloatscope.analysis.pipeline import Analysis
from bloatscope.store.peers import PeerUsage
from bloatscope.text.wording import format_count


def weigh_unused_tools(analysis: Analysis, peers: PeerUsage) -> Analysis:
    """Leave a schema a cost only if no run calls it. It is a note if others do, and a risk if success took it."""
    called = {analysis.ledger.tool(at) for at in analysis.ledger.partner}
    findings = [
        _weigh(finding, peers) if finding.kind == unused_tool.KIND and finding.subject not in called else finding
        for finding in analysis.findings
    ]
    return dataclasses.replace(analysis, findings=findings)


def _weigh(finding: Finding, peers: PeerUsage) -> Finding:
    callers, successful = peers.callers.get(finding.subject, 0), peers.successful_callers.get(finding.subject, 0)
    others = format_count(peers.runs, "other run")
    # A tool that only some successes call is one way among several.
    if successful and 2 * successful > peers.successes:
        story = (
            f"It is called in {successful:,} of {format_count(peers.successes, 'successful run')} of the same task, "
        )
        story += "and never in this failed one. That is a lead, and no reason to cut it."
        return replace(finding, harm=Harm.RISK, detail=story, waste=(), tokens=0, cost=None)
    if callers:
        story = f"Keep it, or load it on demand: it is called in {callers:,} of this agent's {others}."
        return replace(finding, harm=Harm.NOTE, detail=f"{finding.detail} {story}")
    if peers.runs:
        return replace(finding, detail=f"{finding.detail} Nor is it in this agent's {others}, so it can be cut.")
    return replace(finding, detail=f"{finding.detail} Load more runs of this agent to see whether any needs it.")
