"""Adds, replaces and deletes whole runs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import starmap
from operator import itemgetter

from bloatscope.store.bulk import among, insert
from bloatscope.store.gate import Connection, Store
from bloatscope.store.rows import RunRows
from ingest.merge import facets

_RUN_TABLES = ("stored_runs", "stored_calls", "stored_findings", "stored_facts", "stored_tools")
_USER_TABLES = ("labels", "saved")
_PIECES = "SELECT unnest(absorbs) AS piece, run_id FROM stored_runs"
_FACETS = ("call_id", "fidelity", "seconds")


@dataclass
class Written:
    """Run ids, by what became of each."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    """Not written: the store holds a part of the run that these rows lack, so they must be merged with it."""


def write_runs(store: Store, batch: Sequence[RunRows]) -> Written:
    """In one transaction. Each run id may appear once."""
    written, changed = Written(), []
    with store.writing() as connection:
        ids = [run_id for rows in batch for run_id in rows.pieces]
        stored = dict(among(connection, "SELECT run_id, revision FROM stored_runs WHERE run_id IN (FROM wanted)", ids))
        partial = _partial(connection, [rows for rows in batch if stored.get(rows.id) != rows.run["revision"]], stored)
        for rows in batch:
            revision = stored.get(rows.id)
            if revision == rows.run["revision"]:
                written.unchanged.append(rows.id)
            elif rows.id in partial or (rows.based_on and revision != rows.based_on):
                written.outdated.append(rows.id)
            else:
                (written.updated if revision else written.added).append(rows.id)
                changed.append(rows)
        if changed:
            _remove(
                connection, written.updated + _absorb(connection, changed, {rows.id for rows in batch}), _RUN_TABLES
            )
            _insert_runs(connection, changed)
    return written


def delete_runs(store: Store, run_ids: Collection[str]) -> None:
    """With all that the user added to them, and the blocks that no other run holds. None of it stays in the file."""
    if run_ids:
        with store.writing() as connection:
            _remove(connection, run_ids, (*_RUN_TABLES, *_USER_TABLES, "live_records"))
            among(
                connection,
                "DELETE FROM loaded_files WHERE list_has_any(run_ids, (SELECT list(value) FROM wanted))",
                run_ids,
            )
            drop_unused_blocks(store)
        store.rewrite()


def drop_unused_blocks(store: Store) -> int:
    with store.writing() as connection:
        query = "DELETE FROM stored_blocks WHERE block_id NOT IN (SELECT unnest(block_ids) FROM stored_runs)"
        return int(connection.execute(query).fetchall()[0][0])


def heirs(store: Store, run_ids: Collection[str]) -> dict[str, str]:
    """For those ids that name a piece of a stored run, that run's id."""
    with store.reading() as connection:
        return dict(among(connection, f"FROM ({_PIECES}) WHERE piece IN (FROM wanted)", run_ids))


def _partial(connection: Connection, batch: Sequence[RunRows], stored: Collection[str]) -> set[str]:
    """The growing runs that lack a stored call or part of one, or that are themselves a piece of a stored run."""
    growing = [rows for rows in batch if rows.run["grows"]]
    query = f"SELECT run_id, list(({', '.join(_FACETS)})) FROM stored_calls WHERE run_id IN (FROM wanted) GROUP BY 1"
    calls = dict(among(connection, query, (piece for rows in growing for piece in rows.pieces if piece in stored)))
    query = f"FROM ({_PIECES}) WHERE piece IN (FROM wanted)"
    found = {piece for piece, _ in among(connection, query, (rows.id for rows in growing if rows.id not in stored))}
    for rows in growing:
        held = [call for piece in rows.pieces for call in calls.get(piece, ()) if call[0] not in rows.repeats]
        brought = map(itemgetter(*_FACETS), rows.tables["stored_calls"])
        if held and set().union(*starmap(facets, held)).difference(*starmap(facets, brought)):
            found.add(rows.id)
    return found


def _absorb(connection: Connection, batch: Sequence[RunRows], kept: Collection[str]) -> list[str]:
    """Hands what the user added to a run's earlier pieces over to the run, and returns the pieces' ids."""
    heirs = {piece: rows.run for rows in batch for piece in rows.absorbs if piece not in kept}
    found = among(connection, "SELECT run_id, origin FROM stored_runs WHERE run_id IN (FROM wanted)", heirs)
    pieces = [piece for piece, origin in found if heirs[piece]["grows"] or heirs[piece]["origin"] == origin]
    query = "FROM (SELECT run_id FROM labels UNION SELECT run_id FROM saved) WHERE run_id IN (FROM wanted)"
    for (piece,) in among(connection, query, pieces):
        ids = {"heir": heirs[piece]["run_id"], "piece": piece}
        connection.execute("DELETE FROM labels WHERE run_id = $piece AND $heir IN (SELECT run_id FROM labels)", ids)
        for table in _USER_TABLES:
            connection.execute(f"UPDATE {table} SET run_id = $heir WHERE run_id = $piece", ids)
    return pieces


def _remove(connection: Connection, run_ids: Collection[str], tables: Sequence[str]) -> None:
    for table in tables:
        among(connection, f"DELETE FROM {table} WHERE run_id IN (FROM wanted)", run_ids)


def _insert_runs(connection: Connection, batch: Sequence[RunRows]) -> None:
    ids = _insert_blocks(connection, batch)
    now = datetime.now(UTC).replace(tzinfo=None)
    runs = [rows.run | {"loaded_at": now, "block_ids": [ids[block["hash"]] for block in rows.blocks]} for rows in batch]
    insert(connection, "stored_runs", runs)
    for table in _RUN_TABLES[1:]:
        insert(connection, table, [row for rows in batch for row in rows.tables[table]])


def _insert_blocks(connection: Connection, batch: Sequence[RunRows]) -> dict[str, int]:
    blocks = {block["hash"]: block for rows in batch for block in rows.blocks}
    ids = dict(among(connection, "SELECT value, block_id FROM stored_blocks JOIN wanted ON hash = value::UUID", blocks))
    ((last_id,),) = connection.execute("SELECT coalesce(max(block_id), 0) FROM stored_blocks").fetchall()
    fresh = {block_hash: number for number, block_hash in enumerate((h for h in blocks if h not in ids), last_id + 1)}
    insert(connection, "stored_blocks", [blocks[h] | {"block_id": number} for h, number in fresh.items()])
    return ids | fresh
