"""Hands DuckDB many values at once, as one JSON text. List parameters are slow, and Arrow imports pandas."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from bloatscope.store.gate import Connection, Row
from ingest.jsonio import dump_strictly


def insert(connection: Connection, table: str, rows: Sequence[Row]) -> None:
    """Inserts rows, which all have the same keys. A map is given as a dict."""
    if rows:
        types = {name: str(kind) for name, kind, *_ in connection.execute(f"FROM {table} LIMIT 0").description}
        shape = dump_strictly([{name: types[name] for name in rows[0]}])
        query = f"INSERT INTO {table} BY NAME SELECT item.* FROM (SELECT unnest(from_json(?, '{shape}')) AS item)"
        connection.execute(query, [dump_strictly(rows)])


def query_among(connection: Connection, query: str, values: Iterable[str], *parameters: object) -> list[Any]:
    """Runs a query in which `wanted` is a table of these values. With none, it does nothing."""
    wanted = """WITH wanted AS (SELECT unnest(from_json(?, '["VARCHAR"]')) AS value)"""
    listed = list(values)
    return connection.execute(f"{wanted} {query}", [dump_strictly(listed), *parameters]).fetchall() if listed else []
