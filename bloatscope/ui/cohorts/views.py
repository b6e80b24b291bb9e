"""Shows the tabs under the sentences. Only the open one does any work."""

from __future__ import annotations

from collections.abc import Sequence
from uuid import uuid4

import pandas as pd
import streamlit as st

from bloatscope.cohorts import chart_data, quality, tables
from bloatscope.cohorts.comparison import FALSE_ALARMS
from bloatscope.cohorts.measures import MEASURES, Measure, is_yes_or_no
from bloatscope.text.wording import format_compact, format_count, shorten
from bloatscope.ui import url_state
from bloatscope.ui.cohorts import charts, marking
from bloatscope.ui.cohorts.exhibit import show_chart
from bloatscope.ui.cohorts.menus import DEPENDENT
from bloatscope.ui.cohorts.state import CohortState
from bloatscope.ui.scan import show_cohort_scan
from bloatscope.ui.slides import show_csv_button
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal

_NAMED_TOOLS, _MOST_ROWS = 12, 500
_SCROLL = "document.querySelector('.st-key-views').scrollIntoView({behavior: 'smooth'});"


def show_tabs(state: CohortState) -> None:
    names = [name for name in _VIEWS if name != marking.VIEW or len(marking.find_markable(state.cohort))]
    view = url_state.read_choice("view", names)
    tabs = st.container(key="views").tabs(names, **url_state.bind_widget("view", view, resets=DEPENDENT))
    with tabs[names.index(view)]:
        _VIEWS[view](state)
    if st.session_state.pop("scroll-to-views", False):
        # The browser runs a script only if it differs from the last.
        st.html(f"<script>{_SCROLL} // {uuid4()}</script>", unsafe_allow_javascript=True)


def open_tab(view: str, measure: str | None = None) -> None:
    """Open a tab and scroll to it, since on a laptop the tabs lie below the fold."""
    url_state.go(view=view, measure=measure, **dict.fromkeys(DEPENDENT))
    st.session_state["scroll-to-views"] = True


def _show_overview(state: CohortState) -> None:
    if outcomes := state.chart(chart_data.chart_outcomes):
        show_chart(state, "outcomes", outcomes, charts.draw_outcomes)
    if composition := state.chart(chart_data.chart_composition):
        show_chart(state, "composition", composition, charts.draw_composition, place=1)


def _show_growth(state: CohortState) -> None:
    if growth := state.chart(chart_data.chart_growth):
        show_chart(state, "growth", growth, charts.draw_growth)


def _choose_measure(state: CohortState, measures: Sequence[Measure], usual: str) -> Measure:
    names = [measure.name for measure in measures]
    preferred = (st.query_params.get("measure"), *(one.measure.name for one in state.opening), usual, *names)
    chosen = next(name for name in preferred if name in names)
    bound = url_state.bind_widget("measure", chosen, resets=DEPENDENT)
    st.selectbox("Measure", names, format_func=lambda name: MEASURES[name].title, width=320, **bound)
    return MEASURES[str(chosen)]


def _show_distributions(state: CohortState) -> None:
    measures = [measure for measure in chart_data.list_measures(state.drawn) if not is_yes_or_no(measure)]
    measures += {one.measure for one in state.differences if one.effect.summary == "ratio"}
    measure = _choose_measure(state, measures, "peak_tokens")
    about = [one for one in state.differences if one.measure == measure]
    # Among several groups, the first has another figure for each group that it is set against.
    stated = about[0] if about and len(state.cohort.groups) == 2 else None
    if measure.name == "cost_per_success":
        figures, draw = chart_data.chart_cost_per_success, charts.draw_bars
    else:
        figures, draw = chart_data.chart_distribution, charts.draw_distribution
    if data := state.chart(figures, measure, stated):
        show_chart(state, "distribution", data, draw, measure)


def _show_findings(state: CohortState) -> None:
    if findings := state.chart(chart_data.chart_findings, st.query_params.get("measure", "")):
        show_chart(state, "findings", findings, charts.draw_findings)
    else:
        st.info("None of these runs has a finding.")


