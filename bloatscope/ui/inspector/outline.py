"""Draws the run's outline, or the places that match a search in its stead."""

from __future__ import annotations

import re

import msgspec
import streamlit as st

from bloatscope.text.wording import format_count
from bloatscope.ui import url_state
from bloatscope.ui.components import mount_component
from bloatscope.ui.inspector.place import go_to_call
from bloatscope.views.inspector.blocks import CallBlocks
from bloatscope.views.inspector.outline import Line, LineKind, build_outline
from bloatscope.views.inspector.search import describe_hit, find_matches
from ingest.jsonio import JsonObject

_KEY = "outline"
_PAGE_CALLS = 200
_PAGE_HITS = 100
_KEPT_VIEWS = ("Changes", "Raw request")


def show_outline(blocks: CallBlocks) -> None:
    def go() -> None:
        number, position = st.session_state[_KEY]["go"]
        view = st.query_params.get("view") if not blocks.phrase else None
        go_to_call(number, at=position, source=None, view=view if view in _KEPT_VIEWS else None)

    st.text_input(
        "Search this run",
        placeholder="Search this run",
        type="search",
        label_visibility="collapsed",
        **url_state.bind_widget("q", st.query_params.get("q", "")),
    )
    data = _list_hits(blocks, blocks.phrase) if blocks.phrase else _list_lines(blocks)
    data |= {"run": blocks.guide.run.id, "call": blocks.number, "at": blocks.focus}
    mount_component(__file__)(key=_KEY, data=msgspec.to_builtins(data), on_go_change=go)


def _list_lines(blocks: CallBlocks) -> JsonObject:
    lines = build_outline(blocks.guide, blocks.guide.run.call(blocks.number).thread)
    calls = list(dict.fromkeys(line.call for line in lines))
    earlier, page, later = _split_pages(calls, blocks.number, _PAGE_CALLS)
    shown = set(page)
    return {
        "name": "Outline",
        "heading": ("Call", "Tokens"),
        "lines": [line for line in lines if line.call in shown],
        "earlier": [Line(call, LineKind.OTHER, "Earlier calls") for call in earlier[-1:]],
        "later": [Line(call, LineKind.OTHER, "Later calls") for call in later[:1]],
    }


def _list_hits(blocks: CallBlocks, phrase: re.Pattern[str]) -> JsonObject:
    guide, matches = blocks.guide, find_matches(blocks.guide, phrase)
    earlier, page, later = _split_pages(matches, blocks.focus, _PAGE_HITS)
    return {
        "name": "Matches",
        "heading": [f"Found in {format_count(len(matches), 'place')}" if matches else "Not found in this run"],
        "lines": [describe_hit(guide, phrase, at) for at in page],
        "earlier": [Line(guide.find_first_call(at), LineKind.OTHER, "Earlier matches", at=at) for at in earlier[-1:]],
        "later": [Line(guide.find_first_call(at), LineKind.OTHER, "Later matches", at=at) for at in later[:1]],
    }


def _split_pages(items: list[int], current: int | None, size: int) -> tuple[list[int], list[int], list[int]]:
    """Split the items into those before the page that holds the current one, that page, and those after it."""
    start = items.index(current) // size * size if current in items else 0
    return items[:start], items[start : start + size], items[start + size :]
