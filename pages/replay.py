"""One call, sent again as recorded and trimmed: what goes, what it saves, and whether the reply is still good."""

import streamlit as st

from bloatscope.providers.jobs import RUNNING
from bloatscope.ui import url_state
from bloatscope.ui.endpoint_menu import choose_endpoint
from bloatscope.ui.replay import controls, preview, replies
from bloatscope.ui.replay.heading import show_empty_page, show_heading
from bloatscope.ui.replay.paths import show_paths
from bloatscope.ui.replay.saved import show_running, show_saved
from bloatscope.ui.replay.side_by_side import show_inputs
from bloatscope.ui.replay.state import read_state
from bloatscope.ui.replay.stress import show_stress
from bloatscope.ui.replay.take_home import show_exports
from bloatscope.ui.replay.trim_menu import show_trim_menu
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal

VIEWS = ("Inputs", "Stress", "Take it home", "Saved")

# The jobs are read before the trial is, so that one that ends in between is drawn again and not shown half done.
jobs = dict(RUNNING)
try:
    state = read_state()
except Refusal as refusal:
    st.warning(escape_markdown(str(refusal)))
    state = None
if state is None:
    show_empty_page()
    st.stop()
trial = state.trial
running = trial is not None and trial.id in jobs

with st.container(gap="xsmall"):
    show_heading(state)
    show_trim_menu(state)
    before_sending = st.container(gap="xxsmall")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        buttons = st.container(horizontal=True, width="content", gap="xsmall")
        endpoint = choose_endpoint(state.context.call.model)
        judge = controls.show_judge_menu(state)
        limits = controls.show_limits_menu()
    form = controls.ReplayControls(state, endpoint, judge, limits, running)
    with before_sending:
        preview.show_preview(form)
    with buttons:
        preview.show_buttons(form)

    with st.container(gap="xsmall"):
        show_running(state, jobs)
        if trial is None:
            preview.show_advice(form)
        elif not running:
            replies.show_problems(trial)
            replies.offer_rulings(form, trial)
        if trial and judge and not running and trial.kind != "stress":
            replies.show_verdict(trial, judge)
            if trial.steps == 1:
                replies.show_recorded_reply(state.context, judge)
                replies.show_new_replies(trial, judge)
            else:
                show_paths(form, trial, judge)
            replies.show_receipt(trial, judge)
        else:
            replies.show_recorded_reply(state.context, judge)

usual = "Stress" if trial and trial.kind == "stress" else "Inputs"
view = url_state.read_choice("view", VIEWS, usual)
with st.tabs(VIEWS, **url_state.bind_widget("view", view))[VIEWS.index(view)]:
    if view == "Inputs":
        show_inputs(state, form.shown)
    elif view == "Stress":
        show_stress(form)
    elif view == "Take it home":
        show_exports(form.shown, state.judge, state.steps)
    else:
        show_saved(state)
