"""What the store knows of its runs short of reading them: which are linked, and which are due for analysis."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from bloatscope.store import user
from bloatscope.store.bulk import query_among
from bloatscope.store.gate import Store
from ingest.identity import Links
from ingest.jsonio import dump_strictly

GROWN = "+"
"""Ends the stamp of a run whose findings and facts are from before its latest calls."""
QUIET = timedelta(seconds=30)
_SPARE_RELATIVES = 256
_NEWEST_FIRST = "ORDER BY loaded_at DESC, rowid"


class RunState(NamedTuple):
    content: str
    origins: list[str]


def read_states(store: Store, run_ids: Collection[str]) -> dict[str, RunState]:
    """Reads those of the runs that are stored."""
    query = "SELECT run_id, content, coalesce(origins, [origin]) FROM stored_runs WHERE run_id IN (FROM wanted)"
    with store.reading() as connection:
        return {run_id: RunState(*state) for run_id, *state in query_among(connection, query, run_ids)}


def read_contents(store: Store, run_ids: Collection[str] | None = None) -> dict[str, str]:
    """Reads what changes with a run or its options, for those of the runs that are stored, or for all."""
    query = "SELECT run_id, content FROM stored_runs"
    with store.reading() as connection:
        if run_ids is None:
            return dict(connection.execute(query).fetchall())
        return dict(query_among(connection, f"{query} WHERE run_id IN (FROM wanted)", run_ids))


def count_calls(store: Store, run_ids: Collection[str]) -> dict[str, int]:
    """Counts the calls of each stored run. The newest come first, and those that lie together stay together."""
    query = f"SELECT run_id, calls FROM stored_runs WHERE run_id IN (FROM wanted) {_NEWEST_FIRST}"
    with store.reading() as connection:
        return dict(query_among(connection, query, run_ids))


def find_relatives(store: Store, links: Sequence[Links]) -> dict[int, set[str]]:
    """Maps each index to the stored runs that share a key with it, which one of the two seeks."""
    holders: dict[tuple[int, bool], list[int]] = defaultdict(list)
    for index, own in enumerate(links):
        for sought, keys in enumerate(own):
            for key in keys:
                holders[key, bool(sought)].append(index)
    # Any number of chats may open alike. The shortest are those that still wait to be carried on.
    query = f"""
        WITH arrived AS (
            SELECT unnest(from_json(?, '[{{"key": "BIGINT", "sought": "BOOLEAN", "pieces": "INT"}}]'), max_depth := 2)
        ), stored AS (
            SELECT run_id, calls, started_at, unnest(sought) AS key, true AS sought FROM stored_runs
            UNION ALL SELECT run_id, calls, started_at, unnest(offered), false FROM stored_runs
        )
        SELECT key, arrived.sought, run_id FROM stored JOIN arrived USING (key) WHERE stored.sought OR arrived.sought
        QUALIFY row_number() OVER (PARTITION BY key, arrived.sought ORDER BY calls, started_at DESC, run_id)
            <= pieces + {_SPARE_RELATIVES}
    """
    arrived = [{"key": key, "sought": sought, "pieces": len(at)} for (key, sought), at in holders.items()]
    found: dict[int, set[str]] = defaultdict(set)
    with store.reading() as connection:
        for key, sought, run_id in connection.execute(query, [dump_strictly(arrived)]).fetchall() if arrived else ():
            for index in holders[key, sought]:
                found[index].add(run_id)
    return found


def list_due(
    store: Store, *, language: bool, among_runs: Collection[str] | None = None, growing: bool = True
) -> list[str]:
    """Lists the runs that other detectors, settings or notes analysed, or that grew since, the newest first.

    With `language`, those that a quick load left without the language pass are due as well. Without `growing`, a run
    that only grew is not due until it has gone quiet.
    """
    with store.reading() as connection:
        condition, values = _describe_due(store, language=language, growing=growing)
        query = f"SELECT run_id FROM stored_runs WHERE {condition}"
        if among_runs is None:
            rows = connection.execute(f"{query} {_NEWEST_FIRST}", values).fetchall()
        else:
            rows = query_among(connection, f"{query} AND run_id IN (FROM wanted) {_NEWEST_FIRST}", among_runs, *values)
    return [run_id for (run_id,) in rows]


def count_due(store: Store, *, growing: bool = False) -> int:
    """Counts the runs that wait for any part of their analysis."""
    with store.reading() as connection:
        condition, values = _describe_due(store, language=True, growing=growing)
        ((count,),) = connection.execute(f"SELECT count(*) FROM stored_runs WHERE {condition}", values).fetchall()
    return int(count)


def _describe_due(store: Store, *, language: bool, growing: bool) -> tuple[str, list[object]]:
    stamp = user.read_settings(store).stamp()
    condition, values = "(analysed_with IS DISTINCT FROM ? OR (? AND NOT language_pass))", [stamp, language]
    if growing:
        return condition, values
    quiet_since = datetime.now(UTC).replace(tzinfo=None) - QUIET
    return f"{condition} AND (analysed_with IS DISTINCT FROM ? OR loaded_at < ?)", [*values, stamp + GROWN, quiet_since]


def carry_stamp(store: Store, old: str, new: str, but_for: Collection[str]) -> None:
    """Keeps up to date the runs on which a change of settings has no bearing."""
    with store.writing() as connection:
        query = "UPDATE stored_runs SET analysed_with = ? WHERE analysed_with = ? AND run_id NOT IN (FROM wanted)"
        query_among(connection, query, ["", *but_for], new, old)


def mark_failed(store: Store, run_id: str, stamp: str, shortfall: str) -> None:
    """Keeps a run's earlier analysis, and says that a new one failed."""
    with store.writing() as connection:
        query = "UPDATE stored_runs SET analysed_with = ?, language_pass = true, shortfalls = [?] WHERE run_id = ?"
        connection.execute(query, [stamp, shortfall, run_id])


def read_shortfalls(store: Store, run_ids: Collection[str]) -> list[tuple[str, str, str, str]]:
    """Lists a run's id, name and file with each thing that its analysis left out."""
    with store.reading() as connection:
        query = "SELECT run_id, name, origin, unnest(shortfalls) FROM stored_runs WHERE run_id IN (FROM wanted)"
        return query_among(connection, query, run_ids)
