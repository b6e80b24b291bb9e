"""Lists the replays that were run before."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

import streamlit as st

from bloatscope.providers.jobs import RUNNING, Job
from bloatscope.replay import ticket, trials
from bloatscope.replay.trials import Trial
from bloatscope.text.wording import format_count
from bloatscope.trims.context import CallContext
from bloatscope.ui import session
from bloatscope.ui.pager import paginate
from bloatscope.ui.replay.state import ReplayState, open_trial
from bloatscope.ui.sending import show_progress
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal

_PAGE = 10


def show_running(state: ReplayState, jobs: Mapping[str, Job]) -> None:
    """Show every replay of this run that is still spending money, whichever trim the page has moved on to."""
    for job in (job for job in jobs.values() if job.run_id == state.context.run.id):
        if not (state.trial and state.trial.id == job.id):
            trial = trials.load_trial(state.store, job.id)
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(
                    f"**Still running:** {escape_markdown(ticket.name_trial(trial))}, on "
                    f"{escape_markdown(trial.subject)}"
                )
                st.button("Open it", f"running-{trial.id}", on_click=open_trial, args=(trial,), type="tertiary")
        show_progress(job)


def show_saved(state: ReplayState) -> None:
    if saved := trials.list_trials(session.get_store(), state.context.run.id):
        show_trials(saved, state.context)
    else:
        st.caption("Each replay of this run is saved here, with its own link, as soon as you run it.")


def show_trials(saved: Sequence[Trial], context: CallContext | None = None) -> None:
    """List the trials. Given a call of their run, also say how each came out."""
    with paginate(len(saved), _PAGE) as page:
        for trial in saved[page]:
            _show_trial(trial, context)


def _show_trial(trial: Trial, context: CallContext | None) -> None:
    requests = format_count(trial.sent.requests, "request")
    about = f"{trial.subject} · {trial.endpoint} · {requests} · {trial.started_at:%Y-%m-%d %H:%M} UTC"
    lines = [f"**{escape_markdown(ticket.name_trial(trial))}** :gray[:small[{escape_markdown(about)}]]"]
    # Opening a replay whose call is gone says so.
    with suppress(Refusal):
        lines += [escape_markdown(ticket.describe_outcome(trial, context))] if context else []
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown("  \n".join(lines), width="stretch")
        st.button("Open", f"open-{trial.id}", on_click=open_trial, args=(trial,))
        with st.popover("Delete", type="tertiary", disabled=trial.id in RUNNING):
            st.button("Delete its replies and its link", f"delete-{trial.id}", on_click=_delete, args=(trial, context))


def _delete(trial: Trial, context: CallContext | None) -> None:
    trials.forget_trial(session.get_store(), trial)
    if context and st.query_params.get("saved") == trial.id:
        st.query_params.from_dict({"run": trial.run_id, "call": str(context.number), "view": "Saved"})
