"""DuckDB, set up so that it can reach one store and no other file."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb

from ingest.errors import Refusal
from ingest.limits import MB

Connection = duckdb.DuckDBPyConnection
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "storage_compatibility_version": "v1.4.0",  # for zstd-compressed text
}
_WRITES_BETWEEN_MERGES = 16
_BYTES_BETWEEN_MERGES = 8 * MB


class Engine:
    """Starting DuckDB takes five times as long as attaching a file, so it stays while the file comes and goes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Processes that read at once must not spill into one folder.
        self._spill = Path(f"{path}.tmp", uuid4().hex)
        self._instance: Connection | None = None
        self._users, self._lock = 0, threading.Lock()
        self._merge_in = 0.0
        """The share of the way to the next merge that is left."""

    @contextmanager
    def attached(self, *, read_only: bool) -> Iterator[Connection]:
        """Attaches the store's file. Threads that read at once share it, and the last one lets it go."""
        with self._lock:
            instance = self._instance = self._instance or self._start()
            if not self._users:
                self._attach(instance, read_only=read_only)
            self._users += 1
        try:
            with instance.cursor() as connection:
                connection.execute("USE store")
                yield connection
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._detach(instance)

    def _attach(self, instance: Connection, *, read_only: bool) -> None:
        # DuckDB would open other kinds of file too. Closing the file drops this process's lock, so it is done first.
        with self._path.open("rb") as file:
            if file.read(12)[8:] != b"DUCK":
                raise Refusal(f"{self._path} is not a Bloatscope store. It was left as it is.")
        attach(instance, self._path, "store", read_only=read_only)
        # DuckDB would make the folder that large queries spill into readable by anyone.
        with suppress(OSError):
            self._spill.parent.mkdir(0o700, exist_ok=True)
            self._spill.mkdir(0o700)

    def _detach(self, instance: Connection) -> None:
        try:
            if self._can_put_off_merge():
                instance.execute("SET max_vacuum_tasks = 0; DETACH store; RESET max_vacuum_tasks")
            else:
                instance.execute("DETACH store")
        except duckdb.Error:
            # As on a full disk. What was committed is in the log, which the next use applies.
            self._instance = None
            with suppress(duckdb.Error):
                instance.close()
        with suppress(OSError):
            self._spill.rmdir()
            self._spill.parent.rmdir()

    def _can_put_off_merge(self) -> bool:
        """DuckDB merges new rows with a table's last 2,048 and recompresses them all, so small writes share that."""
        log = Path(f"{self._path}.wal")
        if not (logged := log.stat().st_size if log.exists() else 0):
            return False
        self._merge_in -= max(1 / _WRITES_BETWEEN_MERGES, logged / _BYTES_BETWEEN_MERGES)
        if self._merge_in > 0:
            return True
        self._merge_in = 1
        return False

    def _start(self) -> Connection:
        instance = connect_unconfined(self._spill)
        own_files = [f"{self._path}{ending}" for ending in ("", ".wal", ".wal.checkpoint", ".wal.recovery")]
        instance.execute("SET allowed_paths = ?", [own_files])
        instance.execute("SET allowed_configs = ['max_vacuum_tasks']")
        instance.execute("SET enable_external_access = false; SET lock_configuration = true")
        return instance


def connect_unconfined(spill: Path) -> Connection:
    return duckdb.connect(config=_CONFIG | {"temp_directory": str(spill)})


def attach(connection: Connection, path: Path, name: str, *, read_only: bool) -> None:
    quoted = str(path).replace("'", "''")
    # A checkpoint merges and recompresses a table's last row groups, so small ones keep writes even.
    connection.execute(f"ATTACH '{quoted}' AS {name} (TYPE duckdb, READ_ONLY {read_only}, ROW_GROUP_SIZE 16384)")
