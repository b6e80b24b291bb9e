"""Charts a thread: the size and the cost of each call, and what was carried for how long."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st
from msgspec.structs import astuple

from bloatscope.analysis.findings.model import Harm
from bloatscope.text.wording import format_compact, format_count, format_money
from bloatscope.tokens.prices import Cost
from bloatscope.tokens.sources import Source
from bloatscope.ui import url_state
from bloatscope.views.inspector import growth
from bloatscope.views.inspector.growth import CallBar
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.palette import ACCENT, ALERT, COST_COLOURS, SOURCE_COLOURS

_TOKENS, _COST = "Tokens", "Cost"
_HEIGHT = 140
_LANE_HEIGHT = 19
_LANE_LABEL = 300
_WINDOW_IN_VIEW = 2.2
"""A window more than this many times the largest input would flatten the bars, so it is left out."""
_LABELS = 14
_HEADROOM = 1.14
_TIGHT = {"top": 2, "bottom": 0, "left": 0, "right": 6}
_SOURCES = alt.Color("source:N", legend=None).scale(
    domain=[source.label for source in SOURCE_COLOURS], range=list(SOURCE_COLOURS.values())
)
_TOKEN_AXIS = alt.Axis(labelExpr="format(datum.value, '~s')", tickCount=4, title=None)


def show_growth(guide: Guide, number: int, pressure: float) -> None:
    """`pressure` is the share of the window at which a warning line is drawn."""
    bars = growth.build_bars(guide, number)
    calls = guide.ledger.lifetimes.threads[guide.run.call(number).thread]
    sizes, bill = st.columns([3, 1], gap="small")
    with sizes.container(gap=None):
        thinned = f" ({len(bars)} of {len(calls):,} drawn)" if len(bars) < len(calls) else ""
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            if _choose_measure(guide) == _COST:
                chart, title = _draw_costs(bars, number), "Cost of each call"
                st.caption(_write_legend(bars) + thinned)
            else:
                chart, title = _draw_sizes(bars, number, pressure), "Input tokens of each call"
                marks = " · ▼ risk, ✚ incident" if any(bar.harm for bar in bars) else ""
                st.caption(f"{title}{thinned}. Click a bar{marks}")
        _show_clickable(chart, f"sizes-{guide.run.id}-{number}", title)
    with bill.container(gap=None):
        st.caption(f"Billed so far: {format_compact(next(bar.billed for bar in bars if bar.call == number))} tokens")
        st.altair_chart(_draw_bill(bars, number), alt="Input tokens billed up to each call")


def _choose_measure(guide: Guide) -> str:
    """Open on the cost when the reader came for a finding about the cache."""
    cache = st.query_params.get("finding", "").startswith("cache")
    chosen = st.query_params.get("chart", _COST if cache else _TOKENS)
    if not any(count.costs for count in guide.ledger.counts):
        return _TOKENS
    bound = url_state.bind_widget("chart", _COST if chosen == _COST else _TOKENS)
    return str(st.pills("Chart", (_TOKENS, _COST), required=True, label_visibility="collapsed", size="small", **bound))


def show_lifetimes(guide: Guide, number: int) -> None:
    lanes = growth.build_lanes(guide, guide.run.call(number).thread)
    if not lanes:
        st.info("The log records none of this thread's input.")
        return
    names = {lane.at: lane.name for lane in lanes}
    st.caption(
        f"The {format_count(len(names), 'block')} that cost the most, and the calls that sent each. "
        "A bar turns thin where the block had stopped helping. Click one to read it."
    )
    frame = pd.DataFrame(
        {
            "block": lane.name,
            "at": lane.at,
            "call": number if lane.first <= number <= lane.last else lane.first,
            "source": lane.source.label,
            "start": lane.first - 0.5,
            "end": lane.last + 0.5,
            "calls": f"{lane.first} to {lane.last}",
            "tokens": lane.tokens,
            "state": "had stopped helping" if lane.wasted else "no finding",
        }
        for lane in lanes
    )
    bars = (
        alt.Chart(frame)
        .mark_bar(cursor="pointer")
        .encode(
            x=alt.X("start:Q")
            .scale(nice=False, zero=False)
            .axis(title="Call", orient="top", tickMinStep=1, format="d"),
            x2="end:Q",
            y=alt.Y("at:O").axis(title=None, labels=False),
            color=_SOURCES,
            size=alt.when(alt.datum.state == "no finding").then(alt.value(14)).otherwise(alt.value(5)),
            tooltip=["block:N", "source:N", alt.Tooltip("tokens:Q", format=","), "calls:N", "state:N"],
        )
        .add_params(alt.selection_point("pick", fields=["call", "at"]))
    )
    now = alt.Chart(pd.DataFrame({"start": [number]})).mark_rule(color=ACCENT, strokeDash=[3, 3]).encode(x="start:Q")
    # Blocks can share a name, so the rows are positions, and each name is drawn beside its row.
    labels = (
        alt.Chart(pd.DataFrame({"at": list(names), "block": list(names.values())}))
        .mark_text(align="right", dx=-8, limit=_LANE_LABEL, color="#808495")
        .encode(x=alt.value(0), y="at:O", text="block:N")
    )
    chart = (bars + labels + now).properties(height=_LANE_HEIGHT * len(names) + 60)
    _show_clickable(chart, f"carried-{guide.run.id}-{number}", "The calls that carried each block")


def _show_clickable(chart: Any, key: str, description: str) -> None:
    def follow() -> None:
        for point in st.session_state[key]["selection"]["pick"]:
            url_state.go(call=point["call"], at=point.get("at"), page=None, **({"view": None} if "at" in point else {}))

    st.altair_chart(chart, key=key, on_select=follow, alt=description)


def _draw_sizes(bars: Sequence[CallBar], number: int, pressure: float) -> Any:
    parts = pd.DataFrame(
        {"call": bar.call, "source": source.label, "order": order, "tokens": bar.count.by_source[source]}
        for bar in bars
        for order, source in enumerate(Source)
    )
    totals = pd.DataFrame(
        {"call": bar.call, "tokens": bar.count.input, "findings": bar.findings or "none", "harm": bar.harm}
        | {source.label: bar.count.by_source[source] for source in Source}
        for bar in bars
    )
    x = _encode_calls(bars)
    highest = max(bar.count.input for bar in bars)
    window = next(bar.count.window for bar in bars if bar.call == number)
    window = window if window and window <= _WINDOW_IN_VIEW * highest else None
    y = alt.Y("tokens:Q", axis=_TOKEN_AXIS).scale(domain=[0, _HEADROOM * max(highest, window or 1)], nice=False)
    used = [alt.Tooltip(f"{source.label}:Q", format=",") for source in Source if totals[source.label].any()]
    tooltip = [alt.Tooltip("tokens:Q", format=","), *used, alt.Tooltip("findings:N", title="new here")]
    markers = (
        alt.Chart(totals[totals["harm"].notna()])
        .mark_point(filled=True, size=55, opacity=1, color=ALERT, yOffset=-8)
        .encode(
            x=x,
            y=y,
            shape=alt.Shape("harm:N", legend=None).scale(
                domain=[Harm.RISK.value, Harm.INCIDENT.value], range=["triangle-down", "cross"]
            ),
        )
    )
    stacks = (
        alt.Chart(parts).mark_bar(width=alt.RelativeBandSize(0.85)).encode(x=x, y=y, color=_SOURCES, order="order:Q")
    )
    lines = _draw_window(window, pressure) if window else []
    return alt.layer(stacks, markers, *lines, _draw_bands(totals, x, number, tooltip)).properties(
        height=_HEIGHT, padding=_TIGHT
    )


def _draw_costs(bars: Sequence[CallBar], number: int) -> Any:
    parts = pd.DataFrame(
        {"call": bar.call, "part": name, "order": order, "cost": cost}
        for bar in bars
        for order, (name, cost) in enumerate(_itemise(bar).items())
    )
    totals = pd.DataFrame(
        {"call": bar.call, "cost": format_money(bar.count.cost)}
        | {name: format_money(cost) for name, cost in _itemise(bar).items()}
        for bar in bars
    )
    x, used = _encode_calls(bars), [f"{name}:N" for name in parts[parts["cost"] > 0]["part"].unique()]
    stacks = (
        alt.Chart(parts)
        .mark_bar(width=alt.RelativeBandSize(0.85))
        .encode(
            x=x,
            y=alt.Y("cost:Q").axis(title=None, format="$~f", tickCount=4),
            color=alt.Color("part:N", legend=None).scale(domain=list(COST_COLOURS), range=list(COST_COLOURS.values())),
            order="order:Q",
        )
    )
    bands = _draw_bands(totals, x, number, ["cost:N", *used])
    return alt.layer(stacks, bands).properties(height=_HEIGHT, padding=_TIGHT)


def _write_legend(bars: Sequence[CallBar]) -> str:
    used = {name for bar in bars for name, cost in _itemise(bar).items() if cost}
    keys = [f':color[■]{{foreground="{colour}"}} {name}' for name, colour in COST_COLOURS.items() if name in used]
    return " ".join(keys) or "No price is known"


def _itemise(bar: CallBar) -> dict[str, float]:
    return dict(zip(COST_COLOURS, astuple(bar.count.costs or Cost()), strict=True))


def _encode_calls(bars: Sequence[CallBar]) -> Any:
    calls = [bar.call for bar in bars]
    x = alt.X("call:O").scale(domain=calls, paddingInner=0)
    return x.axis(title=None, labelAngle=0, labelPadding=0, values=calls[:: -(-len(calls) // _LABELS)])


def _draw_bands(totals: pd.DataFrame, x: Any, number: int, tooltip: Sequence[Any]) -> Any:
    """Draw bands the height of the chart to take the click, so that a short bar is as easy to hit as a tall one."""
    return (
        alt.Chart(totals)
        .mark_bar(cursor="pointer", color=ACCENT, stroke=ACCENT, strokeWidth=1.5)
        .encode(
            x=x,
            fillOpacity=alt.when(alt.datum.call == number).then(alt.value(0.14)).otherwise(alt.value(0.001)),
            strokeOpacity=alt.when(alt.datum.call == number).then(alt.value(1)).otherwise(alt.value(0)),
            tooltip=["call:O", *tooltip],
        )
        .add_params(alt.selection_point("pick", fields=["call"]))
    )


def _draw_window(window: int, pressure: float) -> list[Any]:
    labels = [f"Window: {format_compact(window)}", f"{pressure:.0%} of it"]
    lines = alt.Chart(pd.DataFrame({"tokens": [window, window * pressure], "label": labels})).encode(y="tokens:Q")
    return [
        lines.mark_rule(color=ALERT, strokeDash=[4, 3]),
        lines.mark_text(align="left", dx=3, dy=8, color=ALERT).encode(x=alt.value(0), text="label:N"),
    ]


def _draw_bill(bars: Sequence[CallBar], number: int) -> Any:
    base = alt.Chart(pd.DataFrame({"call": bar.call, "billed": bar.billed} for bar in bars)).encode(
        x=alt.X("call:Q")
        .scale(nice=False, zero=False)
        .axis(title=None, tickMinStep=1, tickCount=4, format="d", labelPadding=0, grid=False),
        y=alt.Y("billed:Q", axis=_TOKEN_AXIS),
        tooltip=["call:Q", alt.Tooltip("billed:Q", format=",")],
    )
    here = base.mark_point(filled=True, size=60, opacity=1, color=ACCENT).transform_filter(alt.datum.call == number)
    return (base.mark_area(color=ACCENT, opacity=0.15, line={"color": ACCENT}) + here).properties(
        height=_HEIGHT, padding=_TIGHT
    )
