"""The same or nearly the same text is in one input twice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bloatscope.analysis.evidence.duplicates import Duplicate, find_duplicates
from bloatscope.analysis.evidence.repeats import Pattern, find_repeats
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count, quote_text

KIND = "duplicate-content"
INFO = KindInfo(
    title="Duplicate content",
    harm=Harm.COST,
    one="The input holds {subject} more than once",
    many="{count} pieces of text are in the input more than once",
    advice="Before adding text to the input, check whether it is already there, and keep only the newest copy.",
    trim="dedupe",
)
_SMALL_COPIES = {
    Pattern.TURNS: ("its own turns", "Turns are added to the history again"),
    Pattern.INSTRUCTION: ("part of the system prompt", "The same text is appended to the system prompt"),
    Pattern.PASTE: ("the conversation so far", "Earlier turns are pasted into a later message"),
    Pattern.NOTE: ("a sentence of the user's messages", "The same sentence is added to message after message"),
}
# Keeps the time linear in a long run whose every input differs from the last.
_MOST_INPUTS = 40


def detect(context: RunContext) -> Iterator[Finding]:
    by_blocks: dict[tuple[int, int], list[Duplicate]] = defaultdict(list)
    for copy in find_duplicates(
        context.ledger, context.thresholds.duplicate_tokens, context.thresholds.duplicate_likeness
    ):
        by_blocks[copy.earlier.position, copy.later.position].append(copy)
    yield from _report_large(context, by_blocks)
    claimed = {later: [copy.later for copy in copies] for (_, later), copies in by_blocks.items()}
    for calls in context.ledger.lifetimes.threads.values():
        yield from _report_small(context, calls, claimed)


def _report_large(context: RunContext, by_blocks: dict[tuple[int, int], list[Duplicate]]) -> Iterator[Finding]:
    for (earlier, later), copies in by_blocks.items():
        first = copies[0]
        # What differs between two near copies is not waste.
        share = sum(context.share(copy.earlier) * copy.likeness for copy in copies)
        waste = context.claim_part(earlier, share, first.first, first.last)
        whole = first.later.end is None
        if whole:
            story = "the same as" if first.likeness == 1 else f"{first.likeness:.0%} the same as"
            story = (
                f"It is {story} {context.name(earlier)}, sent since call {context.ledger.lifetimes.first_sent(earlier)}"
            )
        else:
            opening = quote_text(context.ledger.run.blocks[later].text[first.later.start : first.later.end], 60)
            place = "earlier in the same block" if earlier == later else f"in {context.name(earlier)}"
            story = f"It repeats {format_count(len(copies), 'paragraph')} found {place}, starting with {opening}"
        yield Finding(
            kind=KIND,
            subject=context.name(later) if whole else f"part of {context.name(later)}",
            call=first.first,
            last_call=first.last,
            detail=f"{story}. Each call that sends both has {waste.tokens:,} tokens too many.",
            evidence=tuple(mark for copy in copies[:10] for mark in (copy.later, copy.earlier)),
            waste=(waste,),
        )


def _report_small(context: RunContext, calls: Sequence[int], claimed: dict[int, list[Mark]]) -> Iterator[Finding]:
    """Report each pattern of small copies once. An input that the next one only extends needs no look."""
    ledger = context.ledger
    fullest = [step.previous for step in map(ledger.lifetimes.step, calls[1:]) if step.left and step.previous]
    copies: dict[Pattern, dict[Mark, Mark]] = defaultdict(dict)
    worst: dict[Pattern, tuple[float, int, list[Mark]]] = {}
    for number in [*fullest, calls[-1]][-_MOST_INPUTS:]:
        positions, held = ledger.run.call(number).positions(), defaultdict(list)
        for repeat in find_repeats([ledger.run.blocks[at] for at in positions]):
            original, copy = (Mark(positions[m.position], m.start, m.end) for m in (repeat.original, repeat.copy))
            if not any(map(copy.overlaps, claimed.get(copy.position, ()))):
                copies[repeat.pattern][copy] = original
                held[repeat.pattern].append(copy)
        for pattern, marks in held.items():
            tokens = sum(context.share(mark) * context.ledger.tokens[mark.position] for mark in marks)
            worst[pattern] = max(worst.get(pattern, (0, 0, [])), (tokens, number, marks), key=lambda item: item[:2])
    for pattern, (tokens, number, marks) in worst.items():
        if tokens < context.thresholds.duplicate_tokens:
            continue
        (subject, story), first = _SMALL_COPIES[pattern], marks[0]
        shares: dict[int, float] = defaultdict(float)
        for copy in copies[pattern]:
            shares[copy.position] += context.share(copy)
        opening = quote_text(ledger.run.blocks[first.position].text[first.start : first.end], 60)
        yield Finding(
            kind=KIND,
            subject=subject,
            call=min(ledger.lifetimes.first_sent(at) or number for at in shares),
            last_call=max(ledger.lifetimes.last_sent(at) or number for at in shares),
            detail=f"{story}, starting with {opening}. Call {number} holds "
            f"{format_count(len(marks), 'copy', 'copies')}, "
            f"which take {round(tokens):,} of its {ledger.count(number).input:,} tokens.",
            evidence=(*marks[:20], copies[pattern][first]),
            waste=tuple(context.claim_part(at, share) for at, share in shares.items()),
        )
