"""Reads what the savings plan needs to know about each agent's runs."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from bloatscope.store.bulk import query_among
from bloatscope.store.gate import Row, Store
from ingest.jsonio import dump_strictly

_TOTALS = """
    WITH lists AS (SELECT from_json($groups, '[["VARCHAR"]]') AS ids),
    groups AS (SELECT unnest(range(len(ids))) AS place, unnest(ids) AS ids FROM lists),
    members AS (SELECT place, unnest(ids) AS run_id FROM groups),
    chosen AS MATERIALIZED (SELECT * FROM runs JOIN members USING (run_id) WHERE calls > 0),
    totals AS (
        SELECT place, count(*) AS runs, count(cost_usd) AS priced, sum(cost_usd) AS cost, sum(input_tokens) AS tokens,
               count(started_at) AS dated, epoch(max(started_at) - min(started_at)) AS seconds,
               arg_min(run_id, (loaded_at, run_id)) AS anchor, mode(model ORDER BY model) AS model,
               count(DISTINCT model) AS models, bit_xor(hash(run_id, calls, input_tokens))::VARCHAR AS stamp
        FROM chosen GROUP BY place
    ),
    tagged AS (
        SELECT place, tag.key, tag.value, count(*) AS runs
        FROM (SELECT place, unnest(map_entries(tags)) AS tag FROM chosen) GROUP BY ALL
    ),
    common AS (
        SELECT place, map(list(key ORDER BY key), list(value ORDER BY key)) AS tags
        FROM tagged JOIN totals USING (place, runs) GROUP BY place
    )
    SELECT * FROM totals LEFT JOIN common USING (place) ORDER BY cost DESC NULLS LAST, tokens DESC, anchor
"""


def sum_groups(store: Store, groups: Sequence[Sequence[str]]) -> list[Row]:
    """Add up each group of runs, the costliest first. `place` is its index, and `tags` are those that all share."""
    return store.rows(_TOTALS, {"groups": dump_strictly(groups)})


def list_trimmable_runs(store: Store, run_ids: Collection[str]) -> list[tuple[str, int, float | None]]:
    """List the id, calls and cost of each run whose log holds an input, in an order that is random but fixed."""
    query = """
        SELECT run_id, calls, cost_usd FROM stored_runs SEMI JOIN wanted ON run_id = value
        WHERE run_id IN (SELECT run_id FROM stored_calls WHERE fidelity <> 'usage-only') ORDER BY md5(run_id)
    """
    with store.reading() as connection:
        return query_among(connection, query, run_ids)


def count_tool_use(store: Store, run_ids: Collection[str]) -> list[tuple[str, int, int, str | None]]:
    """List each tool with the number of runs that offered it, the number that called it, and one of those."""
    query = """
        SELECT tool, count(*) FILTER (offered), count(*) FILTER (called > 0), min(run_id) FILTER (called > 0)
        FROM stored_tools SEMI JOIN wanted ON run_id = value GROUP BY tool ORDER BY tool
    """
    with store.reading() as connection:
        return query_among(connection, query, run_ids)


def sum_findings(store: Store, run_ids: Collection[str]) -> list[tuple[str, int, float]]:
    """List each kind of finding that has a cost, with its number of runs and that cost."""
    query = """
        SELECT kind, count(DISTINCT run_id), sum(cost_usd) FROM stored_findings SEMI JOIN wanted ON run_id = value
        WHERE cost_usd > 0 GROUP BY kind ORDER BY 3 DESC, kind
    """
    with store.reading() as connection:
        return query_among(connection, query, run_ids)
