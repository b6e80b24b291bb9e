"""Where pages lead. Every view is a page and its query parameters, so any of them can be pasted to a colleague."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

from bloatscope.paths import find_app_root

Query = dict[str, str | list[str]]


def locate_page(name: str) -> Path:
    """Find the file of a page, for `st.page_link` and `st.switch_page`."""
    return find_app_root() / "pages" / f"{name}.py"


def write_url(name: str, query: Query) -> str:
    """Write an address that is relative to any page, for charts and tables."""
    return f"{name}?{urlencode(query, doseq=True)}"


def build_inspector_query(run_id: str, call: int | None = None, position: int | None = None) -> Query:
    """`position` is a block to scroll to."""
    query = {"run": run_id, "call": call, "at": position}
    return {key: str(value) for key, value in query.items() if value is not None}


def build_replay_query(run_id: str, call: int, trims: Sequence[str] = ()) -> Query:
    """`trims` are spelled as `--trim` takes them."""
    query: Query = {"run": run_id, "call": str(call), "trim": list(trims)}
    return {key: value for key, value in query.items() if value}
