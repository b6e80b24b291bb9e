"""Names the two runs, and says in a few sentences how they differ."""

from __future__ import annotations

import streamlit as st

from bloatscope.text.wording import format_count, shorten
from bloatscope.ui import links, url_state
from bloatscope.ui.badges import DEMO_BADGE, OUTCOME_BADGES
from bloatscope.ui.text import escape_markdown
from bloatscope.views.diff.comparison import RunDiff, introduce_parting, summarise
from ingest.jsonio import make_printable


def show_runs(diff: RunDiff) -> None:
    st.header("Two runs side by side", anchor=False)
    for column, (letter, run) in zip(st.columns(2, border=True), diff.sides.items(), strict=True):
        with column.container(gap=None):
            label = f"**{letter}: {escape_markdown(shorten(run.title, 70))}**"
            query = links.build_inspector_query(run.run_id)
            st.page_link(links.locate_page("inspector"), label=label, icon=":material/search:", query_params=query)
            badges = [DEMO_BADGE * run.demo, OUTCOME_BADGES.get(run.outcome or "", "")]
            badges += [f":gray-badge[{escape_markdown(shorten(run.model, 50))}]"] if run.model else []
            st.markdown(f"{' '.join(badges).strip()} {escape_markdown(run.figures)}")
            if run.failed_checks:
                more = format_count(len(run.failed_checks) - 1, "more check")
                first = escape_markdown(shorten(run.failed_checks[0], 160))
                st.markdown(f"**Grader:** {first}" + f" :gray[({more} failed)]" * bool(run.failed_checks[1:]))


def show_partings(diff: RunDiff) -> None:
    with st.container(gap=None):
        for parting in diff.partings:
            with st.container(horizontal=True, vertical_alignment="center", gap="small"):
                st.button(
                    f":primary[**{introduce_parting(diff, parting)}**]",
                    type="tertiary",
                    on_click=url_state.go,
                    kwargs={"step": parting.step, "view": None},
                )
                st.markdown(escape_markdown(parting.sentence))
        st.space("xxsmall")
        st.markdown(escape_markdown(" ".join(summarise(diff))))


def show_failed_checks(diff: RunDiff) -> None:
    for letter, run in diff.sides.items():
        if run.failed_checks:
            st.markdown(f"**The grader's failed checks of {letter}**")
            for check in run.failed_checks:
                st.text(make_printable(f"✕ {check}"))
