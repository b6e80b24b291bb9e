"""Shows the page of an empty store, with the demo and the agents' logs that this machine has."""

from __future__ import annotations

from pathlib import Path

import streamlit as st

from bloatscope.demo import INCIDENTS, Incident, load_incident
from bloatscope.loading.loader import load
from bloatscope.store import Store, listing
from bloatscope.ui import links
from bloatscope.ui.access import visitors_are_remote
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.upkeep import finish_demo
from ingest.folders import find_agent_folders


def show_welcome(store: Store) -> None:
    st.title("See what your agent was really sent", anchor=False)
    st.markdown(
        "Bloatscope shows each model call's whole input, highlights what had stopped helping, "
        "and replays the call without it. Your traces stay on this machine."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        clicked = st.button("Try the demo", type="primary", icon=":material/play_arrow:")
        st.page_link(links.locate_page("load"), label="Load your own traces", icon=":material/upload:")
    if clicked:
        _open(store, INCIDENTS[0])
    show_agent_folders(store)
    st.space("small")
    st.subheader("Or start from an incident that you recognise", anchor=False)
    show_incident_cards(store)


def show_agent_folders(store: Store) -> None:
    """Offer to load each coding agent's logs. A shared server's home folder is not its visitors' to read."""
    if visitors_are_remote() or not (found := find_agent_folders(Path.home())):
        return
    st.space("small")
    st.subheader("Coding agents on this machine", anchor=False)
    st.caption("Nothing is read until you choose one. Its settings and credentials are left unopened.")
    with st.container(horizontal=True):
        chosen = [
            folder
            for agent, folder in found
            if st.button(
                f"Load {agent}", f"load-{folder}", help=escape_markdown(str(folder)), icon=":material/folder_open:"
            )
        ]
    if chosen:
        bar = st.progress(0.0, "Reading")

        def progress(share: float, name: str) -> None:
            bar.progress(share, f"Reading {escape_markdown(Path(name).name)}")

        # The Load page says what became of the load.
        st.session_state["load-report"] = load(store, chosen, progress=progress, quick=True)
        st.switch_page(links.locate_page("load"))


def show_incident_cards(store: Store) -> None:
    st.caption("These runs are invented. Each goes through the same loader and detectors as your own files.")
    grid = st.grid(len(INCIDENTS), min_column_width=220, border=True)
    for incident in INCIDENTS:
        with grid.container(gap="xsmall"):
            clicked = st.button(f":primary[**{incident.title}**]", f"open-{incident.name}", type="tertiary")
            st.markdown(f":small[{escape_markdown(incident.story)}]")
        if clicked:
            _open(store, incident)


def _open(store: Store, incident: Incident) -> None:
    run_id = listing.find_demo_run(store, incident.name)
    if run_id is None:
        with st.spinner("Loading the demo"):
            load_incident(store, incident.name)
        finish_demo(store)
        run_id = listing.find_demo_run(store, incident.name)
    st.switch_page(
        links.locate_page("inspector"), query_params=links.build_inspector_query(run_id or incident.name, incident.call)
    )
