"""The one way to the store's file. DuckDB locks it even against readers, so everyone takes turns."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock

from bloatscope.store import migrations
from ingest.errors import Refusal

Connection = duckdb.DuckDBPyConnection
Row = dict[str, Any]
_CONFIG: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "storage_compatibility_version": "v1.4.0",  # for zstd-compressed text
    "lock_configuration": True,
}
_POLL_SECONDS = 0.005


class Store:
    """Holds no connection between uses. Keep each use short: never analyse or call a model inside one."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._held = threading.local()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Uses may nest, and then share one connection."""
        with self._connection(read_only=True) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction: all of it is on disk when this ends, or none of it."""
        with self._connection(read_only=False) as connection:
            yield connection

    def rows(self, query: str, parameters: Sequence[object] | dict[str, object] = ()) -> list[Row]:
        with self.reading() as connection:
            cursor = connection.execute(query, parameters)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    @contextmanager
    def _connection(self, *, read_only: bool) -> Iterator[Connection]:
        if held := getattr(self._held, "connection", None):
            yield held
            return
        try:
            with self._turn(), self._open(read_only=read_only) as connection:
                self._held.connection = connection
                try:
                    connection.begin()
                    yield connection
                    connection.commit()
                finally:
                    self._held.connection = None
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException, OSError) as error:
            raise Refusal(f"The store {self.path} cannot be used: {error}") from error

    @contextmanager
    def _turn(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.path}.lock").acquire(poll_interval=_POLL_SECONDS):
            yield

    def _open(self, *, read_only: bool) -> Connection:
        if not self.path.exists() or self.path.stat().st_size == 0:
            self._create()
        # Look first without write access, so that a file that is not ours stays untouched.
        connection = self._connect(self.path, read_only=True)
        try:
            current = migrations.format_of(connection, str(self.path))
        except Refusal:
            connection.close()
            raise
        if read_only and current == migrations.FORMAT:
            return connection
        connection.close()
        if current < migrations.FORMAT:
            with self._connect(self.path, read_only=False) as connection:
                migrations.migrate(connection, current)
        return self._connect(self.path, read_only=read_only)

    def _create(self) -> None:
        """Under another name first, so that a crash never leaves half a store."""
        draft = self.path.with_name(f"{self.path.name}.new")
        for leftover in (draft, draft.with_name(f"{draft.name}.wal")):
            leftover.unlink(missing_ok=True)
        with self._connect(draft, read_only=False) as connection:
            migrations.migrate(connection, 0)
        draft.replace(self.path)

    @staticmethod
    def _connect(path: Path, *, read_only: bool) -> Connection:
        try:
            return duckdb.connect(path, read_only=read_only, config=_CONFIG)
        except duckdb.Error as error:
            raise Refusal(f"{path} cannot be opened as a Bloatscope store, and was left as it is. {error}") from error
