"""Finds the calls at which a conversation went on without some of what it had been sending."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from bloatscope.tokens.ledger import Ledger
from ingest.dialects.base import COMPACTION
from ingest.model import Call, Fidelity, Kind, Role

_SUMMARY = re.compile(
    r"\b(?:summary of (?:the |our |your )?(?:\w+ )?(?:conversation|chat|session|work|progress|history|turns|messages)"
    r"|(?:conversation|chat|session|context|history|progress) (?:summary|so far|was (?:compacted|summari[sz]ed))"
    r"|continued from|(?:previous|earlier|prior) (?:conversation|context|messages|turns)|summary so far"
    r"|produced a summary)\b|^\W{0,4}summary\b",
    re.IGNORECASE,
)
_OPENING = 600


class Cut(Struct, frozen=True):
    call: int
    previous: int
    dropped: list[int]
    """Positions that the previous call sent, and whose content this one does not."""
    entered: list[int]
    summary: int | None
    """The position of the summary that took their place."""


def is_fully_logged(call: Call) -> bool:
    """Tell whether a turn that is missing from the record was also missing from the request."""
    return call.fidelity in (Fidelity.EXACT, Fidelity.REBUILT)


def find_cuts(ledger: Ledger) -> Iterator[Cut]:
    """Find the cuts. A gap in the log is not one, nor is a call that starts an unrelated exchange."""
    run = ledger.run
    compactions = [at for at, block in enumerate(run.blocks) if block.name == COMPACTION]
    for number, call in enumerate(run.calls, 1):
        step = ledger.lifetimes.step(number)
        if not (step.left and step.previous) or call.fidelity is Fidelity.USAGE_ONLY:
            continue
        moved = {run.blocks[position].key for position in step.entered}
        dropped = [position for position in step.left if run.blocks[position].key not in moved]
        summary = next((position for position in step.entered if _is_summary(ledger, position)), None)
        if summary is None and compactions:
            # The turns before a provider's own summary may be dropped calls later.
            summary = next(filter(call.sends, reversed(compactions)), None)
            summary = summary if summary is not None and max(dropped, default=summary) < summary else None
        # A summary in the log shows that the context itself was compacted, whatever else the log lacks.
        if dropped and (summary is not None or (is_fully_logged(call) and _continues(ledger, number, step.previous))):
            yield Cut(number, step.previous, dropped, step.entered, summary)


def _is_summary(ledger: Ledger, position: int) -> bool:
    block = ledger.run.blocks[position]
    own_reply = position in ledger.lifetimes.written_by
    return block.kind is Kind.TEXT and not own_reply and bool(_SUMMARY.search(block.text[:_OPENING]))


def _continues(ledger: Ledger, number: int, previous: int) -> bool:
    """Tell whether the call holds a turn of the previous exchange, or the result of a tool call made there."""
    run, lifetimes = ledger.run, ledger.lifetimes
    reply = range(*run.call(previous).reply)
    for position in lifetimes.step(number).entered:
        if position in reply or (
            run.blocks[position].kind is Kind.TOOL_RESULT and ledger.partner.get(position) in reply
        ):
            return True
    earlier = (
        position for start, end in reversed(run.call(previous).spans) for position in range(end - 1, start - 1, -1)
    )
    latest = next((at for at in earlier if run.blocks[at].role is not Role.SYSTEM), None)
    # Only the latest turn is telling: unrelated requests can open with the same examples.
    if latest is None or not lifetimes.sends(number, latest):
        return False
    return run.call(previous).error is not None or any(
        run.blocks[position].role in (Role.ASSISTANT, Role.TOOL) for position in lifetimes.step(number).entered
    )
