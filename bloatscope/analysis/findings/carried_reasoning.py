"""Reasoning from earlier steps, which the provider bills for, is a large share of the input."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

from bloatscope.analysis.evidence.reasoning import discards_old_reasoning, find_inline_reasoning, opens_turn
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo, Waste
from bloatscope.text.marks import Mark
from bloatscope.text.wording import counted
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
    turns = [n for n in calls if any(opens_turn(ledger.run.blocks, at) for at in ledger.lifetimes.step(n).entered)]
    claims = {mark: claim for mark in marks if (claim := _claim(context, calls, turns, mark))}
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
    detail = f"Call {peak} re-sends {tokens:,} tokens of reasoning from {counted(len(steps), 'earlier step')}."
    if all(claims[mark].first > max((n for n in turns if n <= peak), default=0) for mark in steps):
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


def _claim(context: RunContext, calls: Sequence[int], turns: Sequence[int], mark: Mark) -> Waste | None:
    """Claim reasoning from the call after the one that acts on it, for as long as the provider bills for it."""
    ledger = context.ledger
    thread = ledger.run.call(calls[0]).thread
    stay = next((stay for stay in ledger.lifetimes.stays[mark.position] if stay.thread == thread), None)
    if stay is None or not ledger.tokens[mark.position]:
        return None
    last = stay.last
    if not ledger.is_read(last, mark.position):
        last = bisect_left(range(last), True, key=lambda number: not ledger.is_read(number, mark.position)) - 1
    # A request that is logged alone brings its earlier steps with it, and only the latest is still being acted on.
    later = range(mark.position + 1, max(end for _, end in ledger.run.call(stay.first).spans))
    inherited = stay.first == calls[0] and any(ledger.run.blocks[at].kind is Kind.TOOL_CALL for at in later[2:])
    finished = any(opens_turn(ledger.run.blocks, at) for at in later)
    if discards_old_reasoning(ledger.run.call(stay.first)):
        following = bisect_right(turns, stay.first)
        last = 0 if finished else min(last, turns[following] - 1) if following < len(turns) else last
    first = stay.first + (not (inherited or finished))
    return context.claim_part(mark.position, context.share(mark), first, last) if first <= last else None


def _is_large(ledger: Ledger, number: int, tokens: int, share: float) -> bool:
    count = ledger.count(number)
    # A count that falls short by about as much shows that the provider never saw the reasoning, or left it out.
    billed = count.estimated - count.input < tokens / 2
    return billed and tokens * count.scale >= max(_FEWEST_TOKENS, share * count.input)