def _show_by_size(state: CohortState) -> None:
    unknown = state.drawn.runs["window_share"].isna()
    scale = url_state.read_choice("scale", quality.SCALES, quality.choose_scale(state.drawn))
    bound = url_state.bind_widget("scale", scale, resets=DEPENDENT)
    st.segmented_control("Measured as", quality.SCALES, format_func=quality.SCALES.__getitem__, required=True, **bound)
    if scale == "window" and unknown.any():
        st.caption(f"Left out: {format_count(int(unknown.sum()), 'run')} whose model's window is unknown.")
    if success := state.chart(quality.chart_success, scale):
        show_chart(state, "success", success, charts.draw_by_size, quality.SCALES[scale], "Share of runs that succeed")
    elif state.drawn.runs["success"].isna().all():
        st.info("Success by size needs runs with an outcome.")
    schema = st.query_params.get("schema", "")
    try:
        if compliance := state.chart(quality.chart_compliance, scale, schema):
            axes = quality.SCALES[scale], "Share of replies that fit"
            show_chart(state, "compliance", compliance, charts.draw_by_size, *axes, place=1)
        elif schema:
            st.info("None of these runs has a reply in text to check.")
        else:
            st.info("None of these requests sent an output schema. Give one to see how often replies keep to it.")
    except Refusal as refusal:
        st.error(escape_markdown(str(refusal)))
    with st.expander("Check replies against your own JSON schema", expanded=bool(schema)):
        st.text_area("JSON schema", placeholder='{"required": ["answer"]}', **url_state.bind_widget("schema", schema))


def _show_trends(state: CohortState) -> None:
    measure = _choose_measure(state, chart_data.list_measures(state.drawn), "peak_tokens")
    if trend := state.chart(chart_data.chart_trend, measure):
        show_chart(state, "trend", trend, charts.draw_trend, measure)
    else:
        st.info("These runs have no timestamps. A request log takes a `timestamp` on each record.")


def _show_tools(state: CohortState) -> None:
    data = state.chart(chart_data.chart_tools)
    if data is None or data.table is None:
        st.info("These runs offer and call no tools. If the log leaves the schemas out, load it again with them.")
        return
    tools = data.table
    if len(idle := tools[(tools["called_in"] == 0) & (tools["offered_in"] > 0)]):
        names = ", ".join(shorten(name, 40) for name in idle["tool"].head(_NAMED_TOOLS))
        offered, cost = (
            format_count(int((tools["offered_in"] > 0).sum()), "tool"),
            format_compact(idle["schema_tokens"].sum()),
        )
        were = "was" if len(idle) == 1 else "were"
        st.markdown(
            f"**{len(idle):,} of the {offered} on offer {were} never called, yet cost {cost} tokens:** "
            + escape_markdown(names + (", …" if len(idle) > _NAMED_TOOLS else "."))
        )
    table = data.tabulate().head(_MOST_ROWS)
    numbers = dict.fromkeys(table.columns[1:], st.column_config.NumberColumn(format="localized"))
    st.dataframe(table, hide_index=True, column_config=numbers)
    if len(tools) > _MOST_ROWS:
        st.caption(f"The {_MOST_ROWS} costliest of {len(tools):,} tools. The chart's CSV has them all.")
    show_chart(state, "tools", data, charts.draw_tools)


def _show_all_measures(state: CohortState) -> None:
    if not state.differences:
        st.info("This table needs two groups.")
        return
    st.caption(
        "Totals for a run stand beside measures per call, since failed runs are often just longer. Ranges are wide "
        f"enough that groups which are really alike differ in anything here at most {FALSE_ALARMS:.0%} of the time."
    )
    columns, rows = tables.tabulate_differences(state.cohort, state.differences)
    # Unlike a grid, a table wraps its cells, so none is cut off.
    cells = [
        [f"**{escape_markdown(cell)}**" if row[-1] == "Differs" else escape_markdown(cell) for cell in row]
        for row in rows
    ]
    st.table(pd.DataFrame(cells, columns=list(map(escape_markdown, columns))), border="horizontal", hide_index=True)
    with st.container(horizontal=True, gap="medium"):
        show_csv_button("This table", "comparison.csv", lambda: tables.export_differences(state.differences))
        show_csv_button("Every run's measures", "runs.csv", lambda: tables.export_runs(state.cohort.runs))


def _show_scan(state: CohortState) -> None:
    show_cohort_scan(state.drawn.population.store, list(state.drawn.runs["run_id"]))


_VIEWS = {
    "Overview": _show_overview,
    "Tools": _show_tools,
    "Growth": _show_growth,
    "Distributions": _show_distributions,
    "Findings": _show_findings,
    "As the window fills": _show_by_size,
    "Trends": _show_trends,
    "All measures": _show_all_measures,
    "Scan with a model": _show_scan,
    marking.VIEW: marking.show_marking,
}
