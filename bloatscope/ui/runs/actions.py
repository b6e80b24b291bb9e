"""What can be done with the runs that are ticked in the table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from bloatscope.loading import editing
from bloatscope.store import Store, cohorts, writes
from bloatscope.store.browsing import RunList
from bloatscope.store.demo import DEMO_TAG
from bloatscope.store.gate import Row
from bloatscope.text.wording import format_count, shorten
from bloatscope.ui.diff.choice import show_diff_link
from bloatscope.ui.loading.form import read_upload
from bloatscope.ui.runs.ticks import Ticks
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal
from ingest.jsonio import make_printable
from ingest.options import Options, read_tools_file

_MOST_NAMED = 1000


def show_actions(store: Store, ticks: Ticks, found: RunList) -> None:
    """Draw the bar above the table. It is always there, so that a tick does not move the rows."""
    if message := st.session_state.pop("runs-changed", None):
        st.toast(message, icon=":material/check:")
    count, listed = len(ticks.run_ids), len(found)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        hint = ":gray[Tick runs to compare, change or delete them]"
        st.markdown(f"**{count:,} ticked**" if count else hint, width="content")
        if count < listed:
            st.button(f"Tick all {listed:,}", type="tertiary", on_click=lambda: ticks.replace(found.list_ids()))
        if count:
            st.button("Untick", type="tertiary", on_click=ticks.replace, args=[()])
        st.space("stretch")
        if count == 2:
            show_diff_link("Compare side by side", *found.put_failed_first(ticks.run_ids))
        for label, icon, dialog in _ACTIONS:
            if st.button(label, icon=f":material/{icon}:", type="tertiary", disabled=not count):
                dialog(store, ticks, cohorts.describe_runs(store, ticks.run_ids))


@st.dialog("Delete runs", width="medium")
def _confirm_deletion(store: Store, ticks: Ticks, runs: Sequence[Row]) -> None:
    these = format_count(len(runs), "run")
    st.write(f"Delete {these}, with any labels, dismissals and replays? Trace files are not touched.")
    _list_names(runs)
    if st.button(f"Delete {these}", type="primary"):
        writes.delete_runs(store, [run["run_id"] for run in runs])
        ticks.replace(())
        _close(f"Deleted {these}.")


@st.dialog("Remove tags", width="medium")
def _choose_tags(store: Store, ticks: Ticks, runs: Sequence[Row]) -> None:
    counts = Counter(key for run in runs for key in run["tags"] if key != DEMO_TAG)
    if not counts:
        st.info("These runs have no tags.")
        return
    keys = st.multiselect("Tags", sorted(counts), format_func=lambda key: f"{key} ({format_count(counts[key], 'run')})")
    _list_names(runs)
    if st.button(f"Remove {format_count(len(keys), 'tag')}", type="primary", disabled=not keys):
        with st.spinner("Removing"):
            editing.remove_tags(store, [run["run_id"] for run in runs], keys)
        _close(f"Removed {format_count(len(keys), 'tag')}.")


@st.dialog("Add tool schemas", width="medium")
def _choose_tools(store: Store, ticks: Ticks, runs: Sequence[Row]) -> None:
    st.write("The schemas go to the calls whose tools the log does not record, and the runs are analysed again.")
    upload = st.file_uploader("Tool schemas", help="JSON: a list of tools, or a whole request.")
    _list_names(runs)
    if st.button(f"Add to {format_count(len(runs), 'run')}", type="primary", disabled=upload is None) and upload:
        try:
            options = Options(tools=read_tools_file(read_upload(upload)))
            with st.spinner("Analysing"):
                changed = editing.apply_options(store, [run["run_id"] for run in runs], options)
        except Refusal as refusal:
            st.error(escape_markdown(str(refusal)))
        else:
            _close(f"Changed {format_count(changed, 'run')}." + " The rest have their tools." * (changed < len(runs)))


def _close(message: str) -> None:
    st.session_state["runs-changed"] = message
    st.rerun()


def _list_names(runs: Sequence[Row]) -> None:
    lines = [f"{shorten(run['name'], 60)}  ({run['file']}, {format_count(run['calls'], 'call')})" for run in runs]
    if len(lines) > _MOST_NAMED:
        lines[_MOST_NAMED:] = [f"… and {len(lines) - _MOST_NAMED:,} more"]
    st.code(make_printable("\n".join(lines)), None, wrap_lines=True, height=240 if len(lines) > 8 else "content")


_ACTIONS = (
    ("Add tool schemas…", "build", _choose_tools),
    ("Remove tags…", "label_off", _choose_tags),
    ("Delete…", "delete", _confirm_deletion),
)
