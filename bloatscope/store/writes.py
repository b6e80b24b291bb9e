"""Adds, replaces and deletes whole runs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from bloatscope.store.gate import Connection, Row, Store
from bloatscope.store.rows import RunRows, block_row
from ingest.jsonio import printable

_RUN_TABLES = ("stored_runs", "stored_calls", "stored_findings", "stored_facts", "stored_tools")
_USER_TABLES = ("labels", "saved")


@dataclass
class Written:
    """Run ids, by what became of each."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    """Not written: someone else changed the stored run meanwhile, so it must be merged again."""


def write_runs(store: Store, batch: Sequence[RunRows]) -> Written:
    """In one transaction. Each run id may appear once."""
    written, changed = Written(), []
    with store.writing() as connection:
        stored = _revisions(connection, [rows.run["run_id"] for rows in batch])
        for rows in batch:
            run_id = rows.run["run_id"]
            revision = stored.get(run_id)
            if revision == rows.run["revision"]:
                written.unchanged.append(run_id)
            elif (rows.run["grows"] or rows.based_on) and revision != rows.based_on:
                written.outdated.append(run_id)
            else:
                (written.updated if revision else written.added).append(run_id)
                changed.append(rows)
        if changed:
            _remove(connection, written.updated + _absorb(connection, changed), _RUN_TABLES)
            _insert_runs(connection, changed)
    return written


def delete_runs(store: Store, run_ids: Collection[str]) -> None:
    """With all that the user added to them, and the blocks that no other run holds."""
    with store.writing() as connection:
        _remove(connection, list(run_ids), _RUN_TABLES + _USER_TABLES)
        connection.execute(
            "DELETE FROM stored_blocks WHERE block_id NOT IN (SELECT unnest(block_ids) FROM stored_runs)"
        )


def insert(connection: Connection, table: str, rows: Sequence[Row]) -> None:
    """In bulk. Every row has the same keys."""
    if rows:
        connection.register(
            "incoming", pa.table({name: _column(name, [row[name] for row in rows]) for name in rows[0]})
        )
        connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM incoming")
        connection.unregister("incoming")


def _column(name: str, values: list[Any]) -> pa.Array:
    column_type = pa.map_(pa.string(), pa.string()) if name == "tags" else None
    try:
        return pa.array(values, column_type)
    except UnicodeEncodeError:
        return pa.array(_printable(values), column_type)


def _printable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_printable, value))
    return printable(value) if isinstance(value, str) else value


def _among(connection: Connection, query: str, values: Sequence[str]) -> list[Any]:
    """Runs a query in which `wanted` is a table of these values. Arrow is far quicker than a list parameter."""
    connection.register("wanted", pa.table({"value": pa.array(values, pa.string())}))
    rows = connection.execute(query).fetchall()
    connection.unregister("wanted")
    return rows


def _revisions(connection: Connection, run_ids: list[str]) -> dict[str, str]:
    return dict(_among(connection, "SELECT run_id, revision FROM stored_runs WHERE run_id IN (FROM wanted)", run_ids))


def _absorb(connection: Connection, batch: Sequence[RunRows]) -> list[str]:
    """Hands what the user added to a run's earlier pieces over to the run, and returns the pieces' ids."""
    heirs = {piece: rows.run for rows in batch for piece in rows.absorbs}
    for rows in batch:
        heirs.pop(rows.run["run_id"], None)
    found = _among(connection, "SELECT run_id, origin FROM stored_runs WHERE run_id IN (FROM wanted)", list(heirs))
    pieces = [piece for piece, origin in found if heirs[piece]["grows"] or heirs[piece]["origin"] == origin]
    for piece in pieces:
        ids = {"heir": heirs[piece]["run_id"], "piece": piece}
        connection.execute("DELETE FROM labels WHERE run_id = $piece AND $heir IN (SELECT run_id FROM labels)", ids)
        for table in _USER_TABLES:
            connection.execute(f"UPDATE {table} SET run_id = $heir WHERE run_id = $piece", ids)
    return pieces


def _remove(connection: Connection, run_ids: list[str], tables: Sequence[str]) -> None:
    for table in tables if run_ids else ():
        _among(connection, f"DELETE FROM {table} WHERE run_id IN (FROM wanted)", run_ids)


def _insert_runs(connection: Connection, batch: Sequence[RunRows]) -> None:
    block_ids = _insert_blocks(connection, batch)
    now = datetime.now(UTC).replace(tzinfo=None)
    insert(
        connection,
        "stored_runs",
        [
            rows.run | {"loaded_at": now, "block_ids": [block_ids[block.hash] for block in rows.blocks]}
            for rows in batch
        ],
    )
    for table in _RUN_TABLES[1:]:
        insert(connection, table, [row for rows in batch for row in rows.tables[table]])


def _insert_blocks(connection: Connection, batch: Sequence[RunRows]) -> dict[str, int]:
    blocks = {block.hash: block for rows in batch for block in rows.blocks}
    known = "SELECT value, block_id FROM stored_blocks JOIN wanted ON hash = value::UUID"
    ids = dict(_among(connection, known, list(blocks)))
    ((last_id,),) = connection.execute("SELECT coalesce(max(block_id), 0) FROM stored_blocks").fetchall()
    fresh = {block_hash: number for number, block_hash in enumerate((h for h in blocks if h not in ids), last_id + 1)}
    insert(connection, "stored_blocks", [block_row(blocks[h]) | {"block_id": number} for h, number in fresh.items()])
    return ids | fresh
