"""Shows a long list one page at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from bloatscope.ui import url_state

_MOST_BUTTONS = 5


@contextmanager
def paginate(total: int, size: int, *, parameter: str = "page", key: str | None = None) -> Iterator[slice]:
    """Yield the slice of the items to draw, and put the buttons for the other pages under them.

    The URL's `parameter` holds the page, unless the list passes a `key`: then the session does.
    """
    pages = max(-(-total // size), 1)
    asked = st.session_state.get(key) if key else url_state.read_number(parameter)
    page = min(asked or 1, pages)
    yield slice((page - 1) * size, page * size)
    if pages > 1:
        if key and asked != page:
            st.session_state[key] = page
        state = {"key": key, "persist_state": "session"} if key else url_state.bind_widget(parameter, page)
        st.pagination(pages, max_visible_pages=min(_MOST_BUTTONS, pages + 1), **state)
