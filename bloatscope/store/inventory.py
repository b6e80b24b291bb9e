"""Which files were loaded, with which options, and which runs they gave."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence

import msgspec

from bloatscope.store import user
from bloatscope.store.bulk import insert, query_among
from bloatscope.store.gate import Store
from ingest.errors import Problem
from ingest.jsonio import dumps, loads
from ingest.options import Options

_OPTIONS = "load-options"
_UNDER = "(origin = {0} OR starts_with(origin, {0} || ?))"
_COLUMNS = ("origin", "stamp", "run_ids")


class KnownRun(msgspec.Struct, frozen=True):
    id: str
    name: str
    origins: list[str]


class LoadedFile(msgspec.Struct, frozen=True):
    origin: str
    stamp: str
    """Changes with the file, the options, and the stored state of its runs."""
    run_ids: list[str]
    companions: dict[str, str]
    problems: list[Problem]


def list_known_runs(store: Store) -> list[KnownRun]:
    rows = store.rows(
        """
        SELECT run_id AS id, name, coalesce(origins, [origin]) AS origins FROM stored_runs
        ORDER BY name, run_id
        """
    )
    return [KnownRun(**row) for row in rows]


def read_loaded_files(store: Store, origins: Collection[str]) -> dict[str, LoadedFile]:
    with store.reading() as connection:
        query = "SELECT origin, stamp, run_ids, rest FROM loaded_files WHERE origin IN (FROM wanted)"
        rows = query_among(connection, query, origins)
    return {
        row[0]: msgspec.convert(dict(zip(_COLUMNS, row, strict=False)) | loads(row[-1]), LoadedFile) for row in rows
    }


def remember_files(store: Store, files: Sequence[LoadedFile]) -> None:
    if files:
        rows = list({file.origin: msgspec.to_builtins(file) for file in files}.values())
        rows = [{column: row.pop(column) for column in _COLUMNS} | {"rest": dumps(row)} for row in rows]
        with store.writing() as connection:
            query_among(connection, "DELETE FROM loaded_files WHERE origin IN (FROM wanted)", (f.origin for f in files))
            insert(connection, "loaded_files", rows)


def forget_files(store: Store, run_ids: Collection[str]) -> None:
    """Forgets the files that gave these deleted runs, and the options of each path that no stored run came from."""
    with store.writing() as connection:
        query = "DELETE FROM loaded_files WHERE list_has_any(run_ids, (SELECT list(value) FROM wanted))"
        query_among(connection, query, run_ids)
        origins = "SELECT unnest(origins) AS origin FROM stored_runs"
        query = f"DELETE FROM saved WHERE kind = ? AND NOT EXISTS (FROM ({origins}) WHERE {_UNDER.format('id')})"
        connection.execute(query, [_OPTIONS, os.sep])


def list_runs_under(store: Store, paths: Collection[str]) -> list[str]:
    """Lists the runs that came from these files, or from files in these folders and archives."""
    origins = "SELECT run_id, unnest(coalesce(origins, [origin])) AS origin FROM stored_runs"
    with store.reading() as connection:
        query = f"""
            SELECT DISTINCT run_id FROM ({origins}), wanted WHERE {_UNDER.format("value")}
        """
        return [run_id for (run_id,) in query_among(connection, query, paths, os.sep)]


def read_path_options(store: Store) -> dict[str, Options]:
    """Reads the options that each file or folder was loaded with, the oldest first."""
    return {item.id: msgspec.convert(item.body, Options) for item in reversed(user.list_saved(store, _OPTIONS))}


def save_path_options(store: Store, options: Mapping[str, Options]) -> None:
    with store.writing():
        for path, own in options.items():
            user.save(store, _OPTIONS, path, msgspec.to_builtins(own))
