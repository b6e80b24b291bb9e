"""The running estimate of one thread's input, so that a call costs only what changed since the one before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from bloatscope.tokens.estimator import estimator_for
from bloatscope.tokens.reconcile import NO_TOKENS
from bloatscope.tokens.sources import Source
from bloatscope.tokens.terms import mark, place_of
from ingest.dialects.base import function_of
from ingest.model import Block, Call, Kind


class RunningEstimate:
    """Kept for each model family in the thread, since the same history is longer in another tokenizer."""

    def __init__(self, blocks: Sequence[Block], sources: Sequence[Source], calls: Iterable[Call]) -> None:
        self._blocks, self._sources = blocks, sources
        estimators = (estimator_for(call.model, call.dialect) for call in calls)
        self._held = {estimator.family: (estimator, dict(NO_TOKENS)) for estimator in estimators}
        self._marks = Counter[str]()
        self.opaque = 0
        """How many of the blocks stand for tokens that the log does not show."""

    def change(self, positions: Iterable[int], sign: int) -> None:
        for position in positions:
            block, place = self._blocks[position], place_of(self._blocks, position)
            self._marks[mark(block)] += sign
            self.opaque += sign * _is_opaque(block)
            for estimator, held in self._held.values():
                held[self._sources[position]] += sign * estimator.block(block, place)

    def estimate(self, call: Call) -> tuple[dict[Source, int], int]:
        """The whole request by source, and how much of that the request adds to its blocks."""
        estimator = estimator_for(call.model, call.dialect)
        held, added = self._held[estimator.family][1], estimator.overhead(call, self._marks)
        return held | {source: held[source] + tokens for source, tokens in added.items()}, sum(added.values())


def _is_opaque(block: Block) -> bool:
    """Reasoning is logged as a summary or not at all; so are a provider's own tools, and files and linked images."""
    if block.kind is Kind.TOOL_SCHEMA:
        return '"parameters"' not in block.text and function_of(block) is None
    return block.kind is Kind.REASONING or any(media.width is None for media in block.media)
