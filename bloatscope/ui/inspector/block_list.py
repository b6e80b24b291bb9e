"""Draws blocks. Their text reaches the browser as data and is only ever set as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import msgspec
import streamlit as st

from bloatscope.ui import url_state
from bloatscope.ui.components import mount_component
from bloatscope.views.inspector.blocks import BlockRow, StripSegment
from bloatscope.views.palette import ALERT, SOURCE_COLOURS

_MOST_OPENED = 8


class BlockList(msgspec.Struct, kw_only=True):
    name: str
    """For screen readers."""
    rows: list[BlockRow]
    place: str
    """While this stays the same, so does the scroll position."""
    focus: int | None = None
    strip: Sequence[StripSegment] = ()
    unrecorded: int = 0
    gap: str | None = None
    """What the log leaves out, and why."""
    cacheable: int = 0
    schemas: str = ""
    """The heading over the tool schemas."""
    earlier: int = 0
    later: int = 0
    compact: bool = False


def get_opened_blocks(run_id: str) -> list[int]:
    """Return the long blocks whose whole text the reader has asked for."""
    opened: list[int] = st.session_state.setdefault(f"opened-{run_id}", [])
    return opened


def show_block_list(listing: BlockList, run_id: str, key: str, turn_page: Callable[[int], None] | None = None) -> None:
    def act() -> None:
        action, number = st.session_state[key]["action"]
        if action == "open":
            get_opened_blocks(run_id)[:] = [*get_opened_blocks(run_id), number][-_MOST_OPENED:]
        elif action == "jump":
            url_state.go(at=number, page=None, q=None, source=None)
        elif turn_page:
            turn_page(number)

    colours = {source.value: colour for source, colour in SOURCE_COLOURS.items()} | {"alert": ALERT}
    mount_component(__file__)(key=key, data=msgspec.to_builtins(listing) | {"colours": colours}, on_action_change=act)
