"""Temporary folders for trace text, which must not outlast a process that was killed."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "bloatscope-"
_MARKER = ".bloatscope-scratch"


@contextmanager
def open_scratch() -> Iterator[Path]:
    """Makes a private folder that is removed afterwards, and first removes those that killed processes left."""
    sweep_scratch()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, FileLock(Path(folder, ".lock")):
        Path(folder, _MARKER).touch()
        yield Path(folder)


def sweep_scratch() -> None:
    for marker in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_MARKER}"):
        # The lock is held for as long as the folder's process lives. A timeout is an OSError.
        with suppress(OSError):
            with FileLock(marker.with_name(".lock"), timeout=0):
                pass
            shutil.rmtree(marker.parent)
