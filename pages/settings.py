"""Prices, context windows, and the levels at which findings hold."""

import streamlit as st

from bloatscope.store import user
from bloatscope.ui import session
from bloatscope.ui.settings import prices_form, thresholds_form

store = session.store()
settings = user.settings(store)

st.header("Settings", anchor=False)
st.markdown("These are kept in the store, so commands use them too. Saving analyses the stored runs again.")
if message := st.session_state.pop("settings-saved", None):
    st.success(message, icon=":material/check:")
st.subheader("Prices and context windows", anchor=False)
prices_form(store, settings)
st.subheader("When a finding holds", anchor=False)
thresholds_form(store, settings)
