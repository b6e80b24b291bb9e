"""Reasoning from earlier steps, which the provider bills for, is a large share of the input."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

from bloatscope.analysis.evidence.reasoning import discards_old_reasoning, find_inline_reasoning, opens_turn
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo, Waste
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count
from bloatscope.tokens.ledger import Ledger
from ingest.model import Kind, Role

KIND = "carried-reasoning"
INFO = KindInfo(
    title="Carried reasoning",
    harm=Harm.COST,
    one="Reasoning from earlier steps takes {subject}",
    many="Reasoning from earlier steps fills the input of {count} threads",
    advice="Leave out the reasoning of finished turns. Within one long turn some providers demand it back: "
    "there, lower the reasoning effort, or go on in a new turn from a summary.",
    trim="drop-reasoning",
)
_FEWEST_TOKENS = 2000
_MOST_MARKS = 10


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, marks = context.ledger, []
    for at, block in enumerate(ledger.run.blocks):
        if block.kind is Kind.REASONING:
            marks.append(Mark(at))
        elif block.kind is Kind.TEXT and block.role is Role.ASSISTANT:
            marks += [Mark(at, *span) for span in find_inline_reasoning(block.text)]
    if sum(ledger.tokens[mark.position] for mark in marks) >= _FEWEST_TOKENS:
        for calls in ledger.lifetimes.threads.values():
            yield from _report(context, calls, marks)


def _report(context: RunContext, calls: Sequence[int], marks: Sequence[Mark]) -> Iterator[Finding]:
    ledger = context.ledger
    opened = {at: n for n in calls for at in ledger.lifetimes.step(n).entered if opens_turn(ledger.run.blocks, at)}
    starts = sorted(opened)
    claims = {}
    for mark in marks:
        following = bisect_right(starts, mark.position)
        if claim := _claim(context, calls[0], mark, opened[starts[following]] if following < len(starts) else None):
            claims[mark] = claim
    changes: Counter[int] = Counter()
    for claim in claims.values():
        changes[claim.first] += claim.tokens
        changes[claim.last + 1] -= claim.tokens
    held, carried = 0, {}
    for number in range(calls[0], calls[-1] + 1):
        held += changes[number]
        carried[number] = held
    over = [n for n in calls if _is_large(ledger, n, carried[n], context.thresholds.reasoning_share)]
    if not over:
        return
    peak = max(over, key=carried.__getitem__)
    count, steps = ledger.count(peak), [mark for mark, claim in claims.items() if claim.first <= peak <= claim.last]
    tokens = round(carried[peak] * count.scale)
    detail = f"Call {peak} re-sends {tokens:,} tokens of reasoning from {format_count(len(steps), 'earlier step')}."
    if steps[0].position > max((at for at, number in opened.items() if number <= peak), default=0):
        detail += " All of it belongs to the turn under way, where the provider may demand it back."
    yield Finding(
        kind=KIND,
        subject=f"{tokens / count.input:.0%} of the input",
        call=over[0],
        last_call=over[-1],
        detail=detail,
        evidence=tuple(sorted(steps, key=lambda mark: -claims[mark].tokens)[:_MOST_MARKS]),
        waste=tuple(claims.values()),
    )


def _claim(context: RunContext, opening: int, mark: Mark, next_turn: int | None) -> Waste | None:
    """Claim reasoning from the call after the one that acts on it, for as long as the provider bills for it.

    `opening` is the thread's first call, and `next_turn` the call at which the user next speaks.
    """
    ledger, at = context.ledger, mark.position
    thread = ledger.run.call(opening).thread
    stay = next((stay for stay in ledger.lifetimes.stays[at] if stay.thread == thread), None)
    if stay is None or not ledger.tokens[at]:
        return None
    last = bisect_left(range(stay.last + 1), True, key=lambda number: not ledger.is_read(number, at)) - 1
    if next_turn and discards_old_reasoning(ledger.run.call(stay.first)):
        last = min(last, next_turn - 1)
    # The first call of a log may bring many earlier steps with it.
    first = stay.first if stay.first in (opening, next_turn) else stay.first + 1
    return context.claim_part(at, context.share(mark), first, last) if first <= last else None


def _is_large(ledger: Ledger, number: int, tokens: int, share: float) -> bool:
    count = ledger.count(number)
    # A count that falls short by about as much shows that the provider never saw the reasoning, or left it out.
    billed = count.estimated - count.input < tokens / 2
    return billed and tokens * count.scale >= max(_FEWEST_TOKENS, share * count.input)
