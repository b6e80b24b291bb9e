"""Connects a model and starts it on the calls. The cost stands on the button before it is pressed."""

from __future__ import annotations

from typing import NamedTuple

import streamlit as st

from bloatscope.experiments import running, sets
from bloatscope.experiments.records import Experiment
from bloatscope.experiments.running import ExperimentRunner
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.sender import USUAL_CAP, USUAL_WORKERS
from bloatscope.text.wording import format_count
from bloatscope.ui.endpoint_menu import choose_endpoint
from bloatscope.ui.experiments.state import ExperimentState, open_experiment
from bloatscope.ui.sending import ask_for_cap, warn_of_cap
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal
from ingest.model import Usage


class ExperimentLimits(NamedTuple):
    repeats: int = running.USUAL_REPEATS
    cap: float = USUAL_CAP
    workers: int = USUAL_WORKERS
    steps: int | None = 1
    judge: str = ""


def show_controls(state: ExperimentState) -> None:
    if not state.calls.size:
        st.info("None of these calls has a recorded reply to compare a new one with.")
        return
    shown = state.results.experiment if state.results else None
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        button = st.container(width="content")
        endpoint = choose_endpoint(next(iter(sets.list_recorded_models(state.store, state.calls)), None))
        limits = _show_limits_menu(shown)
    if endpoint is None:
        button.button("Ask the model", icon=":material/play_arrow:", disabled=True, key="ask")
        if not shown:
            _introduce(state, limits)
        return
    planned = running.prepare(
        state.store, state.design, state.calls, endpoint, limits.repeats, limits.judge, limits.steps
    )
    runner = ExperimentRunner(state.store, planned, endpoint, limits.cap, limits.workers)
    expected = _forecast(state, planned, endpoint)
    begun = shown is not None and shown.id == planned.id
    price = f"{format_count(len(expected), 'request')} · about {runner.sender.estimate(expected)}"
    label = f"{'Finish it' if begun else 'Ask the model'} · {price}" if expected else "Show the results, at no cost"
    if not (begun and state.results and state.results.complete and not expected):
        button.button(
            escape_markdown(label),
            "ask",
            on_click=_start,
            args=(runner, len(expected)),
            type="primary",
            icon=":material/play_arrow:",
        )
    if not shown:
        _introduce(state, limits)
    warn_of_cap(runner.sender, expected)


def _introduce(state: ExperimentState, limits: ExperimentLimits) -> None:
    calls = format_count(state.calls.size, "recorded call")
    st.markdown(
        f"The risk in the chart is a forecast. To test it, a model answers {calls} "
        f"again, {limits.repeats} × as they were and {limits.repeats} × under each trim that changes them. "
        "You then see which trims change what the agent does, and the calls that they break."
    )
    st.caption(
        "Nothing is sent until you press the button, and tools never run. "
        "You can stop at any time and finish it later: no reply is paid for twice."
    )


def _show_limits_menu(shown: Experiment | None) -> ExperimentLimits:
    kept: ExperimentLimits = st.session_state.setdefault("experiment-limits", ExperimentLimits())
    # These three make up the experiment, so a saved one brings its own.
    own, suffix = shown or kept, f"-{shown.id}" if shown else ""
    with st.popover("Steps, judge and limits", type="tertiary", key="experiment-limits-menu"):
        hint = "With more than 1, both sides carry on, and the recording answers the tools and speaks for the user."
        key, placeholder = f"experiment-steps{suffix}", "To the end of the run"
        st.session_state.setdefault(key, own.steps)
        steps = st.number_input("Steps from each call", 1, 10_000, None, key=key, help=hint, placeholder=placeholder)
        asked = own.judge.removeprefix("model:") if own.judge.startswith("model:") else ""
        hint = "A good reply gets a yes. Without a question, only actions are compared, and words are not."
        question = st.text_input(
            "A question for the model to judge by", asked, key=f"experiment-judge{suffix}", help=hint
        )
        hint = "A model does not always answer alike. More replies tell a broken call from bad luck."
        repeats = st.number_input(
            "Replies for each side", 1, 100, own.repeats, key=f"experiment-repeats{suffix}", help=hint
        )
        cap = ask_for_cap(kept.cap, "experiment-cap", "It holds for the whole experiment, however often you stop it.")
        workers = st.number_input("Requests at once", 1, 64, kept.workers, key="experiment-workers")
    judge = f"model:{question.strip()}" if question.strip() else "" if asked or not shown else shown.judge
    st.session_state["experiment-limits"] = limits = ExperimentLimits(repeats, cap, workers, steps, judge)
    return limits


def _forecast(state: ExperimentState, planned: Experiment, endpoint: Endpoint) -> list[Usage]:
    wanted = (planned.id, state.store.path.stat().st_mtime_ns)
    if st.session_state.get("experiment-forecast", (None,))[0] != wanted:
        with st.spinner("Working out the cost…"):
            st.session_state["experiment-forecast"] = (wanted, running.forecast(state.store, planned, endpoint))
    expected: list[Usage] = st.session_state["experiment-forecast"][1]
    return expected


def _start(runner: ExperimentRunner, requests: int) -> None:
    try:
        runner.start(requests)
    except Refusal as refusal:
        st.toast(escape_markdown(str(refusal)), icon=":material/error:", duration="long")
    else:
        open_experiment(runner.experiment)
