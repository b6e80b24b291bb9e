"""Which runs are listed, as the URL says, and the controls that change it."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.findings import KINDS
from bloatscope.store.listing import RunFilter
from bloatscope.ui import url_state

_OUTCOMES = {"failure": "Failed", "success": "Succeeded"}
_RESETS = ("page",)


def read_selection(own: int, demo: int) -> RunFilter:
    query = st.query_params
    return RunFilter(
        demo=bool(demo) and (not own or query.get("runs") == "demo"),
        words=query.get("q", ""),
        outcome=query["outcome"] if query.get("outcome") in _OUTCOMES else None,
        kind=query["finding"] if query.get("finding") in KINDS else None,
    )


def show_demo_switch(selection: RunFilter) -> None:
    st.segmented_control(
        "Whose runs",
        ["own", "demo"],
        format_func={"own": "Your runs", "demo": "Demo"}.__getitem__,
        required=True,
        label_visibility="collapsed",
        **url_state.bind_widget("runs", "demo" if selection.demo else "own", resets=_RESETS),
    )


def show_filters(selection: RunFilter) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text_input(
            "Search runs",
            placeholder="Search names, tags and anything said in a run",
            type="search",
            label_visibility="collapsed",
            **url_state.bind_widget("q", selection.words, resets=_RESETS),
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
