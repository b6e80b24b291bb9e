"""Works out how a thread's input grew, and which blocks it carried for how long."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from itertools import accumulate
from math import ceil

from msgspec import Struct

from bloatscope.analysis.findings import KINDS
from bloatscope.analysis.findings.model import Harm
from bloatscope.text.wording import format_compact, shorten
from bloatscope.tokens.ledger import CallCount
from bloatscope.tokens.sources import Source
from bloatscope.views.inspector.blocks import describe_block
from bloatscope.views.inspector.guide import Guide
from ingest.model import Kind

_MOST_BARS = 150
_MOST_LANES = 30
_LANE_NAME = 40


class CallBar(Struct, frozen=True):
    call: int
    count: CallCount
    billed: int
    """By this call and all before it in its thread."""
    findings: str
    harm: Harm | None
    """Of the worst finding that starts here."""


class Lane(Struct, frozen=True):
    """A stretch of calls that all sent a block."""

    name: str
    at: int
    source: Source
    tokens: int
    first: int
    last: int
    wasted: bool


def build_bars(guide: Guide, number: int) -> list[CallBar]:
    """Build a bar for each call of this call's thread; in a long one, for this and the most telling of each stretch."""
    return [
        stretch.get(number) or next(iter(stretch.values())) for stretch in _rank(guide, guide.run.call(number).thread)
    ]


@lru_cache(maxsize=8)
def _rank(guide: Guide, thread: str) -> list[dict[int, CallBar]]:
    """Split a thread into as many stretches as can be drawn, each with its most telling call first."""
    ledger, calls = guide.ledger, guide.ledger.lifetimes.threads[thread]
    starting: dict[int, dict[str, Harm]] = defaultdict(dict)
    for finding in guide.analysis.findings:
        if finding.harm.rank > Harm.COST.rank:
            starting[finding.call].setdefault(KINDS[finding.kind].title, finding.harm)
    bars = [
        CallBar(
            call,
            ledger.count(call),
            billed,
            ", ".join(starting[call]),
            max(starting[call].values(), key=lambda harm: harm.rank, default=None),
        )
        for call, billed in zip(calls, accumulate(ledger.count(call).input for call in calls), strict=True)
    ]

    def telling(bar: CallBar) -> tuple[int, float, int]:
        return bar.harm.rank if bar.harm else 0, bar.count.cost or 0, bar.count.input

    step = ceil(len(bars) / _MOST_BARS)
    stretches = (sorted(bars[start : start + step], key=telling, reverse=True) for start in range(0, len(bars), step))
    return [{bar.call: bar for bar in stretch} for stretch in stretches]


def build_lanes(guide: Guide, thread: str) -> list[Lane]:
    """Build lanes for the costliest blocks, in input order. Schemas that come and go together share one."""
    ledger, blocks = guide.ledger, guide.run.blocks
    wasted_from: dict[int, int] = {}
    for waste in (waste for finding in guide.analysis.findings for waste in finding.waste):
        if 2 * waste.tokens >= ledger.tokens[waste.position]:
            wasted_from[waste.position] = min(waste.first, wasted_from.get(waste.position, waste.first))
    together: dict[object, list[int]] = defaultdict(list)
    for at, stays in enumerate(ledger.lifetimes.stays):
        if any(stay.thread == thread for stay in stays):
            is_schema = blocks[at].kind is Kind.TOOL_SCHEMA
            together[(tuple(stays), wasted_from.get(at)) if is_schema else at].append(at)
    costliest = sorted(together.values(), key=lambda members: -sum(ledger.bill(at).tokens for at in members))
    found = []
    for members in sorted(costliest[:_MOST_LANES]):
        at, tokens = members[0], sum(ledger.tokens[at] for at in members)
        title = (
            f"{len(members)} {'unused ' * (at in wasted_from)}tool schemas"
            if members[1:]
            else describe_block(ledger, at)
        )
        if blocks[at].kind is Kind.TEXT:
            title += f": {shorten(blocks[at].text, _LANE_NAME)}"
        name = f"{shorten(title, _LANE_NAME)} ({format_compact(tokens)})"
        for stay in ledger.lifetimes.stays[at]:
            turn = min(max(wasted_from.get(at, stay.last + 1), stay.first), stay.last + 1)
            for first, last, wasted in ((stay.first, turn - 1, False), (turn, stay.last, True)):
                if stay.thread == thread and first <= last:
                    found.append(Lane(name, at, ledger.sources[at], tokens, first, last, wasted))
    return found
