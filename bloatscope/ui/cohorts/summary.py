"""Shows the sentences that a comparison opens with, its cautions, and where to go next."""

from __future__ import annotations

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bloatscope.cohorts import next_steps, sentences
from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.measures import FINDING
from bloatscope.cohorts.mix import Imbalance
from bloatscope.cohorts.population import format_field_noun
from bloatscope.cohorts.selection import CohortSelection
from bloatscope.trims import parse_trim
from bloatscope.ui import links, url_state
from bloatscope.ui.cohorts import marking
from bloatscope.ui.cohorts.menus import group_by, open_selection
from bloatscope.ui.cohorts.state import CohortState
from bloatscope.ui.cohorts.views import open_tab
from bloatscope.ui.text import escape_markdown

_STYLE = """<style>
.st-key-summary [data-testid="stBaseButton-tertiary"] { min-height: 1.6rem; }
.st-key-views { min-height: calc(100vh - 8rem); }
</style>"""


def show_summary(state: CohortState) -> None:
    cohort = state.cohort
    notes = sentences.write_notes(cohort)
    st.html(_STYLE)
    with st.container(border=True, gap="xsmall", key="summary"):
        if state.obstacle:
            _show_obstacle(state)
        elif state.opening:
            notes[:0] = [sentences.summarise(cohort, state.differences), sentences.ASSOCIATION]
            for difference in state.opening:
                claim, evidence = (
                    escape_markdown(sentences.state_claim(difference)),
                    escape_markdown(sentences.state_evidence(difference)),
                )
                claim = f"**{claim}**" if sentences.is_clear(difference) else claim
                _show_sentence(f"{claim} :gray[({evidence})]", difference)
        else:
            st.markdown(f"**{escape_markdown(sentences.summarise(cohort, state.differences))}**")
            if nearest := sentences.find_nearest(state.differences):
                _show_sentence(escape_markdown(sentences.describe_nearest(nearest)), nearest)
        if notes:
            st.caption(escape_markdown(" ".join(notes)))
        for imbalance in state.imbalances:
            _show_warning(state, imbalance)
        _show_strata(state)
        _show_next_steps(state)


def _open_row() -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center", wrap=False)


def _show_sentence(text: str, difference: Difference) -> None:
    name = difference.measure.name
    place = "Findings" if name.startswith(FINDING) else "Overview" if name == "success" else "Distributions", name
    with _open_row():
        st.markdown(text, width="stretch")
        st.button("Show", f"show-{name}", type="tertiary", icon=":material/bar_chart:", on_click=open_tab, args=place)


def _show_obstacle(state: CohortState) -> None:
    if state.obstacle != sentences.HOW_TO_ADD_OUTCOMES:
        st.markdown(f"**{escape_markdown(state.obstacle or '')}** Change the menus above to get two groups.")
        if state.cohort.matching["outcome"].nunique() > 1:
            by_outcome = CohortSelection(where=state.cohort.selection.where)
            st.button("Set failed runs against successful ones", on_click=open_selection, args=[by_outcome])
        return
    st.markdown(state.obstacle)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.button("Mark runs as succeeded or failed", icon=":material/rule:", on_click=open_tab, args=[marking.VIEW])
        st.page_link(links.locate_page("load"), label="Load a table of outcomes", icon=":material/upload:")
        st.button("Compare by a finding instead", type="tertiary", on_click=group_by, args=["finding"])


def _show_next_steps(state: CohortState) -> None:
    weakest = next_steps.find_weakest(state.cohort)
    if not (weakest or state.check):
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        if weakest:
            label = f"Why do {escape_markdown(weakest[0].subject)} fail?"
            hint = "They succeed least often. This sets their failed runs against their successful ones."
            st.button(label, help=hint, icon=":material/troubleshoot:", on_click=open_selection, args=weakest[1:])
        if check := state.check:
            one = links.build_replay_query(check.run_id, check.call, [check.trim])
            many = {"where": list(check.where), "trim": check.trim}
            label = f"Test it: replay a call with “{parse_trim(check.trim).TITLE}”"
            st.page_link(links.locate_page("replay"), label=label, icon=":material/replay:", query_params=one)
            label = "Try that on many runs"
            st.page_link(links.locate_page("experiments"), label=label, icon=":material/science:", query_params=many)


def _show_warning(state: CohortState, imbalance: Imbalance) -> None:
    noun = escape_markdown(format_field_noun(imbalance.field))
    caution = f"{escape_markdown(imbalance.sentence)} That alone could explain a difference"
    if not imbalance.comparable:
        held = escape_markdown(state.cohort.held_equal)
        caution += f", and no two groups share a {noun}" + f" among runs with the same {held}" * bool(held)
    caution += "."
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f":orange[:material/warning:] :small[{caution}]", width="stretch")
        if imbalance.comparable:
            within = {"within": [*state.cohort.selection.within, imbalance.field]}
            st.button(f":primary[Compare within each {noun}]", type="tertiary", on_click=url_state.go, kwargs=within)


def _show_strata(state: CohortState) -> None:
    """Say that runs are compared within strata, and offer the way back, since that menu is folded away."""
    if held := escape_markdown(state.cohort.held_equal):
        with _open_row():
            scope = f"Sentences and verdicts set a run only against runs with the same {held}. Charts show all runs."
            st.markdown(f":material/join_inner: :small[{scope}]", width="stretch")
            pooled = {"within": None, "paired": "no" if state.cohort.paired_by else None}
            st.button(":primary[Compare all runs]", type="tertiary", on_click=url_state.go, kwargs=pooled)
