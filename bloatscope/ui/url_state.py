"""Keeps a page's choices in its URL alone, so that a pasted link and the Back button restore them.

Every request from the browser carries its URL and the value of each of its widgets. One that is sent during a redraw
carries old ones, which Streamlit takes for the user's latest choice. This module tells the two apart.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

_LONGEST_NUMBER = 9
_MOVE = "url-move"
_SECONDS_TO_HEAR, _SECONDS_AFTER_DRAWING = 2, 0.5


@dataclass
class _Move:
    """A change of the URL that the browser may not have heard of yet."""

    page: str
    left: list[dict[str, list[str]]]
    reached: dict[str, list[str]]
    heard_by: float


def read_number(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) <= _LONGEST_NUMBER else None


def read_choice(name: str, choices: Collection[str], default: str | None = None) -> str:
    """Read a parameter that must be one of `choices`. Any other value gives the default, or else the first."""
    wanted = st.query_params.get(name, "")
    return wanted if wanted in choices else default or next(iter(choices))


def go(**changes: object) -> None:
    """Change the URL. None or an empty value removes a parameter."""
    left = [*catch_up(), before := _read_query()]
    query: dict[str, Any] = before | {
        name: value if isinstance(value, list) else [value] for name, value in changes.items()
    }
    kept = {name: [str(value) for value in values if value not in (None, "")] for name, values in query.items()}
    if (after := {name: values for name, values in kept.items() if values}) != before:
        st.session_state[_MOVE] = _Move(_get_page(), left, after, time.monotonic() + _SECONDS_TO_HEAR)
        st.query_params.from_dict(after)


def bind_widget(
    name: str, value: object, *, resets: tuple[str, ...] = (), write: Callable[[Any], None] | None = None
) -> dict[str, Any]:
    """Make the arguments for a widget that shows `value`, and writes its changes to the parameter `name`.

    Where a change means more than that, `write` gets the new value and changes the URL itself.
    """
    # A request that the browser has already sent would undo a value set from here, so a new widget takes over instead.
    replaced = st.session_state.setdefault("url-widgets", Counter())
    if st.session_state.get(_key(name, replaced[name]), value) != value:
        replaced[name] += 1
    key = _key(name, replaced[name])
    # It is set on every draw, since a widget in a closed popover misses the first and would start from its default.
    st.session_state[key] = value

    def change() -> None:
        nonlocal value
        # Streamlit forgets the value of a widget that has gone, but not its callback. So a late request that still
        # names the widget passes for a change.
        if (picked := st.session_state.get(key, value)) == value:
            return
        value = picked
        if write:
            write(picked)
        else:
            go(**dict.fromkeys(resets) | {name: picked})

    return {"key": key, "on_change": change}


def catch_up() -> list[dict[str, list[str]]]:
    """If the request was sent from a URL that has since been left, go on from the latest. Return those left."""
    move: _Move | None = st.session_state.get(_MOVE)
    if move is None or (query := _read_query()) not in [*move.left, move.reached]:
        return []
    if query != move.reached:
        st.query_params.from_dict(move.reached)
    return move.left


@contextmanager
def drawing() -> Iterator[None]:
    """Surround the drawing of a page, so that a click that interrupts it does not undo the click before."""
    move: _Move | None = st.session_state.get(_MOVE)
    context = get_script_run_ctx()
    went_back = context is not None and context.is_history_navigation
    if move and (went_back or move.page != _get_page()):
        del st.session_state[_MOVE]
    elif move and time.monotonic() > move.heard_by:
        del st.session_state[_MOVE]
        # By now an old URL most likely comes from a link. In case it does not, the browser is told what is drawn.
        if (query := _read_query()) in move.left:
            st.query_params.from_dict(query)
    catch_up()
    yield
    if move := st.session_state.get(_MOVE):
        move.heard_by = min(move.heard_by, time.monotonic() + _SECONDS_AFTER_DRAWING)


def _read_query() -> dict[str, list[str]]:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def _get_page() -> str:
    context = get_script_run_ctx()
    return context.page_script_hash if context else ""


def _key(name: str, replaced: int) -> str:
    return f"url-{name}-{replaced}" if replaced else f"url-{name}"
