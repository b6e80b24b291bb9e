"""Heads the Inspector when it shows a carried-on path, which is not a stored run."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay.assembly import find_path_trial
from bloatscope.store.demo import is_demo
from bloatscope.ui import links
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.text import plain
from ingest.model import Run


def show_path_heading(run: Run) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        with st.container(gap=None, key="title"):
            st.header(plain(run.title or run.name), anchor=False)
            badges = f"{DEMO_BADGE if is_demo(run.tags) else ''} :violet-badge[Replayed path]"
            st.markdown(f"{badges} No tool ran: results come from the recording, or were typed. No total counts it.")
        query = {"saved": find_path_trial(run.id) or ""}
        st.page_link(links.page("replay"), label="Back to the replay", icon=":material/replay:", query_params=query)
