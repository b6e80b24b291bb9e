"""Groups runs into agents, and says what the other runs of a run's agent did."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from operator import eq

from msgspec import Struct

from bloatscope.store.bulk import query_among
from bloatscope.store.cohorts import TASK_TAGS
from bloatscope.store.demo import IS_DEMO
from bloatscope.store.gate import Row, Store
from bloatscope.store.memory import remembered
from bloatscope.text.terms import measure_likeness
from ingest.errors import Refusal

_FIELD = "CASE $tag WHEN 'model' THEN model WHEN 'format' THEN format WHEN 'outcome' THEN outcome ELSE tags[$tag] END"
# OpenTelemetry's SDKs call a service that was given no name `unknown_service`.
_TAG = "coalesce(tags['agent'], nullif(regexp_replace(coalesce(tags['service.name'], tags['service']),"
_TAG += " '^unknown_service.*', ''), ''))"
# Runs are grouped by a hash of their tools, since a sorted list for each run takes several times as long.
_SETUPS = f"""
    WITH offered AS (SELECT run_id, bit_xor(hash(tool)) AS tools FROM stored_tools WHERE offered GROUP BY run_id),
    described AS (
        SELECT run_id, {IS_DEMO} AS demo, {_TAG} AS tag, format, tools, instructions
        FROM runs JOIN (SELECT run_id, instructions FROM stored_runs) USING (run_id) LEFT JOIN offered USING (run_id)
    ), setups AS MATERIALIZED (
        SELECT demo, tag, if(tag IS NULL, format, NULL) AS format, if(tag IS NULL, tools, NULL) AS tools,
               if(tag IS NULL, instructions, NULL) AS instructions, list(run_id) AS run_ids, min(run_id) AS run_id
        FROM described GROUP BY ALL
    ), named AS (
        SELECT run_id, list(tool) AS tools FROM stored_tools SEMI JOIN setups USING (run_id) WHERE offered GROUP BY ALL
    )
    SELECT demo, tag, format, named.tools, instructions, run_ids
    FROM setups LEFT JOIN named USING (run_id) ORDER BY len(run_ids) DESC, run_id
"""
_ALIKE_TOOLS = 0.7
_ALIKE_INSTRUCTIONS = 0.5
# Keeps the time linear where thousands of agents share a sentence of their instructions.
_MOST_COMPARED = 8


class Agent(Struct, frozen=True):
    """The runs with one `agent` or `service.name` tag, or else of one format with alike tools and instructions."""

    name: str
    """The tag, or else the format. Several agents without a tag can have the same name."""
    tagged: bool
    run_ids: list[str]
    """Those of the commonest setup come first."""


class PeerUsage(Struct, frozen=True):
    """The tools that the other runs of one run's agent called."""

    runs: int
    callers: dict[str, int]
    """How many of those runs called each tool."""
    successes: int
    """How many of them succeeded at the same task. It is 0 unless this run failed."""
    successful_callers: dict[str, int]


@remembered
def group_agents(store: Store) -> list[Agent]:
    """Put every run in one agent, the largest first."""
    return sorted(_cluster(store.rows(_SETUPS)), key=lambda agent: -len(agent.run_ids))


def _cluster(setups: Sequence[Row]) -> list[Agent]:
    """Join each setup to the first earlier one that is nearly the same. Only those that share a hash are compared."""
    agents: list[Agent] = []
    index: dict[object, list[tuple[Agent, frozenset[str], list[int]]]] = defaultdict(list)
    for setup in setups:
        if setup["tag"]:
            agents.append(Agent(setup["tag"], True, setup["run_ids"]))
            continue
        tools, hashes = frozenset(setup["tools"] or ()), setup["instructions"] or []
        keys = [(setup["demo"], setup["format"], value) for value in hashes or sorted(tools) or [None]]
        candidates = (entry for key in keys for entry in index.get(key, ()))
        if agent := next((entry[0] for entry in candidates if _are_alike(tools, hashes, *entry[1:])), None):
            agent.run_ids.extend(setup["run_ids"])
            continue
        agents.append(Agent(setup["format"], False, setup["run_ids"]))
        for key in keys:
            if len(index[key]) < _MOST_COMPARED:
                index[key].append((agents[-1], tools, hashes))
    return agents


def _are_alike(tools: frozenset[str], hashes: list[int], other_tools: frozenset[str], other_hashes: list[int]) -> bool:
    if tools != other_tools and measure_likeness(tools, other_tools) < _ALIKE_TOOLS:
        return False
    return sum(map(eq, hashes, other_hashes)) >= _ALIKE_INSTRUCTIONS * max(len(hashes), len(other_hashes))


@remembered
def read_peer_usage(store: Store, run_id: str) -> PeerUsage:
    """Count the tools that were called by the agent's other runs, and by those that succeeded at this run's task."""
    with store.reading() as connection:
        members = next((agent.run_ids for agent in group_agents(store) if run_id in agent.run_ids), [])
        rows = query_among(
            connection,
            f"""
            , tasks AS (SELECT run_id, outcome, [{TASK_TAGS}] AS task FROM runs SEMI JOIN wanted ON run_id = value),
            peers AS (
                SELECT other.run_id, own.outcome = 'failure' AND other.outcome = 'success'
                       AND own.task[1] IS NOT NULL AND own.task IS NOT DISTINCT FROM other.task AS model
                FROM tasks AS own JOIN tasks AS other ON own.run_id <> other.run_id WHERE own.run_id = ?
            )
            SELECT NULL, count(*), count(*) FILTER (model) FROM peers UNION ALL
            SELECT tool, count(*), count(*) FILTER (model) FROM peers JOIN stored_tools USING (run_id)
            WHERE called > 0 GROUP BY tool
            """,
            members,
            run_id,
        )
    callers, successful = ({row[0]: row[column] for row in rows} for column in (1, 2))
    return PeerUsage(callers.pop(None, 0), callers, successful.pop(None, 0), successful)


def list_tools_called_with(store: Store, run_id: str, tag: str) -> set[str]:
    """Return the tools called by any run of this run's agent, or with the same value of another tag."""
    with store.reading():
        if tag == "agent":
            return set(read_peer_usage(store, run_id).callers)
        (own,) = store.rows(
            f"SELECT {_FIELD} AS value, tags FROM runs WHERE run_id = $run", {"tag": tag, "run": run_id}
        )
        if own["value"] is None:
            known = ", ".join(dict.fromkeys(["run", "agent", "model", "format", *own["tags"]]))
            raise Refusal(f"This run has no tag {tag!r}. The scope can be: {known}.")
        rows = store.rows(
            f"SELECT DISTINCT tool FROM stored_tools JOIN runs USING (run_id) WHERE called > 0 AND {_FIELD} = $value",
            {"tag": tag, "value": own["value"]},
        )
    return {row["tool"] for row in rows}
