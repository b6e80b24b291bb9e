"""Chooses trims: those that the findings suggest in a row, and all of them, with their settings, in a menu."""

from __future__ import annotations

from functools import partial

import streamlit as st
from msgspec import inspect
from msgspec.structs import replace

from bloatscope.replay.plan import Plan, Recipe
from bloatscope.replay.suggestions import suggest_trims
from bloatscope.text.wording import format_count
from bloatscope.trims import TRIMS, parse_trims
from bloatscope.trims.auto import Auto
from bloatscope.trims.base import Trim
from bloatscope.trims.context import CallContext
from bloatscope.ui import url_state
from bloatscope.ui.replay.state import ReplayState
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal


def show_trim_menu(state: ReplayState) -> None:
    active = {trim.NAME: trim for trim in parse_trims(state.recipe.trims)}
    offered = {trim.NAME: trim for trim in suggest_trims(state.context)} | active

    def choose(names: list[str]) -> None:
        state.change(trims=tuple(str(offered.get(name) or TRIMS[name]()) for name in names))

    def switch(name: str, used: bool) -> None:
        choose([other for other in active if other != name] + [name] * used)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.pills(
            "Trims",
            list(offered),
            selection_mode="multi",
            format_func=lambda name: ("✓ " if name in active else "") + TRIMS[name].TITLE,
            wrap=True,
            label_visibility="collapsed",
            **url_state.bind_widget("chosen-trims", list(active), write=choose),
        )
        menu = st.popover("All trims and settings", type="tertiary", key="all-trims", on_change="rerun")
        if by_hand := len(state.recipe.without) + len(state.recipe.edits):
            label = f"Put back {format_count(by_hand, 'block')}"
            st.button(label, type="tertiary", on_click=lambda: state.change(without=(), edits=()))
    if not menu.open:
        return
    with menu, st.container(width=780):
        st.caption("Figures are for each trim alone. Hindsight means using what happened later: production cannot.")
        grid = st.grid(2, min_column_width=300)
        for name, kind in sorted(TRIMS.items(), key=lambda item: item[1] is not Auto):
            trim = offered.get(name) or kind()
            with grid.container(gap="xxsmall"):
                bound = url_state.bind_widget(f"use-{name}", name in active, write=partial(switch, name))
                st.checkbox(f"**{kind.TITLE}** {_make_badges(state.context, trim)}", **bound)
                st.caption(escape_markdown(kind.SUMMARY))
                if name in active:
                    _show_settings(state, trim)


def _make_badges(context: CallContext, trim: Trim) -> str:
    marks = ":orange-badge[hindsight]" if trim.hindsight else ""
    try:
        plan = Plan(context, Recipe((str(trim),)))
    except Refusal:
        return marks
    if not plan.differs:
        return f":gray-badge[no effect here] {marks}"
    if trim.NEEDS_MODEL:
        return ":blue-badge[needs a model]"
    if not (change := plan.trimmed.tokens - plan.original.tokens):
        return f":blue-badge[same size] {marks}"
    return f":blue-badge[{'+' if change > 0 else '−'}{format_count(abs(change), 'token')}] {marks}"


def _show_settings(state: ReplayState, trim: Trim) -> None:
    def apply(field: str, value: object) -> None:
        changed = replace(trim, **{field: value.replace("=", "") if isinstance(value, str) else value})
        trims = parse_trims(state.recipe.trims)
        state.change(trims=tuple(str(changed if other.NAME == trim.NAME else other) for other in trims))

    described = inspect.type_info(type(trim))
    with st.container(horizontal=True):
        for field in described.fields if isinstance(described, inspect.StructType) else ():
            if not isinstance(field.type, inspect.Metadata):
                continue
            kind, texts = field.type.type, field.type.extra_json_schema or {}
            name, value = f"{trim.NAME}-{field.name}", getattr(trim, field.name)
            shared = url_state.bind_widget(name, value, write=partial(apply, field.name))
            shared["help"] = escape_markdown(texts.get("description", "")) or None
            if isinstance(kind, inspect.LiteralType):
                st.radio(texts["title"], kind.values, horizontal=True, **shared)
            elif isinstance(kind, inspect.IntType):
                st.number_input(texts["title"], kind.ge, kind.le, **shared)
            elif isinstance(kind, inspect.FloatType):
                st.number_input(texts["title"], float(kind.ge or 0), float(kind.le or 1), step=0.05, **shared)
            else:
                st.text_input(texts["title"], **shared)
