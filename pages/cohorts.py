"""Groups of runs side by side: whether what one trace showed is a pattern."""

import streamlit as st

from bloatscope.cohorts.selection import CohortSelection
from bloatscope.ui import session
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.cohorts.menus import open_selection, show_menus
from bloatscope.ui.cohorts.state import load_population, load_state, pin_demo
from bloatscope.ui.cohorts.summary import show_summary
from bloatscope.ui.cohorts.views import show_tabs
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.welcome import show_welcome
from ingest.errors import Refusal

everything = load_population()
if everything.runs.empty:
    show_welcome(session.get_store())
    st.stop()

pin_demo(everything)
try:
    shown = load_state(everything, CohortSelection.from_query(st.query_params.get_all))
except Refusal as refusal:
    st.error(escape_markdown(str(refusal)))
    st.button("Start again", on_click=open_selection, args=[CohortSelection()])
    st.stop()

st.header(f"Cohorts {DEMO_BADGE if shown.drawn.runs['demo'].any() else ''}", anchor=False)
show_menus(shown.cohort)
show_summary(shown)
if len(shown.drawn.runs):
    show_tabs(shown)
