"""The sentences that the page opens with, and the tabs under them. Only the open tab does any work."""

from __future__ import annotations

from functools import partial

import streamlit as st

from bloatscope.experiments import records, running, sentences, sets
from bloatscope.experiments.design import trim_title
from bloatscope.experiments.sentences import Sentence
from bloatscope.text.wording import counted, listed, money
from bloatscope.ui import url_state
from bloatscope.ui.experiments.menus import save_form
from bloatscope.ui.experiments.replies import model_view
from bloatscope.ui.experiments.savings import figures_view, savings_view
from bloatscope.ui.experiments.state import MODEL_VIEW, SAVINGS_VIEW, ExperimentState, open_design, open_experiment
from bloatscope.ui.text import plain


def summary(study: ExperimentState) -> None:
    results = study.results if study.results and not study.sitting else None
    with st.container(border=True, gap="xsmall"):
        if results:
            for sentence in sentences.verdicts(results):
                _sentence(sentence)
            st.caption(plain(" ".join(sentences.cautions(results))))
        if not results or _view() != MODEL_VIEW:
            for sentence in sentences.leading(study.survey, results):
                _sentence(sentence)
            st.caption(plain(" ".join([sentences.scope(study.survey), *sentences.notes(study.survey)])))


def _sentence(sentence: Sentence) -> None:
    st.markdown(f"**{plain(sentence.claim)}**" + (f" :gray[{plain(sentence.evidence)}]" if sentence.evidence else ""))


def _view() -> str:
    wanted = st.query_params.get("view", "")
    return wanted if wanted in _VIEWS else MODEL_VIEW if "saved" in st.query_params else SAVINGS_VIEW


def views(study: ExperimentState) -> None:
    names, view = list(_VIEWS), _view()
    with st.tabs(names, **url_state.bound("view", view, resets=("page",)))[names.index(view)]:
        _VIEWS[view](study)


def _saved_view(study: ExperimentState) -> None:
    store, calls = study.store, study.calls
    st.subheader("Sets of calls", anchor=False)
    if not calls.name:
        st.caption("A sample shifts as runs are added. A set stays the same, so later results can be compared.")
        save_form(store, study.design, calls, f"Save these {counted(calls.size, 'call')} as a set", "save-set")
    for one in sets.saved_sets(store):
        about = f"{counted(one.size, 'call')} of {counted(len(one.calls), 'run')}, from {one.origin}"
        label = f"**{plain(one.name)}**, version {one.version} :gray[· {plain(about)}]"
        choose = partial(open_design, study.design, saved_set=one.label)
        st.button(label, key=f"set-{one.label}", type="tertiary", icon=":material/list:", wrap=True, on_click=choose)
    st.subheader("Experiments with a model", anchor=False)
    if not (experiments := records.saved_experiments(store)):
        st.caption("Each one is saved here by itself, as soon as it starts.")
    for experiment in experiments:
        state = "running" if experiment.id in running.RUNNING else money(experiment.spent)
        about = f"{experiment.started_at:%d %b %Y} · {counted(experiment.calls.size, 'call')} · {experiment.model}"
        trims = listed([trim_title(trim) for trim in experiment.design.arms])
        label = f"**{plain(trims)}** :gray[· {plain(f'{about} · {state}')}]"
        key, choose = f"open-{experiment.id}", partial(open_experiment, experiment)
        st.button(label, key=key, type="tertiary", icon=":material/science:", wrap=True, on_click=choose)


_VIEWS = {SAVINGS_VIEW: savings_view, MODEL_VIEW: model_view, "All figures": figures_view, "Saved": _saved_view}
