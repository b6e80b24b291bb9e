"""Aggregates runs in bulk. `members` is a frame with a `run_id` and a `group` for each run."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from bloatscope.analysis.findings import KINDS
from bloatscope.store.demo import IS_DEMO
from bloatscope.store.gate import Row, Store
from bloatscope.tokens.sources import Source
from ingest.jsonio import dump_strictly

if TYPE_CHECKING:
    from pandas import DataFrame

_BY_SOURCE = ", ".join(f"avg({source}_tokens) AS {source}_tokens" for source in Source)
_PER_RUN = f"""
WITH by_call AS (
    SELECT run_id, {_BY_SOURCE},
           sum(tool_result_tokens)::DOUBLE AS tool_result_tokens_per_run,
           sum(resent_tokens) / nullif(sum(input_tokens), 0) AS resent_share,
           sum(cached_tokens) / nullif(sum(input_tokens) FILTER (cached_tokens IS NOT NULL), 0) AS cache_hit_share,
           avg(seconds) AS seconds,
           CASE WHEN count(seconds) > 0 THEN avg(seconds) * count(*) END AS seconds_per_run,
           max(input_tokens / context_window) AS window_share,
           arg_max(call, input_tokens) AS peak_call,
           count(error) AS failed_calls,
           bool_and(fidelity = 'usage-only') AS unseen
    FROM stored_calls GROUP BY run_id
), by_tool AS (
    SELECT run_id, sum(errors) AS errors, sum(retries) AS retries FROM stored_tools WHERE errors > 0 GROUP BY run_id
), stale AS (
    SELECT run_id, count(*) AS uses FROM stored_findings WHERE kind = 'stale-use' GROUP BY run_id
)
SELECT run_id, coalesce(title, name) AS name, model, format, outcome, parse_filename(origin) AS file, started_at,
       {IS_DEMO} AS demo, estimated, (outcome = 'success')::DOUBLE AS success, score,
       calls, input_tokens, peak_tokens, cost_usd, by_call.* EXCLUDE (run_id, failed_calls),
       input_tokens / calls AS input_tokens_per_call, cost_usd / calls AS cost_per_call,
       -- Where a log holds only usage, nothing is known of what follows: null, not zero.
       if(unseen, NULL, wasted_tokens)::DOUBLE AS wasted_tokens,
       if(unseen, NULL, wasted_tokens) / nullif(input_tokens, 0) AS waste_share,
       if(unseen, NULL, coalesce(by_tool.errors, 0))::DOUBLE AS tool_errors,
       if(unseen, NULL, coalesce(by_tool.errors, 0)) * 100 / calls AS tool_errors_per_100_calls,
       if(unseen, NULL, coalesce(by_tool.retries, 0) + failed_calls)::DOUBLE AS retries,
       if(unseen, NULL, coalesce(by_tool.retries, 0) + failed_calls) * 100 / calls AS retries_per_100_calls,
       if(unseen, NULL, coalesce(stale.uses, 0))::DOUBLE AS stale_uses,
       map_keys(tags) AS tag_keys, map_values(tags) AS tag_values, finding_kinds
FROM runs LEFT JOIN by_call USING (run_id) LEFT JOIN by_tool USING (run_id) LEFT JOIN stale USING (run_id)
ORDER BY run_id
"""
EXPORTED_AS = {
    **{f"{source}_tokens": f"{source}_tokens_per_call" for source in Source},
    "cost_per_call": "cost_usd_per_call",
    "seconds": "seconds_per_call",
    "seconds_per_run": "model_seconds_per_run",
    "started_at": "started_at_utc",
}
"""Headings for the measures whose own names leave out their unit."""
TASK_TAGS = "coalesce(tags['task_id'], tags['task']), tags['sample'], tags['domain']"
_LISTS = ["tag_keys", "tag_values", "finding_kinds"]


def read_measures(store: Store, *, with_empty: bool = False) -> tuple[DataFrame, DataFrame, DataFrame]:
    """Read a row of measures for each run, and its tags and kinds of finding, tied to that row's `place`."""
    import pyarrow as pa

    with store.reading() as connection:
        runs = connection.sql(_PER_RUN).filter("true" if with_empty else "calls > 0").to_arrow_table().combine_chunks()
    keys, values, kinds = (runs[name].combine_chunks() for name in _LISTS)
    tagged = {
        "place": keys.value_parent_indices(),
        "key": keys.flatten().dictionary_encode(),
        "value": values.flatten(),
    }
    found = {"place": kinds.value_parent_indices(), "kind": kinds.flatten().dictionary_encode()}
    return runs.drop_columns(_LISTS).to_pandas(), pa.table(tagged).to_pandas(), pa.table(found).to_pandas()


def list_exported_columns(store: Store) -> list[str]:
    """Name the columns that a table of runs can have, from Cohorts or from the `runs` view."""
    with store.reading() as connection:
        stored = [name for query in (_PER_RUN, "FROM runs") for name in connection.sql(query).columns]
    return [*stored, *EXPORTED_AS.values(), "group", *(f"finding:{kind}" for kind in KINDS)]


def describe_runs(store: Store, run_ids: Collection[str]) -> list[Row]:
    """Return each run's id, name, file, number of calls and tags, in the order of their names."""
    query = """
        SELECT run_id, coalesce(title, name) AS name, parse_filename(origin) AS file, calls, tags
        FROM runs WHERE run_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY 2, 1
    """
    return store.rows(query, [list(run_ids)])


