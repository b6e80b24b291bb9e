"""Warns, before anything is sent, when a trim removes what the agent needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from bloatscope.analysis.evidence.commitments import Commitment, CommitmentKind, commitments, missing
from bloatscope.text.terms import is_value, terms
from bloatscope.text.wording import counted, shortened
from bloatscope.tokens.sources import Source
from bloatscope.trims.context import CallContext, Caution, Part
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


def record_cautions(scene: CallContext) -> Iterator[Caution]:
    call, count = scene.call, scene.ledger.count(scene.number)
    unseen = count.by_source[Source.UNRECORDED]
    causes = [call.gap] if call.gap else []
    if not call.tools_known:
        causes.append("The log has no tool schemas, so the model is offered none. Load it again with --tools FILE.")
    if not causes and (call.fidelity is Fidelity.PARTIAL or unseen > _LARGE_GAP * count.input):
        causes.append("Part of the input is not in the log.")
    if causes:
        billed = f" {unseen:,} of the {count.input:,} billed tokens are unrecorded." if unseen else ""
        yield Caution("incomplete-record", f"This call cannot be reproduced exactly. {' '.join(causes)}{billed}")


def losses(
    scene: CallContext, before: Sequence[Part], after: Sequence[Part], intended: Collection[int]
) -> list[Caution]:
    """`intended` holds the positions whose only change was to lose a superseded value."""
    now = {piece.position: piece for piece in after}
    touched = {
        piece.position
        for piece in before
        if piece.position is not None
        and piece.position not in intended
        and (piece.position not in now or now[piece.position].block.text != piece.block.text)
    }
    if not touched:
        return []
    return [*_lost_commitments(scene, after, touched), *_lost_evidence(scene, after, touched)]


def _lost_commitments(scene: CallContext, after: Sequence[Part], touched: Collection[int]) -> Iterator[Caution]:
    left = {piece.position: piece.block.text for piece in after}

    def is_cut(item: Commitment) -> bool:
        at = item.mark.position
        return at in touched and scene.run.blocks[at].text[item.mark.start : item.mark.end] not in left.get(at, "")

    wanted = filter(is_cut, commitments(scene.ledger, scene.call.positions()))
    # A long system prompt shares enough words with any sentence to seem to restate it.
    elsewhere = [p.block for p in after if p.position not in touched and (p.is_turn or p.position is None)]
    lost: dict[tuple[str, str], list[str]] = defaultdict(list)
    for item in missing(wanted, scene.ledger, elsewhere):
        lost[_LOSSES[item.duty]].append(f"“{shortened(item.text, 140)}”")
    for (kind, noun), quotes in lost.items():
        what = "the goal" if kind == "goal" else counted(len(quotes), noun)
        yield Caution(kind, f"The trim removes {what}: {_some(quotes)}")


def _lost_evidence(scene: CallContext, after: Sequence[Part], touched: Collection[int]) -> Iterator[Caution]:
    recorded = {piece.position: piece for piece in scene.pieces}
    called = {block.name for block in scene.run.output(scene.call) if block.kind is Kind.TOOL_CALL}
    offered = {piece.block.name for piece in after if piece.block.kind is Kind.TOOL_SCHEMA}
    was_offered = {piece.block.name for piece in scene.pieces if piece.block.kind is Kind.TOOL_SCHEMA}
    if gone := sorted(map(str, called & was_offered - offered)):
        yield Caution("evidence", f"The trim removes a tool that the recorded reply called: {', '.join(gone)}.")

    uses = [use for use in scene.references.drawn_on(scene.number) if use.source.position in touched]
    remaining = [terms(piece.block.text) for piece in after] if uses else []
    found: dict[int, str] = {}
    for use in uses:
        at = use.source.position
        source = terms(scene.run.blocks[at].text[use.source.start : use.source.end])
        shared = source & terms(scene.run.blocks[use.reply].text)
        lost = sorted(term for term in shared if not any(term in text for text in remaining))
        values = [term for term in lost if is_value(term)]
        if at in recorded and (values or len(lost) >= min(_FEWEST_LOST_WORDS, len(shared))):
            found.setdefault(at, _cited(scene, recorded[at], values))
    if found:
        yield Caution("evidence", f"The trim removes what the recorded reply drew on: {_some(list(found.values()))}")


def _cited(scene: CallContext, piece: Part, values: Sequence[str]) -> str:
    if piece.block.kind is Kind.TEXT:
        return f"“{shortened(piece.block.text, 100)}”"
    return scene.label(piece) + (f" ({', '.join(values[:_QUOTED])})" if values else "")


def _some(items: Sequence[str]) -> str:
    return "; ".join(items[:_QUOTED]) + (f"; and {len(items) - _QUOTED:,} more" if len(items) > _QUOTED else "")
