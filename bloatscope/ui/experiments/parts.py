"""Small pieces that the page's views share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

import pandas as pd
import streamlit as st

from bloatscope.experiments.tables import Table
from bloatscope.ui import url_state

_Item = TypeVar("_Item")


def table(content: Table, hints: Mapping[str, str]) -> None:
    columns, rows = content
    settings = {name: st.column_config.TextColumn(help=hints.get(name), pinned=name == columns[0]) for name in columns}
    st.dataframe(pd.DataFrame(rows, columns=columns), hide_index=True, height="content", column_config=settings)


@contextmanager
def paged(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    """Gives the items of the page that the URL names, and then draws the way to the others."""
    pages = -(-len(items) // size)
    page = min(max(url_state.number("page") or 1, 1), pages)
    yield items[(page - 1) * size : page * size]
    if pages > 1:
        st.pagination(pages, max_visible_pages=min(5, pages + 1), **url_state.bound("page", page))
