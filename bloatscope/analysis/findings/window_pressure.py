"""The input nears the end of the model's window."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from bloatscope.analysis.evidence.growth import Forecast, forecast_overflow, list_windows
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source

KIND = "window-pressure"
INFO = KindInfo(
    title="Window pressure",
    harm=Harm.RISK,
    one="The input fills {subject}",
    many="{count} threads come close to filling the window",
    advice="Act before the window is full: stub old results, summarise finished work, or hand it to a sub-agent.",
    trim="mask-results",
)
_TOO_LONG = re.compile(
    r"context[ _](?:length|window|size|limit)|(?:prompt|input) is too long|input token count.*exceeds", re.IGNORECASE
)
_LARGEST_SHOWN = 3
_EARLY_WARNING = 5


def detect(context: RunContext) -> Iterator[Finding]:
    ledger = context.ledger
    for calls in ledger.lifetimes.threads.values():
        refused = [n for n in calls if _TOO_LONG.search(ledger.run.call(n).error or "")]
        shares = {n: ledger.count(n).input / window for n, window in list_windows(ledger, calls)}
        pressed = [n for n, share in shares.items() if share > context.thresholds.window_share]
        if not (pressed or refused):
            continue
        first, last = min(pressed + refused), max(pressed + refused)
        peak = max(pressed + refused, key=lambda n: ledger.count(n).input)
        story = _describe_growth(ledger, calls, pressed[0], peak, context.thresholds.window_share) if pressed else []
        story += [f"The provider refused call {n} as too long." for n in refused[:1]]
        largest = sorted(ledger.run.call(first).positions(), key=lambda at: -ledger.tokens[at])[:_LARGEST_SHOWN]
        yield Finding(
            kind=KIND,
            subject="the whole window" if refused else f"{int(shares[peak] * 100)}% of the window",
            call=first,
            last_call=last,
            detail=" ".join(story),
            evidence=tuple(map(Mark, largest)),
            harm=Harm.INCIDENT if refused else Harm.RISK,
        )


def _describe_growth(ledger: Ledger, calls: Sequence[int], first: int, peak: int, limit: float) -> list[str]:
    count = ledger.count(first)
    story = f"The input passes {limit:.0%} of the {count.window:,}-token window at call {first}"
    if peak == first:
        sentences = [f"{story}, with {count.input:,} tokens."]
    else:
        sentences = [f"{story} and peaks at {ledger.count(peak).input:,} tokens at call {peak}."]
    if 2 * (unseen := count.by_source[Source.UNRECORDED]) > count.input:
        sentences.append(f"The log does not show {unseen:,} of them.")
    # The forecast is the last one that could be made on the way to the peak.
    latest = max((n for n in calls if n <= peak and ledger.count(n).input <= (count.window or 0)), default=first)
    if ahead := forecast_overflow(ledger, latest):
        sentences.append(ahead.sentence())
        if (since := _find_first_warning(ledger, calls, latest, ahead)) <= latest - _EARLY_WARNING:
            sentences.append(f"The trend showed that from call {since}.")
    shrunk = (n for n in calls if n > peak and 0 < ledger.count(n).input < ledger.count(peak).input)
    sentences += [f"The input shrinks at call {number}." for number in islice(shrunk, 1)]
    return sentences


def _find_first_warning(ledger: Ledger, calls: Sequence[int], latest: int, final: Forecast) -> int:
    since = latest
    for number in reversed(calls[: calls.index(latest)]):
        earlier = forecast_overflow(ledger, number)
        if earlier is None or abs(earlier.overflow_call - final.overflow_call) > 1:
            break
        since = number
    return since
