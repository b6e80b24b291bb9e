"""A retrieved passage that nothing later draws on."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.analysis.evidence.naming import name_document
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.tokens.sources import Source

KIND = "unused-retrieval"
INFO = KindInfo(
    title="Unused retrieval",
    harm=Harm.COST,
    one="Retrieved text goes unused: {subject}",
    many="{count} retrieved documents go wholly or mostly unused",
    advice="Retrieve fewer and shorter passages, or send an index and let the agent open what it needs.",
    trim="top-passages",
)
# Anything shorter is a notice such as "No results", not a passage.
_FEWEST_TOKENS = 25
_MOST_MARKS = 20


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, limits = context.ledger, context.thresholds
    for position, source in enumerate(ledger.sources):
        if source is not Source.RETRIEVAL or position in ledger.failed:
            continue
        block, tokens = ledger.run.blocks[position], ledger.tokens[position]
        # A scan or a PDF has no text to compare with.
        if tokens < _FEWEST_TOKENS or block.media or not context.references.replies_to(position):
            continue
        passages = context.references.passages(position)
        unused = [mark for mark, used in passages if not used]
        share = sum(map(context.share, unused))
        if len(unused) == len(passages):
            detail, unused = f"No reply draws on any of its {tokens:,} tokens.", [Mark(position)]
        elif share >= limits.unused_share and share * tokens >= limits.large_result_tokens:
            detail = (
                f"Replies draw on {len(passages) - len(unused)} of its {len(passages)} passages. "
                f"The others take {round(share * tokens):,} tokens."
            )
        else:
            continue
        stays = ledger.lifetimes.stays[position]
        yield Finding(
            kind=KIND,
            subject=ledger.tool(position) or name_document(block),
            call=stays[0].first,
            last_call=stays[-1].last,
            detail=detail,
            evidence=tuple(unused[:_MOST_MARKS]),
            waste=(context.claim_part(position, share),),
        )
