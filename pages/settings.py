"""Prices, context windows, and the levels at which findings hold."""

import streamlit as st

from bloatscope.loading.repricing import price_list
from bloatscope.store import user
from bloatscope.ui import session
from bloatscope.ui.access import visitors_are_remote
from bloatscope.ui.settings import prices_form, prices_table, thresholds_form, thresholds_table

store = session.store()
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
if models := price_list(store):
    prices_table(models)
    if not locked:
        prices_form(store, models)
else:
    st.info("Once runs are loaded, their models are listed here.")

st.subheader("When a finding holds", anchor=False)
if locked:
    thresholds_table(user.settings(store).thresholds)
else:
    thresholds_form(store, user.settings(store).thresholds)
