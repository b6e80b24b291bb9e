"""DuckDB, set up so that it can reach one store and no other file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

Connection = duckdb.DuckDBPyConnection
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "storage_compatibility_version": "v1.4.0",  # for zstd-compressed text
}


class Engine:
    """Starting DuckDB takes five times as long as attaching a file, so it stays while the file comes and goes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._instance: Connection | None = None

    @contextmanager
    def attached(self, *, read_only: bool) -> Iterator[Connection]:
        """Attaches the store's file, for one thread at a time."""
        instance = self._instance = self._instance or self._start()
        attach(instance, self._path, "store", read_only=read_only)
        try:
            with instance.cursor() as connection:
                connection.execute("USE store")
                yield connection
        finally:
            try:
                instance.execute("DETACH store")
            except duckdb.Error:
                # As on a full disk. What was committed is in the log, which the next use applies.
                self._instance = None
                with suppress(duckdb.Error):
                    instance.close()

    def _start(self) -> Connection:
        instance = connect_unconfined(self._path)
        own_files = [f"{self._path}{ending}" for ending in ("", ".wal", ".wal.checkpoint", ".wal.recovery")]
        instance.execute("SET allowed_paths = ?", [own_files])
        instance.execute("SET enable_external_access = false; SET lock_configuration = true")
        return instance


def connect_unconfined(store_path: Path) -> Connection:
    return duckdb.connect(config=_CONFIG | {"temp_directory": f"{store_path}.tmp"})


def attach(connection: Connection, path: Path, name: str, *, read_only: bool) -> None:
    quoted = str(path).replace("'", "''")
    connection.execute(f"ATTACH '{quoted}' AS {name} (TYPE duckdb, READ_ONLY {read_only})")
