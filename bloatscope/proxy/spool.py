"""A private folder beside the store, in which each call waits as a request log of one line until it is stored."""

from __future__ import annotations

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from bloatscope.text.wording import format_count
from ingest.options import Options

_CALL, _UNREADABLE = ".jsonl", ".unreadable"
_OPTIONS, _LOCK = ".options", ".lock"
_PRIVATE = 0o600
_numbers = count()
_log = logging.getLogger(__name__)


class Spool:
    """Each proxy has its own, and holds its lock, since each may mask differently."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / _LOCK, mode=_PRIVATE, timeout=0)

    @classmethod
    def create(cls, store_path: Path, options: Options) -> Spool:
        """Make a spool beside the store or, where nothing can be written there, among the temporary files."""
        root = _locate_root(store_path)
        try:
            for parent in reversed([root, *root.parents]):
                parent.mkdir(0o700, exist_ok=True)
            spool = cls(Path(tempfile.mkdtemp(prefix="calls-", dir=root)))
        except OSError:
            spool = cls(Path(tempfile.mkdtemp(prefix="bloatscope-calls-")))
        spool._lock.acquire()
        write_privately(spool.folder / _OPTIONS, msgspec.json.encode(options.seal()))
        return spool

    @classmethod
    def claim_abandoned(cls, store_path: Path) -> Iterator[Spool]:
        """Yield the spools that earlier proxies left."""
        for options in sorted(_locate_root(store_path).glob(f"*/{_OPTIONS}")):
            with suppress(Timeout):
                spool = cls(options.parent)
                spool._lock.acquire()
                yield spool

    def read_options(self) -> Options:
        return msgspec.json.decode((self.folder / _OPTIONS).read_bytes(), type=Options)

    def add(self, record: bytes) -> None:
        # A user who has loaded the waiting calls may have removed the folder.
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        write_privately(self.folder / f"{time.time_ns()}-{next(_numbers):09}{_CALL}", record)

    def list_waiting(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{_CALL}"))

    def list_unreadable(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{_UNREADABLE}"))

    def set_aside(self, path: Path) -> Path:
        return path.rename(path.with_suffix(_UNREADABLE))

    def report_waiting(self) -> int:
        """Say how many calls are not in the store, if any, and return that number."""
        if waiting := len(self.list_waiting()):
            _log.warning(
                "%s could not be stored. To store them: bloatscope load %s", format_count(waiting, "call"), self.folder
            )
        return waiting

    def close(self) -> None:
        """Let go of the spool, and remove it unless it holds a call."""
        is_done = not self.list_waiting()
        with suppress(OSError):
            if is_done:
                (self.folder / _OPTIONS).unlink()
        self._lock.release()
        with suppress(OSError):
            if is_done:
                (self.folder / _LOCK).unlink(missing_ok=True)
                self.folder.rmdir()


def write_privately(path: Path, content: bytes) -> None:
    """Write a file that only its owner can read, and that no reader sees half of."""
    descriptor, name = tempfile.mkstemp(prefix=".", dir=path.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def _locate_root(store_path: Path) -> Path:
    return store_path.with_name(f"{store_path.name}.proxy")
