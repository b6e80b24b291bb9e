"""Takes out, or labels, the values that something later replaced."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from bloatscope.analysis.facts.model import Fact
from bloatscope.text.marks import Mark
from bloatscope.text.wording import shorten
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from ingest.jsonio import parse_embedded
from ingest.model import Kind, Span

_MEMBER_OPENING = re.compile(r"""(,\s*)?(["'])[^"'\n]*\2\s*:\s*(["']?)$""")
_MEMBER_CLOSING = re.compile(r"\s*(?:(,\s*)|(?=\}))")
_BARE_BEFORE, _BARE_AFTER = re.compile(r"""(?:["']\s*:|[\[,])\s*$"""), re.compile(r"\s*[,\]}]")
_LONGEST_KEY = 200
_GONE = "[outdated]"


class DropSuperseded(Trim, frozen=True):
    NAME = "drop-superseded"
    TITLE = "Drop superseded values"
    SUMMARY = "Removes each value that a later one replaced."

    mode: Annotated[Literal["remove", "mark"], Meta(title="Old values", description="“mark” labels them instead.")] = (
        "remove"
    )

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        marks: dict[int | None, list[tuple[Mark, Fact]]] = defaultdict(list)
        for fact in history.facts:
            for mark in fact.old_marks:
                marks[mark.position].append((mark, fact))
        # Reasoning may be signed, and then it cannot be edited.
        return [
            self._clean(part, dict(_locate(marks[part.position], part.block.text, history)))
            if part.position in marks and part.block.kind is not Kind.REASONING
            else part
            for part in parts
        ]

    def _clean(self, part: Part, stale: dict[Span, Fact]) -> Part:
        text = part.block.text
        structured, is_call = parse_embedded(text) is not None, part.block.kind is Kind.TOOL_CALL
        if (whole := stale.get((0, len(text)))) and not is_call:
            label = f"[Outdated: a later version of {shorten(whole.key)} follows.]"
            return part.with_text(f"{label}\n{text}" if self.mode == "mark" else min(label, _GONE, key=len))
        outermost: list[Span] = []
        for start, end in sorted(stale, key=lambda span: (span[0], -span[1])):
            if not outermost or start >= outermost[-1][1]:
                outermost.append((start, end))
        for start, end in reversed(outermost):
            # A call that lost an argument would teach the model to leave it out.
            removable = self.mode == "remove" and structured and not is_call
            text = (removable and _remove_member(text, start, end)) or self._replace_value(
                text, start, end, stale[start, end], structured=structured
            )
        breaks_call = is_call and structured and parse_embedded(text) is None
        return part if breaks_call or text == part.block.text else part.with_text(text)

    def _replace_value(self, text: str, start: int, end: int, fact: Fact, *, structured: bool) -> str:
        old = text[start:end]
        if self.mode == "mark":
            now = re.sub(r"""["'\\]""", "", shorten(fact.new))
            new = f"{old} [outdated, now: {now}]"
        else:
            new = _GONE if len(old) > len(_GONE) else "…"
        if structured and _is_whole_value(text, start, end):
            new = '"' + new.replace('"', "").replace("\\", "").replace("\n", " ") + '"'
        return text[:start] + new + text[end:]


def _locate(marks: list[tuple[Mark, Fact]], text: str, history: History) -> Iterator[tuple[Span, Fact]]:
    """Find the marked stretches in a part's text, which an edit may have moved since it was recorded."""
    for mark, fact in marks:
        recorded = history.run.blocks[mark.position].text
        old = recorded[mark.start : mark.end]
        if (offset := text.find(recorded)) >= 0:
            yield (offset + mark.start, offset + mark.start + len(old)), fact
        elif text.count(old) == recorded.count(old) == 1:
            yield (text.index(old), text.index(old) + len(old)), fact


def _is_whole_value(text: str, start: int, end: int) -> bool:
    """Tell a whole JSON value, such as a number or a string with its quotes, from a stretch inside a string."""
    if not (_BARE_BEFORE.search(text, max(0, start - _LONGEST_KEY), start) and _BARE_AFTER.match(text, end)):
        return False
    return parse_embedded(f"[{text[start:end]}]") is not None and len(re.findall(r'(?<!\\)"', text[:start])) % 2 == 0


def _remove_member(text: str, start: int, end: int) -> str | None:
    """Remove a key with its value from JSON text. Return None unless the stretch is a member's whole value."""
    opening = _MEMBER_OPENING.search(text, max(0, start - _LONGEST_KEY), start)
    if not opening or not text.startswith(opening[3], end):
        return None
    if not (closing := _MEMBER_CLOSING.match(text, end + len(opening[3]))):
        return None
    return text[: opening.start()] + text[closing.start() if opening[1] else closing.end() :]
