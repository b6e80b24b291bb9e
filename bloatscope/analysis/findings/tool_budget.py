"""Tool results take more of the window than their budget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from bloatscope.analysis.evidence.growth import list_windows
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source

KIND = "tool-budget"
INFO = KindInfo(
    title="Tool results over budget",
    harm=Harm.RISK,
    one="Tool results take {subject}",
    many="Tool results pass their budget in {count} threads",
    advice="Give tool results a budget. Past it, shrink the oldest to their status, field names and a reference.",
    trim="tool-budget",
)
_LARGEST_SHOWN = 5


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, limit = context.ledger, context.thresholds.tool_result_share
    for calls in ledger.lifetimes.threads.values():
        shares = {
            n: ledger.count(n).by_source[Source.TOOL_RESULT] / window for n, window in list_windows(ledger, calls)
        }
        over = [number for number, share in shares.items() if share > limit]
        if not over:
            continue
        peak = max(over, key=shares.__getitem__)
        by_tool: Counter[str] = Counter()
        for position in _list_results(ledger, peak):
            by_tool[ledger.tool(position) or "unnamed tools"] += ledger.tokens[position]
        culprits = [
            f" {tool} returned {tokens / by_tool.total():.0%} of them." for tool, tokens in by_tool.most_common(1)
        ]
        largest = sorted(_list_results(ledger, over[0]), key=lambda at: -ledger.tokens[at])[:_LARGEST_SHOWN]
        yield Finding(
            kind=KIND,
            harm=INFO.harm,
            subject=f"{shares[peak]:.0%} of the window",
            call=over[0],
            last_call=over[-1],
            detail=f"Tool results pass {limit:.0%} of the window at call {over[0]}, and reach "
            f"{ledger.count(peak).by_source[Source.TOOL_RESULT]:,} tokens at call {peak}.{''.join(culprits)}",
            evidence=tuple(map(Mark, largest)),
        )


def _list_results(ledger: Ledger, number: int) -> list[int]:
    return [at for at in ledger.run.call(number).positions() if ledger.sources[at] is Source.TOOL_RESULT]
