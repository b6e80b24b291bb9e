"""Replaces base64 and other encoded data that is sent as text, which a model cannot read."""

from __future__ import annotations

import re

from bloatscope.analysis.evidence.encoded import find_encoded
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.memo import remember
from bloatscope.trims.parts import Part
from ingest.jsonio import parse_embedded
from ingest.model import Kind

_QUOTE = re.compile(r'(?<!\\)(?:\\\\)*"')


class StripEncoded(Trim, frozen=True):
    NAME = "strip-encoded"
    TITLE = "Strip encoded data"
    SUMMARY = "Replaces base64, hex and embeddings that are sent as text with a note of what they were."

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        kinds = (Kind.TEXT, Kind.DOCUMENT, Kind.TOOL_CALL, Kind.TOOL_RESULT)
        return [part.shorten(strip_encoded(part.block.text)) if part.block.kind in kinds else part for part in parts]


@remember
def strip_encoded(text: str, shortest: int = 0) -> str:
    """Replace each stretch of encoded data of at least `shortest` characters. JSON stays JSON."""
    spans = [span for span in find_encoded(text) if span.end - span.start >= shortest]
    is_json = bool(spans) and parse_embedded(text) is not None
    kept, reached, quotes = [], 0, 0
    for span in spans:
        quotes += len(_QUOTE.findall(text[reached : span.start]))
        note = f"[{span.label}, {span.end - span.start:,} characters, left out]"
        # A list of numbers stands outside any string.
        is_bare = is_json and quotes % 2 == 0 and "," in text[span.start : span.start + 40].partition("base64")[0]
        kept += [text[reached : span.start], f'"{note}"' if is_bare else note]
        reached = span.end
    return "".join([*kept, text[reached:]])
