"""The menus that choose the calls and the trims. Their state is the URL."""

from __future__ import annotations

import streamlit as st

from bloatscope.cohorts.population import Population
from bloatscope.cohorts.selection import read_cohorts
from bloatscope.experiments import sets
from bloatscope.experiments.design import RANGES, Design, name_trim, normalise_trims
from bloatscope.experiments.records import Experiment
from bloatscope.experiments.sets import CallSet
from bloatscope.store import Store
from bloatscope.text.wording import format_count
from bloatscope.trims import TRIMS
from bloatscope.ui import url_state
from bloatscope.ui.cohorts.menus import show_where_menu
from bloatscope.ui.experiments.state import DEPENDENT, open_design
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal

_VARIANTS = ("mask-results:keep=1", "mask-results:step=5", "sliding-window:messages=10", "tool-search:k=10")
_SAMPLE = "A random sample"
_NUMBERS = {
    "runs": ("Runs", "Savings are measured over every call of these runs. More runs take longer and are surer."),
    "calls": ("Calls from each run", "These are put to the model, if you ask one."),
    "seed": ("Seed", "The same number draws the same sample. Another draws another."),
}


def show_menus(population: Population, design: Design) -> None:
    store = population.store
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _show_source_menu(store, design)
        if not design.saved_set:
            show_where_menu(population, design.where, resets=DEPENDENT)
        _show_trims_menu(design)
        if not design.saved_set:
            with st.popover(f"Sample of {design.runs:,}", icon=":material/tune:", key="sample-menu"):
                _show_sample_menu(store, design)


def show_saved_heading(experiment: Experiment) -> None:
    calls = experiment.calls
    source = f"the saved set {calls.label}" if calls.name else calls.origin
    about = f"Saved experiment of {experiment.started_at:%d %b %Y}: {format_count(calls.size, 'call')} from {source}."
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(escape_markdown(about), width="content")
        st.button("Change the calls or trims", icon=":material/edit:", on_click=open_design, args=[experiment.design])


def _show_source_menu(store: Store, design: Design) -> None:
    names = {one.label: f"{one.name}, version {one.version} ({one.size:,})" for one in sets.list_sets(store)}
    current = sets.load_set(store, design.saved_set).label if design.saved_set else ""
    if names:
        state = url_state.bind_widget("set", current, resets=DEPENDENT)
        st.selectbox("Calls", ["", *names], format_func=lambda label: names.get(label, _SAMPLE), width=240, **state)


def _show_trims_menu(design: Design) -> None:
    options = list(dict.fromkeys([*sorted([*TRIMS, *_VARIANTS], key=name_trim), *design.trims]))
    titles = {trim: name_trim(trim) for trim in options}

    def choose(trims: list[str]) -> None:
        try:
            open_design(design, trims=normalise_trims(trims))
        except Refusal as refusal:
            st.toast(escape_markdown(str(refusal)), icon=":material/error:", duration="long")

    st.multiselect(
        "Trims, each tried alone",
        options,
        format_func=lambda trim: titles.get(trim, trim),
        select_all=False,
        accept_new_options=True,
        placeholder="All that need no model",
        help="A trim is one way to shorten what the model is sent. For other settings, type it: `mask-results:keep=5`.",
        **url_state.bind_widget("trim", list(design.trims), write=choose),
    )


def _show_sample_menu(store: Store, design: Design) -> None:
    for name, (label, hint) in _NUMBERS.items():
        state = url_state.bind_widget(name, getattr(design, name), resets=DEPENDENT)
        st.number_input(label, *RANGES[name], step=25 if name == "runs" else 1, help=hint, width=260, **state)
    if filtered := {name: one.where for name, one in read_cohorts(store).items() if one.where}:
        st.markdown("**Sample a saved cohort**")
    for name, where in filtered.items():
        choice = {"where": where}
        st.button(
            escape_markdown(name),
            key=f"cohort-{name}",
            type="tertiary",
            on_click=open_design,
            args=[design],
            kwargs=choice,
        )


def show_save_form(store: Store, design: Design, calls: CallSet, label: str, key: str) -> None:
    def save() -> None:
        try:
            saved = sets.save_set(store, st.session_state[f"{key}-name"], calls)
        except Refusal as refusal:
            st.toast(escape_markdown(str(refusal)), icon=":material/error:")
        else:
            st.toast(escape_markdown(f"Saved as {saved.name}, version {saved.version}."))
            open_design(design, saved_set=saved.label)

    form = st.form(key, border=False, clear_on_submit=True, width=520)
    with form, st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "A set never changes. Other calls saved under the same name become its next version."
        st.text_input(label, key=f"{key}-name", placeholder="A name", max_chars=80, help=hint)
        st.form_submit_button("Save", key=f"{key}-button", on_click=save)
