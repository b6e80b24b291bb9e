"""Shows the page of an empty store, and the way into the demo."""

from __future__ import annotations

import streamlit as st

from bloatscope.demo import INCIDENTS, Incident, load_demo
from bloatscope.store import Store, listing
from bloatscope.ui import links
from bloatscope.ui.text import plain


def show_welcome(store: Store) -> None:
    st.title("See what your agent was really sent", anchor=False)
    st.markdown(
        "Bloatscope shows each model call's whole input, highlights what had stopped helping, "
        "and replays the call without it. Your traces stay on this machine."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        clicked = st.button("Try the demo", type="primary", icon=":material/play_arrow:")
        st.page_link(links.page("load"), label="Load your own traces", icon=":material/upload:")
    if clicked:
        _open(store, INCIDENTS[0])
    st.space("small")
    st.subheader("Or start from an incident that you recognise", anchor=False)
    show_incident_cards(store)


def show_incident_cards(store: Store) -> None:
    st.caption("These runs are invented. Each goes through the same loader and detectors as your own files.")
    grid = st.grid(len(INCIDENTS), min_column_width=220, border=True)
    for incident in INCIDENTS:
        with grid.container(gap="xsmall"):
            clicked = st.button(f":primary[**{incident.title}**]", f"open-{incident.name}", type="tertiary")
            st.markdown(f":small[{plain(incident.story)}]")
        if clicked:
            _open(store, incident)


def _open(store: Store, incident: Incident) -> None:
    run_id = listing.find_demo_run(store, incident.name)
    if run_id is None:
        bar = st.progress(0.0, "Loading the demo")

        def progress(share: float, _: str) -> None:
            bar.progress(share, "Loading the demo")

        load_demo(store, progress)
        run_id = listing.find_demo_run(store, incident.name)
    st.switch_page(links.page("inspector"), query_params=links.inspector_query(run_id or incident.name, incident.call))
