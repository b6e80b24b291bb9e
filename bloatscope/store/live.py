"""The spans and log records that arrived live, kept as they came until their run has gone quiet."""

from __future__ import annotations

import time
from collections.abc import Collection, Container, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from bloatscope.store.bulk import insert, query_among
from bloatscope.store.gate import Store
from ingest.jsonio import dumps


class LiveRecord(NamedTuple):
    trace_id: str
    record_id: str
    body: str


def add(store: Store, records: Sequence[LiveRecord]) -> None:
    """Writes the records to disk, but for those that are there already."""
    if not records:
        return
    with store.writing() as connection:
        query = "SELECT trace_id, record_id FROM live_records WHERE trace_id IN (FROM wanted)"
        known = set(query_among(connection, query, {record.trace_id for record in records}))
        fresh = {record[:2]: record for record in records if record[:2] not in known}
        ((newest,),) = connection.execute("SELECT coalesce(max(number), 0) FROM live_records").fetchall()
        # Numbers go by the clock, so that none comes twice after the table has been emptied.
        numbered = enumerate(fresh.values(), max(newest + 1, time.time_ns()))
        insert(connection, "live_records", [row._asdict() | {"number": n, "pending": True} for n, row in numbered])


def list_waiting(store: Store, most: int) -> tuple[list[str], int]:
    """Lists the traces that have waited longest to be read, and the number of the newest record."""
    rows = store.rows(
        """
        SELECT trace_id, (SELECT max(number) FROM live_records) AS newest
        FROM live_records WHERE pending GROUP BY trace_id ORDER BY min(number) LIMIT ?
        """,
        [most],
    )
    return [row["trace_id"] for row in rows], rows[0]["newest"] if rows else 0


def read_records(store: Store, trace_ids: Collection[str], known: Container[int]) -> list[tuple[int, str | None]]:
    """Reads each record's number and body, in order of arrival. The body is None where the caller knows it."""
    with store.reading() as connection:
        query = "SELECT number FROM live_records WHERE trace_id IN (FROM wanted) ORDER BY number"
        numbers = [number for (number,) in query_among(connection, query, trace_ids)]
        unknown = [number for number in numbers if number not in known]
        # The lower bound lets DuckDB skip the bodies that came earlier.
        query = f"""
            SELECT number, body FROM live_records
            WHERE number >= {min(unknown, default=0)} AND number IN (SELECT value::BIGINT FROM wanted)
        """
        bodies = dict(query_among(connection, query, map(str, unknown)))
    return [(number, bodies.get(number)) for number in numbers]


def list_traces(store: Store, run_ids: Collection[str]) -> list[str]:
    with store.reading() as connection:
        query = "SELECT DISTINCT trace_id FROM live_records WHERE run_id IN (FROM wanted)"
        return [trace_id for (trace_id,) in query_among(connection, query, run_ids)]


def mark_read(store: Store, run_ids: Mapping[str, str | None], newest: int) -> None:
    """Notes each trace's run. Records that came after the one numbered `newest` keep waiting."""
    query = f"""
        UPDATE live_records SET run_id = run, pending = pending AND number > {newest}
        FROM (SELECT value ->> 0 AS trace, value ->> 1 AS run FROM wanted)
        WHERE trace_id = trace AND (pending OR run_id IS DISTINCT FROM run)
    """
    with store.writing() as connection:
        query_among(connection, query, map(dumps, run_ids.items()))


def forget_quiet(store: Store, quiet_for: timedelta) -> None:
    quiet = """
        FROM live_records WHERE coalesce(run_id, trace_id) IN (
            SELECT coalesce(run_id, trace_id) FROM live_records
            GROUP BY ALL HAVING max(number) < ? AND NOT bool_or(pending)
        )
    """
    before = [time.time_ns() - int(quiet_for.total_seconds() * 1e9)]
    # Looking first spares a write, which costs far more, on nearly every call.
    if store.rows(f"SELECT 1 {quiet} LIMIT 1", before):
        with store.writing() as connection:
            connection.execute(f"DELETE {quiet}", before)
