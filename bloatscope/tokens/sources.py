"""Where a block's tokens are booked. It follows from what the block is, not from its role."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from functools import lru_cache

from ingest.dialects.passages import is_passage_list
from ingest.model import Block, Kind, Role


class Source(StrEnum):
    """Each value is the stem of its column in the `calls` view."""

    SYSTEM = "system"
    TOOLS = "tools"
    HISTORY = "history"
    TOOL_RESULT = "tool_result"
    RETRIEVAL = "retrieval"
    UNRECORDED = "unrecorded"

    @property
    def label(self) -> str:
        return "Tool results" if self is Source.TOOL_RESULT else self.value.capitalize()


NO_TOKENS: Mapping[Source, int] = dict.fromkeys(Source, 0)
_RETRIEVAL_WORDS = {
    *("retriever", "retrieval", "knowledge", "knowledgebase", "kb", "rag", "vectorstore", "websearch", "webfetch"),
    *("wiki", "wikipedia", "arxiv", "pubmed", "tavily", "exa", "serper", "serpapi", "duckduckgo"),
}
_LOOKING = {"search", "query", "lookup", "find", "fetch", "read", "get", "browse", "retrieve", "view", "scrape"}
_CHANGING = {"add", "create", "update", "edit", "write", "save", "store", "upload", "delete", "remove", "ingest"}
_SEARCH_ENGINES = {"google", "bing", "brave", "tool"}
_READING_MATTER = {
    *("web", "internet", "semantic", "vector", "corpus", "help", "faq", "faqs", "manual", "handbook", "news"),
    *("doc", "docs", "document", "documents", "documentation", "article", "articles", "paper", "papers"),
    *("page", "pages", "passage", "passages", "section", "sections", "policy", "policies"),
    *("website", "webpage", "url", "chunk", "chunks", "memory", "memories"),
}


def find_source(block: Block, tool: str | None = None, retrieval_tools: Collection[str] = ()) -> Source:
    """Find the source that a block is booked under. `tool` is the tool whose result it is."""
    match block.kind:
        case Kind.TOOL_SCHEMA | Kind.OUTPUT_SCHEMA:
            return Source.TOOLS
        case Kind.DOCUMENT:
            return Source.RETRIEVAL
        case Kind.TOOL_RESULT:
            retrieved = tool is not None and (tool in retrieval_tools or is_retrieval_tool(tool))
            return Source.RETRIEVAL if retrieved or is_passage_list(block) else Source.TOOL_RESULT
    return Source.SYSTEM if block.role is Role.SYSTEM else Source.HISTORY


@lru_cache(maxsize=4096)
def is_retrieval_tool(name: str) -> bool:
    """Tell whether a tool searches reading matter, as opposed to records such as flights or orders."""
    words: list[str] = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    if [word for word in words if word not in _SEARCH_ENGINES] in (["search"], ["retrieve"]):
        # A `tool_search` finds tools.
        return words[0] != "tool"
    named = set(words)
    looks_at_reading = bool(named & _LOOKING and named & _READING_MATTER)
    return (looks_at_reading or bool(named & _RETRIEVAL_WORDS)) and named.isdisjoint(_CHANGING)
