"""Trims over many runs: what each would save, and whether it is safe."""

import streamlit as st

from bloatscope.experiments.design import Design
from bloatscope.ui import session
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.cohorts.state import population
from bloatscope.ui.experiments.menus import menus, saved_heading
from bloatscope.ui.experiments.state import pinned, start_again, study
from bloatscope.ui.experiments.views import summary, views
from bloatscope.ui.text import plain
from bloatscope.ui.welcome import welcome
from ingest.errors import Refusal

everything = population()
if everything.runs.empty:
    welcome(session.store())
    st.stop()

heading = st.empty()
heading.header("Experiments", anchor=False)
try:
    experiment = pinned(session.store())
    design = experiment.design if experiment else Design.from_query(st.query_params.get_all)
    if experiment:
        saved_heading(experiment)
    else:
        menus(everything, design)
    shown = study(everything, design, experiment)
except Refusal as refusal:
    st.error(plain(str(refusal)))
    st.button("Start again", on_click=start_again)
    st.stop()

if shown.survey.invented:
    heading.header(f"Experiments {DEMO_BADGE}", anchor=False)
summary(shown)
views(shown)
