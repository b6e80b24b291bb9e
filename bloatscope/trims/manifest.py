"""Turns retrieved documents into an index, and keeps the relevant ones whole."""

from __future__ import annotations

import re
from typing import Annotated

from msgspec import Meta

from bloatscope.text.wording import shorten
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from bloatscope.trims.ranking import is_retrieved, pick_best, read_query

_OPENING_TAG = re.compile(r"\s*<\w+\s*([^<>]*)>")


class Manifest(Trim, frozen=True):
    NAME = "manifest"
    TITLE = "Index the documents"
    SUMMARY = "Keeps the most relevant documents whole, and one line about each of the others."

    k: Annotated[int, Meta(ge=0, le=10_000, title="Documents to keep")] = 3

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        found = [at for at, part in enumerate(parts) if is_retrieved(part, history)]
        kept = pick_best([parts[index].block.text for index in found], read_query(parts), self.k)
        listed = {index for rank, index in enumerate(found) if rank not in kept}
        return [
            part.replace_if_shorter(f"[Not loaded: {describe_document(part)}]\n") if index in listed else part
            for index, part in enumerate(parts)
        ]


def describe_document(part: Part) -> str:
    """Describe a document by its name, what its tag says of it, and its first words."""
    text = part.block.text
    tag = _OPENING_TAG.match(text)
    words = (part.block.name, tag and shorten(tag[1], 100), shorten(text[tag.end() if tag else 0 :], 50))
    return " · ".join(filter(None, words))
