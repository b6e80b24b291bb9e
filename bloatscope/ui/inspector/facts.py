"""Shows each fact's values in order, linked to the messages that hold them."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.facts.model import Fact
from bloatscope.loading import dismissals
from bloatscope.store import Store
from bloatscope.text.contrast import shorten_pair
from bloatscope.text.wording import format_count, shorten
from bloatscope.ui.inspector.place import go_to_block
from bloatscope.ui.pager import paginate
from bloatscope.ui.text import escape_markdown
from bloatscope.views.inspector.guide import Guide
from ingest.errors import Refusal

_PAGE_FACTS = 8
_LATEST_CHANGES = 12
_VALUE = 40


def show_facts(store: Store | None, guide: Guide) -> None:
    """Without a store, as for a replayed path, the facts cannot be corrected."""
    timelines = list(guide.timelines.items())
    if not timelines:
        st.info("No value in this run was found to have been replaced by a later one.")
    with paginate(len(timelines), _PAGE_FACTS, parameter="facts_page") as page:
        for key, facts in timelines[page]:
            with st.container(border=True, gap="xsmall"):
                _show_timeline(store, guide, key, facts)
    if store:
        _offer_marking(store, guide.run.id)
        _show_dismissed(store, guide.run.id)


def _show_timeline(store: Store | None, guide: Guide, key: str, all_facts: list[Fact]) -> None:
    facts = all_facts[-_LATEST_CHANGES:]
    with st.container(horizontal=True, vertical_alignment="center"):
        by_model = " :violet-badge[Model-found]" if any(fact.model_found for fact in facts) else ""
        latest = f" :gray[the last {len(facts)} of {len(all_facts):,} changes]" if facts != all_facts else ""
        st.markdown(f"**{escape_markdown(shorten(key, 120))}**{by_model}{latest}", width="stretch")
        if store:
            _offer_dismissal(store, guide.run.id, facts)
    # Two long values are cut to where they differ, so each such change needs a row of its own.
    is_long = any(len(value) > _VALUE for fact in facts for value in (fact.old, fact.new))
    for row, changes in enumerate([[fact] for fact in facts] if is_long else [facts]):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            _show_changes(guide, changes, f"{facts[0].id}-{row}", latest=facts[-1])
    uses = [(fact, use) for fact in facts for use in fact.stale_uses]
    for place, (fact, use) in enumerate(uses[:_LATEST_CHANGES]):
        old, _ = shorten_pair(fact.old, fact.new, _VALUE)
        st.button(
            f":red[:material/error: Call {use.call} still used {escape_markdown(old)}]",
            f"use-{fact.id}-{place}",
            on_click=go_to_block,
            args=(guide, use.mark.position, use.call),
            type="tertiary",
        )


def _show_changes(guide: Guide, changes: list[Fact], key: str, latest: Fact) -> None:
    for place, fact in enumerate(changes):
        old, new = shorten_pair(fact.old, fact.new, _VALUE)
        if fact.old_marks and not place:
            _show_value(guide, old, fact.old_marks[0].position, fact.call, f"old-{key}", old=True)
        st.caption(f"→ call {fact.call} →", width="content")
        _show_value(guide, new, fact.new_mark.position, fact.call, f"new-{key}-{place}", old=fact is not latest)


def _offer_dismissal(store: Store, run_id: str, facts: list[Fact]) -> None:
    with st.popover("Wrong?", type="tertiary", key=f"wrong-{facts[0].id}"):
        st.caption("A dismissed change is no longer highlighted, counted or trimmed. You can restore it below.")
        for place, fact in enumerate(facts):
            label = f"Dismiss: {_describe_change(fact.old, fact.new)}"
            st.button(label, f"dismiss-{fact.id}-{place}", on_click=dismissals.dismiss, args=(store, run_id, fact))


def _show_value(guide: Guide, value: str, position: int, call: int, key: str, *, old: bool) -> None:
    text = escape_markdown(value or "(empty)")
    label = f"~~{text}~~" if old else f"**{text}**"
    st.button(label, key, on_click=go_to_block, args=(guide, position, call), size="small")


def _offer_marking(store: Store, run_id: str) -> None:
    with st.expander("Mark a missed change"), st.form(f"missed-{run_id}", border=False):
        st.caption("Copy both values as they stand in the run. To take a mark back, dismiss it.")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            old, new, key = map(st.text_input, ("Old value", "New value", "What it is (optional)"))
            if not st.form_submit_button("Mark"):
                return
        try:
            dismissals.mark_missed_fact(store, run_id, old, new, key)
        except Refusal as refusal:
            st.error(escape_markdown(str(refusal)))
        else:
            st.rerun()


def _show_dismissed(store: Store, run_id: str) -> None:
    if items := dismissals.list_dismissals(store, run_id):
        with st.expander(format_count(len(items), "dismissed change")):
            for item in items:
                label = f"Restore {escape_markdown(shorten(item.key))}: {_describe_change(item.old, item.new)}"
                st.button(label, f"restore-{item.id}", on_click=dismissals.restore, args=(store, run_id, item.id))


def _describe_change(old: str, new: str) -> str:
    return escape_markdown(" → ".join(shorten_pair(old, new, _VALUE)))
