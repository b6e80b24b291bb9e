"""Connects a model and starts it on the calls. The cost stands on the button before it is pressed."""

from __future__ import annotations

from typing import NamedTuple

import streamlit as st

from bloatscope.experiments import running, sets
from bloatscope.experiments.records import Experiment
from bloatscope.experiments.running import CostEstimate, ExperimentRunner
from bloatscope.providers.endpoints import Endpoint
from bloatscope.text.wording import counted, money
from bloatscope.ui.endpoint_menu import choose_endpoint
from bloatscope.ui.experiments.state import ExperimentState, open_experiment
from bloatscope.ui.text import plain
from ingest.errors import Refusal

_POLL_SECONDS = 1


class ExperimentLimits(NamedTuple):
    repeats: int = running.USUAL_REPEATS
    cap: float = running.USUAL_CAP
    workers: int = running.USUAL_WORKERS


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
    judge = shown.judge if shown else ""
    planned = running.prepare(state.store, state.design, state.calls, endpoint, limits.repeats, judge)
    requests, cost = quote = _estimate_cost(state, planned, endpoint)
    begun = shown is not None and shown.id == planned.id
    label = f"{'Carry on' if begun else 'Ask the model'} · {counted(requests, 'request')}"
    label = (label + (f" · about {money(cost)}" if cost else "")) if requests else "Show the results, at no cost"
    if not (begun and state.results and state.results.complete and not requests):
        button.button(
            plain(label),
            key="ask",
            type="primary",
            icon=":material/play_arrow:",
            on_click=_start,
            args=(state, planned, endpoint, limits, quote),
        )
    if not shown:
        _introduce(state, limits)
    if requests and cost is None:
        st.caption("This model's price is unknown, so the spending cap cannot hold. Add a price under Settings.")
    elif cost and cost + (planned.spent or 0) > limits.cap:
        st.caption(plain(f"It will stop at your spending cap of {money(limits.cap)}. Raise that under Limits."))


def _introduce(state: ExperimentState, limits: ExperimentLimits) -> None:
    calls = counted(state.calls.size, "recorded call")
    st.markdown(
        f"The risk in the chart is a forecast. To test it, a model answers {calls} "
        f"again, {limits.repeats} × as they were and {limits.repeats} × under each trim that changes them. "
        "You then see which trims change what the agent does, and the calls that they break."
    )
    st.caption(
        "Nothing is sent until you press the button, and tools never run. "
        "You can stop at any time and carry on later: no reply is paid for twice."
    )


def _show_limits_menu(shown: Experiment | None) -> ExperimentLimits:
    kept: ExperimentLimits = st.session_state.setdefault("experiment-limits", ExperimentLimits())
    repeats, key = (shown.repeats, f"experiment-repeats-{shown.id}") if shown else (kept.repeats, "experiment-repeats")
    with st.popover("Limits", type="tertiary", key="experiment-limits-menu"):
        hint = "For the whole experiment, however often you stop and carry on."
        cap = st.number_input(
            "Spending cap, US dollars", 0.0, 100_000.0, kept.cap, 1.0, key="experiment-cap", help=hint
        )
        hint = "A model does not always answer alike. More replies tell a broken call from bad luck."
        repeats = st.number_input("Replies for each side", 1, 100, repeats, key=key, help=hint)
        workers = st.number_input("Requests at once", 1, 64, kept.workers, key="experiment-workers")
    st.session_state["experiment-limits"] = limits = ExperimentLimits(repeats, cap, workers)
    return limits


def _estimate_cost(state: ExperimentState, planned: Experiment, endpoint: Endpoint) -> CostEstimate:
    wanted = (planned.id, state.store.path.stat().st_mtime_ns)
    if st.session_state.get("experiment-quote", (None,))[0] != wanted:
        with st.spinner("Working out the cost…"):
            st.session_state["experiment-quote"] = (wanted, running.estimate_cost(state.store, planned, endpoint))
    quote: CostEstimate = st.session_state["experiment-quote"][1]
    return quote


def _start(
    state: ExperimentState, planned: Experiment, endpoint: Endpoint, limits: ExperimentLimits, quote: CostEstimate
) -> None:
    try:
        ExperimentRunner(state.store, planned, endpoint, limits.cap, limits.workers).start(quote.requests)
    except Refusal as refusal:
        st.toast(plain(str(refusal)), icon=":material/error:", duration="long")
    else:
        open_experiment(planned)


@st.fragment(run_every=_POLL_SECONDS)
def progress(runner: ExperimentRunner) -> None:
    if runner.ended.is_set():
        st.rerun()
    sender = runner.sender
    spent = f", {money(sender.spent)} of {money(sender.cap)} spent" if sender.spent else ""
    text = f"Asking {runner.experiment.model}: {sender.finished:,} of {runner.requests:,} answered{spent}"
    with st.container(horizontal=True, vertical_alignment="center"):
        done = min(1.0, sender.finished / max(1, runner.requests))
        st.progress(done, "Waiting for the replies under way…" if sender.stopped else plain(text))
        st.button("Stop", on_click=runner.stop, disabled=bool(sender.stopped), help="Every reply so far is kept.")
    st.caption("It goes on if you leave this page.")
