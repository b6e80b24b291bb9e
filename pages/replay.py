"""One call, sent again as recorded and trimmed: what goes, what it saves, and whether the reply is still good."""

import streamlit as st

from bloatscope.replay.jobs import RUNNING
from bloatscope.ui import url_state
from bloatscope.ui.endpoint_menu import endpoint_menu
from bloatscope.ui.replay import controls, preview, replies
from bloatscope.ui.replay.heading import heading, nothing_chosen
from bloatscope.ui.replay.saved import saved_view
from bloatscope.ui.replay.side_by_side import side_by_side
from bloatscope.ui.replay.state import chosen
from bloatscope.ui.replay.stress import stress_view
from bloatscope.ui.replay.take_home import take_home
from bloatscope.ui.replay.trim_menu import trim_menu
from bloatscope.ui.text import plain
from ingest.errors import Refusal

VIEWS = ("Inputs", "Stress", "Take it home", "Saved")

# Read before the trial is: one that ends in between is then drawn again, not shown half done.
running = st.query_params.get("saved") in RUNNING
try:
    choice = chosen()
except Refusal as refusal:
    st.warning(plain(str(refusal)))
    choice = None
if choice is None:
    nothing_chosen()
    st.stop()

with st.container(gap="xsmall"):
    heading(choice)
    trim_menu(choice)
    before_sending = st.container(gap="xxsmall")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        buttons = st.container(horizontal=True, width="content", gap="xsmall")
        endpoint = endpoint_menu(choice.context.call.model)
        judge = controls.judge_menu(choice)
        limits = controls.limits_menu()
    lab = controls.ReplayControls(choice, choice.plan(endpoint), judge, limits)
    with before_sending:
        preview.outlook(lab)
    with buttons:
        preview.run_button(lab)
        preview.cause_button(lab)

    with st.container(gap="xsmall"):
        trial = choice.trial
        if trial is None:
            preview.run_advice(lab)
        elif running:
            controls.progress(trial)
        else:
            replies.problems(trial)
        if trial and judge and not running and trial.kind != "stress":
            replies.verdict(lab.plan, trial, judge)
            replies.recorded_reply(lab.plan, judge)
            replies.new_replies(lab.plan, trial, judge)
            replies.receipt(choice.context, trial, judge)
        else:
            replies.recorded_reply(lab.plan, judge)

usual = "Stress" if trial and trial.kind == "stress" else "Inputs"
view = next((name for name in VIEWS if name == st.query_params.get("view")), usual)
with st.tabs(VIEWS, **url_state.bound("view", view))[VIEWS.index(view)]:
    if view == "Inputs":
        side_by_side(choice, lab.plan)
    elif view == "Stress":
        stress_view(lab)
    elif view == "Take it home":
        take_home(lab.plan, choice.judge)
    else:
        saved_view(choice)
