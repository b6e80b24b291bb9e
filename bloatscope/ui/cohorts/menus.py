"""Shows the menus that choose the runs and their groups. The URL holds their state."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

import streamlit as st

from bloatscope.analysis.findings import KINDS
from bloatscope.cohorts.grouping import MOST_GROUPS, Cohort, name_group
from bloatscope.cohorts.measures import FINDING
from bloatscope.cohorts.population import SPLITS, Population, format_field_title, parse_date
from bloatscope.cohorts.selection import CohortSelection, forget_cohort, read_cohorts, save_cohort
from bloatscope.store import Store
from bloatscope.text.wording import format_count, quote_text, shorten
from bloatscope.ui import url_state
from bloatscope.ui.text import escape_markdown

# A field with more values than this is an id: nobody filters by it from a menu.
_MOST_VALUES = 60
PAGES = ("page", "page2")
"""The parameters for the pages of a tab's first and second list of runs."""
DEPENDENT = ("mark", *PAGES)
_ASKED = "cohort-question"


def open_selection(selection: CohortSelection) -> None:
    url_state.go(**selection.query(), **dict.fromkeys(DEPENDENT))


def group_by(field: str) -> None:
    url_state.go(by=field, group=None, **dict.fromkeys(DEPENDENT))


def show_menus(cohort: Cohort) -> None:
    selection, population = cohort.selection, cohort.population
    if split := population.split(selection.by):
        # The default point would otherwise move as runs are loaded.
        url_state.go(by=selection.by)
    by = split or selection.by
    choices = list(dict.fromkeys([*_list_groupable(population), by]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        state = url_state.bind_widget("by", by, write=group_by)
        st.selectbox("Compare by", choices, format_func=format_field_title, width=220, **state)
        if split:
            _show_point_menu(cohort)
        elif len(cohort.choices) > 2:
            _show_groups_menu(cohort)
        show_where_menu(population, selection.where, resets=DEPENDENT)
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

    def move(chosen: object) -> None:
        if chosen is not None:
            url_state.go(by=f"{split}:{chosen}", **dict.fromkeys(DEPENDENT))

    bind = partial(url_state.bind_widget, f"point-{split}", write=move)
    if split == "finding":
        kinds = [kind for kind in KINDS if kind == point or cohort.matching[FINDING + kind].any()]
        st.selectbox("Finding", kinds, format_func=lambda kind: KINDS[kind].title, width=240, **bind(point))
    elif split == "date":
        day = parse_date(point).date()
        known = [day, *cohort.matching["started_at"].dropna().agg(["min", "max"]).dropna().map(lambda at: at.date())]
        st.date_input("From", None, min(known), max(known), width=160, **bind(day))
    else:
        st.number_input("At least", step=0.1, format="%g", width=160, **bind(float(point)))


def _show_groups_menu(cohort: Cohort) -> None:
    """Show the groups to pick from. None picked means the default ones, so that picking two takes two clicks."""
    st.multiselect(
        "Groups",
        list(cohort.choices)[: 10 * _MOST_VALUES],
        format_func=lambda value: f"{shorten(value, 48)} ({cohort.choices[value]:,})",
        max_selections=MOST_GROUPS,
        select_all=False,
        placeholder="All" if len(cohort.choices) <= MOST_GROUPS else f"The {MOST_GROUPS} largest",
        help="The others are set against the first that you pick, or else against the largest.",
        **url_state.bind_widget(
            "group",
            [group.value for group in cohort.groups if group.value in cohort.selection.groups],
            resets=DEPENDENT,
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
        **url_state.bind_widget("where", list(where), resets=resets),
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
    return f"{format_field_title(field)}: {shorten(value, 60)}"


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
        **url_state.bind_widget("within", list(selection.within)),
    )
    st.checkbox(
        "Pair runs of the same task, where most have a partner",
        **url_state.bind_widget("paired", selection.paired, write=lambda on: url_state.go(paired=None if on else "no")),
    )


def _show_saved_menu(store: Store, selection: CohortSelection) -> None:
    saved = read_cohorts(store)

    def save(name: str) -> None:
        save_cohort(store, name, selection)
        st.toast(f"Saved as {escape_markdown(name)}.")

    def submit() -> None:
        name = st.session_state["cohort-name"].strip()
        _ask("Replace" if saved.get(name, selection) != selection else None, name)
        if name and not st.session_state[_ASKED]:
            save(name)

    with st.form("save-cohort", border=False, clear_on_submit=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Save this comparison as", key="cohort-name", placeholder="A name", max_chars=80)
            submitted = st.form_submit_button("Save", on_click=submit)
        if submitted and not name.strip():
            st.error("Give the comparison a name.")
        st.caption("To share it, copy the page's address.")
    if asked := st.session_state.get(_ASKED):
        verb, name = asked
        _show_question(verb, name, save if verb == "Replace" else partial(forget_cohort, store))
    if saved:
        st.markdown(f"**{format_count(len(saved), 'saved comparison')}**")
    for name, kept in saved.items():
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            _show_quiet_button(escape_markdown(name), f"open-{name}", open_selection, kept)
            _show_quiet_button(":material/delete: Delete", f"forget-{name}", _ask, "Delete", name)


def _ask(verb: str | None, name: str = "") -> None:
    st.session_state[_ASKED] = verb and (verb, name)


def _show_question(verb: str, name: str, action: Callable[[str], None]) -> None:
    def confirm() -> None:
        _ask(None)
        action(name)

    st.warning(f"{verb} the saved comparison {escape_markdown(quote_text(name))}? This cannot be undone.")
    with st.container(horizontal=True):
        st.button(f"{verb} it", type="primary", on_click=confirm)
        st.button("Keep it", on_click=_ask, args=[None])


def _show_quiet_button(label: str, key: str, action: Callable[..., None], *arguments: object) -> None:
    st.button(label, key=key, type="tertiary", on_click=action, args=arguments)
