"""Stands in for app.py under AppTest, which takes a script and always opens its default page."""

import streamlit as st

from bloatscope.paths import find_app_root
from bloatscope.ui.frame import show_page

wanted = st.session_state["page_under_test"]
show_page([st.Page(path, default=path.stem == wanted) for path in sorted((find_app_root() / "pages").glob("*.py"))])
