"""What the page is about: a call, a recipe and a judge. They come from the URL, or from the saved replay it names."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st
from msgspec.structs import replace

from bloatscope.providers.endpoints import Endpoint
from bloatscope.replay import trials
from bloatscope.replay.assembly import Replay, find_path_trial, open_call
from bloatscope.replay.judges import choose_judge
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.replay.trials import Trial
from bloatscope.trims import parse_trims
from bloatscope.ui import session, url_state
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal

_LONGEST_POSITION = 9
_OF_ONE_CALL = ("evidence", "outdated", "question")


@dataclass(frozen=True)
class ReplayState(Replay):
    def change(self, number: int | None = None, **changes: object) -> None:
        """Go to another recipe or call. A saved replay's answers do not belong to that, so it is left."""
        recipe, run_id = replace(self.recipe, **changes), self.context.run.id
        url_state.go(
            run=run_id,
            call=number or self.context.number,
            trim=list(recipe.trims),
            without=",".join(map(str, recipe.without)),
            edits=trials.save_edits(self.store, run_id, recipe.edits) if recipe.edits else None,
            judge=self._own_judge,
            saved=None,
            steps_page=None,
            **dict.fromkeys(_OF_ONE_CALL if number else ()),
        )

    def begin(self, steps: int | None) -> ReplayState:
        """Set up a new trial with the same recipe. A judge that was only the default is chosen afresh."""
        return dataclasses.replace(self, chosen_judge=self._own_judge, steps=steps, trial=None)

    def keep_plan(self, endpoint: Endpoint | None) -> Plan:
        """Plan a new trial. The plan is kept for the visitor alone, since an endpoint holds a key."""
        return self._keep(f"replay-plan-{self.steps == 1}", endpoint, lambda: self.make_plan(endpoint))

    def keep_sent_plan(self, trial: Trial) -> Plan:
        """Give what the trial sent, which does not depend on the model that this visitor has connected."""

        def restore() -> Plan:
            return self.restore_plan() or Plan(self.context, self.recipe, None, trial.texts)

        return self._keep("replay-sent", (trial.id, trial.finished, trial.texts), restore)

    @property
    def _own_judge(self) -> str | None:
        return None if self.judge == choose_judge(self.context, self.recipe.trims, self.steps) else self.judge

    def _keep(self, key: str, version: object, make: Callable[[], Plan]) -> Plan:
        wanted = (id(self.context.analysis), self.context.number, self.recipe, version)
        if st.session_state.get(key, (None, None))[0] != wanted:
            st.session_state[key] = (wanted, make())
        plan: Plan = st.session_state[key][1]
        return plan


def read_state() -> ReplayState | None:
    """Return None if the URL names no run."""
    store, query = session.get_store(), st.query_params
    # A link from a path in the Inspector leads back to the replay that the path belongs to.
    if holder := find_path_trial(query.get("run", "")):
        query.from_dict({"saved": holder})
    judge = query.get("judge") or None
    if "saved" in query:
        trial = trials.load_trial(store, query["saved"])
        return ReplayState.reopen(store, trial, session.read_analysis(trial.run_id), judge)
    if "run" not in query:
        return None
    analysis = session.read_analysis(query["run"])
    calls, listed = len(analysis.run.calls), query.get("without", "").split(",")
    recipe = Recipe(
        _keep_known_trims(query.get_all("trim")),
        tuple(sorted({int(word) for word in listed if word.isdecimal() and len(word) <= _LONGEST_POSITION})),
        trials.load_edits(store, analysis.run.id, query["edits"]) if "edits" in query else (),
    )
    return ReplayState(store, open_call(store, analysis, session.read_call_number(calls, calls)), recipe, judge)


def open_trial(trial: Trial) -> None:
    st.query_params.from_dict({"saved": trial.id})


def _keep_known_trims(spellings: list[str]) -> tuple[str, ...]:
    known: list[str] = []
    for spelling in spellings:
        try:
            known += map(str, parse_trims([spelling]))
        except Refusal as refusal:
            st.warning(escape_markdown(f"A trim in the link was left out. {refusal}"))
    return tuple(map(str, parse_trims(known)))
