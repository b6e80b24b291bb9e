"""Groups of runs side by side: whether what one trace showed is a pattern."""

import streamlit as st

from bloatscope.cohorts.selection import CohortSelection
from bloatscope.ui import session
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.cohorts.menus import menus, open_selection
from bloatscope.ui.cohorts.state import population, study
from bloatscope.ui.cohorts.summary import summary
from bloatscope.ui.cohorts.views import views
from bloatscope.ui.text import plain
from bloatscope.ui.welcome import welcome
from ingest.errors import Refusal

everything = population()
if everything.runs.empty:
    welcome(session.store())
    st.stop()

try:
    shown = study(everything, CohortSelection.from_query(st.query_params.get_all))
except Refusal as refusal:
    st.error(plain(str(refusal)))
    st.button("Start again", on_click=open_selection, args=[CohortSelection()])
    st.stop()

st.header(f"Cohorts {DEMO_BADGE if shown.drawn.runs['demo'].any() else ''}", anchor=False)
menus(shown.cohort)
summary(shown)
if len(shown.drawn.runs):
    views(shown)
