"""Reads where in a run the reader is from the address, and moves there."""

from __future__ import annotations

import streamlit as st

from bloatscope.text.phrases import compile_phrase
from bloatscope.ui import session, url_state
from bloatscope.views.inspector.blocks import CallBlocks
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.inspector.search import find_matches

_MOST_TOGGLED = 20


def read_place(guide: Guide) -> CallBlocks:
    """Without a call, go to the block asked for, else to the first match, else to where the run went wrong."""
    phrase, focus = compile_phrase(st.query_params.get("q", "")), url_state.read_number("at")
    if focus is not None and focus >= len(guide.run.blocks):
        focus = None
    if focus is None and phrase and "call" not in st.query_params:
        focus = next(iter(find_matches(guide, phrase)), None)
    opening_call, opening_block = guide.opening(st.query_params.get("finding"))
    default = opening_call if focus is None else guide.find_first_call(focus)
    number = session.read_call_number(len(guide.run.calls), default)
    if focus is None and number == opening_call and not phrase:
        focus = opening_block
    opened = dict.fromkeys(_read_positions("fold"), False) | dict.fromkeys(_read_positions("open"), True)
    return CallBlocks(guide, number, phrase, focus, opened)


def go_to_call(number: int, **changes: object) -> None:
    url_state.go(call=number, **{"at": None, "open": None, "fold": None} | changes)


def go_to_block(guide: Guide, position: int, near: int) -> None:
    """Show the block in the input, whatever the tab and the filter were."""
    go_to_call(guide.call_showing(position, near), at=position, view=None, source=None)


def toggle_block(position: int, *, opened: bool) -> None:
    lists = {name: [at for at in _read_positions(name) if at != position] for name in ("open", "fold")}
    lists["open" if opened else "fold"].append(position)
    url_state.go(**{name: positions[-_MOST_TOGGLED:] for name, positions in lists.items()})


def _read_positions(name: str) -> list[int]:
    return [int(text) for text in st.query_params.get_all(name) if text.isdecimal() and len(text) < 10]
