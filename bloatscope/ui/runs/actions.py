"""What can be done with the runs that are ticked in the table."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from bloatscope.store import Store, cohorts, listing, writes
from bloatscope.store.gate import Row
from bloatscope.store.listing import RunFilter
from bloatscope.text.wording import counted, shortened
from bloatscope.ui.runs.ticks import Ticks
from ingest.jsonio import printable

_MOST_NAMED = 1000


def show_actions(store: Store, ticks: Ticks, selection: RunFilter, listed: int) -> None:
    """Draw the bar above the table. It is always there, so that a tick does not move the rows."""
    count = len(ticks.run_ids)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.markdown(f"**{count:,} ticked**" if count else ":gray[Tick runs to change or delete them]", width="content")
        if count < listed:
            st.button(
                f"Tick all {listed:,}",
                type="tertiary",
                on_click=lambda: ticks.replace(listing.selected_ids(store, selection)),
            )
        if count:
            st.button("Untick", type="tertiary", on_click=ticks.replace, args=[()])
        st.space("stretch")
        for label, icon, dialog in _ACTIONS:
            if st.button(label, icon=f":material/{icon}:", type="tertiary", disabled=not count):
                dialog(store, ticks, cohorts.describe_runs(store, ticks.run_ids))


@st.dialog("Delete runs", width="medium")
def _confirm_deletion(store: Store, ticks: Ticks, runs: Sequence[Row]) -> None:
    these = counted(len(runs), "run")
    st.write(f"Delete {these}, with any labels, dismissals and replays? Trace files are not touched.")
    _list_names(runs)
    if st.button(f"Delete {these}", type="primary"):
        writes.delete_runs(store, [run["run_id"] for run in runs])
        ticks.replace(())
        st.rerun()


def _list_names(runs: Sequence[Row]) -> None:
    lines = [f"{shortened(run['name'], 60)}  ({run['file']}, {counted(run['calls'], 'call')})" for run in runs]
    if len(lines) > _MOST_NAMED:
        lines[_MOST_NAMED:] = [f"… and {len(lines) - _MOST_NAMED:,} more"]
    st.code(printable("\n".join(lines)), None, height=240 if len(lines) > 8 else "content")


_ACTIONS = (("Delete…", "delete", _confirm_deletion),)
