"""What the store knows of its runs short of reading them: which are linked, and which are due for analysis."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from bloatscope.store import user
from bloatscope.store.bulk import query_among
from bloatscope.store.gate import Store
from ingest.identity import Links
from ingest.jsonio import dump_strictly

_SPARE_RELATIVES = 256
_DUE = "(analysed_with IS DISTINCT FROM ? OR (? AND NOT language_pass))"


class RunState(NamedTuple):
    content: str
    origins: list[str]


def read_states(store: Store, run_ids: Collection[str] | None = None) -> dict[str, RunState]:
    """Reads those of the runs that are stored, or all."""
    query = "SELECT run_id, content, coalesce(origins, [origin]) FROM stored_runs"
    with store.reading() as connection:
        if run_ids is None:
            rows = connection.execute(query).fetchall()
        else:
            rows = query_among(connection, f"{query} WHERE run_id IN (FROM wanted)", run_ids)
    return {run_id: RunState(*state) for run_id, *state in rows}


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


def list_due(store: Store, *, language: bool, among_runs: Collection[str] | None = None) -> list[str]:
    """Lists the runs that other detectors, settings or notes analysed, the newest first.

    With `language`, those that a quick load left without the language pass are due as well.
    """
    with store.reading() as connection:
        values = user.read_settings(store).stamp(), language
        query, order = f"SELECT run_id FROM stored_runs WHERE {_DUE}", "ORDER BY loaded_at DESC, rowid"
        if among_runs is None:
            rows = connection.execute(f"{query} {order}", values).fetchall()
        else:
            rows = query_among(connection, f"{query} AND run_id IN (FROM wanted) {order}", among_runs, *values)
    return [run_id for (run_id,) in rows]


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
