"""The tabs under the sentences. Only the open one does any work."""

from __future__ import annotations

from collections.abc import Sequence
from uuid import uuid4

import pandas as pd
import streamlit as st

from bloatscope.cohorts import chart_data, quality, tables
from bloatscope.cohorts.comparison import FALSE_ALARMS
from bloatscope.cohorts.measures import MEASURES, Measure, is_yes_or_no
from bloatscope.text.wording import compact, counted, shortened
from bloatscope.ui import url_state
from bloatscope.ui.cohorts import charts, marking
from bloatscope.ui.cohorts.exhibit import exhibit
from bloatscope.ui.cohorts.state import CohortState
from bloatscope.ui.slides import csv_button
from bloatscope.ui.text import plain
from ingest.errors import Refusal

_NAMED_TOOLS, _MOST_ROWS = 12, 500
_SCROLL = "document.querySelector('.st-key-views').scrollIntoView({behavior: 'smooth'});"


def views(study: CohortState) -> None:
    names = [name for name in _VIEWS if name != marking.VIEW or len(marking.markable(study.cohort))]
    view = next((name for name in names if name == st.query_params.get("view")), names[0])
    tabs = st.container(key="views").tabs(names, **url_state.bound("view", view, resets=("mark",)))
    with tabs[names.index(view)]:
        _VIEWS[view](study)
    if st.session_state.pop("scroll-to-views", False):
        # The browser runs a script only if it differs from the last.
        st.html(f"<script>{_SCROLL} // {uuid4()}</script>", unsafe_allow_javascript=True)


def show_view(view: str, measure: str | None = None) -> None:
    """On a laptop the tabs lie below the fold, where a change would go unseen."""
    url_state.go(view=view, measure=measure, mark=None, page=None)
    st.session_state["scroll-to-views"] = True


def _overview(study: CohortState) -> None:
    if outcomes := study.picture(chart_data.outcomes):
        exhibit(study, "outcomes", outcomes, charts.outcomes)
    if composition := study.picture(chart_data.composition):
        exhibit(study, "composition", composition, charts.composition)


def _growth(study: CohortState) -> None:
    if growth := study.picture(chart_data.growth):
        exhibit(study, "growth", growth, charts.growth)


def _measure_menu(study: CohortState, measures: Sequence[Measure], usual: str) -> Measure:
    names = [measure.name for measure in measures]
    preferred = (st.query_params.get("measure"), *(one.measure.name for one in study.leading), usual, *names)
    chosen = next(name for name in preferred if name in names)
    state = url_state.bound("measure", chosen, resets=("mark",))
    st.selectbox("Measure", names, format_func=lambda name: MEASURES[name].title, width=320, **state)
    return MEASURES[str(chosen)]


def _distributions(study: CohortState) -> None:
    measures = [measure for measure in chart_data.measured(study.drawn) if not is_yes_or_no(measure)]
    measure = _measure_menu(study, measures, "peak_tokens")
    if distribution := study.picture(chart_data.distribution, measure):
        exhibit(study, "distribution", distribution, charts.distribution, measure.unit)


def _findings(study: CohortState) -> None:
    if findings := study.picture(chart_data.findings):
        exhibit(study, "findings", findings, charts.findings)
    else:
        st.info("None of these runs has a finding.")


