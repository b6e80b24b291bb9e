"""The same or nearly the same text is in one input twice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from bloatscope.analysis.evidence.duplicates import Duplicate, find_duplicates
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.wording import counted, quoted

KIND = "duplicate-content"
INFO = KindInfo(
    title="Duplicate content",
    harm=Harm.COST,
    one="The input holds {subject} twice",
    many="{count} pieces of text are in the input twice",
    advice="Before adding text to the input, check whether it is already there, and keep only the newest copy.",
    trim="dedupe",
)


def detect(context: RunContext) -> Iterator[Finding]:
    by_blocks: dict[tuple[int, int], list[Duplicate]] = defaultdict(list)
    for copy in find_duplicates(
        context.ledger, context.thresholds.duplicate_tokens, context.thresholds.duplicate_likeness
    ):
        by_blocks[copy.earlier.position, copy.later.position].append(copy)
    for (earlier, later), copies in by_blocks.items():
        first = copies[0]
        # What differs between two near copies is not waste.
        share = sum(context.share(copy.earlier) * copy.likeness for copy in copies)
        waste = context.claim_part(earlier, share, first.first, first.last)
        whole = first.later.end is None
        if whole:
            story = "the same as" if first.likeness == 1 else f"{first.likeness:.0%} the same as"
            story = f"It is {story} {context.name(earlier)}, sent since call {context.ledger.carry.first_sent(earlier)}"
        else:
            opening = quoted(context.ledger.run.blocks[later].text[first.later.start : first.later.end], 60)
            place = "earlier in the same block" if earlier == later else f"in {context.name(earlier)}"
            story = f"It repeats {counted(len(copies), 'paragraph')} found {place}, starting with {opening}"
        yield Finding(
            kind=KIND,
            subject=context.name(later) if whole else f"part of {context.name(later)}",
            call=first.first,
            last_call=first.last,
            detail=f"{story}. Each call that sends both has {round(context.size(earlier) * share):,} tokens too many.",
            evidence=tuple(mark for copy in copies[:10] for mark in (copy.later, copy.earlier)),
            waste=(waste,),
        )
