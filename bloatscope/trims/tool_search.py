"""Keeps the schemas that best match the current turn."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from bloatscope.trims.ranking import pick_best, read_query
from bloatscope.trims.tools import keep_tools, list_loaded_tools


class ToolSearch(Trim, frozen=True):
    NAME = "tool-search"
    TITLE = "Search the tools"
    SUMMARY = "Offers only the tools that best match the current turn (BM25)."

    k: Annotated[int, Meta(ge=1, le=10_000, title="Tools to keep")] = 5

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        tools = list_loaded_tools(parts)
        # A tool's name says more about it than any one line of its schema.
        best = pick_best([f"{tool.name}\n{tool.name}\n{tool.text}" for tool in tools], read_query(parts), self.k)
        wanted = {tools[index].name for index in best}
        return keep_tools(parts, history.call.params, wanted.__contains__)
