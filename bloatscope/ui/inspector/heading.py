"""Names the run, sums it up, and offers what can be done with the whole of it."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from bloatscope.store import Store, listing, user, writes
from bloatscope.store.demo import is_demo
from bloatscope.store.gate import Row
from bloatscope.store.states import read_shortfalls
from bloatscope.text.wording import format_count, format_money, shorten
from bloatscope.ui import links
from bloatscope.ui.badges import DEMO_BADGE, OUTCOME_BADGES
from bloatscope.ui.diff.choice import show_compare_link
from bloatscope.ui.inspector.choice import remember_deletion
from bloatscope.ui.text import escape_markdown
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.report.html import render_report
from ingest.model import Outcome

_ABOUT = "about-run"
_MOST_LISTED = 20


def show_heading(store: Store, guide: Guide, number: int) -> None:
    run, summary = guide.run, listing.read_summary(store, guide.run.id)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        with st.container(gap=None, key="title"):
            st.header(escape_markdown(shorten(summary["title"] or run.name, 80)), anchor=False)
            st.markdown(f"{_format_badges(summary)} {escape_markdown(_summarise(summary))}")
        show_compare_link(store, run)
        st.page_link(
            links.locate_page("replay"),
            label="Replay this call",
            icon=":material/replay:",
            query_params=links.build_replay_query(run.id, number),
        )
        st.download_button(
            "Report",
            lambda: render_report(guide.analysis, summary["outcome"]),
            f"bloatscope-{run.id}.html",
            "text/html",
            icon=":material/download:",
            help="One HTML file with this run's diagnosis, for a ticket. To share this view, copy the page's address.",
        )
        with st.popover("About this run", key=_ABOUT, on_change="rerun"):
            _show_about(store, summary, run.failed_checks)
    for *_, sentence in read_shortfalls(store, [run.id]):
        st.warning(escape_markdown(sentence), icon=":material/warning:")


def _format_badges(summary: Row) -> str:
    badges = [DEMO_BADGE] if is_demo(summary["tags"]) else []
    badges += [OUTCOME_BADGES[summary["outcome"]]] if summary["outcome"] else []
    badges += [f":gray-badge[{escape_markdown(shorten(summary['model'], 50))}]"] if summary["model"] else []
    return " ".join(badges)


def _summarise(summary: Row) -> str:
    about = "an estimated " if summary["estimated"] else ""
    cost = "" if summary["cost_usd"] is None else f" and cost {format_money(summary['cost_usd'])}"
    sentence = f"{format_count(summary['calls'], 'call')} sent {about}{summary['input_tokens']:,} tokens{cost}."
    share = summary["wasted_tokens"] / (summary["input_tokens"] or 1)
    return sentence + (f" About {share:.0%} of them had stopped helping." if share >= 0.005 else "")


def _show_about(store: Store, summary: Row, failed_checks: Sequence[str]) -> None:
    run_id = summary["run_id"]
    facts = {"Name": summary["name"], "Id": run_id, "Format": summary["format"], "From": summary["origin"]}
    if summary["started_at"]:
        facts["Started"] = f"{summary['started_at']:%Y-%m-%d %H:%M} UTC"
    if summary["score"] is not None:
        facts["Score"] = f"{summary['score']:g}"
    facts |= dict(list(summary["tags"].items())[:_MOST_LISTED])
    st.text("\n".join(f"{shorten(name, 40)}: {shorten(value, 200)}" for name, value in facts.items()))
    if failed_checks:
        checks = "".join(f"\n- {escape_markdown(shorten(check, 300))}" for check in failed_checks[:_MOST_LISTED])
        st.markdown(f"**Failed checks**{checks}", width=520)

    key = f"outcome-{run_id}-{summary['outcome']}"
    st.segmented_control(
        "Mark the outcome, for cohorts",
        [outcome.value for outcome in Outcome],
        default=summary["outcome"],
        format_func=str.capitalize,
        required=bool(summary["outcome"]),
        key=key,
        on_change=lambda: user.set_labels(store, {run_id: user.Label(Outcome(st.session_state[key]))}),
    )
    # An open menu would cover the dialog.
    if st.button(
        "Delete this run…", icon=":material/delete:", on_click=st.session_state.update, args=[{_ABOUT: False}]
    ):
        _confirm_deletion(store, summary)


@st.dialog("Delete run")
def _confirm_deletion(store: Store, summary: Row) -> None:
    name = escape_markdown(shorten(summary["title"] or summary["name"], 80))
    st.markdown(f"Delete **{name}**, with any labels, dismissals and replays? Its trace file is not touched.")
    with st.container(horizontal=True):
        if st.button("Delete", type="primary"):
            writes.delete_runs(store, [summary["run_id"]])
            remember_deletion(summary["run_id"])
            st.rerun()
        if st.button("Keep it"):
            st.rerun()
