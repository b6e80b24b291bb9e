"""Keeps the schemas that best match the current turn."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import PendingPrompts, Trim
from bloatscope.trims.context import CallContext, Part
from bloatscope.trims.parameters import chosen_tools
from bloatscope.trims.ranking import best, current_turn
from ingest.model import Kind


class ToolSearch(Trim, frozen=True):
    NAME = "tool-search"
    TITLE = "Search the tools"
    SUMMARY = "Offers only the tools that best match the current turn (BM25)."

    k: Annotated[int, Meta(ge=1, le=10_000, title="Tools to keep")] = 5

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        schemas = [piece.block for piece in pieces if piece.block.kind is Kind.TOOL_SCHEMA]
        # A tool's name says more about it than any one line of its schema.
        texts = [f"{schema.name}\n{schema.name}\n{schema.text}" for schema in schemas]
        kept = {schemas[index].name for index in best(texts, current_turn(pieces), self.k)}
        kept |= chosen_tools(scene.call.params)
        return [piece for piece in pieces if piece.block.kind is not Kind.TOOL_SCHEMA or piece.block.name in kept]
