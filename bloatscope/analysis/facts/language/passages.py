"""Chooses the texts of a thread that are read as language, and cuts them into short passages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from bloatscope.analysis.facts.files import handles_files
from bloatscope.analysis.facts.files.operations import find_path
from bloatscope.analysis.facts.language.stamps import Entry, order_entries
from bloatscope.analysis.facts.naming import recalls
from bloatscope.analysis.facts.thread import LONGEST_MESSAGE, Thread, ToolUse
from bloatscope.analysis.facts.values.model import ValueMatch
from bloatscope.analysis.facts.values.scanner import scan
from bloatscope.text.fields import Stretch, walk_leaves
from ingest.model import Kind, Role

_LONGEST_PASSAGE = 170
_LONGEST_REMARK = 300
_LONGEST_NOTICE = 600
_LONGEST_ARTICLE = 4000
_WORDS_IN_A_SENTENCE = 5
# Code, and the reminders that a harness adds to a message, are nobody's words.
_UNSPOKEN = re.compile(r"```.*?(?:```|\Z)|<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_BREAKS = [re.compile(rf".{{30,}}{end}", re.DOTALL) for end in (r"(?:\n|\},|[.!?] |[。\uff01\uff1f])", "[,;:] ", r"\s")]
_LISTED = re.compile(r"^[ \t]*(?:[-*•] |\d+[.)] |\|)(.*)\n?", re.MULTILINE)
_TOKEN = re.compile(r"[^\W\d_]+|[1-9]\d*")
_SENTENCE = re.compile(r"(?:[^\W\d_]+[,']? ){3}[^\W\d_]|[^\x00-\x7f]{6}")


class Speaker(IntEnum):
    USER = 0
    ASSISTANT = 1
    SYSTEM = 2
    SOURCE = 3  # a tool's result, or a document

    @property
    def speaks(self) -> bool:
        return self <= Speaker.ASSISTANT


class Passage(NamedTuple):
    position: int
    start: int
    text: str
    speaker: Speaker
    call: int
    """The first call that was sent it."""
    turn: int
    """Counts the messages, and the dated entries of a list. A value is replaced only from a later turn."""
    dated: bool
    may_replace: bool
    """False for the instructions and documents that the run opens with, unless they are dated."""


_SPEAKERS = {Role.USER: Speaker.USER, Role.ASSISTANT: Speaker.ASSISTANT, Role.SYSTEM: Speaker.SYSTEM}


def list_passages(thread: Thread) -> list[Passage]:
    """Return the passages of the blocks that some call was sent. The run's last reply is therefore not among them."""
    uses = {use.result: use for use in thread.uses}
    passages: list[Passage] = []
    reported: list[int] = []
    known: set[str] = set()
    listed: set[str] = set()
    for position in thread.positions:
        block = thread.blocks[position]
        if (call := thread.ledger.lifetimes.first_sent(position)) is None:
            continue
        reported += [position] * (block.kind is Kind.TOOL_RESULT)
        if block.kind is Kind.TEXT:
            speaker = _SPEAKERS.get(block.role, Speaker.SOURCE)
        elif block.kind in (Kind.DOCUMENT, Kind.TOOL_RESULT) and _is_prose(thread, position, uses.get(position)):
            speaker = Speaker.SOURCE
        else:
            continue
        skipped: list[Stretch] = []
        if speaker is Speaker.ASSISTANT and len(block.text) > _LONGEST_REMARK:
            while reported:
                known.update(_TOKEN.findall(thread.blocks[reported.pop()].text.lower()))
            skipped = list(_find_reports(block.text, known))
        use = uses.get(position)
        entries = order_entries(block.text) if not speaker.speaks and (use is None or recalls(use.tool)) else []
        opens = not speaker.speaks and (not passages or call == passages[0].call)
        for start, end, dated in entries or [Entry(0, len(block.text), False)]:
            turn = passages[-1].turn + 1 if passages else 0
            for offset, text in cut_passages(block.text[start:end], skipped):
                # Instructions that open with the time are new in every call, but most of their passages are not.
                if speaker.speaks or text not in listed:
                    passages.append(
                        Passage(position, start + offset, text, speaker, call, turn, dated, dated or not opens)
                    )
                    listed.add(text)
    return passages


def _is_prose(thread: Thread, position: int, use: ToolUse | None) -> bool:
    """Tell a notice, an article or a list of memories from records, files and logs, which other detectors compare."""
    text = thread.blocks[position].text
    if use and find_path(use.arguments):
        return False
    if use and recalls(use.tool) and _SENTENCE.search(text):
        return True
    if text.lstrip().startswith(("{", "[")) and len(text) <= _LONGEST_ARTICLE and thread.fields(position).value:
        said = (str(value).count(" ") + 1 for _, value in walk_leaves(thread.fields(position).value))
        return len(text) <= _LONGEST_NOTICE and max(said, default=0) > _WORDS_IN_A_SENTENCE
    if use and handles_files(use):
        return len(text) <= _LONGEST_NOTICE and bool(_SENTENCE.search(text))
    return len(text) <= _LONGEST_ARTICLE


def _find_reports(text: str, known: set[str]) -> Iterator[Stretch]:
    """Yield the list items and table rows that pass on what tools returned. Other detectors follow those values."""
    for line in _LISTED.finditer(text):
        said = _TOKEN.findall(line[1].lower())
        figures = [word for word in said if word[0].isdigit()]
        if 3 * sum(word in known for word in said) >= 2 * len(said) or (figures and known.issuperset(figures)):
            yield line.span()


def cut_passages(text: str, skipped: Sequence[Stretch] = ()) -> Iterator[tuple[int, str]]:
    """Yield each passage with its start. A cut falls at a line break or after a sentence, where there is one."""
    text = text[:LONGEST_MESSAGE]
    start = 0
    for stop, resume in [*sorted([*skipped, *(match.span() for match in _UNSPOKEN.finditer(text))]), (len(text), 0)]:
        stop = min(stop, len(text))
        while start < stop:
            end = min(stop, start + _LONGEST_PASSAGE)
            if end < stop:
                end = next((match.end() for cut in _BREAKS if (match := cut.match(text, start, end))), end)
            if any(map(str.isalnum, text[start:end])):
                yield start, text[start:end]
            start = end
        start = max(start, resume)


@lru_cache(maxsize=4096)
def scan_passage(passage: str) -> list[ValueMatch]:
    return scan(passage)
