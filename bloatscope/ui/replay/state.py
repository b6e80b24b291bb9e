"""What the page is about: a call, a recipe and a judge. They come from the URL, or from the saved replay it names."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import streamlit as st
from msgspec.structs import replace

from bloatscope.providers.endpoints import Endpoint
from bloatscope.replay import trials
from bloatscope.replay.assembly import open_call
from bloatscope.replay.judges import choose_judge
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.replay.trials import Trial
from bloatscope.trims import parse_trim
from bloatscope.trims.context import CallContext
from bloatscope.ui import session, url_state
from bloatscope.ui.text import plain
from ingest.errors import Refusal

_LONGEST_POSITION = 9


@dataclass(frozen=True)
class ReplayState:
    context: CallContext
    recipe: Recipe
    judge: str
    trial: Trial | None

    def change(self, number: int | None = None, **changes: object) -> None:
        """Another recipe or call. A saved replay's answers do not belong to that, so it is left."""
        recipe, run_id = replace(self.recipe, **changes), self.context.run.id
        url_state.go(
            run=run_id,
            call=number or self.context.number,
            trim=list(recipe.trims),
            without=",".join(map(str, recipe.without)),
            edits=trials.save_edits(session.store(), run_id, recipe.edits) if recipe.edits else None,
            judge=None if self.judge == choose_judge(self.context, self.recipe.trims) else self.judge,
            saved=None,
        )

    def plan(self, endpoint: Endpoint | None) -> Plan:
        """Kept for the visitor alone, since an endpoint holds a key."""
        written = self.trial.texts if self.trial else {}
        wanted = (id(self.context.analysis), self.context.number, self.recipe, endpoint, written)
        if st.session_state.get("replay-plan", (None, None))[0] != wanted:
            st.session_state["replay-plan"] = (wanted, Plan(self.context, self.recipe, endpoint, written))
        plan: Plan = st.session_state["replay-plan"][1]
        return plan


def read_state() -> ReplayState | None:
    """None if the URL names no run."""
    store, query = session.store(), st.query_params
    if "saved" in query:
        trial = trials.load_trial(store, query["saved"])
        analysis = session.analysis(trial.run_id)
        context = open_call(store, analysis, trial.number_in(analysis.run))
        state = ReplayState(context, trial.recipe_in(context), trial.judge, trial)
    elif "run" in query:
        analysis = session.analysis(query["run"])
        calls = len(analysis.run.calls)
        context = open_call(store, analysis, session.call_in_url(calls, calls))
        listed = query.get("without", "").split(",")
        recipe = Recipe(
            _keep_known_trims(query.get_all("trim")),
            tuple(sorted({int(word) for word in listed if word.isdecimal() and len(word) <= _LONGEST_POSITION})),
            trials.load_edits(store, analysis.run.id, query["edits"]) if "edits" in query else (),
        )
        state = ReplayState(context, recipe, choose_judge(context, recipe.trims), None)
    else:
        return None
    return dataclasses.replace(state, judge=query.get("judge") or state.judge)


def open_trial(trial: Trial) -> None:
    st.query_params.from_dict({"saved": trial.id})


def _keep_known_trims(spellings: list[str]) -> tuple[str, ...]:
    known = {}
    for spelling in spellings:
        try:
            trim = parse_trim(spelling)
        except Refusal as refusal:
            st.warning(plain(f"A trim in the link was left out. {refusal}"))
        else:
            known[trim.NAME] = str(trim)
    return tuple(known.values())
