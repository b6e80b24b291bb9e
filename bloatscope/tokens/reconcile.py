"""Makes the estimate by source add up to what the provider reported."""

from __future__ import annotations

from collections.abc import Mapping

from bloatscope.tokens.sources import Source

NO_TOKENS: Mapping[Source, int] = dict.fromkeys(Source, 0)
_FRAMING_ERROR = 30


def reconcile(estimated: Mapping[Source, int], reported: int | None, error: float) -> dict[Source, int]:
    """Up to `error`, a share of the reported figure, a shortfall is the estimate's and is spread. More is unrecorded.

    Give an `error` of zero for a record that is known to leave something out. An excess is always spread.
    """
    split = {**NO_TOKENS, **estimated}
    visible = sum(split.values())
    if reported is None or reported == visible:
        return split
    if reported - visible > (max(_FRAMING_ERROR, error * reported) if error and visible else 0):
        return split | {Source.UNRECORDED: reported - visible}
    spread = {source: tokens * reported // visible for source, tokens in split.items()}
    spread[max(split, key=split.__getitem__)] += reported - sum(spread.values())
    return spread
