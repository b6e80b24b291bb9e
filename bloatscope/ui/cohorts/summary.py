"""The sentences that a comparison opens with, its cautions, and where to go next."""

from __future__ import annotations

import streamlit as st

from bloatscope.cohorts import next_steps, sentences
from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.measures import FINDING
from bloatscope.cohorts.mix import Imbalance
from bloatscope.cohorts.population import field_title
from bloatscope.ui import links, url_state
from bloatscope.ui.cohorts.menus import open_selection
from bloatscope.ui.cohorts.study import Study
from bloatscope.ui.text import plain


def summary(study: Study) -> None:
    cohort = study.cohort
    with st.container(border=True, gap="xsmall"):
        if study.obstacle:
            _obstacle(study)
        else:
            for difference in study.leading:
                _sentence(difference)
            overall = plain(sentences.overall(cohort, study.differences))
            if study.leading:
                st.caption(f"{overall} {sentences.ASSOCIATION}")
            else:
                st.markdown(f"**{overall}**")
            _next_steps(study)
    if study.imbalances:
        _warning(study)
    if notes := sentences.notes(cohort):
        st.caption(plain(" ".join(notes)))


def _sentence(difference: Difference) -> None:
    name = difference.measure.name
    place = {"view": "Distributions", "measure": name}
    if name.startswith(FINDING) or name in ("success", "cost_per_success"):
        place = {
            "view": "Findings" if name.startswith(FINDING) else "Overview" if name == "success" else "All measures"
        }
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        claim, evidence = plain(sentences.claim(difference)), plain(sentences.evidence(difference))
        st.markdown(f"**{claim}** :gray[({evidence})]", width="stretch")
        st.button(
            "Show",
            key=f"show-{name}",
            type="tertiary",
            icon=":material/bar_chart:",
            on_click=url_state.go,
            kwargs=place,
        )


def _obstacle(study: Study) -> None:
    if study.obstacle != sentences.HOW_TO_ADD_OUTCOMES:
        st.markdown(f"**{plain(study.obstacle or '')}** Change the menus above to get two groups.")
        return
    st.markdown(study.obstacle)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.page_link(links.page("runs"), label="Mark runs as succeeded or failed", icon=":material/rule:")
        st.page_link(links.page("load"), label="Load a table of outcomes", icon=":material/upload:")
        st.button("Compare by a finding instead", type="tertiary", on_click=url_state.go, kwargs={"by": "finding"})


def _next_steps(study: Study) -> None:
    weakest = next_steps.weakest(study.cohort)
    if not (weakest or study.check):
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        if weakest:
            label = f"Why do {plain(weakest[0].subject)} fail?"
            hint = "They succeed least often. This sets their failed runs against their successful ones."
            st.button(label, help=hint, icon=":material/troubleshoot:", on_click=open_selection, args=weakest[1:])
        if check := study.check:
            one = links.replay_query(check.run_id, check.call, [check.trim])
            many = {"where": list(check.where), "trim": check.trim}
            label = f"Test it: replay a call with `{check.trim}`"
            st.page_link(links.page("replay"), label=label, icon=":material/replay:", query_params=one)
            label = "Try that on many runs"
            st.page_link(links.page("experiments"), label=label, icon=":material/science:", query_params=many)


def _warning(study: Study) -> None:
    def remedy(imbalance: Imbalance) -> None:
        title = field_title(imbalance.field).lower()
        if imbalance.comparable:
            within = {"within": [*study.cohort.selection.within, imbalance.field]}
            st.button(f"Compare within each {plain(title)}", on_click=url_state.go, kwargs=within)
        else:
            st.caption(f"No two groups share a {plain(title)}, so the two cannot be told apart.", width="content")

    for imbalance in study.imbalances:
        with st.container(horizontal=True, vertical_alignment="center"):
            caution = f"{plain(imbalance.sentence)} That alone could explain a difference."
            st.markdown(f":orange[:material/warning:] {caution}", width="stretch")
            remedy(imbalance)
