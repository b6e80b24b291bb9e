"""Masks old results only when that pays for the cache that it breaks, and keeps their ids and paths."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated, Literal

from msgspec import Meta

from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.markers import caches_on_request
from bloatscope.trims.parts import Part, find_call_ends
from bloatscope.trims.stubs import measure, write_stubs

# Reading the cache costs about a tenth of what it costs to write it again.
_READ_PRICE = 0.1
# A conversation that has come this far is likely to go on, so a step is taken at half of its cost.
_PATIENCE = 0.5
# In characters. A smaller saving is not worth what the model no longer sees.
_SMALLEST_STEP = 10_000


class MaskInSteps(Trim, frozen=True):
    NAME = "mask-in-steps"
    TITLE = "Mask in steps"
    SUMMARY = "Cuts old results and long arguments down to their ids and paths, in rare steps that spare the cache."

    keep: Annotated[int, Meta(ge=1, le=10_000, title="Replies to keep", description="With their results.")] = 3
    arguments: Annotated[
        Literal["mask", "keep"], Meta(title="Long arguments", description="Such as a file that an old call wrote.")
    ] = "mask"

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        stubs = write_stubs(parts, arguments=self.arguments == "mask")
        end = self._find_last_step(parts, stubs, history) if stubs else 0
        return [
            part.replace_if_shorter(stubs[at]) if at < end and at in stubs else part for at, part in enumerate(parts)
        ]

    def _find_last_step(self, parts: Sequence[Part], stubs: dict[int, str], history: History) -> int:
        """Find how far the masks reach, by going through the calls that led to this one.

        A step is weighed by what its text has cost to carry so far, against what it costs in lost cache.
        Each call works out the same earlier steps, so no state is needed.
        """
        lengths = [measure(part) for part in parts]
        sizes = list(accumulate(lengths, initial=0))
        spare = list(
            accumulate((size - len(stubs[at]) if at in stubs else 0 for at, size in enumerate(lengths)), initial=0)
        )
        calls, places = find_call_ends(parts), [*stubs, len(parts)]
        # A provider that caches only up to a marker has no entry in the middle of the conversation to fall back on.
        loses_all, first_turn = caches_on_request(history.call), next(at for at, p in enumerate(parts) if p.is_turn)
        end, carried = 0, 0.0
        for cut, cached in zip(calls, calls[self.keep - 1 : -1], strict=False):
            saving = spare[cut] - spare[end]
            carried += _READ_PRICE * saving
            start = first_turn if loses_all else places[bisect_left(places, end)]
            rewritten = (sizes[cached] - spare[cut]) - (sizes[start] - spare[start])
            if saving >= _SMALLEST_STEP and carried >= _PATIENCE * rewritten:
                end, carried = cut, 0.0
        return end
