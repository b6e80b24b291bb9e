"""Replaces older history by a structured state, built without a model."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.actions import described
from bloatscope.analysis.evidence.commitments import CommitmentKind, commitments
from bloatscope.analysis.evidence.fields import fields
from bloatscope.text.terms import is_value, sentences, terms
from bloatscope.text.wording import shortened
from bloatscope.trims.base import PendingPrompts, Trim
from bloatscope.trims.context import CallContext, Part, latest_messages, note, replace_history
from bloatscope.trims.manifest import title
from ingest.model import Kind, Role

_FACTS, _SUPERSEDED, _PENDING, _REFERENCES = "Current facts", "Superseded, do not use", "Pending actions", "References"
_HEADINGS = {
    CommitmentKind.RULE: "Constraints",
    CommitmentKind.CONSTRAINT: "Constraints",
    CommitmentKind.PERMISSION: "Permissions",
    CommitmentKind.ACTION: "Completed actions",
}
_ORDER = (
    *("Goal", _FACTS, _SUPERSEDED, "Completed actions", _PENDING),
    *("Permissions", "Constraints", "Open questions", _REFERENCES),
)
_PROMISE = re.compile(r"\b(?:I will|I['’]ll|I am going to|I still need to|next,? I)\b", re.IGNORECASE)
_MOST_NOTES = 20
_MOST_FIELDS = 6
_LONGEST_GOAL = 2000
Line = tuple[str, str]
"""A heading, and what stands under it."""


class WorkingState(Trim, frozen=True):
    NAME = "working-state"
    TITLE = "Keep a working state"
    SUMMARY = "Replaces older history by the goal, facts, actions, permissions and constraints in it. Needs no model."

    keep: Annotated[int, Meta(ge=1, le=100_000, title="Messages to keep")] = 10

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        cut = latest_messages(pieces, self.keep) or next((at for at, p in enumerate(pieces) if p.is_turn), 0)
        # An agent that kept a state would still have in it what its framework has since cut.
        instructed = any(piece.block.kind is Kind.TEXT and not piece.is_turn for piece in pieces)
        dropped = [Part(scene.run.blocks[position], position) for position in scene.dropped]
        older = {
            piece.position: piece
            for piece in [*dropped, *pieces[:cut]]
            if piece.position is not None and (piece.is_turn or (not instructed and piece.block.kind is Kind.TEXT))
        }
        if not older:
            return pieces
        reports = [piece.block.text for piece in pieces[:cut] if piece.is_turn and piece.position is None]
        state = note("\n\n".join([_state(scene, dict(sorted(older.items()))), *reports]))
        if not dropped and scene.tokens(state) >= sum(map(scene.tokens, older.values())):
            return pieces
        return replace_history(pieces, cut, state)


def _state(scene: CallContext, older: Mapping[int, Part]) -> str:
    sections: dict[str, list[str]] = defaultdict(list)
    for heading, line in _observed(scene, older):
        sections[heading].append(line)
    sections = defaultdict(list, {heading: lines[-_MOST_NOTES:] for heading, lines in sections.items()})
    for heading, line in [*_committed(scene, older), *_changed(scene), *_unanswered(scene, older)]:
        sections[heading].append(line)
    listed = (
        f"{heading}:\n" + "\n".join(f"- {line}" for line in dict.fromkeys(sections[heading]))
        for heading in _ORDER
        if sections[heading]
    )
    return "\n".join(["[Working state, in place of the earlier conversation]", *listed])


def _changed(scene: CallContext) -> Iterator[Line]:
    facts = sorted((fact for fact in scene.analysis.facts if fact.holds_at(scene.number)), key=lambda fact: fact.call)
    for key, fact in {fact.key: fact for fact in facts}.items():
        yield _FACTS, f"{key}: {shortened(fact.new, 200)}"
    for fact in facts[-_MOST_NOTES:]:
        yield _SUPERSEDED, f"{fact.key}: {shortened(fact.old, 100)}"


def _unanswered(scene: CallContext, older: Mapping[int, Part]) -> Iterator[Line]:
    """Questions after which the other party said nothing before the asker spoke again."""
    known = {piece.position: piece for piece in scene.pieces if piece.position is not None} | dict(older)
    said = [piece for _, piece in sorted(known.items()) if piece.block.kind is Kind.TEXT and piece.is_turn]
    for piece, following in zip(said, [*said[1:], None], strict=False):
        if piece.position in older and (following is None or following.block.role is piece.block.role):
            asked = (match[0] for match in sentences(piece.block.text) if match[0].endswith("?"))
            yield from (("Open questions", shortened(question, 200)) for question in asked)


def _current_text(scene: CallContext, piece: Part, start: int = 0, end: int | None = None) -> str:
    """A stretch of the recorded text, with its superseded values blanked."""
    text = scene.run.blocks[piece.position or 0].text
    stretch = text[start:end]
    for fact in scene.analysis.facts:
        for mark in fact.old_marks if fact.holds_at(scene.number) else ():
            if mark.position == piece.position and (old := text[mark.start : mark.end]):
                stretch = stretch.replace(old, "[outdated]")
    return stretch


def _committed(scene: CallContext, older: Mapping[int, Part]) -> Iterator[Line]:
    for item in commitments(scene.ledger, list(older)):
        piece, mark = older[item.mark.position], item.mark
        if item.duty is CommitmentKind.GOAL:
            yield "Goal", shortened(piece.block.text if piece.changed else _current_text(scene, piece), _LONGEST_GOAL)
        elif item.duty is CommitmentKind.ACTION:
            yield _HEADINGS[item.duty], described(piece.block, 200)
        elif item.duty in _HEADINGS and scene.run.blocks[mark.position].text[mark.start : mark.end] in piece.block.text:
            yield _HEADINGS[item.duty], item.text


def _observed(scene: CallContext, older: Mapping[int, Part]) -> Iterator[Line]:
    """What the user gave, what tools returned, and what was left undone."""
    worked = {
        scene.ledger.tool(at) for at, p in older.items() if p.block.role is Role.TOOL and at not in scene.ledger.failed
    }
    last_said = max((at for at, p in older.items() if p.block.role is Role.ASSISTANT), default=None)
    for position, piece in older.items():
        block = piece.block
        if block.kind is Kind.DOCUMENT:
            yield _REFERENCES, title(piece)
        elif block.kind is Kind.TEXT and block.role is Role.USER:
            text = block.text if piece.changed else _current_text(scene, piece)
            given = (match[0] for match in sentences(text) if "[outdated]" not in match[0])
            yield from ((_FACTS, f"The user said: {shortened(s, 200)}") for s in given if any(map(is_value, terms(s))))
        elif block.kind is Kind.TEXT and position == last_said:
            yield from (
                (_PENDING, shortened(match[0], 200)) for match in sentences(block.text) if _PROMISE.search(match[0])
            )
        elif block.kind is Kind.TOOL_RESULT and (call := older.get(scene.ledger.partner.get(position, -1))):
            if position not in scene.ledger.failed:
                text = block.text if piece.changed else _current_text(scene, piece)
                yield _REFERENCES, f"{described(call.block, 60)} → {_gist(text)}"
            elif call.block.name not in worked:
                yield _PENDING, f"{described(call.block)} failed: {shortened(block.text)}"


@lru_cache(maxsize=512)
def _gist(text: str) -> str:
    found = [f"{path[-1]}={shortened(str(value), 40)}" for path, value in fields(text) if value != "[outdated]"]
    return ", ".join(found[:_MOST_FIELDS]) + (", …" if len(found) > _MOST_FIELDS else "") or shortened(text, 120)
