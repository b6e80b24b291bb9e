"""An error and its call stay in the input after a retry worked."""

from __future__ import annotations

from collections.abc import Iterator

from bloatscope.analysis.evidence.actions import extract_error, find_failed_attempts
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count, quote_text

KIND = "failed-attempt"
INFO = KindInfo(
    title="Failed attempt",
    harm=Harm.COST,
    one="A failed call of {subject} stays after its retry worked",
    many="{count} failed calls stay after their retries worked",
    advice="Once a retry has worked, remove the failed call with its error, or leave a one-line note of what to avoid.",
    trim="dedupe",
)


def detect(context: RunContext) -> Iterator[Finding]:
    ledger = context.ledger
    for attempt in find_failed_attempts(ledger, context.actions):
        failure, retry = attempt.failure, attempt.retry
        assert failure.result is not None and retry.result is not None
        known = ledger.lifetimes.first_sent(retry.result)
        if known and (calls := ledger.lifetimes.calls_sending(failure.result, known)):
            error = quote_text(extract_error(ledger.run.blocks[failure.result].text))
            yield Finding(
                kind=KIND,
                subject=failure.tool,
                call=calls[0],
                last_call=calls[-1],
                detail=f"It failed at call {failure.call} with {error} and worked at call {retry.call}. "
                f"The failure is still sent in {format_count(len(calls), 'call')} after that.",
                evidence=(Mark(failure.result), Mark(failure.position), Mark(retry.position)),
                waste=(context.claim_block(failure.position, known), context.claim_block(failure.result, known)),
            )
