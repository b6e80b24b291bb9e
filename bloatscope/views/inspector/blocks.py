"""Turns a call's blocks into the rows that the Inspector draws."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from msgspec import Struct

from bloatscope.analysis.evidence.actions import list_arguments
from bloatscope.analysis.findings import KINDS, unused_tool
from bloatscope.analysis.findings.model import Harm
from bloatscope.text.wording import format_compact, format_money, shorten
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from bloatscope.views.inspector import highlights
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.inspector.highlights import Highlight, TextSegment
from bloatscope.views.inspector.tree import Field, build_tree
from ingest.jsonio import parse_embedded
from ingest.model import Kind, Media, Role

_OPEN_UNASKED = 30_000
"""In characters: the longest block that starts open."""
_STRIP_SEGMENTS = 240
_ASKED_CHARACTERS = 40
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
    open: bool | None
    """None for a block that has nothing to fold."""
    text: list[TextSegment]
    """Excerpts, if it is folded. Empty if it is shown as `fields`."""
    fields: list[Field]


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
    return " · ".join(filter(None, (*label_block(ledger, position), name_request(ledger, position))))


def name_request(ledger: Ledger, position: int) -> str | None:
    """Return what the call that a result answers asked for, which tells one tool's results apart."""
    if ledger.run.blocks[position].kind is not Kind.TOOL_RESULT or position not in ledger.partner:
        return None
    values = sorted(list_arguments(ledger.run.blocks[ledger.partner[position]]), key=_is_setting)
    # A lone word is often a mode, such as `view`, and then the next argument is what it acts on.
    shown = values[:2] if values[0].isalpha() and not any(map(_is_setting, values[1:2])) else values[:1]
    words = (value if " " in value else value.rstrip("/").rpartition("/")[2] for value in shown)
    return shorten(" ".join(words), _ASKED_CHARACTERS) or None


def _is_setting(value: str) -> bool:
    return value in ("True", "False", "None", "") or (value.isdecimal() and len(value) < 4)


