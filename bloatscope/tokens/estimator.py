"""Estimates a request's input tokens from the request alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from bloatscope.sources import Source
from bloatscope.tokens.text import count_text
from ingest.model import Block, Call, Kind, Seam


class Estimator:
    """One model family's way of counting."""

    def block(self, block: Block) -> int:
        """The block's text with its own framing. Depends on nothing but the block."""
        return count_text(block.text) + count_text(block.name or "") + (4 if block.seam is Seam.MESSAGE else 0)

    def overhead(self, call: Call, kinds: Mapping[Kind, int]) -> dict[Source, int]:
        """What a request costs beyond its blocks, given how many blocks of each kind it has."""
        return {Source.HISTORY: 3} if any(kinds.values()) else {}


@cache
def estimator_for(model: str | None, dialect: str) -> Estimator:
    return Estimator()


def estimate(blocks: Sequence[Block], call: Call) -> int:
    """The input tokens of these blocks, sent with this call's model and parameters."""
    from collections import Counter

    estimator = estimator_for(call.model, call.dialect)
    overhead = estimator.overhead(call, Counter(block.kind for block in blocks))
    return sum(map(estimator.block, blocks)) + sum(overhead.values())
