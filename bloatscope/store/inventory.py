"""Which files were loaded, and which runs they gave."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import msgspec

from bloatscope.store.bulk import among, insert
from bloatscope.store.gate import Store
from ingest.errors import Problem
from ingest.jsonio import dumps, loads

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


def known_runs(store: Store) -> list[KnownRun]:
    rows = store.rows(
        """
        SELECT run_id AS id, name, list_append(coalesce(origins, []), origin) AS origins
        FROM stored_runs LEFT JOIN (
            SELECT run_id, list(origin) AS origins
            FROM (SELECT origin, unnest(run_ids) AS run_id FROM loaded_files) GROUP BY run_id
        ) USING (run_id)
        ORDER BY name, run_id
        """
    )
    return [KnownRun(**row) for row in rows]


def runs_where(store: Store, wanted: Mapping[str, str]) -> set[str]:
    """Ids of the runs with all these values. A key is `outcome`, `model`, `format` or a tag."""
    rows = store.rows("SELECT run_id, tags, outcome, model, format FROM runs")
    return {row["run_id"] for row in rows if wanted.items() <= (row["tags"] | row).items()}


def loaded_files(store: Store, origins: Collection[str]) -> dict[str, LoadedFile]:
    with store.reading() as connection:
        query = "SELECT origin, stamp, run_ids, rest FROM loaded_files WHERE origin IN (FROM wanted)"
        rows = among(connection, query, origins)
    return {
        row[0]: msgspec.convert(dict(zip(_COLUMNS, row, strict=False)) | loads(row[-1]), LoadedFile) for row in rows
    }


def remember_files(store: Store, files: Sequence[LoadedFile]) -> None:
    if files:
        rows = list({file.origin: msgspec.to_builtins(file) for file in files}.values())
        rows = [{column: row.pop(column) for column in _COLUMNS} | {"rest": dumps(row)} for row in rows]
        with store.writing() as connection:
            among(connection, "DELETE FROM loaded_files WHERE origin IN (FROM wanted)", (f.origin for f in files))
            insert(connection, "loaded_files", rows)
