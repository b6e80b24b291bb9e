"""Shows a long list one page at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from bloatscope.ui import url_state

_MOST_BUTTONS = 5


@contextmanager
def paginate(total: int, size: int, *, parameter: str = "page") -> Iterator[slice]:
    """Yield the slice of the items to draw, and put the buttons for the other pages under them.

    The URL's `parameter` holds the page.
    """
    pages = max(-(-total // size), 1)
    page = min(url_state.read_number(parameter) or 1, pages)
    yield slice((page - 1) * size, page * size)
    if pages > 1:
        state = url_state.bind_widget(parameter, page)
        st.pagination(pages, max_visible_pages=min(_MOST_BUTTONS, pages + 1), **state)
