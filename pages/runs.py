"""All runs: the savings plan, what they add up to, and the way into each."""

import streamlit as st

from bloatscope.store import listing
from bloatscope.ui import session, url_state
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.following import follow
from bloatscope.ui.pager import paginate
from bloatscope.ui.runs import filters, overview
from bloatscope.ui.runs.actions import show_actions
from bloatscope.ui.runs.plan import show_plan
from bloatscope.ui.runs.table import show_runs_table
from bloatscope.ui.runs.ticks import Ticks
from bloatscope.ui.welcome import show_incident_cards, show_welcome

PAGE_RUNS = 50

store = session.get_store()
order = next((name for name in listing.ORDERS if name == st.query_params.get("sort")), "findings")
descending = st.query_params.get("order") != "ascending"
page = url_state.read_number("page") or 1
with store.reading():
    follow(store)
    own, demo = listing.count_runs(store)
    selection = filters.read_selection(own, demo)
    found = listing.browse(store, selection, order, descending=descending, start=(page - 1) * PAGE_RUNS, rows=PAGE_RUNS)

if not (own or demo):
    show_welcome(store)
    st.stop()
if page > 1 and not found.rows:
    url_state.go(page=None)
    st.rerun()

with st.container(horizontal=True, vertical_alignment="center"):
    st.container(key="title").header(f"Runs {DEMO_BADGE if selection.demo else ''}", anchor=False)
    if own and demo:
        filters.show_demo_switch(selection)
show_plan(store, demo=selection.demo)
listed = found.totals["runs"]
if listed:
    overview.show_totals(found.totals)
    overview.show_incidents(found.kinds)
filters.show_filters(selection)

if found.rows:
    ticks = Ticks.of(selection)
    show_actions(store, ticks, selection, listed)
    with paginate(listed, PAGE_RUNS):
        show_runs_table(found.rows, order, descending=descending, kind=selection.kind, ticks=ticks)
else:
    st.info("No run fits. Clear the search or a filter to see more.")
if found.totals["estimated"]:
    st.caption("~ marks an estimate: the log does not hold the provider's own count.")
if selection.demo:
    st.subheader("The demo's incidents", anchor=False)
    show_incident_cards(store)
