"""Keeps the retrieved passages that best match the current turn."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.passages import split_passages
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from bloatscope.trims.ranking import is_retrieved, pick_best, read_query
from ingest.model import Kind, Span

_TAGGED = re.compile(r"(\s*<(\w+)[^<>]*>).*(</\2>\s*)", re.DOTALL)


class TopPassages(Trim, frozen=True):
    NAME = "top-passages"
    TITLE = "Keep top passages"
    SUMMARY = "Keeps the retrieved passages that best match the current turn (BM25)."

    k: Annotated[int, Meta(ge=1, le=10_000, title="Passages to keep")] = 3

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        found = [
            (index, span)
            for index, part in enumerate(parts)
            if is_retrieved(part, history)
            for span in split_passages(part.block)
        ]
        texts = [parts[index].block.text[slice(*span)] for index, span in found]
        kept: dict[int, list[Span]] = defaultdict(list)
        for chosen in sorted(pick_best(texts, read_query(parts), self.k)):
            kept[found[chosen][0]].append(found[chosen][1])
        ranked = {index for index, _ in found}
        return [
            part.replace_if_shorter(_join_excerpts(part.block.text, kept[index])) if index in ranked else part
            for index, part in enumerate(parts)
            if index not in ranked or kept[index] or part.block.kind is Kind.TOOL_RESULT
        ]


def _join_excerpts(text: str, spans: list[Span]) -> str:
    if not spans:
        return "[no passage kept]"
    # The tags name the document that a passage is from.
    if tags := _TAGGED.fullmatch(text):
        spans = [tags.span(1), *spans, tags.span(3)]
    kept, reached = [], 0
    for start, end in spans:
        kept += ["[…] " if start > reached else "", text[max(start, reached) : end]]
        reached = max(reached, end)
    return "".join(kept)
