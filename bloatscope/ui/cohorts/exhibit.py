"""A chart with its exports, beside the runs of the mark that was picked."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import pandas as pd
import streamlit as st

from bloatscope.cohorts import sentences, tables
from bloatscope.cohorts.pictures import Picture
from bloatscope.ui import links, url_state
from bloatscope.ui.cohorts.charts import PICK, Chart
from bloatscope.ui.cohorts.study import Study
from bloatscope.ui.slides import export_buttons
from bloatscope.ui.text import plain
from bloatscope.wording import counted, shortened

_PAGE_RUNS = 6
_OUTCOME_ICONS = {"success": ":material/check_circle:", "failure": ":material/cancel:"}
_OUTCOME_WORDS = {"success": "succeeded", "failure": "failed"}
_BOOKKEEPING = ["mark", "code", "bin", "column", "widening", "varying", "failing"]


def exhibit(study: Study, name: str, picture: Picture, draw: Callable[..., Chart], *arguments: Any) -> None:
    chart = _drawn(picture, draw, tuple(study.drawn.labels), *arguments)
    left, right = st.columns([5, 2], gap="medium")
    with left.container(gap="xsmall"):
        st.subheader(plain(picture.title), anchor=False)
        st.caption(f"{picture.note}.")
        key = f"chart-{name}"
        st.altair_chart(chart, key=key, on_select=lambda: _picked(key), alt=f"{picture.title}. {picture.note}.")
        figures = picture.marks.drop(columns=_BOOKKEEPING, errors="ignore")
        export_buttons(chart, picture.title, _slide_notes(study, picture), lambda: tables.frame_csv(figures))
    with right.container(gap="xsmall", key=f"runs-{name}"):
        _runs(name, picture)


@lru_cache(maxsize=32)
def _drawn(picture: Picture, draw: Callable[..., Chart], *arguments: Any) -> Chart:
    return draw(picture.marks, *arguments)


def _picked(key: str) -> None:
    for point in st.session_state[key]["selection"].get(PICK, [])[:1]:
        url_state.go(mark=point["mark"], page=None)


def _turned(name: str, mark: str) -> None:
    url_state.go(mark=mark, page=st.session_state[f"page-{name}"])


def _slide_notes(study: Study, picture: Picture) -> list[str]:
    cohort = study.drawn
    only = f" Only runs with {', '.join(cohort.selection.where)}." if cohort.selection.where else ""
    about = f"{picture.note}. {counted(len(cohort.runs), 'run')}.{only} {' '.join(sentences.notes(cohort))}"
    return [about, *(imbalance.sentence for imbalance in study.imbalances[:1])]


def _runs(name: str, picture: Picture) -> None:
    marks, key = list(picture.marks["mark"]), f"mark-{name}"
    if not marks:
        return
    in_url = st.query_params.get("mark") in marks
    st.session_state[key] = st.query_params["mark"] if in_url else picture.opening
    chosen = st.selectbox(
        "Runs behind a mark (click one in the chart)",
        marks,
        key=key,
        on_change=lambda: url_state.go(mark=st.session_state[key], page=None),
    )
    runs = picture.runs_of(picture.marks.iloc[marks.index(chosen)])
    pages = -(-len(runs) // _PAGE_RUNS)
    page = min(max(url_state.number("page") or 1, 1), pages) if in_url else 1
    st.caption(f"{counted(len(runs), 'run')}, with {plain(picture.figure)}. Each opens in the Inspector.")
    for _, run in runs.iloc[(page - 1) * _PAGE_RUNS : page * _PAGE_RUNS].iterrows():
        _run_link(run, picture)
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        if pages > 1:
            st.session_state[f"page-{name}"] = page
            st.pagination(
                pages, max_visible_pages=min(5, pages + 1), key=f"page-{name}", on_change=_turned, args=(name, chosen)
            )
        csv: dict[str, Any] = {"data": lambda: tables.runs_csv(runs), "file_name": "runs.csv", "mime": "text/csv"}
        st.download_button(
            "CSV", key=f"csv-{name}", icon=":material/download:", type="tertiary", on_click="ignore", **csv
        )


def _run_link(run: pd.Series, picture: Picture) -> None:
    outcome = _OUTCOME_WORDS.get(run["outcome"], "no outcome")
    st.page_link(
        links.page("inspector"),
        label=f"{plain(shortened(run['name'], 16))} :gray[· {plain(picture.unit.text(run['figure']))} · {outcome}]",
        icon=_OUTCOME_ICONS.get(run["outcome"], ":material/radio_button_unchecked:"),
        query_params=links.inspector_query(run["run_id"], int(run["call"])),
        width="stretch",
    )
