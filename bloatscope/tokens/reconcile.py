"""Makes the estimate by source add up to what the provider reported."""

from __future__ import annotations

from collections.abc import Mapping

from bloatscope.sources import Source

# Past this, a gap in a complete record is more than tokenizer error: something unseen was billed.
_TOKENIZER_ERROR = 0.15
_FRAMING_ERROR = 30


def reconcile(estimated: Mapping[Source, int], reported: int | None, *, complete: bool) -> dict[Source, int]:
    split = {source: estimated.get(source, 0) for source in Source}
    visible = sum(split.values())
    if reported is None or reported == visible:
        return split
    gap = reported - visible
    if gap > 0 and not (complete and visible and gap <= max(_FRAMING_ERROR, _TOKENIZER_ERROR * reported)):
        return split | {Source.UNRECORDED: gap}
    spread = {source: tokens * reported // visible for source, tokens in split.items()}
    spread[max(split, key=split.__getitem__)] += reported - sum(spread.values())
    return spread
