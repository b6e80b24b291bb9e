"""Keeps a page's choices in its URL alone, so that a pasted link and the Back button restore them."""

from __future__ import annotations

from collections import Counter
from typing import Any

import streamlit as st

_LONGEST_NUMBER = 9


def read_number(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) <= _LONGEST_NUMBER else None


def go(**changes: object) -> None:
    """Change the URL, as one step in the browser's history. None or an empty value removes a parameter."""
    query: dict[str, Any] = {name: st.query_params.get_all(name) for name in st.query_params}
    query |= {name: value if isinstance(value, list) else [value] for name, value in changes.items()}
    kept = {name: [str(value) for value in values if value not in (None, "")] for name, values in query.items()}
    st.query_params.from_dict({name: values for name, values in kept.items() if values})


def bind_widget(name: str, value: object, *, resets: tuple[str, ...] = ()) -> dict[str, Any]:
    """Make the arguments for a widget that shows `value`, and writes its changes to the parameter `name`."""
    # A rerun that the browser has already sent would undo a value set from here, so a new widget takes over instead.
    replaced = st.session_state.setdefault("url-widgets", Counter())
    if st.session_state.get(_key(name, replaced[name]), value) != value:
        replaced[name] += 1
    key = _key(name, replaced[name])
    if key not in st.session_state:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: go(**dict.fromkeys(resets), **{name: st.session_state[key]})}


def _key(name: str, replaced: int) -> str:
    return f"url-{name}-{replaced}" if replaced else f"url-{name}"
