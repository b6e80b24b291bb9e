"""Two runs side by side: where they part, and how their tools, context and setup differ."""

import streamlit as st

from bloatscope.ui import url_state
from bloatscope.ui.diff import heading, tables
from bloatscope.ui.diff.choice import open_chosen_runs
from bloatscope.ui.diff.rows import show_setup, show_steps

diff = open_chosen_runs()
views = ["Steps", "Tools", "Context", "Setup"] + ["Failed checks"] * bool(diff.a.failed_checks or diff.b.failed_checks)
view = url_state.read_choice("view", views)

heading.show_runs(diff)
heading.show_partings(diff)
with st.tabs(views, **url_state.bind_widget("view", view))[views.index(view)]:
    if view == "Steps":
        show_steps(diff, url_state.read_number("step"))
    elif view == "Tools":
        tables.show_tools(diff)
    elif view == "Context":
        tables.show_context(diff)
    elif view == "Setup":
        show_setup(diff)
    else:
        heading.show_failed_checks(diff)
