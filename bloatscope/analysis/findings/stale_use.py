"""A reply or a tool call acts on a superseded value."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.wording import quote_text

KIND = "stale-use"
INFO = KindInfo(
    title="Old value used",
    harm=Harm.INCIDENT,
    one="The agent used an old {subject}",
    many="The agent used {count} old values",
    advice="Check what was done with the old value. Then remove replaced values from the input, "
    "or restate the current ones near its end.",
    trim="drop-superseded",
)


def detect(context: RunContext) -> Iterator[Finding]:
    for fact in context.facts:
        if not fact.stale_uses:
            continue
        uses = sorted(fact.stale_uses, key=lambda use: use.call)
        tool = context.ledger.tool(uses[0].mark.position)
        act = f"passed {quote_text(fact.old)} to {tool}" if tool else f"replied with {quote_text(fact.old)}"
        # The replacement may itself have been replaced by then.
        latest = max(
            (other for other in context.facts if other.key == fact.key and other.holds_at(uses[0].call)),
            key=lambda other: (other.call, other.new_mark.position),
            default=fact,
        )
        yield Finding(
            kind=KIND,
            harm=INFO.harm,
            subject=fact.key,
            call=uses[0].call,
            last_call=uses[-1].call,
            detail=f"Call {uses[0].call} {act}, although it had been {quote_text(latest.new)} since call "
            f"{latest.call}.",
            evidence=(*(use.mark for use in uses), latest.new_mark, *fact.old_marks),
            fact_id=fact.id,
        )
