"""The judge, the limits and the buttons that spend money. The cost stands on each before it is pressed."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from bloatscope.providers.sender import Sender
from bloatscope.replay import cause, jobs
from bloatscope.replay.judges import JUDGES, Judge, make_judge
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.replay.trials import Purpose, ReplayRunner, Trial
from bloatscope.text.wording import money, shortened
from bloatscope.ui import session, url_state
from bloatscope.ui.replay.state import ReplayState, open_trial
from bloatscope.ui.text import plain
from ingest.errors import Refusal

_POLL_SECONDS = 1


@dataclass(frozen=True)
class Limits:
    repeats: int = 5
    cap: float = 5.0
    timeout: int | None = None
    budget: int = cause.USUAL_BUDGET


@dataclass(frozen=True)
class ReplayControls:
    """All that running a trial takes."""

    state: ReplayState
    plan: Plan
    judge: Judge | None
    limits: Limits

    @property
    def ready(self) -> bool:
        running = self.state.trial is not None and self.state.trial.id in jobs.RUNNING
        return bool(self.plan.endpoint and self.judge) and not running

    def start(self, kind: Purpose, judge: Judge, requests: int, work: Callable[[ReplayRunner], None]) -> None:
        if not (endpoint := self.plan.endpoint):
            return
        endpoint = dataclasses.replace(endpoint, timeout=self.limits.timeout or endpoint.timeout)
        sender = Sender(endpoint, self.plan.context.ledger.prices, self.limits.cap)
        recipe = Recipe() if kind == "cause" else self.plan.recipe
        runner = ReplayRunner(Plan(self.plan.context, recipe, endpoint), sender, judge.spelling, session.store(), kind)
        jobs.start(runner, lambda: work(runner), requests)
        open_trial(runner.trial)

    def priced(self, label: str, cost: float | None, bound: str = "about") -> str:
        return plain(label if cost is None or not self.plan.endpoint else f"{label} · {bound} {money(cost)}")


def show_judge_menu(state: ReplayState) -> Judge | None:
    name, _, argument = state.judge.partition(":")
    judge, problem = None, ""
    try:
        judge = make_judge(state.judge, state.context)
    except Refusal as refusal:
        problem = str(refusal)
    info = JUDGES.get(name)
    title = f"A good reply {info.title[0].lower()}{info.title[1:]}" if info else "What is a good reply?"
    quoted = f": {shortened(argument, 24)}" if argument and name != "schema" else ""
    with st.popover(plain(title + quoted), icon=":material/rule:", key="judge-menu"):
        bound = url_state.bound("judge", name if info else None)
        st.radio("A good reply…", list(JUDGES), format_func=lambda key: JUDGES[key].title, **bound)
        if info and info.argument:
            st.session_state["judge-argument"] = argument
            (st.text_area if name == "schema" else st.text_input)(
                info.argument,
                key="judge-argument",
                on_change=lambda: url_state.go(judge=f"{name}:{st.session_state['judge-argument']}"),
            )
        st.caption(plain(problem) or "Replies that you already have are judged again, at no cost.")
    return judge


def show_limits_menu() -> Limits:
    kept: Limits = st.session_state.setdefault("replay-limits", Limits())
    with st.popover("Limits", type="tertiary"):
        repeats = st.number_input("Replies for each side", 1, 200, kept.repeats, key="limit-repeats")
        hint = "Holds only where the model's price is known. Add a price under Settings."
        cap = st.number_input("Spending cap, US dollars", 0.0, 10_000.0, kept.cap, 1.0, key="limit-cap", help=hint)
        timeout = st.number_input(
            "Seconds to wait for a reply",
            1,
            3600,
            kept.timeout,
            30,
            key="limit-timeout",
            placeholder="120; 900 for a local model",
        )
        label = "Most calls in a search for the cause"
        budget = st.number_input(label, cause.SMALLEST_BUDGET, 1000, kept.budget, 10, key="limit-budget")
    st.session_state["replay-limits"] = limits = Limits(repeats, cap, timeout, budget)
    return limits


@st.fragment(run_every=_POLL_SECONDS)
def progress(trial: Trial) -> None:
    if not (job := jobs.RUNNING.get(trial.id)):
        st.rerun()
    sender = job.runner.sender
    most = "at most " if trial.kind == "cause" else ""
    spent = f", {money(sender.spent)} spent" if sender.spent else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        text = plain(f"Asking {trial.endpoint}: {sender.finished} of {most}{job.requests} answered{spent}")
        st.progress(min(1.0, sender.finished / job.requests), text)
        st.button("Cancel", on_click=sender.cancel, help="Finished replies are kept.")
