"""Charts what a thread carried, and for how long."""

from __future__ import annotations

import altair as alt
import pandas as pd
import streamlit as st

from bloatscope.text.wording import format_count
from bloatscope.ui.inspector.place import go_to_block
from bloatscope.views.inspector import growth
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.palette import ACCENT, SOURCE_COLOURS

_LANE_HEIGHT = 19
_LANE_LABEL = 300
_SOURCES = alt.Color("source:N", legend=None).scale(
    domain=[source.label for source in SOURCE_COLOURS], range=list(SOURCE_COLOURS.values())
)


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
    key = f"carried-{guide.run.id}-{number}"

    def follow() -> None:
        for point in st.session_state[key]["selection"]["pick"]:
            go_to_block(guide, point["at"], point["call"])

    st.altair_chart(chart, key=key, on_select=follow, alt="The calls that carried each block")
