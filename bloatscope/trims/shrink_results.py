"""Shrinks each tool result once, as it arrives, so that the cached start of the input never changes."""

from __future__ import annotations

import re
from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import Trim
from bloatscope.trims.compact_json import compact_json
from bloatscope.trims.history import History
from bloatscope.trims.identifiers import find_identifiers
from bloatscope.trims.memo import remember
from bloatscope.trims.parts import Part
from bloatscope.trims.strip_encoded import strip_encoded
from ingest.model import Kind

# An agent that reads a file may go on to edit it by quoting its exact text.
_NAMES_FILE = re.compile(r"\.(?:\w*json[lc5]?|ipynb|lock)\b|\"(?:\w*path|file\w*)\"\s*:", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_OVERWRITTEN = re.compile(r"(?<![^\r\n])[^\r\n%]*+%[^\r\n]*+\r(?=[^\r\n])")
_SAME_LINES = re.compile(r"^([^\n]{8,}\n)\1{4,}", re.MULTILINE)
# An agent may have to pass a shorter one on, such as a signed token.
_SHORTEST_ENCODED = 8000


class ShrinkResults(Trim, frozen=True):
    NAME = "shrink-results"
    TITLE = "Shrink results"
    SUMMARY = "Writes each result compactly from its first call on, so the cache holds. Only a huge one loses text."

    limit: Annotated[
        int, Meta(ge=200, le=10**9, title="Longest result", description="In characters. A longer one loses its middle.")
    ] = 100_000

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        asked = {part.pair: part.block.text for part in parts if part.block.kind is Kind.TOOL_CALL}
        return [
            part.shorten(_shrink(part.block.text, asked.get(part.pair, ""), self.limit))
            if part.block.kind is Kind.TOOL_RESULT
            else part
            for part in parts
        ]


@remember
def _shrink(text: str, arguments: str, limit: int) -> str:
    text = strip_encoded(text, _SHORTEST_ENCODED)
    if not _NAMES_FILE.search(arguments):
        text = compact_json(text) or _compact_output(text)
    return text if len(text) <= limit else _cut_middle(text, limit)


def _compact_output(text: str) -> str:
    """Keep what a terminal would show: no colour codes, a progress bar's last state, and a repeated line once."""
    text = _COLOUR.sub("", text)
    text = _OVERWRITTEN.sub("", text) if "\r" in text else text
    return _SAME_LINES.sub(lambda run: f"{run[1]}[{len(run[0]) // len(run[1]) - 1:,} more of that line]\n", text)


def _cut_middle(text: str, limit: int) -> str:
    edge = limit * 2 // 5
    kept = {*find_identifiers(text[:edge]), *find_identifiers(text[-edge:])}
    names = " ".join(name for name in find_identifiers(text[edge:-edge]) if name not in kept)
    if len(names) > limit // 10:
        names = names[: limit // 10].rpartition(" ")[0] + " …"
    note = f"{len(text) - 2 * edge:,} characters left out" + (f", which name {names}" if names else "")
    return f"{text[:edge]}\n[{note}]\n{text[-edge:]}"
