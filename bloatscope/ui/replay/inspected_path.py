"""Gives the Inspector a carried-on path, which is not a stored run, and a heading for it."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.replay.assembly import find_path_trial, open_path
from bloatscope.replay.trials import load_trial
from bloatscope.store.demo import is_demo
from bloatscope.text.titles import choose_heading
from bloatscope.ui import links, session
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.text import escape_markdown
from ingest.model import Run


def is_path(name: str) -> bool:
    return find_path_trial(name) is not None


def analyse_path(name: str) -> Analysis:
    """The result is shared between visitors, so never change it."""
    store = session.get_store()
    trial = load_trial(store, find_path_trial(name) or name)
    return _analyse_path(str(store.path), name, repr((trial.paths, trial.typed)))


@st.cache_resource(show_spinner=False, max_entries=4)
def _analyse_path(store_path: str, name: str, version: str) -> Analysis:
    return open_path(session.get_store(), name)


def show_path_heading(run: Run) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        with st.container(gap=None, key="title"):
            st.header(escape_markdown(choose_heading(run)), anchor=False)
            badges = f"{DEMO_BADGE if is_demo(run.tags) else ''} :violet-badge[Replayed path]"
            st.markdown(f"{badges} No tool ran: results come from the recording, or were typed. No total counts it.")
        query = {"saved": find_path_trial(run.id) or ""}
        st.page_link(
            links.locate_page("replay"), label="Back to the replay", icon=":material/replay:", query_params=query
        )
