"""Shows a run's findings, each leading to its evidence and to the replay that tests its fix."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.findings import KINDS, LEADING
from bloatscope.analysis.findings.model import Finding, FindingGroup
from bloatscope.text.wording import format_count, shorten
from bloatscope.trims.cache_markers import CacheMarkers
from bloatscope.trims.restore_instructions import RestoreInstructions
from bloatscope.trims.working_state import WorkingState
from bloatscope.ui import links, url_state
from bloatscope.ui.badges import format_harm, format_waste
from bloatscope.ui.inspector.place import go_to_block, go_to_call
from bloatscope.ui.pager import paginate
from bloatscope.ui.text import escape_markdown
from bloatscope.views.inspector.guide import Guide

_PAGE_FINDINGS = 6
_MOST_EVIDENCE = 6
_LEAD_DETAIL = 220
_ADDING_TRIMS = (RestoreInstructions.NAME, WorkingState.NAME, CacheMarkers.NAME)


def show_leading(guide: Guide, number: int) -> None:
    st.subheader("What to look at first", anchor=False)
    if not guide.groups:
        st.success("Nothing in this run's context was found to have stopped helping.", icon=":material/check:")
    for group in _ranked(guide)[:LEADING]:
        _show_card(guide, group, number)


def show_others(guide: Guide, number: int) -> None:
    if rest := _ranked(guide)[LEADING:]:
        label = f"{format_count(len(rest), 'more kind')} of finding"
        is_open = "more" in st.query_params
        bound = url_state.bind_widget("more", is_open, write=lambda opened: url_state.go(more=1 if opened else None))
        with st.expander(label, **bound):
            for group in rest if is_open else ():
                _show_card(guide, group, number)


def _ranked(guide: Guide) -> list[FindingGroup]:
    return guide.ranked(st.query_params.get("finding"))


def _show_card(guide: Guide, group: FindingGroup, number: int) -> None:
    first = group.findings[0]
    with st.container(border=True, gap="xxsmall", key=f"finding-{group.kind}"):
        st.markdown(f"{format_harm(group.harm)} **{escape_markdown(group.headline)}**")
        example = (
            f"{shorten(first.subject, 60)}: "
            if group.findings[1:] and first.evidence and first.subject not in first.detail
            else ""
        )
        st.markdown(f":small[{escape_markdown(example + _shorten_detail(first.detail))}{_describe_waste(group)}]")
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            if first.evidence:
                where = (guide, first.evidence[0].position, guide.call_for(first, number))
                st.button("Show", f"show-{group.kind}", on_click=go_to_block, args=where, size="small")
            else:
                view = {"number": first.call, "chart": "Cost" if first.cost else None}
                st.button("Show", f"show-{group.kind}", on_click=go_to_call, kwargs=view, size="small")
            count = len(group.findings)
            label = {1: "How to fix", 2: "Both, and the fix"}.get(count, f"All {count:,}, and the fix")
            with (details := st.popover(label, key=f"details-{group.kind}", on_change="rerun", size="small")):
                if details.open:
                    _show_details(guide, group, number)
            if group.trim:
                query = links.build_replay_query(
                    guide.run.id, first.replay_call or guide.call_for(first, number), [group.trim]
                )
                action = "Replay with the fix" if group.trim in _ADDING_TRIMS else "Replay without this"
                st.page_link(links.locate_page("replay"), label=f":primary[{action}]", query_params=query)


def _describe_waste(group: FindingGroup) -> str:
    """Price the findings that the headline speaks of, and the lesser ones apart."""
    said, lesser = [], group.findings[len(group.leading) :]
    for findings, opening in ((group.leading, ""), (lesser, f"{len(lesser):,} more of less concern: ")):
        tokens, cost = sum(item.tokens for item in findings), sum(item.cost or 0 for item in findings)
        if tokens or cost:
            said.append(f"{opening}{format_waste(tokens, None if group.cost is None else cost)}.")
    return f" :gray[{' '.join(said)}]" if said else ""


def _shorten_detail(detail: str) -> str:
    """Keep as many whole sentences as fit."""
    end = detail.rfind(". ", _LEAD_DETAIL // 3, _LEAD_DETAIL)
    return detail[: end + 1] if len(detail) > _LEAD_DETAIL and end > 0 else shorten(detail, _LEAD_DETAIL)


def _show_details(guide: Guide, group: FindingGroup, number: int) -> None:
    st.markdown(f"**What to change.** {escape_markdown(KINDS[group.kind].advice)}", width=520)
    with paginate(len(group.findings), _PAGE_FINDINGS, parameter=f"page-{group.kind}") as page:
        for place, finding in enumerate(group.findings[page], page.start):
            with st.container(gap="xxsmall", width=520):
                _show_finding(guide, finding, number, f"{group.kind}-{place}")


def _show_finding(guide: Guide, finding: Finding, number: int, key: str) -> None:
    calls = (
        f"calls {finding.call} to {finding.last_call}" if finding.call < finding.last_call else f"call {finding.call}"
    )
    waste = f" · {format_waste(finding.tokens, finding.cost)}" if finding.tokens or finding.cost else ""
    st.markdown(
        f"**{escape_markdown(shorten(finding.subject, 80))}** :gray[:small[{calls}{waste}]]  "
        f"\n{escape_markdown(finding.detail)}"
    )
    positions = list(dict.fromkeys(mark.position for mark in finding.evidence))[:_MOST_EVIDENCE]

    def show(position: int) -> None:
        st.session_state[f"details-{finding.kind}"] = False
        go_to_block(guide, position, guide.call_for(finding, number))

    with st.container(horizontal=True, gap="xsmall"):
        for place, position in enumerate(positions, 1):
            label = f"Evidence {place}" if positions[1:] else "Evidence"
            st.button(label, f"evidence-{key}-{place}", on_click=show, args=(position,), size="small")
