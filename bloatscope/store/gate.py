"""The one way to the store's file. DuckDB locks it even against readers, so everyone takes turns."""

from __future__ import annotations

import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock

from bloatscope.store import migrations
from bloatscope.store.engine import Connection, Engine, attach, unconfined
from ingest.errors import Refusal

__all__ = ["Connection", "Row", "Store"]

Row = dict[str, Any]
_engine = lru_cache(maxsize=2)(Engine)
_POLL_SECONDS = 0.005
_PATIENCE_SECONDS = 10.0
"""With a program that opened the file without taking its turn, such as a notebook."""
_FAULTS = (duckdb.OperationalError, duckdb.FatalException, duckdb.SerializationException, OSError)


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

    def rewrite(self) -> None:
        """Copies the store to a new file, since DuckDB leaves deleted rows in the old one. Never inside a use."""
        with self._turn():
            with self._open(read_only=False) as connection:
                connection.execute("CHECKPOINT")
            with self._draft() as (connection, draft):
                shutil.copymode(self.path, draft)
                attach(connection, self.path, "source", read_only=True)
                connection.execute("COPY FROM DATABASE source TO draft")

    @contextmanager
    def _connection(self, *, read_only: bool) -> Iterator[Connection]:
        if held := getattr(self._held, "connection", None):
            yield held
            return
        with self._turn(), self._open(read_only=read_only) as connection:
            self._held.connection = connection
            try:
                connection.begin()
                yield connection
                connection.commit()
            finally:
                self._held.connection = None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if "?" in str(self.path):
            raise Refusal(f"DuckDB cannot keep a store at a path with a question mark: {self.path}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Only the next in line may wait for the lock, so whoever just let go cannot take it straight back.
            lock = FileLock(f"{self.path}.lock", poll_interval=_POLL_SECONDS / 5)
            with FileLock(f"{self.path}.queue", poll_interval=_POLL_SECONDS):
                lock.acquire()
            try:
                yield
            finally:
                lock.release()
        except _FAULTS as error:
            raise Refusal(f"The store {self.path} cannot be used. Nothing in it was lost. {error}") from error

    @contextmanager
    def _open(self, *, read_only: bool) -> Iterator[Connection]:
        if not self.path.exists() or self.path.stat().st_size == 0:
            Path(f"{self.path}.wal").unlink(missing_ok=True)
            with self._draft() as (connection, _):
                migrations.migrate(connection, 0)
        with self.path.open("rb") as file:
            if file.read(12)[8:] != b"DUCK":
                raise Refusal(f"{self.path} is not a Bloatscope store. It was left as it is.")
        # Look first without write access, so that a file that is not ours stays untouched.
        with self._attached(read_only=True) as connection:
            current = migrations.format_of(connection, str(self.path))
            if read_only and current == migrations.FORMAT:
                yield connection
                return
        if current < migrations.FORMAT:
            with self._attached(read_only=False) as connection:
                migrations.migrate(connection, current)
        with self._attached(read_only=read_only) as connection:
            yield connection

    @contextmanager
    def _draft(self) -> Iterator[tuple[Connection, Path]]:
        """A new file that takes the store's place once it is whole, so that a crash never leaves half a store."""
        folder = Path(f"{self.path}.new")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        draft = folder / "store"
        try:
            with unconfined(self.path) as connection:
                attach(connection, draft, "draft", read_only=False)
                connection.execute("USE draft")
                yield connection, draft
                connection.execute("CHECKPOINT draft")
            draft.replace(self.path)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _attached(self, *, read_only: bool) -> Iterator[Connection]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with ExitStack() as stack:
            while True:
                try:
                    connection = stack.enter_context(_engine(self.path).attached(read_only=read_only))
                    break
                except duckdb.Error as error:
                    if "lock on file" not in str(error):
                        raise Refusal(f"{self.path} cannot be opened, and was left as it is. {error}") from error
                    if time.monotonic() > deadline:
                        raise Refusal(f"Another program keeps {self.path} open; close it there. {error}") from error
                    time.sleep(0.1)
            yield connection
