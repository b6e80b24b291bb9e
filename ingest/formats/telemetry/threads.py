"""Tells the main agent's calls from those of the sub-agents that the spans mark."""

from __future__ import annotations

from collections.abc import Sequence

from ingest.exchanges import Exchange
from ingest.formats.telemetry.calls import Tree, walk_up
from ingest.formats.telemetry.steps import Step, StepKind
from ingest.model import MAIN_THREAD, Kind


def find_agent(step: Step, tree: Tree) -> Step | None:
    """Find the agent whose own call this is. A call that a tool makes is not the agent's."""
    nearest = next((parent for parent in walk_up(step, tree) if parent.work in (StepKind.AGENT, StepKind.TOOL)), None)
    return nearest if nearest and nearest.work is StepKind.AGENT else None


def assign_threads(calls: Sequence[tuple[Step, Exchange]], trees: dict[str, Tree]) -> list[str]:
    """Name the thread of each call of one run. The calls must be in order.

    Work that is handed to a tool or a nested agent starts afresh each time, so each such task is a thread.
    Agents that take turns keep their context, so each has one thread, and the first is the main one.
    """
    callers = {(agent.trace, agent.id) for step, _ in calls if (agent := find_agent(step, trees[step.trace]))}
    taking_turns: dict[str | None, str] = {}
    main: Exchange | None = None
    traces_seen: set[str] = set()
    threads = []
    for step, exchange in calls:
        name, task = _find_owner(step, trees[step.trace], callers)
        if task:
            threads.append(f"{name or task.name} #{task.id[-6:]}")
            continue
        if name not in taking_turns:
            # Some applications name each turn's agent span anew.
            goes_on = main is None or (step.trace not in traces_seen and _continues(exchange, main))
            taking_turns[name] = MAIN_THREAD if goes_on else name or "outside the agents"
        traces_seen.add(step.trace)
        threads.append(taking_turns[name])
        main = exchange if threads[-1] == MAIN_THREAD else main
    return threads


def _find_owner(step: Step, tree: Tree, callers: set[tuple[str, str]]) -> tuple[str | None, Step | None]:
    """Find the name of the agent that made a call, and the span of the task if the call is part of one."""
    name: str | None = step.agent
    agent: Step | None = None
    for parent in walk_up(step, tree):
        if parent.work in (StepKind.TOOL, StepKind.RETRIEVAL):
            # Baggage can carry the calling agent's name down into its tools.
            return name if agent or name != parent.agent else None, parent
        if parent.work is StepKind.AGENT:
            if agent and (parent.trace, parent.id) in callers:
                return name, agent
            if agent is None and not step.agent:
                name = parent.name
            agent = parent
        elif agent is None:
            name = name or parent.agent
    return name, None


def _continues(exchange: Exchange, earlier: Exchange) -> bool:
    said = {block.key for block in earlier.blocks if block.kind is Kind.TEXT}
    return not said or not exchange.blocks or any(block.key in said for block in exchange.blocks)
