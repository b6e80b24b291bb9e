"""Warns, before anything is sent, when a trim removes what the agent needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from bloatscope.analysis.evidence.commitments import Commitment, CommitmentKind, find_commitments, find_missing
from bloatscope.text.terms import extract_terms, is_value
from bloatscope.text.wording import format_count, quote_text
from bloatscope.tokens.sources import Source
from bloatscope.trims.context import CallContext, Caution
from bloatscope.trims.parts import Part
from ingest.model import Fidelity, Kind

_LOSSES = {
    CommitmentKind.GOAL: ("goal", "goal"),
    CommitmentKind.PERMISSION: ("permission", "permission"),
    CommitmentKind.RULE: ("constraint", "constraint"),
    CommitmentKind.CONSTRAINT: ("constraint", "constraint"),
    CommitmentKind.ACTION: ("completed-action", "completed action"),
    CommitmentKind.QUESTION: ("open-question", "open question"),
}
GUARD_KINDS = frozenset({*(kind for kind, _ in _LOSSES.values()), "evidence"})
"""The kinds of warning that blame a trim, as against the record or the endpoint."""
_QUOTED = 3
_FEWEST_LOST_WORDS = 3
_LARGE_GAP = 0.1


def check_record(context: CallContext) -> Iterator[Caution]:
    call, count = context.call, context.ledger.count(context.number)
    unseen = count.by_source[Source.UNRECORDED]
    causes = [call.gap] if call.gap else []
    if not call.tools_known:
        causes.append("The log has no tool schemas, so the model is offered none. Load it again with --tools FILE.")
    if not causes and (call.fidelity is Fidelity.PARTIAL or unseen > _LARGE_GAP * count.input):
        causes.append("Part of the input is not in the log.")
    if causes:
        billed = f" {unseen:,} of the {count.input:,} billed tokens are unrecorded." if unseen else ""
        yield Caution("incomplete-record", f"This call cannot be reproduced exactly. {' '.join(causes)}{billed}")


def find_losses(
    context: CallContext, before: Sequence[Part], after: Sequence[Part], intended: Collection[int]
) -> list[Caution]:
    """Find what the trims removed that the agent needed.

    `intended` holds the positions whose only change was to lose a superseded value.
    """
    now = {part.position: part for part in after}
    touched = {
        part.position
        for part in before
        if part.position is not None
        and part.position not in intended
        and (part.position not in now or now[part.position].block.text != part.block.text)
    }
    if not touched:
        return []
    return [*_find_lost_commitments(context, after, touched), *_find_lost_evidence(context, after, touched)]


def _find_lost_commitments(context: CallContext, after: Sequence[Part], touched: Collection[int]) -> Iterator[Caution]:
    left = {part.position: part.block.text for part in after}

    def is_cut(item: Commitment) -> bool:
        at = item.mark.position
        # A call whose long arguments were cut still shows that the action was taken.
        if item.duty is CommitmentKind.ACTION and at in left:
            return False
        return at in touched and context.run.blocks[at].text[item.mark.start : item.mark.end] not in left.get(at, "")

    wanted = filter(is_cut, find_commitments(context.ledger, context.call.positions()))
    # A long system prompt shares enough words with any sentence to seem to restate it.
    elsewhere = [p.block for p in after if p.position not in touched and (p.is_turn or p.position is None)]
    lost: dict[tuple[str, str], list[str]] = defaultdict(list)
    for item in find_missing(wanted, context.ledger, elsewhere):
        lost[_LOSSES[item.duty]].append(quote_text(item.text, 140))
    for (kind, noun), quotes in lost.items():
        what = "the goal" if kind == "goal" else format_count(len(quotes), noun)
        yield Caution(kind, f"The trim removes {what}: {_list_some(quotes)}")


def _find_lost_evidence(context: CallContext, after: Sequence[Part], touched: Collection[int]) -> Iterator[Caution]:
    recorded = {part.position: part for part in context.parts}
    called = {block.name for block in context.run.output(context.call) if block.kind is Kind.TOOL_CALL}
    offered = {part.block.name for part in after if part.block.kind is Kind.TOOL_SCHEMA}
    was_offered = {part.block.name for part in context.parts if part.block.kind is Kind.TOOL_SCHEMA}
    if gone := sorted(map(str, called & was_offered - offered)):
        yield Caution("evidence", f"The trim removes a tool that the recorded reply called: {', '.join(gone)}.")

    uses = [use for use in context.references.drawn_on(context.number) if use.source.position in touched]
    # In compact JSON, a comma between two numbers parts them, and is not a mark of thousands.
    texts = [*(part.block.text for part in after), *(p.block.text.replace(",", ", ") for p in after if p.changed)]
    remaining = list(map(extract_terms, texts)) if uses else []
    found: dict[int, str] = {}
    for use in uses:
        at = use.source.position
        source = extract_terms(context.run.blocks[at].text[use.source.start : use.source.end])
        shared = source & extract_terms(context.run.blocks[use.reply].text)
        lost = sorted(term for term in shared if not any(term in text for text in remaining))
        values = [term for term in lost if is_value(term)]
        if at in recorded and (values or len(lost) >= min(_FEWEST_LOST_WORDS, len(shared))):
            found.setdefault(at, _cite(recorded[at], values))
    if found:
        yield Caution(
            "evidence", f"The trim removes what the recorded reply drew on: {_list_some(list(found.values()))}"
        )


def _cite(part: Part, values: Sequence[str]) -> str:
    if part.block.kind is Kind.TEXT:
        return quote_text(part.block.text, 100)
    return part.label + (f" ({', '.join(values[:_QUOTED])})" if values else "")


def _list_some(items: Sequence[str]) -> str:
    return "; ".join(items[:_QUOTED]) + (f"; and {len(items) - _QUOTED:,} more" if len(items) > _QUOTED else "")
