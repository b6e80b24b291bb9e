"""Lists the replays that were run before."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import streamlit as st

from bloatscope.replay import ticket, trials
from bloatscope.replay.jobs import RUNNING
from bloatscope.replay.trials import Trial
from bloatscope.text.wording import counted
from bloatscope.trims.context import CallContext
from bloatscope.ui import session
from bloatscope.ui.replay.state import ReplayState, open_trial
from bloatscope.ui.text import plain
from ingest.errors import Refusal

_PAGE = 10


def saved_view(choice: ReplayState) -> None:
    if saved := trials.saved_trials(session.store(), choice.context.run.id):
        trial_list(saved, choice.context)
    else:
        st.caption("Each replay of this run is saved here, with its own link, as soon as you run it.")


def trial_list(saved: Sequence[Trial], context: CallContext | None = None) -> None:
    """Given a call of their run, it also says how each came out."""
    listed, pages = st.container(gap="xsmall"), -(-len(saved) // _PAGE)
    page = st.pagination(pages, key="saved-page") if pages > 1 else 1
    for trial in saved[(page - 1) * _PAGE : page * _PAGE]:
        requests = counted(sum(map(len, trial.answers.values())), "request")
        about = f"{trial.subject} · {trial.endpoint} · {requests} · {trial.started_at:%Y-%m-%d %H:%M} UTC"
        lines = [f"**{plain(ticket.title(trial))}** :gray[:small[{plain(about)}]]"]
        # Opening a replay whose call is gone says so.
        with suppress(Refusal):
            lines += [plain(ticket.outcome(trial, context))] if context else []
        with listed.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown("  \n".join(lines), width="stretch")
            st.button("Open", f"open-{trial.id}", on_click=open_trial, args=(trial,))
            with st.popover("Delete", type="tertiary", disabled=trial.id in RUNNING):
                st.button("Delete its replies and its link", f"delete-{trial.id}", on_click=_delete, args=(trial,))


def _delete(trial: Trial) -> None:
    trials.forget_trial(session.store(), trial)
    if st.query_params.get("saved") == trial.id:
        st.query_params.from_dict({"run": trial.run_id, "call": st.session_state["replay-call"], "view": "Saved"})
