"""Draws a cohort's charts. A click on any mark selects it by its name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from bloatscope.cohorts.grouping import HANDFUL
from bloatscope.cohorts.measures import Measure, Unit
from bloatscope.text.wording import format_count, shorten
from bloatscope.tokens.sources import Source
from bloatscope.views.palette import ALERT, GROUP_COLOURS, NEUTRAL, SOURCE_COLOURS, SUCCESS

Chart = Any
PICK = "pick"
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right", "triangle-left")
_LEGEND_COLUMNS = 3
_LEGEND: dict[str, Any] = {"orient": "top", "title": None, "labelLimit": 260, "symbolOpacity": 1}
_NAMES = alt.Axis(title=None, labelLimit=260, ticks=False, domain=False, labelOverlap=False)
_BY_RUNS = alt.Size("runs:Q", scale=alt.Scale(range=[40, 260]), legend=None)
_SHARE = alt.X("share:Q", title="Share of runs", axis=alt.Axis(format="%", tickCount=5), scale=alt.Scale(domain=[0, 1]))
_FRAME, _PLOT = 100, 360
_MOST_TOOLS = 12


def _make_clickable(chart: Chart, unit: Unit = Unit.TOKENS, **titles: str) -> Chart:
    """Let a click pick a mark, and give it a tooltip that shows these fields under these titles."""
    formats = {"share": Unit.SHARE.value, "runs": Unit.TOKENS.value}
    tips = [alt.Tooltip(f"{key}:Q", title=title, format=formats.get(key, unit.value)) for key, title in titles.items()]
    pick = alt.selection_point(PICK, fields=["mark"], toggle=False)
    dimmed = alt.condition("!picked || datum.mark === picked", alt.value(1), alt.value(0.4))
    return chart.encode(tooltip=[alt.Tooltip("mark:N", title="Runs in"), *tips], opacity=dimmed).add_params(pick)


def highlight(chart: Chart, mark: str = "") -> Chart:
    """Make a chart ready to show, with the mark that the URL names standing out."""
    return chart.add_params(alt.param("picked", value=mark))


def _fit_height(plot: int, groups: Sequence[str]) -> int:
    """Add room for a legend of several rows, which would otherwise eat into the plot."""
    return plot + 24 * ((len(groups) - 1) // _LEGEND_COLUMNS)


def _encode_groups(marks: pd.DataFrame, groups: Sequence[str], *, legend: bool = True) -> dict[str, Any]:
    """Give each group a colour, and a shape for those who cannot tell the colours apart."""
    present = list(marks["group"].unique())
    names = list(groups) if set(present) <= set(groups) else present
    listed = [name for name in names if name in present]
    shown = alt.Legend(**_LEGEND, columns=_LEGEND_COLUMNS, values=listed) if legend and len(names) > 1 else None
    return {
        "color": alt.Color("group:N", scale=alt.Scale(domain=names, range=GROUP_COLOURS[: len(names)]), legend=shown),
        "shape": alt.Shape("group:N", scale=alt.Scale(domain=names, range=_SHAPES[: len(names)]), legend=shown),
    }


def _stack_bars(marks: pd.DataFrame, rows: Sequence[str], x: alt.X, part: str, colours: dict[str, str]) -> Chart:
    colours = {name: colour for name, colour in colours.items() if name in set(marks[part])}
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return (
        alt.Chart(marks.assign(order=marks[part].map(list(colours).index)))
        .mark_bar(cursor="pointer", stroke="white", strokeWidth=0.6)
        .encode(
            x=x,
            y=alt.Y("group:N", scale=alt.Scale(domain=list(rows), paddingInner=0.3), axis=_NAMES),
            color=alt.Color(f"{part}:N", scale=scale, legend=alt.Legend(**_LEGEND, columns=6, symbolStrokeWidth=0)),
            order="order:Q",
        )
    )


def _label_rows(rows: pd.DataFrame, x: str) -> Chart:
    text = alt.Chart(rows).mark_text(align="left", dx=6, color=NEUTRAL, fontWeight=600, fontSize=12)
    return text.encode(x=f"{x}:Q", y="group:N", text="label:N")


def draw_outcomes(marks: pd.DataFrame, groups: Sequence[str]) -> Chart:
    won = marks["runs"].where(marks["outcome"] == "success", 0).groupby(marks["group"]).sum()
    of = marks.groupby("group")["of"].first()
    best_first = list((won / of).sort_values(ascending=False, kind="stable").index)
    bars = _stack_bars(marks, best_first, _SHARE, "result", {"Succeeded": SUCCESS, "Failed": ALERT})
    labels = pd.DataFrame(
        {"group": of.index, "end": 1, "label": [f"{w / n:.0%} of {n:,}" for w, n in zip(won, of, strict=True)]}
    )
    bars = _make_clickable(bars, share="Share", runs="Runs")
    return (bars + _label_rows(labels, "end")).properties(height=_FRAME + 36 * len(of))


def draw_composition(marks: pd.DataFrame, groups: Sequence[str]) -> Chart:
    x = alt.X("tokens:Q", title="Input tokens per call", axis=alt.Axis(format=",.0f", tickCount=6))
    bars = _stack_bars(marks, groups, x, "source", {source.label: SOURCE_COLOURS[source] for source in Source})
    totals = marks.groupby("group", as_index=False)["tokens"].sum()
    labels = _label_rows(totals.assign(label=totals["tokens"].map(Unit.TOKENS.text)), "tokens")
    return (_make_clickable(bars, tokens="Tokens per call") + labels).properties(height=_FRAME + 40 * len(groups))


def draw_bars(marks: pd.DataFrame, groups: Sequence[str], measure: Measure) -> Chart:
    x = alt.X("value:Q", title=measure.heading, axis=alt.Axis(format=measure.unit.value, tickCount=6))
    y = alt.Y("group:N", scale=alt.Scale(domain=list(marks["group"]), paddingInner=0.3), axis=_NAMES)
    colour = _encode_groups(marks, groups, legend=False)["color"]
    bars = _make_clickable(alt.Chart(marks).mark_bar(cursor="pointer").encode(x=x, y=y, color=colour))
    labels = _label_rows(marks.assign(label=marks["value"].map(measure.unit.text)), "value")
    return (bars + labels).properties(height=_FRAME + 40 * len(marks))


def draw_tools(marks: pd.DataFrame, _: Sequence[str]) -> Chart:
    top = marks[marks["tool"].isin(marks["tool"].unique()[:_MOST_TOOLS])]
    top = top.assign(group=top["tool"].where(top["called_in"] > 0, "(never called) " + top["tool"]))
    colours = {"Schema": SOURCE_COLOURS[Source.TOOLS], "Results": SOURCE_COLOURS[Source.TOOL_RESULT]}
    x = alt.X("tokens:Q", title="Input tokens paid", axis=alt.Axis(format="~s", tickCount=6))
    rows = list(top["group"].unique())
    bars = _make_clickable(_stack_bars(top, rows, x, "part", colours), tokens="Tokens", runs="Runs")
    return bars.properties(height=_FRAME + 26 * len(rows))


def draw_growth(marks: pd.DataFrame, groups: Sequence[str]) -> Chart:
    group = _encode_groups(marks, groups)
    x = alt.X("call:Q", title="Call", axis=alt.Axis(tickMinStep=1, format="d"), scale=alt.Scale(zero=False, nice=False))
    base = alt.Chart(marks).encode(x=x, color=group["color"])
    y = alt.Y("median:Q", title="Input tokens", axis=alt.Axis(format=",.0f"))
    band = base.mark_area(opacity=0.16 if len(groups) <= 3 else 0.07).encode(y="low:Q", y2="high:Q")
    points = base.mark_point(filled=True, size=80, cursor="pointer").encode(y=y, shape=group["shape"])
    points = _make_clickable(points, median="Median", low="Lower quarter", high="Upper quarter", runs="Runs")
    return (band + base.mark_line().encode(y=y) + points).properties(height=_fit_height(_PLOT, groups))


def draw_distribution(marks: pd.DataFrame, groups: Sequence[str], measure: Measure) -> Chart:
    """Draw a histogram for each group, one above the other on the same scale."""
    share, floor = marks["runs"] / marks["of"], len(groups) - 1 - marks["code"]
    bars = marks.assign(share=share, floor=floor, top=floor + (0.72 * share / share.max()).clip(lower=0.04))
    rows = bars.drop_duplicates("code")
    unit, sizes = measure.unit, rows["of"].map(lambda runs: format_count(runs, "run"))
    label = rows["group"] + " (" + sizes + "): " + rows["summary"] + " " + rows["centre"].map(unit.text) + rows["held"]
    rows = rows.assign(label=label, top=rows["floor"] + 0.78, heading=rows["floor"] + 0.88)
    ends = [bars["start"].min(), bars["end"].max()]
    x_scale = alt.Scale(type="log" if bars["widening"].any() else "linear", domain=ends, nice=False)
    ticks = sorted({*bars["start"], *bars["end"]}) if bars["widening"].any() else alt.Undefined
    x_axis = alt.Axis(
        format=unit.value, title=measure.heading, grid=False, values=ticks, labelOverlap="greedy", labelSeparation=12
    )
    y = alt.Y("floor:Q", axis=None, scale=alt.Scale(domain=[0, len(groups)]))
    colour = _encode_groups(marks, groups, legend=False)["color"]
    columns = alt.Chart(bars).mark_rect(cursor="pointer", stroke="white", strokeWidth=0.6)
    columns = columns.encode(x=alt.X("start:Q", scale=x_scale, axis=x_axis), x2="end:Q", y=y, y2="top:Q", color=colour)
    medians = alt.Chart(rows).mark_rule(color=NEUTRAL, strokeWidth=2, strokeDash=[4, 2], tooltip=False)
    names = alt.Chart(rows).mark_text(align="left", fontWeight=600, fontSize=13, color=NEUTRAL)
    return alt.layer(
        _make_clickable(columns, runs="Runs", share="Share of the group"),
        medians.encode(x="centre:Q", y=y, y2="top:Q"),
        names.encode(x=alt.value(0), y="heading:Q", text="label:N"),
    ).properties(height=max(_PLOT, 90 * len(groups)))


def draw_findings(marks: pd.DataFrame, groups: Sequence[str]) -> Chart:
    kinds = list(marks["finding"].unique())
    label = marks["share"].map(Unit.SHARE.text) + "  " + marks["group"].map(lambda name: shorten(name, 24))
    base = alt.Chart(marks.assign(label=label)).encode(
        x=_SHARE,
        y=alt.Y("finding:N", scale=alt.Scale(domain=kinds, paddingInner=0.25), axis=_NAMES),
        yOffset=alt.YOffset("group:N", scale=alt.Scale(domain=list(groups), paddingInner=0.1)),
    )
    bars = base.mark_bar(cursor="pointer").encode(color=_encode_groups(marks, groups, legend=False)["color"])
    labels = base.mark_text(align="left", baseline="middle", dx=4, fontSize=11, color=NEUTRAL).encode(text="label:N")
    bars = _make_clickable(bars, share="Share of runs", runs="Runs")
    return (bars + labels).properties(height=_FRAME * 3 // 4 + len(kinds) * (8 + 19 * len(groups)))


def draw_by_size(marks: pd.DataFrame, groups: Sequence[str], scale: str, share: str) -> Chart:
    group = _encode_groups(marks, groups)
    bands = alt.Scale(domain=list(marks["band"].cat.categories))
    # A line through points of one or two runs would draw chance as a trend.
    base = alt.Chart(marks.assign(joined=marks["share"].where(marks["runs"] >= HANDFUL))).encode(
        x=alt.X("band:N", scale=bands, title=scale, axis=alt.Axis(labelAngle=-30)),
        xOffset=alt.XOffset("group:N", scale=alt.Scale(type="point", padding=2)),
        color=group["color"],
    )
    y = alt.Y(
        "share:Q", title=share, axis=alt.Axis(format="%", tickCount=5), scale=alt.Scale(domain=[0, 1.06], nice=False)
    )
    points = base.mark_point(filled=True, cursor="pointer").encode(y=y, shape=group["shape"], size=_BY_RUNS)
    return alt.layer(
        base.mark_rule(opacity=0.4, strokeWidth=2).encode(y="low:Q", y2="high:Q"),
        base.mark_line(opacity=0.6).encode(y="joined:Q"),
        _make_clickable(points, share="Share", runs="Runs"),
    ).properties(height=_fit_height(_PLOT + 40, groups))


def draw_trend(marks: pd.DataFrame, groups: Sequence[str], measure: Measure) -> Chart:
    unit, group = measure.unit, _encode_groups(marks, groups)
    periods = list(marks.sort_values("start")["start"].unique())
    hourly = any(period.hour for period in periods)
    axis = alt.Axis(format="%e %b %H:%M" if hourly else "%e %b %Y", values=[f"{at.isoformat()}Z" for at in periods])
    base = alt.Chart(marks.assign(start=marks["start"].dt.tz_localize("UTC"))).encode(
        x=alt.X("start:T", title="Start of the run (UTC)", scale=alt.Scale(type="utc", padding=20), axis=axis),
        y=alt.Y("value:Q", title=measure.heading, axis=alt.Axis(format=unit.value)),
        color=group["color"],
    )
    points = base.mark_point(filled=True, cursor="pointer").encode(shape=group["shape"], size=_BY_RUNS)
    points = _make_clickable(points, unit, value="Value", runs="Runs")
    return (base.mark_line() + points).properties(height=_fit_height(_PLOT, groups))
