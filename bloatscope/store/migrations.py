"""Creates a store, and brings an older one up to date. Format N is `format_N.sql` run on format N-1."""

from __future__ import annotations

from importlib.resources import files

import duckdb

from ingest.errors import Refusal

FORMAT = 2


def read_format(connection: duckdb.DuckDBPyConnection, name: str) -> int:
    try:
        row = connection.execute("SELECT value::INTEGER FROM meta WHERE key = 'bloatscope_format'").fetchone()
    except (duckdb.CatalogException, duckdb.BinderException, duckdb.ConversionException):
        row = None
    if row is None:
        raise Refusal(f"{name} is a DuckDB file, but not a Bloatscope store. It was left as it is.")
    if row[0] > FORMAT:
        raise Refusal(
            f"{name} was written by a newer Bloatscope (store format {row[0]}; this one reads up to {FORMAT}). "
            "Upgrade to open it. It was left as it is."
        )
    return int(row[0])


def migrate(connection: duckdb.DuckDBPyConnection, current: int) -> None:
    connection.begin()
    for number in range(current + 1, FORMAT + 1):
        connection.execute(files(__package__).joinpath(f"format_{number}.sql").read_text(encoding="utf-8"))
    connection.execute("DELETE FROM meta WHERE key = 'bloatscope_format'")
    connection.execute("INSERT INTO meta VALUES ('bloatscope_format', ?)", [str(FORMAT)])
    connection.commit()
