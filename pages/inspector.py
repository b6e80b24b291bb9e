"""One run, call by call: the whole input, and what in it had stopped helping."""

import streamlit as st

from bloatscope.store import user
from bloatscope.ui import session, url_state
from bloatscope.ui.following import follow
from bloatscope.ui.inspector import call_input, charts, findings
from bloatscope.ui.inspector.call_bar import call_bar, thread_menu
from bloatscope.ui.inspector.choice import chosen_guide
from bloatscope.ui.inspector.facts import fact_timelines
from bloatscope.ui.inspector.heading import heading
from bloatscope.ui.scan import scan_panel

VIEWS = ("Input", "Changes", "Facts", "Carried", "Raw request")

store = session.store()
guide = chosen_guide()
opening_call, opening_block = guide.opening(st.query_params.get("finding"))
number = session.call_in_url(len(guide.run.calls), opening_call)
focus = url_state.number("at")
if focus is None and number == opening_call and "page" not in st.query_params:
    focus = opening_block

with store.reading():
    thresholds = user.settings(store).thresholds
    if guide.run.grows:
        follow(store, guide.run.id)
heading(store, guide, number)

main, side = st.columns([7, 3], gap="medium")
with main.container(gap="xsmall"):
    thread_menu(guide, number)
    charts.growth_charts(guide, number, thresholds.window_share)
    call_bar(guide, number)
    view = next((name for name in VIEWS if name == st.query_params.get("view")), VIEWS[0])
    with st.tabs(VIEWS, **url_state.bound("view", view, resets=("page",)))[VIEWS.index(view)]:
        if view == "Input":
            call_input.full_input(guide, number, focus)
        elif view == "Changes":
            call_input.changes(guide, number)
        elif view == "Facts":
            fact_timelines(store, guide)
            scan_panel(store, guide.analysis)
        elif view == "Carried":
            charts.carry_map(guide, number)
        else:
            call_input.raw_request(guide, number)
with side.container(gap="xsmall"):
    findings.leading_findings(guide, number)
    findings.other_findings(guide, number)
    call_input.reply(guide, number, focus)
