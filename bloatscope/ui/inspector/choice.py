"""Which run the Inspector shows: the one in the URL, else the one seen last, else the one that most needs a look."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.store import listing, reads
from bloatscope.ui import links, session
from bloatscope.ui.text import plain
from bloatscope.ui.welcome import welcome
from bloatscope.views.inspector.guide import Guide
from ingest.errors import Refusal


def chosen_guide() -> Guide:
    """Ends the page, saying what to do next, if there is no such run."""
    if "run" not in st.query_params:
        st.query_params.from_dict(_fallback())
    try:
        analysis = session.analysis(st.query_params["run"])
        if not analysis.run.calls:
            raise Refusal(f"The run {analysis.run.name} has no model calls.")
    except Refusal as refusal:
        st.warning(plain(str(refusal)))
        st.page_link(links.page("runs"), label="Choose from all runs", icon=":material/list:")
        st.stop()
    st.session_state["last-inspected"] = st.query_params.to_dict() | {"run": analysis.run.id}
    return _guide(id(analysis), analysis)


def _fallback() -> dict[str, str]:
    last: dict[str, str] | None = st.session_state.get("last-inspected")
    if last and reads.revisions(session.store(), [last["run"]]):
        return last
    first = listing.first_run(session.store())
    if first is None:
        welcome(session.store())
        st.stop()
    return {"run": first}


@st.cache_resource(show_spinner=False, max_entries=8)
def _guide(identity: int, _analysis: Analysis) -> Guide:
    """A guide keeps its analysis alive, so no other can take its identity."""
    return Guide(_analysis)