class CallBlocks:
    """One call's blocks as a reader asked for them: with a phrase marked, one in focus, and some opened or folded."""

    def __init__(
        self,
        guide: Guide,
        number: int,
        phrase: re.Pattern[str] | None = None,
        focus: int | None = None,
        opened: Mapping[int, bool] | None = None,
    ) -> None:
        self.guide, self.number, self.phrase, self.focus = guide, number, phrase, focus
        self._ledger, self._call, self._opened = guide.ledger, guide.run.call(number), opened or {}
        self._positions = self._call.positions()

    def list_positions(self, sources: Collection[Source] = ()) -> list[int]:
        return [at for at in self._positions if self._ledger.sources[at] in sources] if sources else self._positions

    def list_reply(self) -> list[int]:
        """List the reply. A block in focus that no call wrote or sent, such as a parting word, follows it."""
        lifetimes, at = self._ledger.lifetimes, self.focus
        unsent = [at] if at is not None and not (lifetimes.stays[at] or at in lifetimes.written_by) else []
        return [*range(*self._call.reply), *unsent]

    def list_changes(self) -> list[int]:
        """List what came in and then what went, with any summary first."""
        step = self._ledger.lifetimes.step(self.number)
        return [*sorted(step.entered, key=lambda at: at not in self.guide.news.summaries), *step.left]

    def find_start(self, positions: Sequence[int], matches: Collection[int] = ()) -> int | None:
        """Choose the block to open at: the one in focus, else one that matches, else what is new. None is the top."""
        shown = set(positions)
        return next((at for at in (self.focus, *matches) if at in shown), self.find_new(positions))

    def find_new(self, positions: Sequence[int]) -> int | None:
        """Find where the new turns begin. In a thread's first call that is the top."""
        is_first = self._ledger.lifetimes.step(self.number).previous is None
        return None if is_first else next((at for at in self.guide.news.list_new(self.number) if at in positions), None)

    def unused_schemas(self) -> tuple[list[int], int]:
        """Return the positions of the unused schemas, and the number of all that the call sends."""
        blocks = self.guide.run.blocks
        schemas = [at for at in self._positions if blocks[at].kind is Kind.TOOL_SCHEMA]
        return [at for at in schemas if self._unused_price(at)], len(schemas)

    def rows(self, positions: Sequence[int]) -> list[BlockRow]:
        return [self._row(at) for at in positions]

    def strip(self) -> list[StripSegment]:
        """Map what the model read. Neighbours too small to see become one, in the colour of the largest."""
        tokens = self._ledger.tokens
        positions = [at for at in self._positions if self._ledger.is_read(self.number, at)]
        ends = list(accumulate(map(tokens.__getitem__, positions), initial=0))
        least = ends[-1] / _STRIP_SEGMENTS if len(positions) > _STRIP_SEGMENTS else 0
        segments, start = [], 0
        while start < len(positions):
            end = bisect_left(ends, ends[start] + least, start + 1, len(positions))
            largest = max(positions[start:end], key=tokens.__getitem__)
            if more := end - start - 1:
                label = f"{' · '.join(filter(None, label_block(self._ledger, largest)))} and {more} more"
            else:
                label = describe_block(self._ledger, largest)
            flagged = bool(self.guide.findings_on(largest, self.number))
            segments.append(
                StripSegment(largest, self._ledger.sources[largest], ends[end] - ends[start], flagged, label)
            )
            start = end
        return segments

    def _row(self, position: int) -> BlockRow:
        block, age = self.guide.run.blocks[position], self._age(position)
        marked = self.guide.highlights(position, self.number, evidence=position == self.focus)
        marked += highlights.highlight_matches(block.text, self.phrase) if self.phrase else []
        excerpts = highlights.split_excerpts(block.text, marked)
        is_small, chosen = len(block.text) <= _OPEN_UNASKED, self._opened.get(position)
        is_json = bool((is_small or chosen) and parse_embedded(block.text))
        is_summary = position in self.guide.news.summaries
        # Old blocks stay folded, so that a long input can be skimmed.
        is_wanted = position == self.focus or (age in ("new", "") and block.kind is not Kind.TOOL_SCHEMA)
        is_open = (is_wanted and is_small and (is_json or is_summary)) if chosen is None else chosen
        fields = self._list_fields(position, marked) if is_open and is_json else []
        can_fold = excerpts or (is_json and not (is_wanted and is_open)) or block.kind is Kind.TOOL_SCHEMA
        label, name = label_block(self._ledger, position)
        findings = self.guide.findings_on(position, self.number)
        return BlockRow(
            at=position,
            source=self._ledger.sources[position],
            kind=block.kind,
            label="Summary of earlier turns" if is_summary else label,
            name=name,
            asked=name_request(self._ledger, position),
            tokens=self._ledger.tokens[position],
            age=age,
            badges=[(KINDS[finding.kind].title, finding.harm) for finding in findings],
            unused=self._unused_price(position),
            media=[_describe_media(media) for media in block.media],
            open=is_open if can_fold else None,
            text=[] if fields else excerpts if excerpts and not is_open else highlights.split_text(block.text, marked),
            fields=fields,
        )

    def _list_fields(self, position: int, marked: Sequence[Highlight]) -> list[Field]:
        block = self.guide.run.blocks[position]
        is_given = block.kind in (Kind.TOOL_RESULT, Kind.DOCUMENT)
        used = {field.path for field in self.guide.references.fields(position) if field.used} if is_given else ()
        return build_tree(block.text, self._ledger.tokens[position], marked, used)

    def _age(self, position: int) -> str:
        if position in range(*self._call.reply):
            return ""
        stays = [stay for stay in self._ledger.lifetimes.stays[position] if stay.first <= self.number]
        if not self._call.sends(position):
            return "dropped" if stays else "never sent"
        if not self._ledger.is_read(self.number, position):
            return "not read by the model"
        return "new" if stays[-1].first == self.number else f"re-sent since call {stays[-1].first}"

    def _unused_price(self, position: int) -> str | None:
        for finding in self.guide.findings_on(position, self.number):
            if finding.kind == unused_tool.KIND:
                bill = self._ledger.bill(position, first=finding.call, last=finding.last_call)
                return f"{format_compact(bill.tokens)} tokens" if bill.cost is None else format_money(bill.cost)
        return None


def _describe_media(media: Media) -> str:
    return f"{media.type}, {media.width} × {media.height}" if media.width else media.type
