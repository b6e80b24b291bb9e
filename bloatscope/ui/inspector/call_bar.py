"""Picks a thread and a call, and says how large it was."""

from __future__ import annotations

from bisect import bisect_left

import streamlit as st

from bloatscope.analysis.evidence.growth import forecast_overflow
from bloatscope.text.wording import format_compact, format_count, format_money, format_percent, shorten
from bloatscope.ui import url_state
from bloatscope.ui.text import escape_markdown
from bloatscope.views.inspector.guide import Guide

_FORGOTTEN_ON_MOVING = ("at", "page")
_FORECAST_CALLS = 100


def show_thread_menu(guide: Guide, number: int) -> None:
    threads, key = guide.ledger.lifetimes.threads, f"thread-{guide.run.id}-{number}"
    if len(threads) == 1:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown(f"**Thread** :gray[(of {len(threads):,}, each with its own context)]", width="content")
        st.selectbox(
            "Thread",
            list(threads),
            format_func=lambda name: f"{shorten(name, 60)} · {format_count(len(threads[name]), 'call')}",
            index=list(threads).index(guide.run.call(number).thread),
            key=key,
            on_change=lambda: _open(threads[st.session_state[key]][-1]),
            label_visibility="collapsed",
        )


def show_call_bar(guide: Guide, number: int) -> None:
    call = guide.run.call(number)
    calls = guide.ledger.lifetimes.threads[call.thread]
    place = bisect_left(calls, number)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown("**Call**", width="content")
        st.number_input(
            "Call",
            1,
            len(guide.run.calls),
            label_visibility="collapsed",
            width=64,
            **url_state.bind_widget("call", number, resets=_FORGOTTEN_ON_MOVING),
        )
        st.markdown(f"**of {len(guide.run.calls):,}**", width="content")
        _step("Previous", "Left", calls[place - 1] if place else None)
        _step("Next", "Right", calls[place + 1] if place + 1 < len(calls) else None)
        st.markdown(_describe_size(guide, number), width="content")
    if (ahead := forecast_overflow(guide.ledger, number)) and ahead.overflow_call - number <= _FORECAST_CALLS:
        st.caption(f":material/trending_up: {escape_markdown(ahead.sentence())}")
    if note := guide.ledger.count(number).note:
        st.caption(f":material/info: {escape_markdown(note)}")
    if call.error:
        st.error(f"This call failed: {escape_markdown(shorten(call.error, 400))}", icon=":material/error:")


def _open(number: int | None) -> None:
    url_state.go(call=number, **dict.fromkeys(_FORGOTTEN_ON_MOVING))


def _step(label: str, key: str, target: int | None) -> None:
    st.button(label, shortcut=key, disabled=target is None, on_click=_open, args=(target,), size="small")


def _describe_size(guide: Guide, number: int) -> str:
    usage, count = guide.run.call(number).usage, guide.ledger.count(number)
    parts = [f"{count.input:,} tokens{' (estimated)' if usage.input is None else ''}"]
    if count.window:
        parts.append(f"{format_percent(count.input / count.window)} of the {format_compact(count.window)} window")
    if usage.cached:
        parts.append(f"{usage.cached:,} cached")
    return escape_markdown(" · ".join([*parts, format_money(count.cost)]))
