"""Keeps the retrieved passages that best match the current turn."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.passages import passages
from bloatscope.tokens.sources import Source
from bloatscope.trims.base import PendingPrompts, Trim, replace_if_shorter
from bloatscope.trims.context import CallContext, Part
from bloatscope.trims.ranking import best, current_turn
from ingest.model import Kind, Span

_TAGGED = re.compile(r"(\s*<(\w+)[^<>]*>).*(</\2>\s*)", re.DOTALL)


class TopPassages(Trim, frozen=True):
    NAME = "top-passages"
    TITLE = "Keep top passages"
    SUMMARY = "Keeps the retrieved passages that best match the current turn (BM25)."

    k: Annotated[int, Meta(ge=1, le=10_000, title="Passages to keep")] = 3

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        found = [
            (index, span)
            for index, piece in enumerate(pieces)
            if scene.source(piece) is Source.RETRIEVAL and piece.block.text
            for span in passages(piece.block)
        ]
        texts = [pieces[index].block.text[slice(*span)] for index, span in found]
        kept: dict[int, list[Span]] = defaultdict(list)
        for chosen in sorted(best(texts, current_turn(pieces), self.k)):
            kept[found[chosen][0]].append(found[chosen][1])
        ranked = {index for index, _ in found}
        return [
            replace_if_shorter(scene, piece, _excerpts(piece.block.text, kept[index])) if index in ranked else piece
            for index, piece in enumerate(pieces)
            if index not in ranked or kept[index] or piece.block.kind is Kind.TOOL_RESULT
        ]


def _excerpts(text: str, spans: list[Span]) -> str:
    if not spans:
        return "[no passage kept]"
    # The tags name the document that a passage is from.
    if tags := _TAGGED.fullmatch(text):
        spans = [tags.span(1), *spans, tags.span(3)]
    parts, reached = [], 0
    for start, end in spans:
        parts += ["[…] " if start > reached else "", text[max(start, reached) : end]]
        reached = max(reached, end)
    return "".join(parts)