def _by_size(study: CohortState) -> None:
    unknown = study.drawn.runs["window_share"].isna()
    scale = next((name for name in quality.SCALES if name == st.query_params.get("scale")), None)
    scale = scale or quality.usual_scale(study.drawn)
    state = url_state.bound("scale", scale, resets=("mark",))
    st.segmented_control("Measured as", quality.SCALES, format_func=quality.SCALES.__getitem__, required=True, **state)
    if scale == "window" and unknown.any():
        st.caption(f"Left out: {counted(int(unknown.sum()), 'run')} whose model's window is unknown.")
    if success := study.picture(quality.success, scale):
        exhibit(study, "success", success, charts.by_size, quality.SCALES[scale])
    elif study.drawn.runs["success"].isna().all():
        st.info("Success by size needs runs with an outcome.")
    schema = st.query_params.get("schema", "")
    try:
        if compliance := study.picture(quality.compliance, scale, schema):
            exhibit(study, "compliance", compliance, charts.by_size, quality.SCALES[scale])
        elif schema:
            st.info("None of these runs has a reply in text to check.")
        else:
            st.info("None of these requests sent an output schema. Give one to see how often replies keep to it.")
    except Refusal as refusal:
        st.error(plain(str(refusal)))
    with st.expander("Check replies against your own JSON schema", expanded=bool(schema)):
        st.text_area("JSON schema", placeholder='{"required": ["answer"]}', **url_state.bound("schema", schema))


def _trends(study: CohortState) -> None:
    measure = _measure_menu(study, chart_data.measured(study.drawn), "peak_tokens")
    if trend := study.picture(chart_data.trend, measure):
        exhibit(study, "trend", trend, charts.trend, measure.unit)
    else:
        st.info("These runs have no timestamps. A request log takes a `timestamp` on each record.")


def _tools(study: CohortState) -> None:
    picture = study.picture(chart_data.tools)
    if picture is None:
        st.info("These runs offer and call no tools. If the log leaves the schemas out, load it again with them.")
        return
    tools = picture.marks
    if len(idle := tools[(tools["called_in"] == 0) & (tools["offered_in"] > 0)]):
        names = ", ".join(shortened(name, 40) for name in idle["tool"].head(_NAMED_TOOLS))
        offered, cost = counted(int((tools["offered_in"] > 0).sum()), "tool"), compact(idle["schema_tokens"].sum())
        were = "was" if len(idle) == 1 else "were"
        st.markdown(
            f"**{len(idle):,} of the {offered} on offer {were} never called, yet cost {cost} tokens:** "
            + plain(names + (", …" if len(idle) > _NAMED_TOOLS else "."))
        )
    exhibit(study, "tools", picture, charts.tools)
    titles = {
        "offered_in": "Runs that offered it",
        "called_in": "Runs that called it",
        "calls": "Calls",
        "errors": "Errors",
        "schema_tokens": "Schema tokens paid",
        "result_tokens": "Result tokens paid",
    }
    columns = {name: st.column_config.NumberColumn(title, format="localized") for name, title in titles.items()}
    st.dataframe(tools[["tool", *titles]].head(_MOST_ROWS), hide_index=True, column_config={"tool": "Tool", **columns})
    if len(tools) > _MOST_ROWS:
        st.caption(f"The {_MOST_ROWS} costliest of {len(tools):,} tools. The chart's CSV has them all.")


def _all_measures(study: CohortState) -> None:
    if not study.differences:
        st.info("This table needs two groups.")
        return
    st.caption(
        "Totals for a run stand beside measures per call, since failed runs are often just longer. Ranges are wide "
        f"enough that groups which are really alike differ in anything here at most {FALSE_ALARMS:.0%} of the time."
    )
    columns, rows = tables.differences_table(study.cohort, study.differences)
    table = pd.DataFrame(rows, columns=columns)
    differs = table["Verdict"].eq("Differs").map({True: "font-weight: bold", False: ""})
    st.dataframe(table.style.apply(lambda _: differs), hide_index=True, height="content")
    with st.container(horizontal=True, gap="medium"):
        csv_button("This table", "comparison.csv", lambda: tables.differences_csv(study.differences))
        csv_button("Every run's measures", "runs.csv", lambda: tables.runs_csv(study.cohort.runs))


_VIEWS = {
    "Overview": _overview,
    "Growth": _growth,
    "Distributions": _distributions,
    "Findings": _findings,
    "As the window fills": _by_size,
    "Trends": _trends,
    "Tools": _tools,
    "All measures": _all_measures,
    marking.VIEW: marking.marking,
}
