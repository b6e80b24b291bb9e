"""Lists the files of a folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path


def walk(top: Path) -> Iterator[Path]:
    """In a fixed order. A folder that cannot be listed is given as if it were a file, so that it is reported."""
    closed: list[OSError] = []
    for folder, folders, files in os.walk(top, onerror=closed.append):
        folders[:] = sorted(name for name in folders if name not in _NEVER_TRACES)
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(files)))
    yield from (Path(error.filename) for error in closed)


_NEVER_TRACES = {".git", "node_modules", "__pycache__"}
