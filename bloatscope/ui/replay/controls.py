"""The judge, the limits and the buttons that spend money. The cost stands on each before it is pressed."""

from __future__ import annotations

from dataclasses import dataclass

import streamlit as st

from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.sender import USUAL_CAP
from bloatscope.replay import cause
from bloatscope.replay.assembly import USUAL_REPEATS, ReplayTask
from bloatscope.replay.judges import JUDGES, Judge
from bloatscope.replay.plan import Plan
from bloatscope.text.wording import shorten
from bloatscope.ui import url_state
from bloatscope.ui.replay.state import ReplayState, open_trial
from bloatscope.ui.sending import ask_for_cap
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal

_FREE_JUDGE = "Replies that you already have are judged again, at no cost."
_MODEL_JUDGE = "Write a question to which a good reply gets a yes. The connected model reads each different reply once."


@dataclass(frozen=True)
class ReplayLimits:
    repeats: int = USUAL_REPEATS
    cap: float = USUAL_CAP
    timeout: int | None = None
    budget: int = cause.USUAL_BUDGET
    steps: int | None = None


@dataclass(frozen=True)
class ReplayControls:
    """All that running a trial takes."""

    state: ReplayState
    endpoint: Endpoint | None
    judge: Judge | None
    limits: ReplayLimits
    running: bool

    @property
    def plan(self) -> Plan:
        """What Run would send."""
        return self.state.begin(1).keep_plan(self.endpoint)

    @property
    def shown(self) -> Plan:
        """What the page shows: what was sent, for a saved replay."""
        return self.state.keep_sent_plan(self.state.trial) if self.state.trial else self.plan

    @property
    def ready(self) -> bool:
        return bool(self.endpoint and self.judge) and not self.running

    def add_price(self, label: str, task: ReplayTask) -> str:
        if not (self.endpoint and task.expected):
            return label
        bound = "up to" if task.kind == "cause" and not task.trial_id else "about"
        return escape_markdown(f"{label} · {bound} {task.make_sender().estimate(task.expected)}")

    def show_button(
        self, label: str, task: ReplayTask, key: str, icon: str, hint: str | None = None, *, primary: bool = False
    ) -> None:
        st.button(
            self.add_price(label, task),
            key,
            hint,
            on_click=self.start,
            args=(task,),
            type="primary" if primary else "secondary",
            icon=f":material/{icon}:",
            disabled=not self.ready,
        )

    def start(self, task: ReplayTask) -> None:
        try:
            runner, _ = task.start(self.limits.cap, self.limits.timeout)
        except Refusal as refusal:
            st.toast(escape_markdown(str(refusal)), icon=":material/error:", duration="long")
        else:
            if not task.trial_id:
                open_trial(runner.trial)


def show_judge_menu(state: ReplayState) -> Judge | None:
    name, _, argument = state.judge.partition(":")
    judge, problem = None, ""
    try:
        judge = state.make_judge()
    except Refusal as refusal:
        problem = str(refusal)
    info = JUDGES.get(name)
    title = f"A good reply {info.title[0].lower()}{info.title[1:]}" if info else "What is a good reply?"
    quoted = f": {shorten(argument, 24)}" if argument and name != "schema" else ""
    with st.popover(escape_markdown(title + quoted), icon=":material/rule:", key="judge-menu"):
        bound = url_state.bind_widget("judge", name if info else None)
        st.radio("A good reply…", list(JUDGES), format_func=lambda key: JUDGES[key].title, **bound)
        if info and info.argument:
            bound = url_state.bind_widget("argument", argument, write=lambda text: url_state.go(judge=f"{name}:{text}"))
            (st.text_area if name == "schema" else st.text_input)(info.argument, **bound)
        st.caption(escape_markdown(problem) or (_MODEL_JUDGE if name == "model" else _FREE_JUDGE))
    return judge


def show_limits_menu() -> ReplayLimits:
    kept: ReplayLimits = st.session_state.setdefault("replay-limits", ReplayLimits())
    with st.popover("Limits", type="tertiary"):
        repeats = st.number_input("Replies for each side", 1, 200, kept.repeats, key="limit-repeats")
        label = "Steps when carrying on"
        steps = st.number_input(label, 2, 10_000, kept.steps, key="limit-steps", placeholder="To the end of the run")
        cap = ask_for_cap(kept.cap, "limit-cap")
        label, usual = "Seconds to wait for a reply", "120; 900 for a local model"
        timeout = st.number_input(label, 1, 3600, kept.timeout, 30, key="limit-timeout", placeholder=usual)
        label = "Most calls in a search for the cause"
        budget = st.number_input(label, cause.SMALLEST_BUDGET, 1000, kept.budget, 10, key="limit-budget")
    st.session_state["replay-limits"] = limits = ReplayLimits(repeats, cap, timeout, budget, steps)
    return limits
