"""The fields of a structured tool result."""

from __future__ import annotations

import re

from ingest.jsonio import Json, embedded

Path = tuple[str | int, ...]
"""Keys and list indexes, from the top of a result down to one value."""

_LABELLED_LINE = re.compile(r"^[ \t*-]*([A-Za-z][\w .#/()-]{0,40}?)[ \t]*[:=][ \t]*(\S.*)$", re.MULTILINE)
_LABELLED_SHARE = 0.7


def fields(text: str) -> list[tuple[Path, Json]]:
    """Every single value of JSON, of a Python literal or of `key: value` lines; none for prose."""
    value = embedded(text)
    if value is None:
        lines = _LABELLED_LINE.findall(text)
        labelled = len(lines) >= _LABELLED_SHARE * (text.strip().count("\n") + 1)
        return [((key,), item) for key, item in lines] if labelled else []
    found: list[tuple[Path, Json]] = []
    waiting: list[tuple[Path, Json]] = [((), value)]
    for path, container in waiting:
        for key, item in container.items() if isinstance(container, dict) else enumerate(container):
            (waiting if item and isinstance(item, dict | list) else found).append(((*path, key), item))
    return found


def field_name(path: Path) -> str:
    """As `items[].price`: the same for every row of a list."""
    return "".join("[]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
