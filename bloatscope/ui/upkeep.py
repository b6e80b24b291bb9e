"""Says, on every page, that stored runs are still being analysed, or that the rest of the demo is on its way."""

from __future__ import annotations

import logging
import time
from pathlib import Path

import streamlit as st

from bloatscope.demo import load_demo
from bloatscope.providers.jobs import run_in_background
from bloatscope.store import Store, states
from bloatscope.text.wording import format_count
from bloatscope.ui.ticker import repeat_fragment

_SECONDS = 2
_HEAD_START_SECONDS = 1
_MOST_DUE = "upkeep-most-due"
_log = logging.getLogger(__name__)
_demos: dict[Path, float] = {}
"""The share that is loaded, for each store into which the demo is being loaded."""


def finish_demo(store: Store) -> None:
    """Loads the rest of the demo in the background."""

    def work() -> None:
        # The page that the visitor is waiting for is drawn first.
        time.sleep(_HEAD_START_SECONDS)
        load_demo(store, lambda share, _: _demos.update({store.path: share}))

    if store.path not in _demos:
        _demos[store.path] = 0.0
        run_in_background(work, lambda: _demos.pop(store.path, None), _log.warning)


def show_upkeep(store: Store) -> None:
    # The place is always taken, so that the page below is not drawn anew when the notice goes.
    with st.container(key="upkeep"):
        if _measure_progress(store):
            _show_progress(store)


@st.fragment
def _show_progress(store: Store) -> None:
    repeat_fragment("upkeep", _SECONDS)
    if not (progress := _measure_progress(store)):
        st.rerun()
    st.progress(*progress)


def _measure_progress(store: Store) -> tuple[float, str] | None:
    if (share := _demos.get(store.path)) is not None:
        return share, "Loading the rest of the demo."
    due = states.count_due(store) if store.path.exists() else 0
    most = st.session_state[_MOST_DUE] = due and max(due, st.session_state.get(_MOST_DUE, 0))
    text = f"Still analysing {format_count(due, 'run')}. Until that is done, their findings and the totals may change."
    return (1 - due / most, text) if due else None
