"""Which files were loaded, and which runs each of them gave."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from bloatscope.store.gate import Store


class KnownRun(Struct, frozen=True):
    id: str
    name: str
    origins: list[str]


def known_runs(store: Store) -> list[KnownRun]:
    rows = store.rows("SELECT run_id AS id, name, [origin] AS origins FROM stored_runs ORDER BY name, run_id")
    return [KnownRun(**row) for row in rows]


def runs_where(store: Store, wanted: Mapping[str, str]) -> set[str]:
    """Ids of the runs with all these values. A key is `outcome`, `model`, `format` or a tag."""
    rows = store.rows("SELECT run_id, tags, outcome, model, format FROM runs")
    return {row.pop("run_id") for row in rows if wanted.items() <= (row["tags"] | row).items()}
