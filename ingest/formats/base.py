"""What a format is: a way to recognise a file by its content, and a way to find its runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from ingest.files import TraceFile
from ingest.model import Run


class Format(Protocol):
    """Each is a module in this package."""

    NAME: str

    def recognises(self, file: TraceFile) -> bool: ...

    def read(self, file: TraceFile) -> Iterator[Run]:
        """Yield the good runs; report each bad record through `file.reading`."""
