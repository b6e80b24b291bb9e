"""Which two runs are compared, and the links that lead here."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.store import Store, listing
from bloatscope.store.counterparts import find_counterpart
from bloatscope.store.gate import Row
from bloatscope.ui import links, session
from bloatscope.ui.text import escape_markdown
from bloatscope.views.diff.comparison import RunDiff, compare_runs
from ingest.errors import Refusal
from ingest.model import Run


def show_compare_link(store: Store, run: Run) -> None:
    """Link a failed run to a successful try at its task. Nothing is drawn for any other run."""
    if other := find_counterpart(store, run):
        show_diff_link("Compare with a success", run.id, other)


def show_diff_link(label: str, a: str, b: str) -> None:
    st.page_link(links.locate_page("diff"), label=label, icon=":material/difference:", query_params={"a": a, "b": b})


def open_chosen_runs() -> RunDiff:
    """Compare the runs in the URL. If it lacks one, say what to do next and end the page."""
    store = session.get_store()
    try:
        if not (st.query_params.get("a") and st.query_params.get("b")):
            raise Refusal("Tick two runs to compare them.")
        a, b = (session.read_analysis(st.query_params[side]) for side in "ab")
        with store.reading():
            summaries = listing.read_summary(store, a.run.id), listing.read_summary(store, b.run.id)
    except Refusal as refusal:
        st.warning(escape_markdown(str(refusal)))
        st.page_link(links.locate_page("runs"), label="Choose from all runs", icon=":material/list:")
        st.stop()
    return _compare_cached((id(a), id(b), repr(summaries)), (a, b), summaries)[0]


@st.cache_resource(show_spinner=False, max_entries=4)
def _compare_cached(
    key: object, _runs: tuple[Analysis, Analysis], _summaries: tuple[Row, Row]
) -> tuple[RunDiff, object]:
    """The key holds each run's `id()`, which is safe because the cache keeps the runs alive."""
    return compare_runs(_runs[0].ledger, _runs[1].ledger, _summaries), _runs
