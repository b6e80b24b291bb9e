"""Replaces older history by a structured state, built without a model."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.actions import describe_call
from bloatscope.analysis.evidence.commitments import CommitmentKind, find_commitments
from bloatscope.text.fields import read_fields, walk_leaves
from bloatscope.text.terms import extract_terms, is_value, split_sentences
from bloatscope.text.wording import shorten
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.manifest import describe_document
from bloatscope.trims.parts import Part, find_cut, make_note, replace_history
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

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        cut = find_cut(parts, self.keep) or next((at for at, p in enumerate(parts) if p.is_turn), 0)
        # An agent that kept a state would still have in it what its framework has since cut.
        instructed = any(part.block.kind is Kind.TEXT and not part.is_turn for part in parts)
        dropped = [Part(history.run.blocks[position], position) for position in history.dropped]
        older = {
            part.position: part
            for part in [*dropped, *parts[:cut]]
            if part.position is not None and (part.is_turn or (not instructed and part.block.kind is Kind.TEXT))
        }
        if not older:
            return parts
        reports = [part.block.text for part in parts[:cut] if part.is_turn and part.position is None]
        state = make_note("\n\n".join([_write_state(history, dict(sorted(older.items()))), *reports]))
        if not dropped and history.count_tokens(state) >= sum(map(history.count_tokens, older.values())):
            return parts
        return replace_history(parts, cut, state)


def _write_state(history: History, older: Mapping[int, Part]) -> str:
    sections: dict[str, list[str]] = defaultdict(list)
    for heading, line in _list_observations(history, older):
        sections[heading].append(line)
    sections = defaultdict(list, {heading: lines[-_MOST_NOTES:] for heading, lines in sections.items()})
    for heading, line in [
        *_list_commitments(history, older),
        *_list_changes(history),
        *_list_open_questions(history, older),
    ]:
        sections[heading].append(line)
    listed = (
        f"{heading}:\n" + "\n".join(f"- {line}" for line in dict.fromkeys(sections[heading]))
        for heading in _ORDER
        if sections[heading]
    )
    return "\n".join(["[Working state, in place of the earlier conversation]", *listed])


def _list_changes(history: History) -> Iterator[Line]:
    for key, fact in {fact.key: fact for fact in history.facts}.items():
        yield _FACTS, f"{key}: {shorten(fact.new, 200)}"
    for fact in history.facts[-_MOST_NOTES:]:
        yield _SUPERSEDED, f"{fact.key}: {shorten(fact.old, 100)}"


def _list_open_questions(history: History, older: Mapping[int, Part]) -> Iterator[Line]:
    """List the questions after which the other party said nothing before the asker spoke again."""
    known = {at: Part(history.run.blocks[at], at) for at in history.call.positions()} | dict(older)
    said = [part for _, part in sorted(known.items()) if part.block.kind is Kind.TEXT and part.is_turn]
    for part, following in zip(said, [*said[1:], None], strict=False):
        if part.position in older and (following is None or following.block.role is part.block.role):
            asked = (match[0] for match in split_sentences(part.block.text) if match[0].endswith("?"))
            yield from (("Open questions", shorten(question, 200)) for question in asked)


def _blank_old_values(history: History, part: Part) -> str:
    """Return the recorded text with its superseded values blanked."""
    text = blanked = history.run.blocks[part.position or 0].text
    for fact in history.facts:
        for mark in fact.old_marks:
            if mark.position == part.position and (old := text[mark.start : mark.end]):
                blanked = blanked.replace(old, "[outdated]")
    return blanked


def _list_commitments(history: History, older: Mapping[int, Part]) -> Iterator[Line]:
    for item in find_commitments(history.ledger, list(older)):
        part, mark = older[item.mark.position], item.mark
        if item.duty is CommitmentKind.GOAL:
            yield (
                "Goal",
                shorten(part.block.text if part.changed else _blank_old_values(history, part), _LONGEST_GOAL),
            )
        elif item.duty is CommitmentKind.ACTION:
            yield _HEADINGS[item.duty], describe_call(part.block, 200)
        elif (
            item.duty in _HEADINGS and history.run.blocks[mark.position].text[mark.start : mark.end] in part.block.text
        ):
            yield _HEADINGS[item.duty], item.text


def _list_observations(history: History, older: Mapping[int, Part]) -> Iterator[Line]:
    """List what the user gave, what tools returned, and what was left undone."""
    worked = {
        history.ledger.tool(at)
        for at, p in older.items()
        if p.block.role is Role.TOOL and at not in history.ledger.failed
    }
    last_said = max((at for at, p in older.items() if p.block.role is Role.ASSISTANT), default=None)
    for position, part in older.items():
        block = part.block
        if block.kind is Kind.DOCUMENT:
            yield _REFERENCES, describe_document(part)
        elif block.kind is Kind.TEXT and block.role is Role.USER:
            text = block.text if part.changed else _blank_old_values(history, part)
            given = (match[0] for match in split_sentences(text) if "[outdated]" not in match[0])
            yield from (
                (_FACTS, f"The user said: {shorten(s, 200)}") for s in given if any(map(is_value, extract_terms(s)))
            )
        elif block.kind is Kind.TEXT and position == last_said:
            yield from (
                (_PENDING, shorten(match[0], 200)) for match in split_sentences(block.text) if _PROMISE.search(match[0])
            )
        elif block.kind is Kind.TOOL_RESULT and (call := older.get(history.ledger.partner.get(position, -1))):
            if position not in history.ledger.failed:
                text = block.text if part.changed else _blank_old_values(history, part)
                yield _REFERENCES, f"{describe_call(call.block, 60)} → {_outline_result(text)}"
            elif call.block.name not in worked:
                yield _PENDING, f"{describe_call(call.block)} failed: {shorten(block.text)}"


@lru_cache(maxsize=512)
def _outline_result(text: str) -> str:
    found = [
        f"{path[-1]}={shorten(str(value), 40)}"
        for path, value in walk_leaves(read_fields(text).value)
        if value != "[outdated]"
    ]
    return ", ".join(found[:_MOST_FIELDS]) + (", …" if len(found) > _MOST_FIELDS else "") or shorten(text, 120)
