"""A result is re-sent long after its last use."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.facts.model import Mark
from bloatscope.findings.model import Finding, Harm, KindInfo
from bloatscope.findings.scene import Scene
from bloatscope.sources import Source
from bloatscope.wording import counted
from ingest.model import Kind

KIND = "spent-result"
INFO = KindInfo(
    title="Spent result",
    harm=Harm.COST,
    one="A result of {subject} is re-sent long after its last use",
    many="{count} results are re-sent long after their last use",
    advice="Once a result has been acted on, replace it by a short stub that says how to fetch it again.",
    trim="mask-results",
)


def detect(scene: Scene) -> Iterator[Finding]:
    ledger, limits = scene.ledger, scene.thresholds
    for position, block in enumerate(ledger.run.blocks):
        if block.kind is not Kind.TOOL_RESULT or ledger.tokens[position] < limits.spent_result_tokens:
            continue
        stays = ledger.carry.stays[position]
        if not stays or stays[-1].last - stays[0].first < limits.spent_after_calls:
            continue
        used = scene.references.last_use(position)
        if used is None and ledger.sources[position] is Source.RETRIEVAL:
            continue
        # The first call to send a result reads it, whether or not its reply shows that.
        since = (used or stays[0].first) + 1
        if scene.references.replies_to(position, since) < limits.spent_after_calls:
            continue
        idle = ledger.carry.calls_sending(position, since)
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
            detail=f"{story}, yet {counted(len(idle), 'later call')} re-send its {scene.size(position):,} tokens.",
            evidence=(Mark(position), *(Mark(use.reply) for use in scene.references.uses(position)[-1:])),
            waste=(scene.whole(position, since),),
        )
