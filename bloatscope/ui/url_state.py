"""Keeps a page's choices in its URL alone, so that a pasted link and the Back button restore them."""

from __future__ import annotations

from typing import Any

import streamlit as st

_LONGEST_NUMBER = 9


def number(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) <= _LONGEST_NUMBER else None


def go(**changes: object) -> None:
    """One step in the browser's history. None or an empty value removes a parameter."""
    query: dict[str, Any] = {name: st.query_params.get_all(name) for name in st.query_params}
    query |= {name: value if isinstance(value, list) else [value] for name, value in changes.items()}
    kept = {name: [str(value) for value in values if value not in (None, "")] for name, values in query.items()}
    st.query_params.from_dict({name: values for name, values in kept.items() if values})


def bound(name: str, value: object, *, resets: tuple[str, ...] = ()) -> dict[str, Any]:
    """Arguments for a widget that shows `value`, and writes its changes to the parameter `name`."""
    key = f"url-{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: go(**dict.fromkeys(resets), **{name: st.session_state[key]})}
