"""One run, call by call: the whole input, and what in it had stopped helping."""

import streamlit as st

from bloatscope.store import user
from bloatscope.ui import session, url_state
from bloatscope.ui.following import follow
from bloatscope.ui.inspector import call_input, findings
from bloatscope.ui.inspector.call_bar import show_call_bar
from bloatscope.ui.inspector.carried import show_lifetimes
from bloatscope.ui.inspector.choice import open_chosen_run
from bloatscope.ui.inspector.facts import show_facts
from bloatscope.ui.inspector.heading import show_heading
from bloatscope.ui.inspector.outline import show_outline
from bloatscope.ui.inspector.place import read_place
from bloatscope.ui.replay.inspected_path import is_path, show_path_heading
from bloatscope.ui.scan import show_scan_panel

VIEWS = ("Input", "Changes", "Facts", "Carried", "Raw request")

store = session.get_store()
guide = open_chosen_run()
blocks = read_place(guide)
number = blocks.number

with store.reading():
    thresholds = user.read_settings(store).thresholds
    if guide.run.grows:
        follow(store, guide.run.id)
if stored := not is_path(guide.run.id):
    show_heading(store, guide, number)
else:
    show_path_heading(guide.run)

outline, main, side = st.columns([20, 53, 27], gap=20)
with outline.container(gap="xsmall"):
    show_outline(blocks)
with main.container(gap="xsmall"):
    show_call_bar(guide, number, thresholds.window_share)
    view = url_state.read_choice("view", VIEWS)
    with st.tabs(VIEWS, **url_state.bind_widget("view", view))[VIEWS.index(view)]:
        if view == "Input":
            call_input.show_input(blocks)
        elif view == "Changes":
            call_input.show_changes(blocks)
        elif view == "Facts":
            show_facts(store if stored else None, guide)
            if stored:
                show_scan_panel(store, guide.analysis)
        elif view == "Carried":
            show_lifetimes(guide, number)
        else:
            call_input.show_raw_request(guide, number)
with side.container(gap="xsmall"):
    findings.show_leading(guide, number)
    findings.show_others(guide, number)
    call_input.show_reply(blocks)
