"""Adds, replaces and deletes whole runs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime

from bloatscope.store import inventory, masking, user
from bloatscope.store.bulk import insert, query_among
from bloatscope.store.gate import Connection, Store
from bloatscope.store.rows import RunRows

_RUN_TABLES = ("stored_runs", "stored_calls", "stored_findings", "stored_facts", "stored_tools")


def write_runs(
    store: Store, batch: Sequence[RunRows], heirs: Mapping[str, str] | None = None, *, purge: bool = True
) -> list[str]:
    """Writes in one transaction, and returns the ids of the runs that changed.

    `heirs` maps stored runs to those that take their place, and what the user added to them. With `purge`, text that
    the runs no longer have is also taken out of the file.
    """
    heirs, by_id = heirs or {}, {rows.id: rows for rows in batch}
    with store.writing() as connection:
        query = "SELECT run_id, revision, content, loaded_at, options FROM stored_runs WHERE run_id IN (FROM wanted)"
        stored = {row[0]: row[1:] for row in query_among(connection, query, [*by_id, *heirs])}
        changed = [rows for rows in batch if rows.id not in stored or stored[rows.id][0] != rows.run["revision"]]
        _update_stamps(connection, [by_id[run_id] for run_id in by_id.keys() - {rows.id for rows in changed}])
        gone = heirs.keys() - by_id.keys() - set(heirs.values())
        replaced = [*gone, *(rows.id for rows in changed if rows.id in stored)]
        reloaded = [rows for rows in changed if rows.id not in stored or stored[rows.id][1] != rows.run["content"]]
        edited = [*gone, *(rows.id for rows in reloaded if rows.id in stored)]
        query = "SELECT DISTINCT unnest(block_ids)::VARCHAR FROM stored_runs WHERE run_id IN (FROM wanted)"
        old_blocks = {block_id for (block_id,) in query_among(connection, query, edited)}
        _remove(connection, replaced, _RUN_TABLES)
        loaded = {run_id: row[2] for run_id, row in stored.items() if row[1] is None or run_id not in edited}
        new_blocks = _insert_runs(connection, changed, loaded) if changed else set()
        user.move_notes(store, heirs)
        dropped = _drop_unused(connection, old_blocks - new_blocks)
        had_past = stored.keys() | set(heirs.values())
        masked = [rows for rows in reloaded if rows.masks and rows.id in had_past]
        newly = any(rows.id not in stored or stored[rows.id][3] != rows.run["options"] for rows in masked)
        if masking.mask_notes(connection, masked) or newly or (purge and (dropped or masked)):
            store.order_rewrite()
    return [rows.id for rows in changed]


def delete_runs(store: Store, run_ids: Collection[str]) -> None:
    """Deletes runs with all that the user added to them. None of it stays in the file."""
    if not run_ids:
        return
    with store.writing() as connection:
        traces = "SELECT trace_id FROM live_records WHERE run_id IN (FROM wanted)"
        query_among(connection, f"DELETE FROM live_records WHERE trace_id IN ({traces})", run_ids)
        _remove(connection, run_ids, (*_RUN_TABLES, "labels", "saved"))
        inventory.forget_files(store, run_ids)
        connection.execute(
            "DELETE FROM stored_blocks WHERE block_id NOT IN (SELECT unnest(block_ids) FROM stored_runs)"
        )
        store.order_rewrite()


def _update_stamps(connection: Connection, batch: Sequence[RunRows]) -> None:
    for stamp, language in {(rows.run["analysed_with"], rows.run["language_pass"]) for rows in batch}:
        ids = (rows.id for rows in batch if (rows.run["analysed_with"], rows.run["language_pass"]) == (stamp, language))
        query = "UPDATE stored_runs SET analysed_with = ?, language_pass = ? WHERE run_id IN (FROM wanted)"
        query_among(connection, query, ids, stamp, language)


def _drop_unused(connection: Connection, block_ids: Collection[str]) -> bool:
    query = """
        DELETE FROM stored_blocks WHERE block_id IN (SELECT value::BIGINT FROM wanted)
        AND block_id NOT IN (SELECT unnest(block_ids) FROM stored_runs)
    """
    return any(count for (count,) in query_among(connection, query, block_ids))


def _remove(connection: Connection, run_ids: Collection[str], tables: Sequence[str]) -> None:
    for table in tables:
        query_among(connection, f"DELETE FROM {table} WHERE run_id IN (FROM wanted)", run_ids)


def _insert_runs(connection: Connection, batch: Sequence[RunRows], loaded: Mapping[str, datetime]) -> set[str]:
    """Returns the ids of the runs' blocks."""
    ids = _insert_blocks(connection, batch)
    now = datetime.now(UTC).replace(tzinfo=None)
    runs = [
        rows.run | {"loaded_at": loaded.get(rows.id, now), "block_ids": [ids[block["hash"]] for block in rows.blocks]}
        for rows in batch
    ]
    insert(connection, "stored_runs", runs)
    for table in _RUN_TABLES[1:]:
        insert(connection, table, [row for rows in batch for row in rows.tables[table]])
    return set(map(str, ids.values()))


def _insert_blocks(connection: Connection, batch: Sequence[RunRows]) -> dict[str, int]:
    blocks = {block["hash"]: block for rows in batch for block in rows.blocks}
    ids = dict(
        query_among(connection, "SELECT value, block_id FROM stored_blocks JOIN wanted ON hash = value::UUID", blocks)
    )
    ((last_id,),) = connection.execute("SELECT coalesce(max(block_id), 0) FROM stored_blocks").fetchall()
    fresh = {block_hash: number for number, block_hash in enumerate((h for h in blocks if h not in ids), last_id + 1)}
    insert(connection, "stored_blocks", [blocks[h] | {"block_id": number} for h, number in fresh.items()])
    return ids | fresh
