"""The spans and log records that arrived live, kept as they came until their run has gone quiet."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import pyarrow as pa

from bloatscope.store.gate import Connection, Store


class Record(NamedTuple):
    trace_id: str
    record_id: str
    body: str


def add(store: Store, records: Sequence[Record]) -> None:
    """On disk when this returns. A record that is already there is not added again."""
    distinct = list({record[:2]: record for record in records}.values())
    if not distinct:
        return
    with store.writing() as connection:
        columns = dict(zip(Record._fields, map(list, zip(*distinct, strict=True)), strict=True))
        connection.register("incoming", pa.table(columns | {"place": range(len(distinct))}))
        # Numbers go by the clock, so that none comes twice after the table has been emptied.
        connection.execute(
            """
            INSERT INTO live_records BY NAME
            SELECT trace_id, record_id, body, true AS pending,
                   greatest((SELECT max(number) + 1 FROM live_records), ?) + place AS number
            FROM incoming ANTI JOIN live_records USING (trace_id, record_id)
            """,
            [time.time_ns()],
        )


def waiting(store: Store, most: int) -> tuple[list[str], int]:
    """The traces that have waited longest to be read, and the number of the newest record."""
    rows = store.rows(
        """
        SELECT trace_id, (SELECT max(number) FROM live_records) AS newest
        FROM live_records WHERE pending GROUP BY trace_id ORDER BY min(number) LIMIT ?
        """,
        [most],
    )
    return [row["trace_id"] for row in rows], rows[0]["newest"] if rows else 0


def records(store: Store, trace_ids: Collection[str], known: Collection[int]) -> list[tuple[int, str | None]]:
    """Number and body, in order of arrival. The body is None where the caller knows it."""
    with store.reading() as connection:
        _register(connection, "wanted", trace_ids)
        connection.register("known", pa.table({"value": pa.array(list(known), pa.int64())}))
        return connection.execute(
            """
            SELECT number, NULL FROM live_records WHERE trace_id IN (FROM wanted) AND number IN (FROM known)
            UNION ALL
            SELECT number, body FROM live_records WHERE trace_id IN (FROM wanted) AND number NOT IN (FROM known)
            ORDER BY number
            """
        ).fetchall()


def traces_of(store: Store, run_ids: Collection[str]) -> list[str]:
    with store.reading() as connection:
        _register(connection, "wanted", run_ids)
        rows = connection.execute("SELECT DISTINCT trace_id FROM live_records WHERE run_id IN (FROM wanted)").fetchall()
    return [trace_id for (trace_id,) in rows]


def mark_read(store: Store, run_ids: Mapping[str, str | None], newest: int) -> None:
    """`run_ids` is by trace. Records that came after the one numbered `newest` keep waiting."""
    with store.writing() as connection:
        runs = pa.array(list(run_ids.values()), pa.string())
        connection.register("done", pa.table({"trace": pa.array(list(run_ids), pa.string()), "run": runs}))
        connection.execute(
            """
            UPDATE live_records SET run_id = run, pending = pending AND number > ?
            FROM done WHERE trace_id = trace AND (pending OR run_id IS DISTINCT FROM run)
            """,
            [newest],
        )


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


def _register(connection: Connection, name: str, values: Collection[str]) -> None:
    connection.register(name, pa.table({"value": pa.array(list(values), pa.string())}))
