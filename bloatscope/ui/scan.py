"""“Scan with a model”, for the Inspector's run and for a cohort."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.providers.jobs import RUNNING, Job
from bloatscope.providers.sender import Sender
from bloatscope.scan import SCAN_CAP, Scanner, describe_scan, load_scan, remove_scan
from bloatscope.scan.cohort import CohortScanner
from bloatscope.store import Store, user
from bloatscope.store.experiments import list_models
from bloatscope.text.wording import format_count
from bloatscope.tokens.prices import Prices
from bloatscope.ui.endpoint_menu import choose_endpoint
from bloatscope.ui.sending import ask_for_cap, show_progress
from bloatscope.ui.text import escape_markdown
from ingest.jsonio import digest
from ingest.model import Usage

_PURPOSE = (
    "Rules miss some corrections, and cannot tell when two instructions conflict. A model can look for both. "
    "A result is kept only if its quotes are in the trace word for word, and is marked as model-found."
)


def show_scan_panel(store: Store, analysis: Analysis) -> None:
    run = analysis.run
    # The job is looked up first, so that one that ends in between is drawn again and not shown half done.
    job, earlier = RUNNING.get(name := f"scan-{run.id}"), load_scan(store, run.id)
    with st.container(border=True, gap="xsmall"):
        st.markdown("**Scan with a model**")
        if job:
            show_progress(job)
            return
        if earlier:
            st.markdown(escape_markdown(describe_scan(earlier, analysis)))
            if earlier.problems:
                st.warning(escape_markdown(" ".join(earlier.problems)))
        else:
            st.caption(_PURPOSE)
        last: Job | None = st.session_state.get(name)
        if last and last.sender.stopped and not (earlier and last.sender.stopped in earlier.problems):
            st.error(escape_markdown(last.sender.stopped))
        with st.container(horizontal=True, vertical_alignment="center"):
            sender = _choose_sender(store, [run.id])
            asked = st.button("Scan again" if earlier else "Scan this run", "scan-run", disabled=sender is None)
            if earlier:
                st.button("Remove the scan", "scan-remove", on_click=remove_scan, args=(store, run.id), type="tertiary")
        if sender:
            scanner = Scanner(analysis, sender.endpoint)
            st.caption(escape_markdown(sender.describe_forecast(scanner.expected)))
            if asked:
                _start(name, sender, scanner.expected, lambda: scanner.run(store, sender))


def show_cohort_scan(store: Store, run_ids: Collection[str]) -> None:
    name = f"scan-{digest(*sorted(run_ids))}"
    if job := RUNNING.get(name):
        show_progress(job)
        return
    st.caption(f"{_PURPOSE} Runs that were already scanned are skipped.")
    last: CohortScanner | None = st.session_state.get(f"{name}-result")
    if last:
        st.markdown(escape_markdown(f"{last.describe()} Sent: {last.sender.receipt}."))
        if problems := last.list_problems():
            st.warning(escape_markdown(" ".join(problems)))
    with st.container(horizontal=True, vertical_alignment="center"):
        button = st.container(width="content")
        sender = _choose_sender(store, run_ids)
    label = f"Scan {format_count(len(run_ids), 'run')}"
    if not sender:
        button.button(label, "scan-cohort", disabled=True)
        return
    scanner, wanted = CohortScanner(store, run_ids, sender), (name, sender.endpoint, last)
    if st.session_state.get("scan-forecast", (None,))[0] != wanted:
        with st.spinner("Working out the cost…"):
            st.session_state["scan-forecast"] = (wanted, scanner.forecast())
    expected: list[Usage] = st.session_state["scan-forecast"][1]
    st.caption(escape_markdown(sender.describe_forecast(expected)) if expected else "There is nothing left to scan.")
    if button.button(label, "scan-cohort", disabled=not expected):
        st.session_state[f"{name}-result"] = scanner
        _start(name, sender, expected, scanner.run)


def _choose_sender(store: Store, run_ids: Collection[str]) -> Sender | None:
    endpoint = choose_endpoint(next(iter(list_models(store, run_ids)), None), key="scan")
    with st.popover("Limits", type="tertiary", key="scan-limits"):
        cap = ask_for_cap(SCAN_CAP, "scan-cap")
    return Sender(endpoint, Prices(user.read_settings(store).prices), cap) if endpoint else None


def _start(name: str, sender: Sender, expected: Sequence[Usage], work: Callable[[], object]) -> None:
    st.session_state[name] = Job(name, sender, len(expected)).start(work)
    st.rerun()
