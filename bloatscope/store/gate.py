"""The one way to the store's file. Readers share it, and a writer has it alone, as DuckDB demands."""

from __future__ import annotations

import os
import re
import shutil
import sqlite3
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
from filelock import FileLock, ReadWriteLock, Timeout

from bloatscope.paths import store_path
from bloatscope.store import migrations
from bloatscope.store.engine import Connection, Engine, attach, connect_unconfined
from ingest.errors import Refusal

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Connection", "Row", "Store"]

Row = dict[str, Any]
_engine = lru_cache(maxsize=2)(Engine)
_choosing_engine = threading.Lock()
_PRIVATE = 0o600
_POLL_SECONDS = 0.005
_PATIENCE_SECONDS = 10.0
"""With a program that opened the file without taking its turn, such as a notebook."""
_FAULTS = (duckdb.OperationalError, duckdb.FatalException, duckdb.SerializationException, sqlite3.Error, OSError)


class Store:
    """Holds no connection between uses. Keep each use short: never analyse or call a model inside one."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """With no path, it is the store that the commands use by default."""
        self.path = store_path(Path(path) if path else None).resolve()
        self.writes = 0
        """Counts the transactions written through this object."""
        self._held = threading.local()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Opens the store to read. Uses may nest, and then share one connection."""
        with self._connection(read_only=True) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Opens one transaction: all of it is on disk when this ends, or none of it."""
        with self._connection(read_only=False) as connection:
            yield connection

    def rows(self, query: str, parameters: Sequence[object] | dict[str, object] = ()) -> list[Row]:
        with self.reading() as connection:
            cursor = connection.execute(query, parameters)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def sql(self, query: str, parameters: Sequence[object] | dict[str, object] = ()) -> pd.DataFrame:
        """Runs a read-only query over the views that docs/cli.md lists, and returns a pandas DataFrame."""
        with self.reading() as connection:
            return connection.execute(query, parameters).df()

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def order_rewrite(self) -> None:
        """Has the store copied to a new file after this transaction, since DuckDB leaves deleted rows in the old one.

        The order is part of the transaction, so after an interruption the next use of the store carries it out.
        """
        with self.writing() as connection:
            connection.execute("INSERT INTO meta VALUES ('rewrite_due', '')")

    @contextmanager
    def postponing_rewrite(self) -> Iterator[None]:
        """Lets a job of many transactions rewrite the store once, at its end."""
        postponed, self._held.postponed = getattr(self._held, "postponed", False), True
        try:
            yield
        finally:
            self._held.postponed = postponed
        with self.reading():
            pass

    @contextmanager
    def _connection(self, *, read_only: bool) -> Iterator[Connection]:
        if held := getattr(self._held, "connection", None):
            yield held
            return
        if read_only:
            with self._turn(shared=True), ExitStack() as stack:
                # A store that has yet to be made, upgraded or rewritten needs a turn alone.
                shared = None if self._is_new else stack.enter_context(self._attached(read_only=True))
                if shared and self._is_ready(shared):
                    with self._transaction(shared):
                        yield shared
                    return
        with self._turn(shared=False):
            with self._open(read_only=read_only) as connection, self._transaction(connection):
                self.writes += not read_only
                yield connection
                must_rewrite = self._must_rewrite(connection)
            if must_rewrite:
                self._rewrite()

    @contextmanager
    def _transaction(self, connection: Connection) -> Iterator[None]:
        self._held.connection = connection
        try:
            connection.begin()
            yield
            connection.commit()
        finally:
            self._held.connection = None

    @property
    def _is_new(self) -> bool:
        return not self.path.exists() or self.path.stat().st_size == 0

    def _is_ready(self, connection: Connection) -> bool:
        is_current = migrations.read_format(connection, str(self.path)) == migrations.FORMAT
        return is_current and not self._must_rewrite(connection)

    def _must_rewrite(self, connection: Connection) -> bool:
        query = "FROM meta WHERE key = 'rewrite_due' LIMIT 1"
        return not getattr(self._held, "postponed", False) and bool(connection.execute(query).fetchall())

    def _rewrite(self) -> None:
        with self._open(read_only=False) as connection:
            connection.execute("CHECKPOINT")
        with self._draft() as connection:
            attach(connection, self.path, "source", read_only=True)
            connection.execute("COPY FROM DATABASE source TO draft")
            connection.execute("DELETE FROM meta WHERE key = 'rewrite_due'")

    @property
    def _mode(self) -> int:
        """A store is its owner's alone until they open it to others, and its side files follow it."""
        return _PRIVATE if self._is_new else stat.S_IMODE(self.path.stat().st_mode)

    @contextmanager
    def _turn(self, *, shared: bool) -> Iterator[None]:
        if "?" in str(self.path):
            raise Refusal(f"DuckDB cannot keep a store at a path with a question mark: {self.path}")
        try:
            for folder in reversed([folder for folder in self.path.parents if not folder.exists()]):
                folder.mkdir(0o700, exist_ok=True)
            mode, lock_file = self._mode & 0o666 | _PRIVATE, Path(f"{self.path}.lock")
            with ExitStack() as stack:
                # Only the next in line may wait for the lock. So whoever just let go cannot take it straight back, and
                # a stream of readers cannot keep a writer out.
                with FileLock(f"{self.path}.queue", mode=mode, poll_interval=_POLL_SECONDS):
                    if not lock_file.exists():
                        lock_file.touch(_PRIVATE)
                    with suppress(PermissionError):
                        lock_file.chmod(mode)
                    lock = stack.enter_context(closing(ReadWriteLock(lock_file, is_singleton=False)))
                    _wait_for(lock.acquire_read if shared else lock.acquire_write)
                if not shared:
                    # A process that was killed may have left what it spilled.
                    shutil.rmtree(f"{self.path}.tmp", ignore_errors=True)
                yield
        except _FAULTS as error:
            raise Refusal(f"The store {self.path} cannot be used. Nothing in it was lost. {_explain(error)}") from error

    @contextmanager
    def _open(self, *, read_only: bool) -> Iterator[Connection]:
        if self._is_new:
            Path(f"{self.path}.wal").unlink(missing_ok=True)
            with self._draft() as connection:
                migrations.migrate(connection, 0)
        # Look first without write access, so that a file that is not ours stays untouched.
        with self._attached(read_only=True) as connection:
            current = migrations.read_format(connection, str(self.path))
        if current < migrations.FORMAT:
            for ending in ("", ".wal", ".lock", ".queue") if current == 1 else ():
                with suppress(OSError):
                    Path(f"{self.path}{ending}").chmod(_PRIVATE)
            with self._attached(read_only=False) as connection:
                migrations.migrate(connection, current)
        with self._attached(read_only=read_only) as connection:
            yield connection

    @contextmanager
    def _draft(self) -> Iterator[Connection]:
        """Opens a new file that takes the store's place once it is whole, so a crash never leaves half a store."""
        folder = Path(f"{self.path}.new")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(0o700)
        draft = folder / "store"
        try:
            with connect_unconfined(folder / "spill") as connection:
                attach(connection, draft, "draft", read_only=False)
                connection.execute("USE draft")
                yield connection
                connection.execute("CHECKPOINT draft")
            draft.chmod(self._mode)
            draft.replace(self.path)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _attached(self, *, read_only: bool) -> Iterator[Connection]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with ExitStack() as stack:
            stack.callback(_remove_if_empty, Path(f"{self.path}.wal"))
            with _choosing_engine:
                engine = _engine(self.path)
            while True:
                try:
                    connection = stack.enter_context(engine.attached(read_only=read_only))
                    break
                except duckdb.Error as error:
                    if "lock on file" not in str(error):
                        raise Refusal(
                            f"{self.path} cannot be opened, and was left as it is. {_explain(error)}"
                        ) from error
                    if time.monotonic() > deadline:
                        raise Refusal(f"Another program keeps {self.path} open; close it there.") from error
                    time.sleep(0.1)
            if not read_only:
                # DuckDB would make its log readable by anyone.
                Path(f"{self.path}.wal").touch(self._mode)
            yield connection


def _wait_for(acquire: Callable[[float], object]) -> None:
    """Asks again and again, since one long wait would look ever more rarely, and could not be interrupted."""
    while True:
        with suppress(Timeout):
            acquire(2 * _POLL_SECONDS)
            return


def _remove_if_empty(file: Path) -> None:
    with suppress(OSError):
        if not file.stat().st_size:
            file.unlink()


def _explain(error: Exception) -> str:
    cause = getattr(error, "strerror", None) or re.sub(r"^[\w ]+ Error: ", "", str(error))
    return f"{cause.rstrip('.')}."
