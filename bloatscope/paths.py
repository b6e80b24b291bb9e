"""Where the app's own files and the user's store are."""

from __future__ import annotations

import os
from pathlib import Path

from platformdirs import user_data_path

STORE_VARIABLE = "BLOATSCOPE_DB"


def find_app_root() -> Path:
    """Finds the folder with `app.py`, `pages` and `data`: inside the package once installed, else the checkout."""
    package = Path(__file__).resolve().parent
    return package / "_app" if (package / "_app").is_dir() else package.parent


def store_path(chosen: Path | None = None) -> Path:
    return expand_path(chosen or os.environ.get(STORE_VARIABLE) or user_data_path("bloatscope") / "store.duckdb")


def expand_path(path: str | Path) -> Path:
    """Expands `~`. `Path.expanduser` raises on a slip such as `~.claude`, which it takes for a user's name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
