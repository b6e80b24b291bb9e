"""Carries a search of a large store on while the page shows what has been found so far."""

from __future__ import annotations

from threading import Event

import streamlit as st

from bloatscope.store import Store
from bloatscope.store.search import Search, start_search
from bloatscope.ui.ticker import repeat_fragment

_FIRST_SECONDS = 0.05
_LATER_SECONDS = 1.0
_PAUSE_SECONDS = 0.3


def begin_search(store: Store, phrase: str) -> Search | None:
    if search := start_search(store, phrase):
        search.advance(_FIRST_SECONDS)
    return search


def show_progress(search: Search, *, any_listed: bool) -> None:
    """Redraw the page when the search ends. Rows are hard to read while they move, so only an empty list is sooner."""
    _read_on(search, None if any_listed else search.count_blocks(), Event())


@st.fragment
def _read_on(search: Search, known_blocks: int | None, drawn: Event) -> None:
    repeat_fragment("search", _PAUSE_SECONDS)
    if drawn.is_set():
        search.advance(_LATER_SECONDS)
        if search.share_read == 1 or known_blocks not in (None, search.count_blocks()):
            st.rerun()
    drawn.set()
    st.progress(search.share_read, "Still searching older runs. The list and the totals are not complete yet.")
