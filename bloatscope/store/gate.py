"""The one way to the store's file. DuckDB locks it even against readers, so everyone takes turns."""

from __future__ import annotations

import os
import re
import shutil
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
from filelock import FileLock

from bloatscope.paths import store_path
from bloatscope.store import migrations
from bloatscope.store.engine import Connection, Engine, attach, connect_unconfined
from ingest.errors import Refusal

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Connection", "Row", "Store"]

Row = dict[str, Any]
_engine = lru_cache(maxsize=2)(Engine)
_PRIVATE = 0o600
_POLL_SECONDS = 0.005
_PATIENCE_SECONDS = 10.0
"""With a program that opened the file without taking its turn, such as a notebook."""
_FAULTS = (duckdb.OperationalError, duckdb.FatalException, duckdb.SerializationException, OSError)


class Store:
    """Holds no connection between uses. Keep each use short: never analyse or call a model inside one."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """With no path, it is the store that the commands use by default."""
        self.path = store_path(Path(path) if path else None).resolve()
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
            self._held.rewrite_due = True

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
        with self._turn():
            with self._open(read_only=read_only) as connection:
                self._held.connection = connection
                self._held.rewrite_due = connection.execute("FROM meta WHERE key = 'rewrite_due' LIMIT 1").fetchall()
                try:
                    connection.begin()
                    yield connection
                    connection.commit()
                finally:
                    self._held.connection = None
            if self._held.rewrite_due and not getattr(self._held, "postponed", False):
                self._rewrite()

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
        return stat.S_IMODE(self.path.stat().st_mode) if self.path.exists() and self.path.stat().st_size else _PRIVATE

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if "?" in str(self.path):
            raise Refusal(f"DuckDB cannot keep a store at a path with a question mark: {self.path}")
        try:
            for folder in reversed([folder for folder in self.path.parents if not folder.exists()]):
                folder.mkdir(0o700, exist_ok=True)
            # Only the next in line may wait for the lock, so whoever just let go cannot take it straight back.
            mode = self._mode & 0o666 | _PRIVATE
            lock = FileLock(f"{self.path}.lock", mode=mode, poll_interval=_POLL_SECONDS / 5)
            with FileLock(f"{self.path}.queue", mode=mode, poll_interval=_POLL_SECONDS):
                lock.acquire()
            # DuckDB would make the folder that large queries spill into readable by anyone.
            spill = Path(f"{self.path}.tmp")
            try:
                spill.mkdir(0o700, exist_ok=True)
                yield
            finally:
                with suppress(OSError):
                    spill.rmdir()
                lock.release()
        except _FAULTS as error:
            raise Refusal(f"The store {self.path} cannot be used. Nothing in it was lost. {_explain(error)}") from error

    @contextmanager
    def _open(self, *, read_only: bool) -> Iterator[Connection]:
        if not self.path.exists() or self.path.stat().st_size == 0:
            Path(f"{self.path}.wal").unlink(missing_ok=True)
            with self._draft() as connection:
                migrations.migrate(connection, 0)
        with self.path.open("rb") as file:
            if file.read(12)[8:] != b"DUCK":
                raise Refusal(f"{self.path} is not a Bloatscope store. It was left as it is.")
        # Look first without write access, so that a file that is not ours stays untouched.
        with self._attached(read_only=True) as connection:
            current = migrations.read_format(connection, str(self.path))
            if read_only and current == migrations.FORMAT:
                yield connection
                return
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
            with connect_unconfined(self.path) as connection:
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
            while True:
                try:
                    connection = stack.enter_context(_engine(self.path).attached(read_only=read_only))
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


def _remove_if_empty(file: Path) -> None:
    with suppress(OSError):
        if not file.stat().st_size:
            file.unlink()


def _explain(error: Exception) -> str:
    cause = getattr(error, "strerror", None) or re.sub(r"^[\w ]+ Error: ", "", str(error))
    return f"{cause.rstrip('.')}."
