"""Shows the savings plan at the head of the first page, while it is worked out in the background."""

from __future__ import annotations

import streamlit as st

from bloatscope.experiments.design import Design
from bloatscope.experiments.plan import planning
from bloatscope.experiments.plan.planning import PlanJob, SavingsPlan
from bloatscope.experiments.plan.report import LIMIT, AgentReport, Change, PlanReport, describe_plan, write_policy
from bloatscope.store import Store
from bloatscope.text.wording import format_count
from bloatscope.trims import join_trims
from bloatscope.ui import links, session, url_state
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.ticker import repeat_fragment
from bloatscope.views.report.plan import render_plan
from ingest.errors import Refusal

_POLL_SECONDS = 2
_MOST_RUNS_A_MONTH = 999_999_999


def show_plan(store: Store, *, demo: bool) -> None:
    plan = session.read_lately(planning.read_whole_plan, demo)
    if not plan.agents:
        return
    job = planning.ensure_job(store, plan)
    report = describe_plan(plan, url_state.read_number("volume"))
    with st.container(border=True, gap="xsmall", key="plan"):
        if ready := [agent for agent in report.agents if not agent.pending]:
            st.markdown(f":blue-badge[Savings plan] **{escape_markdown(report.headline)}**")
        if job and not job.problem:
            _show_progress(job, job.share_done)
        elif job or plan.stale:
            _offer_update(store, plan, job)
        if ready:
            _show_agent(store, report, ready)


@st.fragment
def _show_progress(job: PlanJob, drawn: float) -> None:
    repeat_fragment("plan", _POLL_SECONDS)
    if job.ended.is_set() or job.share_done != drawn:
        st.rerun()
    subject = f" for {job.agent}" if job.agent else ""
    st.progress(job.share_done, escape_markdown(f"Working out the savings plan{subject}. No model is asked."))


def _offer_update(store: Store, plan: SavingsPlan, job: PlanJob | None) -> None:
    reason = f"The savings plan could not be worked out. {job.problem}" if job else "The latest runs are not in it yet."
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(escape_markdown(reason), width="content")
        label = ":primary[Try again]" if job else ":primary[Update the plan]"
        if st.button(label, type="tertiary"):
            planning.ensure_job(store, plan, forced=True)
            st.rerun()


def _show_agent(store: Store, report: PlanReport, agents: list[AgentReport]) -> None:
    by_name = {agent.name: agent for agent in agents}
    agent = by_name.get(st.query_params.get("agent", ""), agents[0])
    if len(report.agents) > 1:
        with st.container(horizontal=True, vertical_alignment="center"):
            labels = {name: f"{name}, {format_count(one.runs, 'run')}" for name, one in by_name.items()}
            binding = url_state.bind_widget("agent", agent.name)
            st.selectbox(
                "Agent", labels, format_func=labels.__getitem__, label_visibility="collapsed", width=340, **binding
            )
            st.markdown(escape_markdown(agent.verdict))
    if agent.changes:
        grid = st.grid(min(3, len(agent.changes)), min_column_width=250, border=True)
        for rank, change in enumerate(agent.changes, 1):
            with grid.container(gap="xxsmall"):
                _show_change(rank, change)
    for lead in agent.leads:
        st.markdown(f":small[**Also look at:** {escape_markdown(lead)}]")
    _show_actions(store, report, agent)


def _show_change(rank: int, change: Change) -> None:
    dollars = change.saving.describe_dollars()
    st.markdown(f"**{rank}\\. {change.title}**")
    st.markdown(
        f"Saves **{escape_markdown(change.saving.describe_share())}**"
        f"{escape_markdown(f', {dollars}') if dollars else ''}"
    )
    st.markdown(f":small[{escape_markdown(change.does)} :gray[{escape_markdown(change.risk)}]]")


def _show_actions(store: Store, report: PlanReport, agent: AgentReport) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if agent.policy:
            if st.button("Test it in Experiments", icon=":material/science:", type="primary"):
                _open_experiments(store, agent)
            with st.popover("How to apply it", icon=":material/build:"):
                _show_how(agent)
        if agent.notes:
            with st.popover("How it was checked", type="tertiary"):
                st.markdown("\n".join(f"- {escape_markdown(note)}" for note in [*agent.notes, LIMIT]))
        if any(one.input_usd and one.saving for one in report.agents):
            with st.popover("Set the volume", type="tertiary"):
                binding = url_state.bind_widget("volume", url_state.read_number("volume") or None)
                label = "Runs a month, of all agents together"
                st.number_input(label, 1, _MOST_RUNS_A_MONTH, None, 1000, placeholder="As in the logs", **binding)
        st.download_button(
            "Page to pass on",
            lambda: render_plan(report),
            "savings-plan.html",
            "text/html",
            icon=":material/download:",
            type="tertiary",
            on_click="ignore",
        )


def _show_how(agent: AgentReport) -> None:
    policy = write_policy(agent)
    st.code(policy, "toml", wrap_lines=True)
    st.download_button("policy.toml", policy, "policy.toml", icon=":material/download:", on_click="ignore")
    st.markdown("In Python, trim each request before you send it:")
    st.code('request = bloatscope.trim(request, "policy.toml")', "python")
    st.markdown("Or point any agent's base URL at the proxy. With `--share`, Cohorts compares the two halves:")
    st.code("bloatscope proxy --upstream URL --trim policy.toml --share 0.5", "bash")
    for change in agent.changes:
        if change.in_agent:
            st.markdown(f"**{change.title}**, with no trim: {escape_markdown(change.in_agent)}")
        if change.lists:
            st.code("\n".join(change.lists), None, wrap_lines=True)


def _open_experiments(store: Store, agent: AgentReport) -> None:
    try:
        calls = planning.save_checked_calls(store, agent.name, agent.checked_runs)
    except Refusal as refusal:
        st.toast(escape_markdown(str(refusal)), icon=":material/error:")
        return
    query = Design((join_trims(agent.policy),), calls.label).query()
    st.switch_page(links.locate_page("experiments"), query_params={key: value for key, value in query.items() if value})
