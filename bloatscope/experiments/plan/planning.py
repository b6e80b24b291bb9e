"""Puts a plan together from the searches that are kept, and makes those that are missing or out of date.

The first page only reads a plan, so what needs pandas or SciPy is imported where it is used.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from bloatscope.experiments.design import Design
from bloatscope.experiments.plan import records
from bloatscope.experiments.plan.agents import AgentProfile, list_agents
from bloatscope.experiments.plan.records import SavedSearch
from bloatscope.providers.jobs import run_in_background
from bloatscope.store import Store, peers
from bloatscope.store.demo import list_demo_runs
from bloatscope.store.memory import remembered
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.experiments.sets import CallSet

MOST_AGENTS = 12
_SMALL_GROWTH = 1.1
_jobs: dict[tuple[object, ...], PlanJob] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class SavingsPlan:
    where: tuple[str, ...]
    agents: list[AgentProfile]
    """The costliest agents, in that order."""
    agent_count: int
    run_count: int
    invented: bool
    """Some of the runs are the demo's."""
    method: str
    searches: dict[str, SavedSearch]
    """By each agent's anchor."""

    @property
    def stale(self) -> list[AgentProfile]:
        """The agents that have no search of their present runs."""
        stamps = {anchor: search.stamp for anchor, search in self.searches.items()}
        return [agent for agent in self.agents if stamps.get(agent.anchor) != agent.stamp]

    @property
    def overdue(self) -> list[AgentProfile]:
        """The stale agents, less those that have only grown a little: live runs would keep a search going for ever."""

        def grew_a_little(agent: AgentProfile) -> bool:
            search = self.searches.get(agent.anchor)
            return search is not None and search.tokens < agent.tokens < _SMALL_GROWTH * search.tokens

        return [agent for agent in self.stale if not grew_a_little(agent)]


def choose_runs(store: Store, where: Sequence[str]) -> list[str]:
    """List the runs that pass the filters. The demo's count only if there are no others."""
    from bloatscope.cohorts.grouping import filter_runs
    from bloatscope.cohorts.population import Population

    population = Population(store)
    if population.runs.empty:
        raise Refusal("The store has no runs. Load some with `bloatscope load`, or try `bloatscope demo`.")
    if not (run_ids := list(filter_runs(population, where)[0]["run_id"])):
        raise Refusal("No run passes all the filters.")
    return run_ids


def read_plan(store: Store, run_ids: Collection[str], where: Sequence[str] = ()) -> SavingsPlan:
    """Read the plan of these runs as far as it has been worked out. `where` holds the filters that chose them."""
    with store.reading():
        agents, agent_count, run_count = list_agents(store, run_ids, MOST_AGENTS)
        invented = not set(list_demo_runs(store)).isdisjoint(run_ids)
        method, searches = records.stamp_method(store), records.load_searches(store, where)
    return SavingsPlan(tuple(where), agents, agent_count, run_count, invented, method, searches)


def read_whole_plan(store: Store, demo: bool) -> SavingsPlan:
    """Read the plan of all the demo's runs, or of all the others."""
    with store.reading():
        agents, agent_count, run_count = _list_all_agents(store, demo)
        method, searches = records.stamp_method(store), records.load_searches(store, ())
    return SavingsPlan((), agents, agent_count, run_count, demo, method, searches)


@remembered
def _list_all_agents(store: Store, demo: bool) -> tuple[list[AgentProfile], int, int]:
    demo_runs = set(list_demo_runs(store))
    every = (run_id for agent in peers.group_agents(store) for run_id in agent.run_ids)
    return list_agents(store, [run_id for run_id in every if (run_id in demo_runs) == demo], MOST_AGENTS)


def update_plan(
    store: Store, plan: SavingsPlan, agents: Sequence[AgentProfile], progress: Callable[[float, str], object]
) -> None:
    """Search these agents again, and keep each result. `progress` is told the share done and the agent's name."""
    from bloatscope.experiments.plan.search import search_agent

    for done, agent in enumerate(agents):

        def tick(share: float = done / len(agents), name: str = agent.name) -> None:
            progress(share, name)

        search = SavedSearch(plan.method, agent.stamp, agent.runs, agent.tokens, search_agent(store, agent, tick))
        records.save_search(store, plan.where, agent.anchor, search)
        plan.searches[agent.anchor] = search


@dataclass
class PlanJob:
    wanted: tuple[str, ...]
    """The stamps of the method and of the agents that it searches."""
    share_done: float = 0.0
    agent: str = ""
    problem: str | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    def report(self, share_done: float, agent: str) -> None:
        self.share_done, self.agent = share_done, agent

    def fail(self, problem: str) -> None:
        self.problem = problem


def ensure_job(store: Store, plan: SavingsPlan, *, forced: bool = False) -> PlanJob | None:
    """Return the job that is updating this plan, and start one if that is due. One that failed waits to be forced."""
    agents, key = plan.stale if forced else plan.overdue, (store.path, plan.where, plan.invented)
    wanted = (plan.method, *(agent.stamp for agent in agents))
    with _lock:
        job = _jobs.get(key)
        if job and (not job.ended.is_set() or (job.problem and job.wanted == wanted and not forced)):
            return job
        if not agents:
            return None
        job = _jobs[key] = PlanJob(wanted)
    # Visitors share the plan that was given, so the job fills in a copy.
    own = replace(plan, searches={})
    run_in_background(lambda: update_plan(store, own, agents, job.report), job.ended.set, job.fail)
    return job


def save_checked_calls(store: Store, name: str, run_ids: Sequence[str]) -> CallSet:
    """Save the runs that a plan was checked on as a set, so that Experiments measures the same ones."""
    from bloatscope.experiments.sets import CallSet, draw_calls, save_set

    calls = CallSet(draw_calls(store, run_ids, Design()), "the runs on which the plan was checked")
    return save_set(store, f"Plan for {name.replace('@', ' at ')}"[:80], calls)
