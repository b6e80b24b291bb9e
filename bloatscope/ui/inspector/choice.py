"""Chooses the run to show: the one in the URL, else the one seen last, else the one that most needs a look."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.store import listing, reads
from bloatscope.ui import links, session
from bloatscope.ui.replay.inspected_path import analyse_path, is_path
from bloatscope.ui.text import plain
from bloatscope.ui.welcome import show_welcome
from bloatscope.views.inspector.guide import Guide
from ingest.errors import Refusal


def open_chosen_run() -> Guide:
    """Open the run. If there is none, say what to do next and end the page."""
    if "run" not in st.query_params:
        st.query_params.from_dict(_choose_default())
    try:
        name = st.query_params["run"]
        analysis = analyse_path(name) if is_path(name) else session.analysis(name)
        if not analysis.run.calls:
            raise Refusal(f"The run {analysis.run.name} has no model calls.")
    except Refusal as refusal:
        st.warning(plain(str(refusal)))
        st.page_link(links.page("runs"), label="Choose from all runs", icon=":material/list:")
        st.stop()
    st.session_state["last-inspected"] = st.query_params.to_dict() | {"run": analysis.run.id}
    return _index_run(id(analysis), analysis)


def _choose_default() -> dict[str, str]:
    last: dict[str, str] | None = st.session_state.get("last-inspected")
    if last and reads.revisions(session.store(), [last["run"]]):
        return last
    first = listing.find_first_run(session.store())
    if first is None:
        show_welcome(session.store())
        st.stop()
    return {"run": first}


@st.cache_resource(show_spinner=False, max_entries=8)
def _index_run(identity: int, _analysis: Analysis) -> Guide:
    """Cache by `id()`, which is safe because a guide keeps its analysis alive."""
    return Guide(_analysis)
