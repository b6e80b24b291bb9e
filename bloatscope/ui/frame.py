"""What surrounds every page."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st
from streamlit.navigation.page import Page

from bloatscope.ui.text import plain
from ingest.errors import Refusal

_STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 4.5rem clamp(1rem, 3vw, 3rem) 3rem; max-width: 1600px; }
</style>"""


def show_page(pages: Sequence[Page]) -> None:
    page = st.navigation(list(pages), position="top")
    st.set_page_config(page_title=f"{page.title} · Bloatscope", page_icon="🔬", layout="wide")
    st.html(_STYLE)
    try:
        page.run()
    except Refusal as refusal:
        st.error(plain(str(refusal)))
