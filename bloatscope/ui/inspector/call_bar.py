"""Charts a thread's calls, picks one, and says how large it was.

The chart is drawn by our own script, since Vega would take longer than the rest of the page at every pick.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

import streamlit as st
from msgspec.structs import astuple

from bloatscope.analysis.evidence.growth import forecast_overflow
from bloatscope.text.wording import format_compact, format_money, format_percent, shorten
from bloatscope.tokens.prices import Cost
from bloatscope.ui import url_state
from bloatscope.ui.components import mount_component
from bloatscope.ui.inspector.place import go_to_call
from bloatscope.ui.text import escape_markdown
from bloatscope.views.inspector.growth import CallBar, build_bars
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.palette import ALERT, COST_COLOURS, SOURCE_COLOURS
from ingest.jsonio import JsonObject

_KEY = "call-bar"
_TOKENS, _COST = "Tokens", "Cost"
_FORECAST_CALLS = 100
_NEAR_CALLS = 20
"""How far the arrow keys can run ahead of the page."""
_WINDOW_IN_VIEW = 2.2
"""A window more than this many times the largest input would flatten the bars, so it is left out."""


def show_call_bar(guide: Guide, number: int, pressure: float) -> None:
    """`pressure` is the share of the window at which a warning line is drawn."""
    call, bars = guide.run.call(number), build_bars(guide, number)
    calls = guide.ledger.lifetimes.threads[call.thread]
    place, priced = bisect_left(calls, number), any(bar.count.costs for bar in bars)
    chart = _read_chart() if priced else _TOKENS
    notes = [shorten(call.thread, 40)] if len(calls) < len(guide.run.calls) else []
    notes += [f"{len(bars)} of {len(calls):,} calls drawn"] if len(bars) < len(calls) else []
    data = {
        "call": number,
        "total": len(guide.run.calls),
        "near": calls[max(0, place - _NEAR_CALLS) : place + _NEAR_CALLS + 1],
        "size": _describe_size(guide, number),
        "charts": [_TOKENS, _COST] if priced else [],
        "chart": chart,
        "note": " · ".join(notes),
        "billed": [(bar.call, bar.billed) for bar in bars],
        "billedSoFar": format_compact(next(bar.billed for bar in bars if bar.call == number)),
        "alert": ALERT,
    }
    mount_component(__file__)(
        key=_KEY,
        data=data | (_chart_costs(bars) if chart == _COST else _chart_sizes(bars, guide, number, pressure)),
        on_call_change=lambda: go_to_call(st.session_state[_KEY]["call"]),
        on_chart_change=lambda: url_state.go(chart=st.session_state[_KEY]["chart"]),
    )
    _show_notes(guide, number)


def _read_chart() -> str:
    """Open on the cost when the reader came for a finding about the cache."""
    is_cache = st.query_params.get("finding", "").startswith("cache")
    return url_state.read_choice("chart", (_TOKENS, _COST), _COST if is_cache else _TOKENS)


def _chart_sizes(bars: Sequence[CallBar], guide: Guide, number: int, pressure: float) -> JsonObject:
    def draw(bar: CallBar) -> JsonObject:
        parts = [bar.count.by_source[source] for source in SOURCE_COLOURS]
        tip = [f"Call {bar.call}: {bar.count.input:,} tokens", *filter(None, [bar.findings])]
        tip += [f"{source.label}: {size:,}" for source, size in zip(SOURCE_COLOURS, parts, strict=True) if size]
        return {"call": bar.call, "parts": parts, "tip": "\n".join(tip), "harm": bar.harm}

    window, lines = guide.ledger.count(number).window, []
    if window and window <= _WINDOW_IN_VIEW * max(bar.count.input for bar in bars):
        lines = [(window, f"Window: {format_compact(window)}"), (round(window * pressure), f"{pressure:.0%} of it")]
    return {
        "title": "Input tokens of each call",
        "bars": [draw(bar) for bar in bars],
        "colours": list(SOURCE_COLOURS.values()),
        "legend": [],
        "lines": lines,
    }


def _chart_costs(bars: Sequence[CallBar]) -> JsonObject:
    def draw(bar: CallBar) -> JsonObject:
        tip = [f"{name}: {format_money(cost)}" for name, cost in costs[bar.call].items() if cost]
        tip.insert(0, f"Call {bar.call}: {format_money(bar.count.cost)}")
        return {"call": bar.call, "parts": list(costs[bar.call].values()), "tip": "\n".join(tip)}

    costs = {bar.call: dict(zip(COST_COLOURS, astuple(bar.count.costs or Cost()), strict=True)) for bar in bars}
    return {
        "title": "Cost of each call",
        "bars": [draw(bar) for bar in bars],
        "colours": list(COST_COLOURS.values()),
        "legend": [pair for pair in COST_COLOURS.items() if any(parts[pair[0]] for parts in costs.values())],
        "lines": [],
    }


def _describe_size(guide: Guide, number: int) -> str:
    usage, count = guide.run.call(number).usage, guide.ledger.count(number)
    parts = [f"{count.input:,} tokens{' (estimated)' if usage.input is None else ''}"]
    if count.window:
        parts.append(f"{format_percent(count.input / count.window)} of the {format_compact(count.window)} window")
    if usage.cached:
        parts.append(f"{usage.cached:,} cached")
    return " · ".join([*parts, format_money(count.cost)])


def _show_notes(guide: Guide, number: int) -> None:
    # The place is always taken, so that the tabs below are not drawn anew when a note comes or goes.
    with st.container(gap="xxsmall"):
        if (ahead := forecast_overflow(guide.ledger, number)) and ahead.overflow_call - number <= _FORECAST_CALLS:
            st.caption(f":material/trending_up: {escape_markdown(ahead.sentence())}")
        if note := guide.ledger.count(number).note:
            st.caption(f":material/info: {escape_markdown(note)}")
        if error := guide.run.call(number).error:
            st.error(f"This call failed: {escape_markdown(shorten(error, 400))}", icon=":material/error:")
