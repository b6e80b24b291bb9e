"""Turns a call's blocks into the rows that the Inspector draws."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from bloatscope.analysis.evidence.actions import list_arguments
from bloatscope.analysis.findings import KINDS, unused_tool
from bloatscope.analysis.findings.model import Harm
from bloatscope.text.wording import format_compact, format_money, shorten
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from bloatscope.views.inspector import highlights
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.inspector.highlights import TextSegment
from ingest.model import Kind, Media, Role

_SENT_WHOLE = 6_000
"""Characters. The rest of a longer block goes to the browser when it is opened."""
_STRIP_SEGMENTS = 240
_ASKED_CHARACTERS = 32
_LABELS = {
    Kind.TOOL_SCHEMA: "Tool schema",
    Kind.OUTPUT_SCHEMA: "Output schema",
    Kind.TOOL_CALL: "Tool call",
    Kind.TOOL_RESULT: "Result",
    Kind.DOCUMENT: "Document",
    Kind.REASONING: "Reasoning",
    Kind.MEDIA: "Attachment",
}


class BlockRow(Struct, frozen=True, kw_only=True):
    at: int
    source: Source
    kind: Kind
    label: str
    name: str | None
    asked: str | None
    tokens: int
    age: str
    badges: list[tuple[str, Harm]]
    unused: str | None
    """What an unused schema cost over the run."""
    media: list[str]
    characters: int
    preview: list[TextSegment] | None
    """None for a block short enough to show whole."""
    full: list[TextSegment] | None


class StripSegment(Struct, frozen=True, array_like=True):
    """A stretch of the input, for the strip that maps it."""

    at: int
    source: Source
    tokens: int
    flagged: bool
    label: str


def label_block(ledger: Ledger, position: int) -> tuple[str, str | None]:
    """Return what a block is, and the tool or document that it belongs to."""
    block = ledger.run.blocks[position]
    speaker = "System prompt" if block.role is Role.SYSTEM else block.role.value.capitalize()
    label = "Failed result" if position in ledger.failed else _LABELS.get(block.kind, speaker)
    return label, ledger.tool(position) or block.name


def describe_block(ledger: Ledger, position: int) -> str:
    return " · ".join(filter(None, (*label_block(ledger, position), _name_request(ledger, position))))


def _name_request(ledger: Ledger, position: int) -> str | None:
    """Return the first argument of the call that a result answers, which tells one tool's results apart."""
    if ledger.run.blocks[position].kind is not Kind.TOOL_RESULT or position not in ledger.partner:
        return None
    first = next(iter(list_arguments(ledger.run.blocks[ledger.partner[position]])), "")
    return shorten(first if " " in first else first.rstrip("/").rpartition("/")[2], _ASKED_CHARACTERS) or None


def compile_search(words: str) -> re.Pattern[str] | None:
    return re.compile(re.escape(words.strip()), re.IGNORECASE) if words.strip() else None


class CallBlocks:
    def __init__(self, guide: Guide, number: int) -> None:
        self._guide, self._ledger, self._number = guide, guide.ledger, number
        self._call = guide.run.call(number)

    def matching(self, sources: Collection[Source], search: re.Pattern[str] | None) -> list[int]:
        positions = self._call.positions()
        if sources:
            positions = [at for at in positions if self._ledger.sources[at] in sources]
        if search:
            blocks = self._guide.run.blocks
            positions = [at for at in positions if search.search(blocks[at].text) or search.search(self._name(at))]
        return positions

    def unused_schemas(self) -> tuple[list[int], int]:
        """Return the positions of the unused schemas, and the number of all that the call sends."""
        blocks = self._guide.run.blocks
        schemas = [at for at in self._call.positions() if blocks[at].kind is Kind.TOOL_SCHEMA]
        return [at for at in schemas if self._unused_price(at)], len(schemas)

    def rows(
        self,
        positions: Sequence[int],
        search: re.Pattern[str] | None = None,
        focus: int | None = None,
        opened: Collection[int] = (),
    ) -> list[BlockRow]:
        return [self._row(at, search, focused=at == focus, opened=at in opened) for at in positions]

    def strip(self) -> list[StripSegment]:
        """Map the input by position. Neighbours too small to see become one, in the colour of the largest."""
        positions, tokens = self._call.positions(), self._ledger.tokens
        least = sum(tokens[at] for at in positions) / _STRIP_SEGMENTS if len(positions) > _STRIP_SEGMENTS else 0
        segments, members, held = [], [], 0
        for at in positions:
            members.append(at)
            held += tokens[at]
            if held >= least or at == positions[-1]:
                largest = max(members, key=tokens.__getitem__)
                flagged = bool(self._guide.findings_on(largest, self._number))
                label = describe_block(self._ledger, largest) + (f" and {len(members) - 1} more" if members[1:] else "")
                segments.append(StripSegment(largest, self._ledger.sources[largest], held, flagged, label))
                members, held = [], 0
        return segments

    def _row(self, position: int, search: re.Pattern[str] | None, *, focused: bool, opened: bool) -> BlockRow:
        block = self._guide.run.blocks[position]
        marked = self._guide.highlights(position, self._number, evidence=focused)
        marked += highlights.highlight_matches(block.text, search) if search else []
        preview = highlights.split_excerpts(block.text, marked)
        label, name = label_block(self._ledger, position)
        findings = self._guide.findings_on(position, self._number)
        return BlockRow(
            at=position,
            source=self._ledger.sources[position],
            kind=block.kind,
            label=label,
            name=name,
            asked=_name_request(self._ledger, position),
            tokens=self._ledger.tokens[position],
            age=self._age(position),
            badges=[(KINDS[finding.kind].title, finding.harm) for finding in findings],
            unused=self._unused_price(position),
            media=[_describe_media(media) for media in block.media],
            characters=len(block.text),
            preview=preview,
            full=highlights.split_text(block.text, marked) if opened or len(block.text) <= _SENT_WHOLE else None,
        )

    def _name(self, position: int) -> str:
        return self._ledger.tool(position) or self._guide.run.blocks[position].name or ""

    def _age(self, position: int) -> str:
        if position in range(*self._call.reply):
            return ""
        stays = [stay for stay in self._ledger.lifetimes.stays[position] if stay.first <= self._number]
        if not self._call.sends(position):
            return "dropped"
        if not self._ledger.is_read(self._number, position):
            return "not read by the model"
        return "new" if stays[-1].first == self._number else f"re-sent since call {stays[-1].first}"

    def _unused_price(self, position: int) -> str | None:
        for finding in self._guide.findings_on(position, self._number):
            if finding.kind == unused_tool.KIND:
                bill = self._ledger.bill(position, first=finding.call, last=finding.last_call)
                return f"{format_compact(bill.tokens)} tokens" if bill.cost is None else format_money(bill.cost)
        return None


def _describe_media(media: Media) -> str:
    return f"{media.type}, {media.width} × {media.height}" if media.width else media.type
