"""Runs a user's own query, which can neither write nor reach another file."""

from __future__ import annotations

from typing import Any

import duckdb

from bloatscope.store.gate import Store
from ingest.errors import Refusal

_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


def run_query(store: Store, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Column names and rows."""
    with store.reading() as connection:
        try:
            statements = connection.extract_statements(query)
            if len(statements) != 1 or statements[0].type not in _READING:
                raise Refusal("Give one query that only reads, such as: SELECT * FROM runs")
            cursor = connection.execute(query)
            return [column[0] for column in cursor.description], cursor.fetchall()
        except duckdb.Error as error:
            raise Refusal(str(error)) from error
