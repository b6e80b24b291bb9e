"""Trims over many runs: what each would save, and whether it is safe."""

import streamlit as st

from bloatscope.experiments.design import Design
from bloatscope.ui import session
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.cohorts.state import load_population, pin_demo
from bloatscope.ui.experiments.menus import show_menus, show_saved_heading
from bloatscope.ui.experiments.state import load_pinned, read_state, start_again
from bloatscope.ui.experiments.views import show_summary, show_views
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.welcome import show_welcome
from ingest.errors import Refusal

everything = load_population()
if everything.runs.empty:
    show_welcome(session.get_store())
    st.stop()

if "saved" not in st.query_params:
    pin_demo(everything)
heading = st.empty()
heading.header("Experiments", anchor=False)
try:
    experiment = load_pinned(session.get_store())
    design = experiment.design if experiment else Design.from_query(st.query_params.get_all)
    if experiment:
        show_saved_heading(experiment)
    else:
        show_menus(everything, design)
    shown = read_state(everything, design, experiment)
except Refusal as refusal:
    st.error(escape_markdown(str(refusal)))
    st.button("Start again", on_click=start_again)
    st.stop()

if shown.survey.invented:
    heading.header(f"Experiments {DEMO_BADGE}", anchor=False)
show_summary(shown)
show_views(shown)
