"""Finds the text of retriever spans in the inputs that followed. Nothing links the two but the text."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Sequence

from ingest.dialects import passages
from ingest.dialects.base import Blocks
from ingest.exchanges import Exchange
from ingest.formats.telemetry.steps import Step
from ingest.model import Block, Kind

_LATEST_DOCUMENTS = 200
_QUOTED_LENGTH = 60
_SHORTEST = 30


class Retrieved:
    """The documents of one run."""

    def __init__(self, retrievals: Sequence[Step]) -> None:
        found = sorted((step.start or 0, text) for step in retrievals for text in step.documents)
        self._times, self._texts = [time for time, _ in found], [text for _, text in found]
        self._pieces: dict[str, list[Block]] = {}
        self.tools: set[str] = set()
        """The tools in whose results a document was found."""

    def mark_documents(self, exchange: Exchange) -> Blocks:
        """Return the call's input, with each document that stands in a prompt cut out as a block of its own."""
        if not self._texts:
            return exchange.blocks
        end = bisect_right(self._times, exchange.call.started_at or float("inf"))
        documents = self._texts[max(0, end - _LATEST_DOCUMENTS) : end]
        for block in exchange.blocks:
            if block.hash not in self._pieces:
                self._pieces[block.hash] = passages.split(block, documents)
                if block.kind is Kind.TOOL_RESULT and any(_quotes(block.text, text) for text in documents):
                    self.tools |= _find_callers(block, exchange.blocks)
        return tuple([piece for block in exchange.blocks for piece in self._pieces[block.hash]])


def _quotes(result: str, document: str) -> bool:
    """Tell whether a result quotes a document, which a tool often returns inside JSON, or shortened."""
    opening = document.strip()[:_QUOTED_LENGTH]
    spellings = (opening, json.dumps(opening)[1:-1], json.dumps(opening, ensure_ascii=False)[1:-1])
    return len(opening) >= _SHORTEST and any(spelling in result for spelling in spellings)


def _find_callers(result: Block, blocks: Blocks) -> set[str]:
    calls = (block for block in blocks if block.kind is Kind.TOOL_CALL and block.call_id == result.call_id)
    name = result.name or next((call.name for call in calls if result.call_id), None)
    return {name} if name else set()
