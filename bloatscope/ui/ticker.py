"""Runs a fragment again and again, but never in the middle of something that the user is doing."""

from __future__ import annotations

from bloatscope.ui import url_state
from bloatscope.ui.components import mount_component


def repeat_fragment(name: str, seconds: float) -> None:
    """Call this first in an `st.fragment`. Its `run_every` would also fire during a redraw, and close a dialog."""
    url_state.catch_up()
    mount_component(__file__)(key=f"ticker-{name}", data={"seconds": seconds}, on_tick_change=lambda: None)
