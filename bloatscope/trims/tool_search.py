"""Keeps the schemas that best match the current turn."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parameters import chosen_tools
from bloatscope.trims.parts import Part
from bloatscope.trims.ranking import pick_best, read_query
from ingest.model import Kind


class ToolSearch(Trim, frozen=True):
    NAME = "tool-search"
    TITLE = "Search the tools"
    SUMMARY = "Offers only the tools that best match the current turn (BM25)."

    k: Annotated[int, Meta(ge=1, le=10_000, title="Tools to keep")] = 5

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        schemas = [part.block for part in parts if part.block.kind is Kind.TOOL_SCHEMA]
        # A tool's name says more about it than any one line of its schema.
        texts = [f"{schema.name}\n{schema.name}\n{schema.text}" for schema in schemas]
        kept = {schemas[index].name for index in pick_best(texts, read_query(parts), self.k)}
        kept |= chosen_tools(history.call.params)
        return [part for part in parts if part.block.kind is not Kind.TOOL_SCHEMA or part.block.name in kept]
