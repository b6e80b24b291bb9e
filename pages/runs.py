"""All runs: what they add up to, what to cut first, and the way into each."""

import streamlit as st

from bloatscope.store import listing
from bloatscope.ui import session, url_state
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.following import follow
from bloatscope.ui.runs import filters, overview
from bloatscope.ui.runs.table import runs_table
from bloatscope.ui.welcome import incident_cards, welcome

PAGE_RUNS = 50

store = session.store()
order = next((name for name in listing.ORDERS if name == st.query_params.get("sort")), "findings")
descending = st.query_params.get("order") != "ascending"
page = url_state.number("page") or 1
with store.reading():
    follow(store)
    own, demo = listing.count_runs(store)
    selection = filters.selection_in_url(own, demo)
    found = listing.browse(store, selection, order, descending=descending, start=(page - 1) * PAGE_RUNS, rows=PAGE_RUNS)

if not (own or demo):
    welcome(store)
    st.stop()
if page > 1 and not found.rows:
    url_state.go(page=None)
    st.rerun()

with st.container(horizontal=True, vertical_alignment="center"):
    st.container(key="title").header(f"Runs {DEMO_BADGE if selection.demo else ''}", anchor=False)
    if own and demo:
        filters.whose_runs(selection)
listed = found.totals["runs"]
if listed:
    overview.show_totals(found.totals)
    overview.show_top_findings(found.kinds)
filters.filters(store, selection, listed)

if found.rows:
    runs_table(found.rows, order, descending=descending, kind=selection.kind)
else:
    st.info("No run fits. Clear the search or a filter to see more.")
if (pages := -(-listed // PAGE_RUNS)) > 1:
    st.pagination(pages, **url_state.bound("page", page))
if found.totals["estimated"]:
    st.caption("~ marks an estimate: the log does not hold the provider's own count.")
if selection.demo:
    st.subheader("The demo's incidents", anchor=False)
    incident_cards(store)
