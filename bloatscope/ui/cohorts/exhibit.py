"""A chart with its exports, beside the runs of the mark that was picked."""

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
from bloatscope.text.wording import counted, shortened
from bloatscope.ui import links, url_state
from bloatscope.ui.cohorts.charts import PICK, Chart, highlighted
from bloatscope.ui.cohorts.menus import condition_name
from bloatscope.ui.cohorts.state import CohortState
from bloatscope.ui.pager import paginate
from bloatscope.ui.slides import csv_button, export_buttons
from bloatscope.ui.text import plain

_PAGE_RUNS = 6
# More than any chart draws. Only a table of tools can be longer.
_MOST_MARKS = 500
_OUTCOME_ICONS = {"success": ":material/check_circle:", "failure": ":material/cancel:"}
_OUTCOME_WORDS = {"success": "succeeded", "failure": "failed"}
_BOOKKEEPING = ["mark", "code", "bin", "column", "widening", "varying", "failing", "bulk"]


def exhibit(study: CohortState, name: str, picture: ChartData, draw: Callable[..., Chart], *arguments: Any) -> None:
    chart = _drawn(picture, draw, tuple(study.drawn.labels), *arguments)
    in_url = st.query_params.get("mark", "")
    picked = in_url if in_url in set(picture.marks["mark"].head(_MOST_MARKS)) else ""
    headline = sentences.headline(study.differences, picture.measures)
    left, right = st.columns([5, 2], gap="medium")
    with left.container(gap="xsmall"):
        st.subheader(plain(picture.title), anchor=False)
        if headline and headline not in study.leading:
            st.markdown(plain(sentences.statement(headline)))
        st.caption(f"{picture.note}.")
        key = f"chart-{name}"
        described = f"{picture.title}. {picture.note}."
        st.altair_chart(highlighted(chart, picked), key=key, on_select=lambda: _picked(key), alt=described)
        figures = picture.marks.drop(columns=_BOOKKEEPING, errors="ignore")
        heading, *notes = _slide_words(study, picture, headline)
        export_buttons(highlighted(chart), picture.title, notes, lambda: tables.frame_csv(figures), heading)
    with right.container(gap="xsmall", key=f"runs-{name}"):
        _runs(name, picture, picked)


@lru_cache(maxsize=32)
def _drawn(picture: ChartData, draw: Callable[..., Chart], *arguments: Any) -> Chart:
    return draw(picture.marks, *arguments)


def _picked(key: str) -> None:
    """A click beside the marks picks none."""
    points = st.session_state[key]["selection"].get(PICK)
    url_state.go(mark=points[0]["mark"] if points else None)


def _slide_words(study: CohortState, picture: ChartData, headline: Difference | None) -> list[str]:
    """A slide travels without the page, so it leads with what was found and keeps the cautions."""
    cohort = study.drawn
    only = "; ".join(condition_name(cohort.population, text) for text in cohort.selection.where)
    about = [f"{picture.note}.", f"{counted(len(cohort.runs), 'run')}{f' ({only})' if only else ''}."]
    cautions = [" ".join([*about, *sentences.notes(cohort)]), *(one.sentence for one in study.imbalances[:1])]
    if headline is None:
        return [picture.title, *cautions]
    if headline.verdict is not Verdict.DIFFERS:
        return [picture.title, sentences.statement(headline), *cautions]
    found = f"{headline.measure.title}: {sentences.evidence(headline)}."
    return [sentences.claim(headline), found, *cautions, sentences.ASSOCIATION]


def _runs(name: str, picture: ChartData, picked: str) -> None:
    marks, key = list(picture.marks["mark"].head(_MOST_MARKS)), f"mark-{name}"
    if not marks:
        return
    st.session_state[key] = picked or picture.opening
    chosen = st.selectbox(
        "Click the chart to see its runs",
        marks,
        key=key,
        on_change=lambda: url_state.go(mark=st.session_state[key]),
    )
    runs = picture.runs_of(picture.marks.iloc[marks.index(chosen)])
    st.caption(f"{counted(len(runs), 'run')}. The figure is {plain(picture.figure)}.")
    with paginate(len(runs), _PAGE_RUNS, key=f"page-{name}-{chosen}") as page:
        for _, run in runs.iloc[page].iterrows():
            run_link(run, picture.unit.text(run["figure"]))
    csv_button("These runs", f"{name}-runs.csv", lambda: tables.runs_csv(runs))


def run_link(run: pd.Series, figure: str, room: int = 22) -> None:
    outcome = _OUTCOME_WORDS.get(run["outcome"], "no outcome")
    st.page_link(
        links.page("inspector"),
        label=f"{plain(shortened(run['name'], room))} :gray[· {plain(figure)} · {outcome}]",
        icon=_OUTCOME_ICONS.get(run["outcome"], ":material/radio_button_unchecked:"),
        query_params=links.inspector_query(run["run_id"], int(run["call"])),
        width="stretch",
    )
