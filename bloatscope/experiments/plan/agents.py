"""Lists the agents that a plan covers, each with a name, its spending and its volume."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from bloatscope.store import Store, peers, plans
from bloatscope.store.gate import Row
from bloatscope.text.wording import shorten
from ingest.redaction import mask_credentials

_DAY, _DAYS_A_MONTH = 86_400, 30
_LONGEST_NAME = 48


class AgentProfile(Struct, frozen=True):
    name: str
    anchor: str
    """The run that was loaded first. It identifies the agent as more runs arrive."""
    run_ids: list[str]
    """The runs that were chosen for the plan."""
    all_run_ids: list[str]
    """Those that a filter left out too, since a tool that they call is not unused."""
    runs: int
    tokens: int
    cost: float | None
    """What the chosen runs cost, output included. It is None unless half of them or more have a price."""
    runs_per_month: float | None
    """The observed volume. It is None if the runs span less than a day."""
    stamp: str


def list_agents(store: Store, run_ids: Collection[str], most: int) -> tuple[list[AgentProfile], int, int]:
    """Return the costliest agents of these runs, how many agents there are, and how many runs made a call."""
    chosen = set(run_ids)
    with store.reading():
        agents = peers.group_agents(store)
        groups = [[run_id for run_id in agent.run_ids if run_id in chosen] for agent in agents]
        every = plans.sum_groups(store, groups)
    rows = every[:most]
    names = _name_agents([agents[row["place"]] for row in rows], rows)
    profiles = [
        AgentProfile(
            name=name,
            anchor=row["anchor"],
            run_ids=groups[row["place"]],
            all_run_ids=agents[row["place"]].run_ids,
            runs=row["runs"],
            tokens=row["tokens"] or 0,
            cost=row["cost"] if row["cost"] and 2 * row["priced"] >= row["runs"] else None,
            runs_per_month=_observe_volume(row),
            stamp=row["stamp"],
        )
        for name, row in zip(names, rows, strict=True)
    ]
    return profiles, len(every), sum(row["runs"] for row in every)


def _observe_volume(row: Row) -> float | None:
    days = (row["seconds"] or 0) / _DAY
    return (row["dated"] - 1) / days * _DAYS_A_MONTH if days >= 1 else None


def _name_agents(agents: Sequence[peers.Agent], rows: Sequence[Row]) -> list[str]:
    """Tell agents of one name apart by a tag or a model, and failing that by a number."""
    namesakes: dict[str, list[Row]] = defaultdict(list)
    for agent, row in zip(agents, rows, strict=True):
        namesakes[agent.name].append(row)
    names, seen = [], Counter[str]()
    for agent, row in zip(agents, rows, strict=True):
        trait = _find_trait(row, namesakes[agent.name])
        name = shorten(mask_credentials(f"{agent.name} ({trait})" if trait else agent.name), _LONGEST_NAME)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def _find_trait(row: Row, namesakes: Sequence[Row]) -> str | None:
    if len(namesakes) == 1:
        return None
    tags = [other["tags"] or {} for other in namesakes]
    for key, value in (row["tags"] or {}).items():
        # A version or an id would tell them apart too, but it tells a reader nothing.
        values = {other.get(key) for other in tags}
        if not any(map(str.isdigit, value)) and None not in values and len(values) > 1:
            return str(value)
    return "mostly " * (row["models"] > 1) + str(row["model"]).rpartition("/")[2] if row["model"] else None
