"""Says, on every page, that stored runs are still being analysed."""

from __future__ import annotations

import streamlit as st

from bloatscope.store import Store, states
from bloatscope.text.wording import format_count

_SECONDS = 2
_MOST_DUE = "upkeep-most-due"


def show_upkeep(store: Store) -> None:
    # The place is always taken, so that the page below is not drawn anew when the notice goes.
    with st.container(key="upkeep"):
        due = len(states.list_due(store, language=True)) if store.path.exists() else 0
        st.session_state[_MOST_DUE] = due and max(due, st.session_state.get(_MOST_DUE, 0))
        if due:
            _show_progress(store, st.session_state[_MOST_DUE])


@st.fragment(run_every=_SECONDS)
def _show_progress(store: Store, at_first: int) -> None:
    if not (due := len(states.list_due(store, language=True))):
        st.rerun()
    text = f"Still analysing {format_count(due, 'run')}. Until that is done, their findings and the totals may change."
    st.progress(max(0, 1 - due / at_first), text)
