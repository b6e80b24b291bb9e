"""Lists the files of a folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ingest.folders import pick_worth_reading


def walk(top: Path) -> Iterator[Path]:
    """Yield the files in a fixed order. A folder that cannot be listed is yielded too, so that it gets reported."""
    closed: list[OSError] = []
    for folder, folders, files in os.walk(top, onerror=closed.append):
        wanted = pick_worth_reading(Path(folder).resolve(), [*folders, *files])
        folders[:] = sorted(wanted.intersection(folders))
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(wanted.intersection(files))))
    yield from (Path(error.filename) for error in closed)
