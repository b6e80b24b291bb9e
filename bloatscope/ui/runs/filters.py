"""Which runs are listed, as the URL says, and the controls that change it."""

from __future__ import annotations

from contextlib import suppress
from datetime import date

import numpy as np
import streamlit as st

from bloatscope.analysis.findings import KINDS
from bloatscope.store.browsing import RunFilter
from bloatscope.store.run_index import RunIndex
from bloatscope.ui import url_state

_OUTCOMES = {"failure": "Failed", "success": "Succeeded"}
_RESETS = ("page",)
_EARLIEST, _LATEST = date(2000, 1, 1), date(2099, 12, 31)


def read_selection(index: RunIndex) -> RunFilter:
    query, is_demo = st.query_params, index.runs["demo"]
    if is_demo.all():
        # A link to the demo must still show it once the store has runs of the user's own.
        url_state.go(runs="demo")
    first_day, last_day = _read_day("from"), _read_day("to")
    if last_day:
        first_day, last_day = sorted((first_day or _EARLIEST, last_day))
    return RunFilter(
        demo=bool(is_demo.any()) and query.get("runs") == "demo",
        phrase=query.get("q", ""),
        outcome=query["outcome"] if query.get("outcome") in _OUTCOMES else None,
        kind=query["finding"] if query.get("finding") in KINDS else None,
        first_day=first_day,
        last_day=last_day,
    )


def show_demo_switch(index: RunIndex, selection: RunFilter) -> None:
    if index.runs["demo"].any() and not index.runs["demo"].all():
        st.segmented_control(
            "Whose runs",
            ["own", "demo"],
            format_func={"own": "Your runs", "demo": "Demo"}.__getitem__,
            required=True,
            label_visibility="collapsed",
            **url_state.bind_widget("runs", "demo" if selection.demo else "own", resets=_RESETS),
        )


def show_filters(index: RunIndex, selection: RunFilter) -> None:
    days = tuple(filter(None, (selection.first_day, selection.last_day)))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text_input(
            "Search runs",
            placeholder="Search for a phrase that was said, a title or a tag",
            type="search",
            label_visibility="collapsed",
            **url_state.bind_widget("q", selection.phrase, resets=_RESETS),
        )
        if days or not np.isnan(index.runs["started"]).all():
            st.date_input(
                "Started between (UTC)",
                [],
                _EARLIEST,
                _LATEST,
                format="YYYY-MM-DD",
                label_visibility="collapsed",
                width=250,
                **url_state.bind_widget("days", days, write=_write_days),
            )
        st.selectbox(
            "Finding",
            list(KINDS),
            index=None,
            format_func=lambda kind: KINDS[kind].title,
            placeholder="Any finding",
            label_visibility="collapsed",
            width=250,
            **url_state.bind_widget("finding", selection.kind, resets=_RESETS),
        )
        st.segmented_control(
            "Outcome",
            list(_OUTCOMES),
            format_func=_OUTCOMES.__getitem__,
            label_visibility="collapsed",
            **url_state.bind_widget("outcome", selection.outcome, resets=_RESETS),
        )


def _read_day(name: str) -> date | None:
    with suppress(ValueError):
        return min(max(date.fromisoformat(st.query_params.get(name, "")), _EARLIEST), _LATEST)
    return None


def _write_days(days: tuple[date, ...]) -> None:
    first, last, *_ = *days, None, None
    url_state.go(**{"from": first, "to": last, "page": None})
