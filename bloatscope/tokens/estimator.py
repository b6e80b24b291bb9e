"""Estimates a request's input tokens from the request alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from bloatscope.tokens.families import find_family, load_constants
from bloatscope.tokens.images import count_media
from bloatscope.tokens.sources import Source
from bloatscope.tokens.terms import (
    Place,
    Quantities,
    Setup,
    classify_block,
    find_place,
    measure_block,
    measure_request,
    read_setup,
)
from ingest.model import Block, Call

_MOST_REMEMBERED = 50_000


class Estimator:
    """One model's way of counting."""

    def __init__(self, model: str | None, dialect: str) -> None:
        self.model = model
        self.family = find_family(model, dialect)
        self._constants = load_constants()[self.family.name]
        self._counted: dict[tuple[str, Place], int] = {}

    def block(self, block: Block, place: Place = Place.ALONE) -> int:
        """Estimate the tokens of a block's text, media and framing."""
        tokens = self._counted.get((block.hash, place))
        if tokens is None:
            if len(self._counted) >= _MOST_REMEMBERED:
                self._counted.clear()
            tokens = self.weigh(measure_block(block, self.family, place))
            for media in block.media:
                tokens += count_media(media, self.model)
            self._counted[block.hash, place] = tokens
        return tokens

    def overhead(self, call: Call, marks: Mapping[str, int]) -> Mapping[Source, int]:
        """Estimate what a request adds to its blocks, given how many of them have each mark."""
        return _count_overhead(self, read_setup(call, marks))

    def weigh(self, terms: Quantities) -> int:
        return max(0, round(sum(self._constants.get(term, 0) * amount for term, amount in terms.items())))


@lru_cache(maxsize=1024)
def _count_overhead(estimator: Estimator, setup: Setup) -> Mapping[Source, int]:
    own, schemas = map(estimator.weigh, measure_request(setup, estimator.family))
    return {Source.HISTORY: own, Source.TOOLS: schemas}


@lru_cache(maxsize=64)
def get_estimator(model: str | None, dialect: str) -> Estimator:
    return Estimator(model, dialect)


def estimate(blocks: Sequence[Block], call: Call) -> int:
    """Estimate the input tokens of these blocks, sent with this call's model and parameters."""
    estimator = get_estimator(call.model, call.dialect)
    tokens = sum(estimator.block(block, find_place(blocks, index)) for index, block in enumerate(blocks))
    return tokens + sum(estimator.overhead(call, Counter(map(classify_block, blocks))).values())
