"""Shows what the first runs say, while the trims are still being measured on the others."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from bloatscope.experiments import sentences
from bloatscope.experiments.sentences import Sentence
from bloatscope.experiments.sets import CallSet
from bloatscope.experiments.survey import Survey, survey_trims
from bloatscope.store import Store
from bloatscope.ui.text import escape_markdown


def show_surveying(store: Store, calls: CallSet, trims: Sequence[str]) -> Survey:
    bar, early = st.empty(), st.empty()

    def progress(done: int, total: int) -> None:
        bar.progress(done / total, f"Trimming every call of run {done + 1:,} of {total:,}. No model is asked.")

    def preview(survey: Survey, done: int) -> None:
        with early.container(border=True, gap="xsmall"):
            for sentence in sentences.recommend(survey):
                show_sentence(sentence)
            caution = f"So far, from the first {done:,} runs. This may change."
            st.caption(escape_markdown(" ".join([*sentences.note_provenance(survey), caution])))

    survey = survey_trims(store, calls, trims, progress, preview)
    bar.empty()
    early.empty()
    return survey


def show_sentence(sentence: Sentence) -> None:
    st.markdown(
        f"**{escape_markdown(sentence.claim)}**"
        + (f" :gray[{escape_markdown(sentence.evidence)}]" if sentence.evidence else "")
    )
