"""Chooses the run to show: the one in the URL, else the one seen last, else the one that most needs a look."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.store import listing, reads
from bloatscope.store.peers import PeerUsage, read_peer_usage
from bloatscope.ui import links, session
from bloatscope.ui.replay.inspected_path import analyse_path, is_path
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.welcome import show_welcome
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.peer_findings import weigh_unused_tools
from ingest.errors import Refusal


def open_chosen_run() -> Guide:
    """Open the run. If there is none, say what to do next and end the page."""
    if "run" not in st.query_params:
        st.query_params.from_dict(_choose_default())
    try:
        name = st.query_params["run"]
        if _was_deleted(name):
            raise Refusal("You deleted this run.")
        analysis = analyse_path(name) if is_path(name) else session.read_analysis(name)
        if not analysis.run.calls:
            raise Refusal(f"The run {analysis.run.name} has no model calls.")
    except Refusal as refusal:
        st.warning(escape_markdown(str(refusal)))
        st.page_link(links.locate_page("runs"), label="Choose from all runs", icon=":material/list:")
        st.stop()
    st.session_state["last-inspected"] = st.query_params.to_dict() | {"run": analysis.run.id}
    peers = session.read_lately(read_peer_usage, analysis.run.id)
    return _index_run(id(analysis), peers, analysis)[0]


def remember_deletion(run_id: str) -> None:
    """Keep the addresses that led to this run from opening another, as a name or a prefix now could."""
    st.session_state.setdefault("deleted-runs", {}).update(dict.fromkeys((run_id, st.query_params["run"]), run_id))


def _was_deleted(name: str) -> bool:
    run_id = st.session_state.get("deleted-runs", {}).get(name)
    return bool(run_id) and not reads.read_revisions(session.get_store(), [run_id])


def _choose_default() -> dict[str, str]:
    last: dict[str, str] | None = st.session_state.get("last-inspected")
    if last and (_was_deleted(last["run"]) or reads.read_revisions(session.get_store(), [last["run"]])):
        return last
    first = listing.find_first_run(session.get_store())
    if first is None:
        show_welcome(session.get_store())
        st.stop()
    return {"run": first}


@st.cache_resource(show_spinner=False, max_entries=8, hash_funcs={PeerUsage: repr})
def _index_run(identity: int, peers: PeerUsage, _analysis: Analysis) -> tuple[Guide, Analysis]:
    """Cache by `id()`, which is safe because the cache keeps the analysis alive."""
    return Guide(weigh_unused_tools(_analysis, peers)), _analysis
