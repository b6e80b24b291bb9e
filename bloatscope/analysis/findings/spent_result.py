"""A result is re-sent long after its last use."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.analysis.evidence.reuse import find_last_uses
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count
from bloatscope.tokens.sources import Source
from ingest.model import Kind

KIND = "spent-result"
INFO = KindInfo(
    title="Spent result",
    harm=Harm.COST,
    one="A result of {subject} is re-sent long after its last use",
    many="{count} results are re-sent long after their last use",
    advice="Once a result has been acted on, replace it by a short stub that says how to fetch it again. "
    "Do that for many at once and seldom, since each change breaks the prompt cache.",
    trim="mask-in-steps",
)


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, limits, references = context.ledger, context.thresholds, context.references
    results = {
        position
        for position, block in enumerate(ledger.run.blocks)
        if block.kind is Kind.TOOL_RESULT and ledger.tokens[position] >= limits.spent_result_tokens
    }
    lingering = [at for at in sorted(results) if references.replies_to(at) > limits.spent_after_calls]
    replies = find_last_uses(ledger, references, results) if lingering else {}
    for position in lingering:
        stays, reply = ledger.lifetimes.stays[position], replies.get(position)
        used = None if reply is None else references.authors[reply]
        if used is None and ledger.sources[position] is Source.RETRIEVAL:
            continue
        # The first call to send a result reads it, whether or not its reply shows that.
        since = (used or stays[0].first) + 1
        if references.replies_to(position, since) < limits.spent_after_calls:
            continue
        idle = ledger.lifetimes.calls_sending(position, since)
        story = (
            f"Call {used} is the last to draw on it"
            if used
            else f"No reply refers to it after call {since - 1} reads it"
        )
        yield Finding(
            kind=KIND,
            subject=ledger.tool(position) or "a tool",
            call=idle[0],
            last_call=idle[-1],
            detail=f"{story}, yet {format_count(len(idle), 'later call')} re-send its "
            f"{ledger.tokens[position]:,} tokens.",
            evidence=(Mark(position),) if reply is None else (Mark(position), Mark(reply)),
            waste=(context.claim_block(position, since),),
        )
