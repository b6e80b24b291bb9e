"""Forecasts when a growing input will no longer fit its window."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

from msgspec import Struct

from bloatscope.tokens.ledger import Ledger

_STEPS_AVERAGED = 10
_FEWEST_STEPS = 2


class Forecast(Struct, frozen=True):
    per_step: int
    overflow_call: int
    """The first call whose input would pass the window, if its thread made every call from here on."""
    overflow_tokens: int
    window: int

    def sentence(self) -> str:
        return (
            f"At {self.per_step:,} more tokens a call, call {self.overflow_call:,} will not fit: "
            f"it would need {self.overflow_tokens:,} of {self.window:,} tokens."
        )


def forecast_overflow(ledger: Ledger, number: int) -> Forecast | None:
    """Extend the growth up to this call. Return None if the window is unknown or the input is not growing."""
    count = ledger.count(number)
    calls = ledger.lifetimes.threads[ledger.run.call(number).thread]
    end = bisect_right(calls, number)
    sizes = [size for call in calls[max(0, end - _STEPS_AVERAGED - 1) : end] if (size := ledger.count(call).input)]
    # Growth before a compaction says nothing of the distance from here.
    start = max((at for at in range(1, len(sizes)) if sizes[at] < 0.8 * sizes[at - 1]), default=0)
    steps = len(sizes) - start - 1
    if not count.window or steps < _FEWEST_STEPS or not 0 < count.input <= count.window:
        return None
    per_step = round((sizes[-1] - sizes[start]) / steps)
    if per_step <= 0:
        return None
    ahead = (count.window - count.input) // per_step + 1
    return Forecast(per_step, number + ahead, count.input + ahead * per_step, count.window)


def list_windows(ledger: Ledger, calls: Sequence[int]) -> list[tuple[int, int]]:
    """Pair calls with their windows. A call that overran the price table's window disproves it, but not the user's."""
    accepted: dict[str | None, int] = {}
    for call in map(ledger.run.call, calls):
        chosen = call.error or call.window or ledger.prices.own(call.model).window
        accepted[call.model] = max(accepted.get(call.model, 0), 0 if chosen else call.usage.input or 0)
    known = ((number, ledger.count(number).window) for number in calls)
    return [(n, window) for n, window in known if window and window >= accepted[ledger.run.call(n).model]]
