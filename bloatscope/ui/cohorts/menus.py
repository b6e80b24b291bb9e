"""Shows the menus that choose the runs and their groups. The URL holds their state."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import streamlit as st

from bloatscope.analysis.findings import KINDS
from bloatscope.cohorts.grouping import MOST_GROUPS, Cohort, name_group
from bloatscope.cohorts.measures import FINDING
from bloatscope.cohorts.population import SPLITS, Population, format_field_title, parse_date
from bloatscope.cohorts.selection import CohortSelection, forget_cohort, read_cohorts, save_cohort
from bloatscope.store import Store
from bloatscope.text.wording import counted, shortened
from bloatscope.ui import url_state
from bloatscope.ui.text import plain

# A field with more values than this is an id: nobody filters by it from a menu.
_MOST_VALUES = 60
_DEPENDENT = ("mark",)


def open_selection(selection: CohortSelection) -> None:
    url_state.go(**selection.query(), **dict.fromkeys(_DEPENDENT))


def show_menus(cohort: Cohort) -> None:
    selection, population = cohort.selection, cohort.population
    by = population.split(selection.by) or selection.by
    choices = list(dict.fromkeys([*_list_groupable(population), by]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        state = url_state.bound("by", by, resets=("group", *_DEPENDENT))
        st.selectbox("Compare by", choices, format_func=format_field_title, width=220, **state)
        if population.split(selection.by):
            _show_point_menu(cohort)
        elif len(cohort.choices) > 2:
            _show_groups_menu(cohort)
        show_where_menu(population, selection.where, resets=_DEPENDENT)
        with st.popover("More", icon=":material/tune:"):
            _show_within_menu(cohort)
            _show_saved_menu(population.store, selection)


@lru_cache(maxsize=2)
def _list_groupable(population: Population) -> list[str]:
    runs = population.runs
    named = [field for field in population.fields if len(population.values(field).cat.categories) > 1]
    splits = {"finding": True, "date": runs["started_at"].notna().any(), "score": runs["score"].nunique() > 1}
    return ["outcome", *named, *(split for split, usable in splits.items() if usable)]


def _show_point_menu(cohort: Cohort) -> None:
    split, _, point = cohort.selection.by.partition(":")
    key = f"point-{split}"

    def moved() -> None:
        if (chosen := st.session_state[key]) is not None:
            url_state.go(by=f"{split}:{chosen}", **dict.fromkeys(_DEPENDENT))

    if split == "finding":
        st.session_state[key] = point
        kinds = [kind for kind in KINDS if kind == point or cohort.matching[FINDING + kind].any()]
        st.selectbox("Finding", kinds, format_func=lambda kind: KINDS[kind].title, key=key, on_change=moved, width=240)
    elif split == "date":
        st.session_state[key] = day = parse_date(point).date()
        known = [day, *cohort.matching["started_at"].dropna().agg(["min", "max"]).dropna().map(lambda at: at.date())]
        st.date_input("From", None, min(known), max(known), key=key, on_change=moved, width=160)
    else:
        st.session_state[key] = float(point)
        st.number_input("At least", step=0.1, format="%g", key=key, on_change=moved, width=160)


def _show_groups_menu(cohort: Cohort) -> None:
    """Show the groups to pick from. None picked means the default ones, so that picking two takes two clicks."""
    st.multiselect(
        "Groups",
        list(cohort.choices)[: 10 * _MOST_VALUES],
        format_func=lambda value: f"{shortened(value, 48)} ({cohort.choices[value]:,})",
        max_selections=MOST_GROUPS,
        select_all=False,
        placeholder="All" if len(cohort.choices) <= MOST_GROUPS else f"The {MOST_GROUPS} largest",
        help="The others are set against the first that you pick, or else against the largest.",
        **url_state.bound(
            "group",
            [group.value for group in cohort.groups if group.value in cohort.selection.groups],
            resets=_DEPENDENT,
        ),
    )


def show_where_menu(population: Population, where: tuple[str, ...], resets: tuple[str, ...] = ()) -> None:
    names = dict(_list_conditions(population))
    names |= {text: name_condition(population, text) for text in where if text not in names}
    st.multiselect(
        "Only runs with",
        names,
        format_func=names.__getitem__,
        select_all=False,
        placeholder="Any model, outcome or tag",
        **url_state.bound("where", list(where), resets=resets),
    )


@lru_cache(maxsize=2)
def _list_conditions(population: Population) -> dict[str, str]:
    texts = [f"{FINDING}{kind}=with" for kind in KINDS if population.runs[FINDING + kind].any()]
    for field in reversed(population.fields):
        column = population.values(field)
        values = list(column.cat.categories)
        if len(values) <= _MOST_VALUES and (len(values) > 1 or column.hasnans):
            texts[:0] = [f"{field}={value}" for value in values]
    return {text: name_condition(population, text) for text in texts}


def name_condition(population: Population, text: str) -> str:
    field, _, value = text.partition("=")
    split, _, point = field.partition(":")
    if point and value in SPLITS.get(split, ()):
        return name_group(population, field, value)[0]
    return f"{format_field_title(field)}: {shortened(value, 60)}"


def _show_within_menu(cohort: Cohort) -> None:
    selection, population = cohort.selection, cohort.population
    fields = [field for field in _list_groupable(population) if field != selection.by and not population.split(field)]
    st.multiselect(
        "Compare only runs with the same",
        list(dict.fromkeys([*fields, *selection.within])),
        format_func=format_field_title,
        select_all=False,
        placeholder="Model, task, …",
        help="Each run is then set only against runs of the other group that are like it in these.",
        width=340,
        **url_state.bound("within", list(selection.within)),
    )


def _show_saved_menu(store: Store, selection: CohortSelection) -> None:
    def save() -> None:
        if name := st.session_state["cohort-name"].strip():
            save_cohort(store, name, selection)
            st.toast(f"Saved as {plain(name)}.")

    with st.form("save-cohort", border=False, clear_on_submit=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input("Save this comparison as", key="cohort-name", placeholder="A name", max_chars=80)
            st.form_submit_button("Save", on_click=save)
        st.caption("To share it, copy the page's address.")
    saved = read_cohorts(store)
    if saved:
        st.markdown(f"**{counted(len(saved), 'saved comparison')}**")
    for name, kept in saved.items():
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            _show_quiet_button(plain(name), f"open-{name}", open_selection, kept)
            _show_quiet_button(":material/delete: Delete", f"forget-{name}", forget_cohort, store, name)


def _show_quiet_button(label: str, key: str, action: Callable[..., None], *arguments: object) -> None:
    st.button(label, key=key, type="tertiary", on_click=action, args=arguments)
