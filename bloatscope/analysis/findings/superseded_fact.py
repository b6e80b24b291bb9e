"""A value is still in the input after a later one replaced it."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.analysis.facts.model import Cause, Fact, Origin
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import counted, quoted

KIND = "superseded-fact"
INFO = KindInfo(
    title="Superseded fact",
    harm=Harm.RISK,
    one="An old {subject} is still in the input beside the new one",
    many="{count} old values are still in the input beside their replacements",
    advice="Keep one current value for each fact: remove the old one, or label it as replaced.",
    trim="drop-superseded",
    by_harm={
        Harm.NOTE: (
            "The agent itself changed {subject}, and the old value is still sent",
            "The agent itself changed {count} values, and the old ones are still sent",
        )
    },
)


def detect(context: RunContext) -> Iterator[Finding]:
    lifetimes = context.ledger.lifetimes
    claimed: set[Mark] = set()
    for fact in context.facts:
        sent = [
            (mark, calls)
            for mark in fact.old_marks
            if (calls := lifetimes.calls_sending(mark.position, fact.call, fact.until_call))
        ]
        if not sent:
            continue
        first, last = min(calls[0] for _, calls in sent), max(calls[-1] for _, calls in sent)
        marks = [mark for mark, _ in sent]
        waste = tuple(
            context.claim_part(mark.position, context.share(mark), first, last) for mark in marks if mark not in claimed
        )
        claimed.update(marks)
        yield Finding(
            kind=KIND,
            # An agent knows what it has itself changed.
            harm=Harm.NOTE if fact.cause is Cause.AGENT and not fact.stale_uses else Harm.RISK,
            subject=fact.key,
            call=first,
            last_call=last,
            detail=f"{_describe_change(fact)} stands in {counted(len(marks), 'place')} in the input, "
            f"up to call {last}.",
            evidence=(*marks, fact.new_mark),
            waste=waste,
            fact_id=fact.id,
        )


def _describe_change(fact: Fact) -> str:
    """Say what changed. Long texts are not quoted, since their two versions mostly open alike."""
    if fact.origin is Origin.FILE:
        return f"The file had changed by call {fact.call}, yet its old text"
    if fact.origin is Origin.DOCUMENT:
        return f"A later version arrived at call {fact.call}, yet the old text"
    return f"{quoted(fact.old)} was replaced by {quoted(fact.new)} at call {fact.call}, yet it"
