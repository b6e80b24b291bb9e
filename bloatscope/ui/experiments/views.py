"""The sentences that the page opens with, and the tabs under them. Only the open tab does any work."""

from __future__ import annotations

from functools import partial

import streamlit as st

from bloatscope.experiments import records, sentences, sets
from bloatscope.experiments.design import name_trim
from bloatscope.providers.jobs import RUNNING
from bloatscope.text.wording import format_count, format_list, format_money
from bloatscope.ui import url_state
from bloatscope.ui.experiments.menus import show_save_form
from bloatscope.ui.experiments.replies import show_model_view
from bloatscope.ui.experiments.savings import show_figures, show_savings
from bloatscope.ui.experiments.state import MODEL_VIEW, SAVINGS_VIEW, ExperimentState, open_design, open_experiment
from bloatscope.ui.experiments.surveying import show_sentence
from bloatscope.ui.text import escape_markdown


def show_summary(state: ExperimentState) -> None:
    results = state.results if state.results and not state.job else None
    with st.container(border=True, gap="xsmall"):
        if results:
            for sentence in sentences.state_verdicts(results):
                show_sentence(sentence)
            st.caption(escape_markdown(" ".join(sentences.list_cautions(results))))
        if not results or _choose_view() != MODEL_VIEW:
            for sentence in sentences.recommend(state.survey, results):
                show_sentence(sentence)
            st.caption(
                escape_markdown(" ".join([sentences.describe_scope(state.survey), *sentences.list_notes(state.survey)]))
            )


def _choose_view() -> str:
    wanted = st.query_params.get("view", "")
    return wanted if wanted in _VIEWS else MODEL_VIEW if "saved" in st.query_params else SAVINGS_VIEW


def show_views(state: ExperimentState) -> None:
    names, view = list(_VIEWS), _choose_view()
    with st.tabs(names, **url_state.bind_widget("view", view, resets=("page",)))[names.index(view)]:
        _VIEWS[view](state)


def _show_saved(state: ExperimentState) -> None:
    store, calls = state.store, state.calls
    st.subheader("Sets of calls", anchor=False)
    if not calls.name:
        st.caption("A sample shifts as runs are added. A set stays the same, so later results can be compared.")
        show_save_form(
            store, state.design, calls, f"Save these {format_count(calls.size, 'call')} as a set", "save-set"
        )
    for one in sets.list_sets(store):
        about = f"{format_count(one.size, 'call')} of {format_count(len(one.calls), 'run')}, from {one.origin}"
        label = f"**{escape_markdown(one.name)}**, version {one.version} :gray[· {escape_markdown(about)}]"
        choose = partial(open_design, state.design, saved_set=one.label)
        st.button(label, key=f"set-{one.label}", type="tertiary", icon=":material/list:", wrap=True, on_click=choose)
    st.subheader("Experiments with a model", anchor=False)
    if not (experiments := records.list_experiments(store)):
        st.caption("Each one is saved here by itself, as soon as it starts.")
    for experiment in experiments:
        status = "running" if experiment.id in RUNNING else format_money(experiment.spent)
        about = f"{experiment.started_at:%d %b %Y} · {format_count(experiment.calls.size, 'call')} · {experiment.model}"
        trims = format_list([name_trim(trim) for trim in experiment.design.arms])
        label = f"**{escape_markdown(trims)}** :gray[· {escape_markdown(f'{about} · {status}')}]"
        key, choose = f"open-{experiment.id}", partial(open_experiment, experiment)
        st.button(label, key=key, type="tertiary", icon=":material/science:", wrap=True, on_click=choose)


_VIEWS = {SAVINGS_VIEW: show_savings, MODEL_VIEW: show_model_view, "All figures": show_figures, "Saved": _show_saved}
