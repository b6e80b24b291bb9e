"""Shows a chart with its exports, beside the runs of the mark that was picked."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import pandas as pd
import streamlit as st

from bloatscope.cohorts import sentences, tables
from bloatscope.cohorts.chart_data import ChartData
from bloatscope.cohorts.comparison import Difference
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import format_count, shorten
from bloatscope.ui import links, url_state
from bloatscope.ui.cohorts.charts import PICK, Chart, highlight
from bloatscope.ui.cohorts.menus import PAGES, name_condition
from bloatscope.ui.cohorts.state import CohortState
from bloatscope.ui.pager import paginate
from bloatscope.ui.slides import show_csv_button, show_export_buttons
from bloatscope.ui.text import escape_markdown

_PAGE_RUNS = 6
# More than any chart draws. Only a table of tools can be longer.
_MOST_MARKS = 500
_OUTCOME_ICONS = {"success": ":material/check_circle:", "failure": ":material/cancel:"}
_OUTCOME_WORDS = {"success": "succeeded", "failure": "failed"}


def show_chart(
    state: CohortState, name: str, data: ChartData, draw: Callable[..., Chart], *arguments: Any, place: int = 0
) -> None:
    """`place` counts the charts above it in its tab, since each list of runs has its own page in the URL."""
    chart = _draw(data, draw, tuple(state.drawn.labels), *arguments)
    in_url = st.query_params.get("mark", "")
    picked = in_url if in_url in set(data.marks["mark"].head(_MOST_MARKS)) else ""
    headline = sentences.pick_headline(state.differences, data.measures)
    left, right = st.columns([5, 2], gap="medium")
    with left.container(gap="xsmall"):
        st.subheader(escape_markdown(data.title), anchor=False)
        if headline and headline not in state.opening:
            st.markdown(escape_markdown(sentences.describe_difference(headline)))
        st.caption(f"{data.note}.")
        key = f"chart-{name}"
        described = f"{data.title}. {data.note}."
        st.altair_chart(highlight(chart, picked), key=key, on_select=lambda: _pick_mark(key), alt=described)
        heading, *notes = _write_slide_text(state, data, headline)
        show_export_buttons(highlight(chart), data.title, notes, lambda: tables.export_frame(data.tabulate()), heading)
    with right.container(gap="xsmall", key=f"runs-{name}"):
        _show_runs(name, data, picked, PAGES[place])


@lru_cache(maxsize=32)
def _draw(data: ChartData, draw: Callable[..., Chart], *arguments: Any) -> Chart:
    return draw(data.marks, *arguments)


def _pick_mark(key: str) -> None:
    """Put the clicked mark in the URL. A click beside the marks picks none."""
    points = st.session_state[key]["selection"].get(PICK)
    _open_mark(points[0]["mark"] if points else None)


def _open_mark(mark: str | None) -> None:
    url_state.go(mark=mark, **dict.fromkeys(PAGES))


def _write_slide_text(state: CohortState, data: ChartData, headline: Difference | None) -> list[str]:
    """Write what was found and the cautions, since a slide travels without the page."""
    cohort = state.drawn
    only = "; ".join(name_condition(cohort.population, text) for text in cohort.selection.where)
    about = [f"{data.note}.", f"{format_count(len(cohort.runs), 'run')}{f' ({only})' if only else ''}."]
    # A chart of costs names the runs without a price in its own note.
    cautions = [
        " ".join([*about, *sentences.write_notes(cohort, costs=False)]),
        *(one.sentence for one in state.imbalances[:1]),
    ]
    if cohort.held_equal and headline and not data.is_adjusted:
        cautions.insert(0, f"The chart shows all runs as they are, without holding {cohort.held_equal} equal.")
    if headline is None:
        return [data.title, *cautions]
    if not sentences.is_clear(headline):
        return [data.title, f"{headline.measure.title}: {sentences.describe_difference(headline)}", *cautions]
    found = f"{headline.measure.title}: {sentences.state_evidence(headline)}."
    if headline.verdict is not Verdict.DIFFERS:
        found += " These runs are too few to rule out chance."
    return [sentences.state_claim(headline), found, *cautions, sentences.ASSOCIATION]


def _show_runs(name: str, data: ChartData, picked: str, parameter: str) -> None:
    marks = list(data.marks["mark"].head(_MOST_MARKS))
    if not marks:
        return
    bound = url_state.bind_widget(f"mark-{name}", picked or data.opening, write=_open_mark)
    chosen = st.selectbox("Click the chart to see its runs", marks, **bound)
    runs = data.runs_of(data.marks.iloc[marks.index(chosen)])
    st.caption(f"{format_count(len(runs), 'run')}. The figure is {escape_markdown(data.figure)}.")
    with paginate(len(runs), _PAGE_RUNS, parameter=parameter) as page:
        for _, run in runs.iloc[page].iterrows():
            show_run_link(run, data.unit.text(run["figure"]))
    show_csv_button("These runs", f"{name}-runs.csv", lambda: tables.export_runs(runs))


def show_run_link(run: pd.Series, figure: str, room: int = 22) -> None:
    outcome = _OUTCOME_WORDS.get(run["outcome"], "no outcome")
    st.page_link(
        links.locate_page("inspector"),
        label=f"{escape_markdown(shorten(run['name'], room))} :gray[· {escape_markdown(figure)} · {outcome}]",
        icon=_OUTCOME_ICONS.get(run["outcome"], ":material/radio_button_unchecked:"),
        query_params=links.build_inspector_query(run["run_id"], int(run["call"])),
        width="stretch",
    )
