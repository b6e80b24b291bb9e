"""All runs: the savings plan, what they add up to, and the way into each."""

import streamlit as st

from bloatscope.store.browsing import RunList
from bloatscope.store.run_index import read_index
from bloatscope.text.wording import format_count
from bloatscope.ui import session
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.following import follow
from bloatscope.ui.runs import filters, overview, searching
from bloatscope.ui.runs.actions import show_actions
from bloatscope.ui.runs.plan import show_plan
from bloatscope.ui.runs.table import show_runs_table
from bloatscope.ui.runs.ticks import Ticks
from bloatscope.ui.welcome import show_incident_cards, show_welcome

store = session.get_store()
with store.reading():
    follow(store)
    index = session.read_lately(read_index)
if not index:
    show_welcome(store)
    st.stop()

selection = filters.read_selection(index)
search = searching.begin_search(store, selection.phrase)
searched = search is None or search.share_read == 1
found = RunList(index, selection, search)
totals = found.sum_runs()

with st.container(horizontal=True, vertical_alignment="center"):
    st.container(key="title").header(f"Runs {DEMO_BADGE if selection.demo else ''}", anchor=False)
    filters.show_demo_switch(index, selection)
show_plan(store, demo=selection.demo)
# The container is always there, so that the search box keeps its place and its focus.
with st.container():
    if found:
        overview.show_totals(totals)
        overview.show_incidents(found.sum_kinds())
filters.show_filters(index, selection)
if search and not searched:
    searching.show_progress(search, any_listed=bool(found))

if found:
    ticks = Ticks.of(selection)
    show_actions(store, ticks, found)
    show_runs_table(found, selection, search, ticks)
elif searched:
    st.info("No run fits. Clear the search or a filter to see more.")
if found.undated:
    st.caption(f"The dates leave out {format_count(found.undated, 'run')} with no time in the log.")
if totals["estimated"]:
    st.caption("~ marks an estimate: the log does not hold the provider's own count.")
if selection.demo:
    st.subheader("The demo's incidents", anchor=False)
    show_incident_cards(store)