def read_tasks(store: Store, run_ids: Collection[str]) -> list[Row]:
    """Read each run's size, and the signs of its task: its tags, the user's words in its first call, and its name."""
    query = f"""
        WITH wanted AS (SELECT unnest(from_json(?, '["VARCHAR"]')) AS run_id), placed AS (
            SELECT run_id, unnest(block_ids[:len(first_calls)]) AS block_id, unnest(first_calls) AS first_call
            FROM stored_runs SEMI JOIN wanted USING (run_id)
        ), openings AS (
            SELECT run_id, sum(hash(key)) AS opening FROM placed JOIN stored_blocks USING (block_id)
            WHERE first_call = 1 AND role = 'user' GROUP BY run_id
        )
        SELECT run_id, name, origin, input_tokens, peak_tokens, opening,
               if([{TASK_TAGS}][1] IS NULL, NULL, hash({TASK_TAGS})) AS task
        FROM runs SEMI JOIN wanted USING (run_id) LEFT JOIN openings USING (run_id) ORDER BY name, run_id
    """
    return store.rows(query, [dump_strictly(list(run_ids))])


def read_growth(store: Store, members: DataFrame, step: int) -> DataFrame:
    """Read quartiles of the input's size at every `step`th call of the runs' first threads."""
    query = """
        WITH first_threads AS (SELECT run_id, thread FROM stored_calls WHERE call = 1)
        SELECT "group", call, count(*) AS runs, quantile_cont(input_tokens, 0.25) AS low,
               quantile_cont(input_tokens, 0.5) AS median, quantile_cont(input_tokens, 0.75) AS high
        FROM stored_calls JOIN members USING (run_id) JOIN first_threads USING (run_id, thread)
        WHERE (call - 1) % ? = 0 GROUP BY ALL ORDER BY ALL
    """
    return _query_members(store, members, query, step)


def read_sizes_at(store: Store, members: DataFrame, call: int) -> DataFrame:
    query = """
        WITH first_threads AS (SELECT run_id, thread FROM stored_calls WHERE call = 1)
        SELECT run_id, call, input_tokens AS tokens
        FROM stored_calls SEMI JOIN members USING (run_id) JOIN first_threads USING (run_id, thread) WHERE call = ?
    """
    return _query_members(store, members, query, call)


def read_tool_totals(store: Store, members: DataFrame) -> DataFrame:
    query = """
        SELECT tool, count(*) FILTER (offered) AS offered_in, count(*) FILTER (called > 0) AS called_in,
               sum(called)::BIGINT AS calls, sum(errors)::BIGINT AS errors,
               sum(schema_tokens)::BIGINT AS schema_tokens, sum(result_tokens)::BIGINT AS result_tokens
        FROM stored_tools SEMI JOIN members USING (run_id)
        GROUP BY tool ORDER BY sum(schema_tokens + result_tokens) DESC, tool
    """
    return _query_members(store, members, query)


def read_runs_with_tool(store: Store, members: DataFrame, tool: str, *, called: bool) -> DataFrame:
    """Read the runs that called a tool, with its results' tokens, or else those that offered it, with its schema's."""
    query = """
        SELECT run_id, if($1, result_tokens, schema_tokens) AS tokens
        FROM stored_tools SEMI JOIN members USING (run_id) WHERE tool = $2 AND if($1, called > 0, offered)
    """
    return _query_members(store, members, query, called, tool)


def read_first_finding(store: Store, members: DataFrame, kind: str) -> DataFrame:
    """For each run with this kind of finding, read the call of its most important one and the waste of them all."""
    query = """
        SELECT run_id, arg_min(call, place) AS call, sum(tokens)::BIGINT AS tokens
        FROM stored_findings SEMI JOIN members USING (run_id) WHERE kind = ? GROUP BY run_id
    """
    return _query_members(store, members, query, kind)


def read_answers(store: Store, members: DataFrame, *, only_with_schema: bool, most_runs: int) -> DataFrame:
    """Read the replies that end in text, with each request's output schema, from a fixed sample of runs."""
    query = """
        WITH spoken AS (
            SELECT run_id, call, input_tokens, input_tokens / context_window AS window_share,
                   reply_position, schema_position
            FROM stored_calls SEMI JOIN members USING (run_id)
            WHERE (schema_position IS NOT NULL OR NOT ?) AND reply_position = (layout ->> '$[1][1]')::INTEGER - 1
        ), sampled AS (
            SELECT run_id, block_ids FROM stored_runs SEMI JOIN spoken USING (run_id) ORDER BY md5(run_id) LIMIT ?
        ), located AS (
            SELECT spoken.*, block_ids[reply_position + 1] AS reply_id, block_ids[schema_position + 1] AS schema_id
            FROM spoken JOIN sampled USING (run_id)
        ), texts AS MATERIALIZED (
            SELECT block_id, text FROM stored_blocks
            WHERE block_id IN (SELECT unnest([reply_id, schema_id]) FROM located)
        )
        SELECT run_id, call, input_tokens, window_share, reply.text AS reply, coalesce(wanted.text, '') AS "schema"
        FROM located JOIN texts reply ON reply.block_id = reply_id LEFT JOIN texts wanted ON wanted.block_id = schema_id
        ORDER BY run_id, call
    """
    return _query_members(store, members, query, only_with_schema, most_runs)


def _query_members(store: Store, members: DataFrame, query: str, *parameters: object) -> DataFrame:
    import pyarrow as pa

    table = pa.table({name: pa.array(members[name], pa.large_string()) for name in ("run_id", "group")})
    with store.reading() as connection:
        connection.register("members", table)
        return connection.sql(query, params=parameters).to_arrow_table().to_pandas()
