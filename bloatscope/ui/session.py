"""The store and the run that a page is looking at."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.loading.upkeep import hurry_run
from bloatscope.paths import store_path
from bloatscope.store import Store, reads


def get_store() -> Store:
    return _open_store(str(store_path()))


def read_analysis(wanted: str) -> Analysis:
    """Reads a run by id, name or prefix. The result is shared between visitors, so never change it."""
    with get_store().reading():
        run_id = reads.find_run(get_store(), wanted)
        revision = reads.read_revisions(get_store(), [run_id])[run_id]
    hurry_run(run_id)
    return _read_cached(str(store_path()), run_id, revision)


def read_call_number(calls: int, default: int) -> int:
    wanted = st.query_params.get("call", "")
    return min(max(int(wanted), 1), calls) if wanted.isdecimal() and len(wanted) < 10 else default


@st.cache_resource(show_spinner=False, max_entries=4)
def _open_store(path: str) -> Store:
    return Store(store_path())


@st.cache_resource(show_spinner=False, max_entries=8)
def _read_cached(path: str, run_id: str, revision: str) -> Analysis:
    return reads.read_analysis(get_store(), run_id)
