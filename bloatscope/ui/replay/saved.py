"""Lists the replays that were run before."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from bloatscope.replay import summary, trials
from bloatscope.replay.jobs import RUNNING
from bloatscope.replay.trials import Trial
from bloatscope.ui import session
from bloatscope.ui.replay.choice import Choice, open_trial
from bloatscope.ui.text import plain
from bloatscope.wording import counted

_PAGE = 10
_KINDS = {"replay": "Replay", "cause": "Search for the cause", "stress": "Stress test"}


def saved_view(choice: Choice) -> None:
    if saved := trials.saved_trials(session.store(), choice.scene.run.id):
        trial_list(saved)
    else:
        st.caption("Each replay of this run is saved here, with its own link, as soon as you run it.")


def trial_list(saved: Sequence[Trial]) -> None:
    listed, pages = st.container(gap="xsmall"), -(-len(saved) // _PAGE)
    page = st.pagination(pages, key="saved-page") if pages > 1 else 1
    for trial in saved[(page - 1) * _PAGE : page * _PAGE]:
        replies = counted(sum(map(len, trial.answers.values())), "request")
        about = f"{trial.started_at:%Y-%m-%d %H:%M} UTC · {trial.endpoint} · {replies}"
        with listed.container(horizontal=True, vertical_alignment="center", border=True):
            title = f"{_KINDS[trial.kind]} of {trial.subject}: {summary.recipe_name(trial.recipe)}"
            st.markdown(f"**{plain(title)}**  \n:gray[:small[{plain(about)}]]", width="stretch")
            st.button("Open", f"open-{trial.id}", on_click=open_trial, args=(trial,))
            st.button("Delete", f"delete-{trial.id}", on_click=_delete, args=(trial,), disabled=trial.id in RUNNING)


def _delete(trial: Trial) -> None:
    trials.forget_trial(session.store(), trial)
    if st.query_params.get("saved") == trial.id:
        st.query_params.from_dict({"run": trial.run_id, "view": "Saved"})
