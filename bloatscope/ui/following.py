"""Redraws a page when runs arrive or grow, whether live or from another process."""

from __future__ import annotations

import streamlit as st

from bloatscope.store import Store, listing
from bloatscope.ui.session import allow_lag
from bloatscope.ui.ticker import repeat_fragment

_SECONDS = 2


def follow(store: Store, run_id: str | None = None) -> None:
    """Redraws the page when the store changes, or only that run. Call it before reading what the page shows."""
    written = _read_write_time(store)
    with st.container(key="unseen"):
        _watch(store, run_id, listing.read_stamp(store, run_id), [written], bool(allow_lag(store)))


@st.fragment
def _watch(store: Store, run_id: str | None, drawn: object, seen: list[int], lagged: bool) -> None:
    repeat_fragment("following", _SECONDS)
    # What was drawn during the last writes may have left them out.
    if lagged and not allow_lag(store):
        st.rerun()
    # Looking at the file first spares the store's lock while nothing happens.
    if (written := _read_write_time(store)) != seen[0]:
        seen[0] = written
        if listing.read_stamp(store, run_id) != drawn:
            st.rerun()


def _read_write_time(store: Store) -> int:
    return store.path.stat().st_mtime_ns if store.path.exists() else 0
