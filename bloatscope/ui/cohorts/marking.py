"""Lets the user say which runs succeeded, where the log does not."""

from __future__ import annotations

import pandas as pd
import streamlit as st

from bloatscope.cohorts.grouping import Cohort
from bloatscope.store import Store, user
from bloatscope.text.wording import format_count
from bloatscope.ui import links
from bloatscope.ui.cohorts.exhibit import show_run_link
from bloatscope.ui.cohorts.state import CohortState
from bloatscope.ui.pager import paginate
from ingest.model import Outcome

VIEW = "Mark outcomes"
_PAGE_RUNS = 10
_WORDS = {Outcome.SUCCESS.value: "Succeeded", Outcome.FAILURE.value: "Failed"}


def find_markable(cohort: Cohort) -> pd.DataFrame:
    """Find the runs without an outcome. One that was just marked stays, so that a slip can be put right."""
    runs = cohort.matching
    return runs[runs["outcome"].isna() | runs["run_id"].isin(st.session_state.get("marked-runs", []))]


def show_marking(state: CohortState) -> None:
    runs = find_markable(state.cohort).sort_values(["started_at", "name"], ascending=[False, True])
    left = format_count(int(runs["outcome"].isna().sum()), "run")
    st.markdown(f"**{left} without an outcome.** Open one to read it. Your marks stay when a log is loaded again.")
    with paginate(len(runs), _PAGE_RUNS) as page, st.container(gap="xsmall", width=720):
        for _, run in runs.iloc[page].iterrows():
            with st.container(horizontal=True, vertical_alignment="center"):
                show_run_link(pd.Series({**run, "call": run["calls"]}), format_count(run["calls"], "call"), room=48)
                _show_outcome_choice(state.cohort.population.store, run)
    st.page_link(links.locate_page("load"), label="Or load a table of outcomes", icon=":material/upload:")


def _show_outcome_choice(store: Store, run: pd.Series) -> None:
    key, marked = f"outcome-of-{run['run_id']}", run["outcome"] in _WORDS

    def chosen() -> None:
        user.set_labels(store, {run["run_id"]: user.Label(Outcome(st.session_state[key]))})
        st.session_state.setdefault("marked-runs", []).append(run["run_id"])

    st.session_state[key] = run["outcome"] if marked else None
    st.segmented_control(
        "Outcome",
        _WORDS,
        format_func=_WORDS.__getitem__,
        required=marked,
        key=key,
        on_change=chosen,
        label_visibility="collapsed",
    )
