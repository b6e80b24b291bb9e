"""What surrounds every page."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st
from streamlit.navigation.page import Page

from bloatscope.paths import find_app_root
from bloatscope.ui import session, url_state
from bloatscope.ui.components import mount_component
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.theme import CONTRAST_STYLE
from bloatscope.ui.upkeep import show_upkeep
from ingest.errors import Refusal

_LAYOUT = """<style>
[data-testid="stMain"] { scroll-padding-top: 4.2rem; }
/* Else the margin of the text above it takes the clicks on its upper half. */
[data-testid="stPopover"] { position: relative; }
[role="tab"]:focus-visible { box-shadow: none; outline: 2px solid; outline-offset: -2px; }
[data-testid="stMainBlockContainer"] { padding: 4.2rem clamp(1rem, 3vw, 3rem) 3rem; max-width: 1600px; }
[data-testid="stMarkdownContainer"] p:has(> span:only-child[style*="font-size"]) { line-height: 1.3; }
[data-testid="stCaptionContainer"] { opacity: 0.75; }
[data-testid="stPageLink"] p { white-space: normal; line-height: 1.4; padding-block: 0.2rem; }
.st-key-frame, [class*="st-key-ticker-"],
[data-testid="stLayoutWrapper"]:has(> .st-key-unseen, > .st-key-upkeep:empty) { display: none; }
[data-testid="stLayoutWrapper"]:has(> .st-key-title), [class*="st-key-url-q"]:has([aria-label="Search runs"]),
[data-testid="stHorizontalBlock"] > :is([class*="st-key-url-where"], [class*="st-key-url-trim"]) {
    flex-basis: 22rem;
}
</style>"""


def show_page(pages: Sequence[Page]) -> None:
    pictures = find_app_root() / "data"
    # Without an icon by now, the navigation would point the browser to one of Google's.
    st.set_page_config(page_icon=pictures / "icon.svg", layout="wide")
    page = st.navigation(list(pages), position="top")
    st.set_page_config(page_title=f"{page.title} · Bloatscope")
    st.logo(pictures / "logo.svg")
    st.html(_LAYOUT + CONTRAST_STYLE)
    mount_component(__file__)(key="frame")
    try:
        with url_state.drawing():
            show_upkeep(session.get_store())
            page.run()
    except Refusal as refusal:
        st.error(escape_markdown(str(refusal)))
