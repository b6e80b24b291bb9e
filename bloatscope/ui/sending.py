"""What every page that asks a model shows: the cap, and the job's progress."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from bloatscope.providers.jobs import Job
from bloatscope.providers.sender import TOKENS_PER_DOLLAR, Sender
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.ticker import repeat_fragment
from ingest.model import Usage

_POLL_SECONDS = 1


def ask_for_cap(value: float, key: str, scope: str = "") -> float:
    hint = f"{scope} For a model with no price, each dollar allows {TOKENS_PER_DOLLAR:,} tokens.".strip()
    return st.number_input("Spending cap, US dollars", 0.0, 100_000.0, value, 1.0, key=key, help=hint)


def warn_of_cap(sender: Sender, expected: Sequence[Usage]) -> None:
    if not sender.affords(expected):
        st.caption(escape_markdown(f"It will stop at {sender.describe_cap()}. Raise that under Limits."))


@st.fragment
def show_progress(job: Job, stop_label: str = "Cancel") -> None:
    repeat_fragment(job.id, _POLL_SECONDS)
    if job.ended.is_set():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(job.share_done, escape_markdown(job.describe_progress()))
        st.button(stop_label, f"cancel-{job.id}", on_click=job.sender.cancel, help="Every reply so far is kept.")
