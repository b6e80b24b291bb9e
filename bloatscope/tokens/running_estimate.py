"""The running estimate of one thread's input, so that a call costs only what changed since the one before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from bloatscope.tokens.estimator import get_estimator
from bloatscope.tokens.sources import NO_TOKENS, Source
from bloatscope.tokens.terms import classify_block, find_place
from ingest.dialects.base import read_function
from ingest.model import Block, Call, Kind

_Estimate = tuple[dict[Source, int], Mapping[Source, int]]


class RunningEstimate:
    """Kept for each model family in the thread, since the same history is longer in another tokenizer."""

    def __init__(self, blocks: Sequence[Block], sources: Sequence[Source], calls: Iterable[Call]) -> None:
        self._blocks, self._sources = blocks, sources
        estimators = (get_estimator(call.model, call.dialect) for call in calls)
        self._held = {estimator.family: (estimator, dict(NO_TOKENS)) for estimator in estimators}
        self._marks = Counter[str]()
        self._latest: tuple[Call, _Estimate] | None = None
        self.opaque = 0
        """How many of the blocks stand for tokens that the log does not show."""

    def change(self, positions: Iterable[int], sign: int) -> None:
        for position in positions:
            self._latest = None
            block, place = self._blocks[position], find_place(self._blocks, position)
            self._marks[classify_block(block)] += sign
            self.opaque += sign * is_opaque(block)
            for estimator, held in self._held.values():
                held[self._sources[position]] += sign * estimator.block(block, place)

    def estimate(self, call: Call) -> _Estimate:
        """Return the whole request by source, and the part of it that the request adds to its blocks."""
        if self._latest is None or self._latest[0] is not call:
            estimator = get_estimator(call.model, call.dialect)
            held, added = self._held[estimator.family][1], estimator.overhead(call, self._marks)
            self._latest = call, (held | {source: held[source] + tokens for source, tokens in added.items()}, added)
        return self._latest[1]


def is_opaque(block: Block) -> bool:
    """Tell whether a block stands for tokens that the log does not show, as a file or a summary of reasoning does."""
    match block.kind:
        case Kind.TOOL_SCHEMA:
            return '"parameters"' not in block.text and read_function(block) is None
        case Kind.OTHER:
            return bool(block.text or block.name)
        case Kind.TOOL_RESULT if block.text.startswith('{"type":"tool_reference"'):
            return True
    return block.kind is Kind.REASONING or any(media.width is None for media in block.media)
