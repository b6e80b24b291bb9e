"""Prices, context windows, and the levels at which findings hold."""

import streamlit as st

from bloatscope.loading.repricing import list_prices
from bloatscope.store import user
from bloatscope.ui import session
from bloatscope.ui.access import visitors_are_remote
from bloatscope.ui.settings import show_prices, show_prices_form, show_thresholds, show_thresholds_form

store = session.get_store()
# One visitor's change would rewrite every run's costs and findings, and with them the verdicts of `check`.
locked = visitors_are_remote()

st.header("Settings", anchor=False)
if locked:
    st.info(
        "These hold for everyone on this shared server, so they are changed on the server itself, "
        "with `bloatscope price` and `bloatscope analyse --set`.",
        icon=":material/lock:",
    )
else:
    st.markdown("These are kept in the store, so commands use them too. Saving analyses the stored runs again.")

st.subheader("Prices and context windows", anchor=False)
if models := list_prices(store):
    show_prices(models)
    if not locked:
        show_prices_form(store, models)
else:
    st.info("Once runs are loaded, their models are listed here.")

st.subheader("When a finding holds", anchor=False)
if locked:
    show_thresholds(user.read_settings(store).thresholds)
else:
    show_thresholds_form(store, user.read_settings(store).thresholds)
