"""Turns retrieved documents into an index, and keeps the relevant ones whole."""

from __future__ import annotations

import re
from typing import Annotated

from msgspec import Meta

from bloatscope.text.wording import shortened
from bloatscope.tokens.sources import Source
from bloatscope.trims.base import PendingPrompts, Trim, replace_if_shorter
from bloatscope.trims.context import CallContext, Part
from bloatscope.trims.ranking import best, current_turn

_OPENING_TAG = re.compile(r"\s*<\w+\s*([^<>]*)>")


class Manifest(Trim, frozen=True):
    NAME = "manifest"
    TITLE = "Index the documents"
    SUMMARY = "Keeps the most relevant documents whole, and one line about each of the others."

    k: Annotated[int, Meta(ge=0, le=10_000, title="Documents to keep")] = 3

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        found = [at for at, piece in enumerate(pieces) if scene.source(piece) is Source.RETRIEVAL and piece.block.text]
        kept = best([pieces[index].block.text for index in found], current_turn(pieces), self.k)
        listed = {index for rank, index in enumerate(found) if rank not in kept}
        return [
            replace_if_shorter(scene, piece, f"[Not loaded: {title(piece)}]\n") if index in listed else piece
            for index, piece in enumerate(pieces)
        ]


def title(piece: Part) -> str:
    """A document's name, what its tag says of it, and its first words."""
    text = piece.block.text
    tag = _OPENING_TAG.match(text)
    parts = (piece.block.name, tag and shortened(tag[1], 100), shortened(text[tag.end() if tag else 0 :], 50))
    return " · ".join(part for part in parts if part)
