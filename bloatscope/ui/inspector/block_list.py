"""Draws blocks. Their text reaches the browser as data and is only ever set as text."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
import streamlit as st

from bloatscope.ui import url_state
from bloatscope.ui.components import mount_component
from bloatscope.ui.inspector.place import toggle_block
from bloatscope.views.inspector.blocks import BlockRow, CallBlocks, StripSegment
from bloatscope.views.palette import ALERT, SOURCE_COLOURS

_BEFORE, _AFTER = 60, 40
"""How many blocks are drawn around the one that the list opens at."""


class Hidden(msgspec.Struct):
    """The blocks beyond one end of the list."""

    blocks: int
    nearest: int


class BlockList(msgspec.Struct, kw_only=True):
    name: str
    """For screen readers."""
    start: int | None = None
    """The block that it opens at."""
    new: int | None = None
    """The block at which the new part of the input begins."""
    strip: Sequence[StripSegment] = ()
    unrecorded: int = 0
    gap: str | None = None
    """What the log leaves out, and why."""
    tokens: int = 0
    cacheable: int = 0
    schemas: str = ""
    """The heading over the tool schemas."""
    compact: bool = False


class _Shown(msgspec.Struct):
    rows: list[BlockRow]
    focus: int | None
    place: str
    """While this stays the same, so does the scroll position."""
    earlier: Hidden | None
    later: Hidden | None
    colours: dict[str, str]


def show_block_list(listing: BlockList, blocks: CallBlocks, positions: Sequence[int]) -> None:
    def act() -> None:
        action, position = st.session_state[listing.name]["action"]
        if action in ("open", "fold"):
            toggle_block(position, opened=action == "open")
        else:
            url_state.go(call=blocks.number, at=position, **({} if position in positions else {"source": None}))

    middle = 0 if listing.start is None else positions.index(listing.start)
    first = max(0, min(middle - _BEFORE, len(positions) - _BEFORE - _AFTER))
    end = first + _BEFORE + _AFTER
    shown = _Shown(
        rows=blocks.rows(positions[first:end]),
        focus=blocks.focus,
        place=f"{blocks.guide.run.id} {blocks.number} {listing.start} {blocks.phrase} {len(positions)}",
        earlier=Hidden(first, positions[first - 1]) if first else None,
        later=Hidden(len(positions) - end, positions[end]) if end < len(positions) else None,
        colours={source.value: colour for source, colour in SOURCE_COLOURS.items()} | {"alert": ALERT},
    )
    data = msgspec.to_builtins(listing) | msgspec.to_builtins(shown)
    mount_component(__file__)(key=listing.name, data=data, on_action_change=act)
