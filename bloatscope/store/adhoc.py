"""Runs a user's own query, which can neither write nor reach another file."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import duckdb

from bloatscope.store.gate import Store
from ingest.errors import Refusal
from ingest.jsonio import make_printable

_EXPLAIN = re.compile(r"^\s*explain(\s+analy[sz]e)?\s", re.IGNORECASE)


def run_query(store: Store, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Returns the column names and the rows."""
    query = make_printable(query)
    with store.reading() as connection:
        try:
            statements = connection.extract_statements(_EXPLAIN.sub("", query))
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise Refusal("Give one query that only reads, such as: SELECT * FROM runs")
            cursor = connection.execute(query)
            return _make_distinct([column[0] for column in cursor.description]), cursor.fetchall()
        except (duckdb.Error, OverflowError, UnicodeError) as error:
            raise Refusal(str(error)) from error


def _make_distinct(names: list[str]) -> list[str]:
    """A join can give two columns one name, and a JSON object would keep only one of them."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        distinct.append(f"{name}_{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return distinct
