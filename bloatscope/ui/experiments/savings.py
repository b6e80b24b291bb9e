"""The chart of savings against risk, beside the trim that was picked in it."""

from __future__ import annotations

import streamlit as st

from bloatscope.experiments import sentences, tables
from bloatscope.experiments.survey import Saving
from bloatscope.text.wording import shorten
from bloatscope.trims import parse_trim
from bloatscope.ui import links, url_state
from bloatscope.ui.experiments import charts
from bloatscope.ui.experiments.state import DEPENDENT, MODEL_VIEW, ExperimentState
from bloatscope.ui.experiments.table import show_table
from bloatscope.ui.pager import paginate
from bloatscope.ui.slides import show_csv_button, show_export_buttons
from bloatscope.ui.text import escape_markdown

_TITLE = "Savings against risk"
_MEASURES = {"cost": "Cost", "tokens": "Tokens"}
_PAGE_RUNS = 3
_HINTS = {
    "Cost saved": "Of input cost, counting the provider's discount for text that it has just seen. Negative is dearer.",
    "Likely range": "Where the cost saved on other runs like these probably lies (95% interval).",
    "With no cache": "The cost saved if the provider gave no such discount.",
    "Calls at risk": "A guard found that the trim removes a goal, rule, permission, action or evidence.",
}


def show_savings(state: ExperimentState) -> None:
    survey = state.survey
    if not (savings := {one.trim: one for one in survey.effective}):
        st.info(escape_markdown(" ".join([*sentences.list_omissions(survey), "Choose other trims or runs above."])))
        return
    wanted = (st.query_params.get("pick"), *(one.trim for one in sentences.recommend(survey)), *savings)
    picked = next(savings[trim] for trim in wanted if trim in savings)
    priced = any(one.cost for one in savings.values())
    by_cost = priced and st.query_params.get("measure") != "tokens"
    chart = charts.draw_savings(list(savings.values()), picked.trim, by_cost=by_cost)
    note = "Higher saves more; further left is safer. The shaded corner saves at low risk."

    left, right = st.columns([5, 3], gap="medium")
    with left.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(note)
            if priced:
                st.segmented_control(
                    "Savings in",
                    _MEASURES,
                    required=True,
                    format_func=_MEASURES.__getitem__,
                    label_visibility="collapsed",
                    **url_state.bind_widget("measure", "cost" if by_cost else "tokens"),
                )
        st.altair_chart(chart, key="savings-chart", on_select=_pick_clicked, alt=f"{_TITLE}. {note}")
        notes = [note, sentences.describe_scope(survey)]
        show_export_buttons(chart, _TITLE, notes, lambda: tables.format_csv(tables.export_savings(survey)))
        st.caption(escape_markdown(" ".join(sentences.list_omissions(survey))))
    with right.container(gap="xsmall", key="picked-trim"):
        binding = url_state.bind_widget("pick", picked.trim, resets=("page",))
        st.selectbox(
            "Trim (or click one in the chart)", savings, format_func=lambda trim: savings[trim].title, **binding
        )
        _show_saving(state, picked)


def _pick_clicked() -> None:
    for point in st.session_state["savings-chart"]["selection"].get(charts.PICK, [])[:1]:
        url_state.go(pick=point["trim"], page=None)


def _show_saving(state: ExperimentState, saving: Saving) -> None:
    st.caption(
        escape_markdown(parse_trim(saving.trim).SUMMARY) + (f" {sentences.HINDSIGHT}" if saving.hindsight else "")
    )
    st.markdown(escape_markdown(sentences.describe_saving(saving)))
    alone = state.design.query() | dict.fromkeys(DEPENDENT) | {"trim": saving.trim, "view": MODEL_VIEW}
    st.button("Check this trim with a model", icon=":material/science:", on_click=url_state.go, kwargs=alone)
    if not saving.flagged:
        example = max(saving.runs, key=lambda run: (run.changed > 0, run.before.tokens - run.after.tokens))
        query = links.build_replay_query(example.run_id, example.last_changed, [saving.trim])
        label = "See what it removes, in Replay"
        st.page_link(links.locate_page("replay"), label=label, icon=":material/replay:", query_params=query)
        return
    st.markdown("**Where it first loses something** :gray[· each opens in Replay]")
    with paginate(len(saving.flagged), _PAGE_RUNS) as page:
        for run in saving.flagged[page]:
            if run.first_warning:
                number, warning = run.first_warning
                query = links.build_replay_query(run.run_id, number, [saving.trim])
                label = escape_markdown(f"Call {number} of {shorten(run.name, 40)}")
                with st.container(gap=None):
                    st.page_link(links.locate_page("replay"), label=label, icon=":material/replay:", query_params=query)
                    st.caption(escape_markdown(shorten(warning.detail, 150)))


def show_figures(state: ExperimentState) -> None:
    survey = state.survey
    if not survey.effective:
        st.info("No trim here changes these runs without a model.")
        return
    show_table(tables.tabulate_savings(survey), _HINTS)
    with st.container(horizontal=True, gap="medium"):
        show_csv_button(
            "This table", "savings.csv", lambda: tables.format_csv(tables.export_trims(survey, state.results))
        )
        show_csv_button("Every run", "savings-by-run.csv", lambda: tables.format_csv(tables.export_runs(survey)))
