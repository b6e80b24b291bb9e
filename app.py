"""Navigation and HTTP routes."""

import streamlit as st
from starlette.middleware import Middleware

from bloatscope.ui.entrances import list_entrances
from bloatscope.ui.frame import show_page
from bloatscope.ui.gatekeeper import Gatekeeper
from bloatscope.ui.server import lifespan, otlp


def main() -> None:
    show_page(
        [
            st.Page("pages/runs.py", title="Runs", icon=":material/list:", default=True),
            st.Page("pages/inspector.py", title="Inspector", icon=":material/search:"),
            st.Page("pages/diff.py", title="Two runs", visibility="hidden"),
            st.Page("pages/replay.py", title="Replay", icon=":material/replay:"),
            st.Page("pages/cohorts.py", title="Cohorts", icon=":material/compare_arrows:"),
            st.Page("pages/experiments.py", title="Experiments", icon=":material/science:"),
            st.Page("pages/load.py", title="Load", icon=":material/upload:"),
            st.Page("pages/settings.py", title="Settings", icon=":material/tune:"),
        ]
    )


app = st.App(main, routes=[*otlp.routes, *list_entrances()], middleware=[Middleware(Gatekeeper)], lifespan=lifespan)
