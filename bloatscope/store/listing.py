"""Small reads about the stored runs and their models."""

from __future__ import annotations

from bloatscope.analysis.findings.model import Harm
from bloatscope.store.demo import IS_DEMO
from bloatscope.store.gate import Row, Store
from bloatscope.store.memory import remembered
from ingest.errors import Refusal

WORST_FIRST = (
    f"(len(list_filter(harms, lambda harm: harm = '{Harm.INCIDENT}')),"
    f" list_contains(harms, '{Harm.RISK}'), wasted_tokens)"
)


def count_runs(store: Store) -> tuple[int, int]:
    """Count the user's own runs, and the demo's."""
    (row,) = store.rows(f"SELECT count(*) AS runs, count(*) FILTER ({IS_DEMO}) AS demo FROM stored_runs")
    return row["runs"] - row["demo"], row["demo"]


def read_stamp(store: Store, run_id: str | None = None) -> object:
    """Return a value that changes when that run does, or when any run does."""
    query = "SELECT bit_xor(hash(revision)) AS stamp FROM stored_runs WHERE $run IS NULL OR run_id = $run"
    return store.rows(query, {"run": run_id})[0]["stamp"]


def read_summary(store: Store, run_id: str) -> Row:
    for row in store.rows("SELECT * FROM runs WHERE run_id = ?", [run_id]):
        return row
    raise Refusal(f"The run {run_id} is not in the store.")


@remembered
def find_first_run(store: Store) -> str | None:
    """Find the run that most needs a look."""
    rows = store.rows(f"SELECT run_id FROM runs WHERE calls > 0 ORDER BY {IS_DEMO}, {WORST_FIRST} DESC LIMIT 1")
    return rows[0]["run_id"] if rows else None


def find_demo_run(store: Store, name: str) -> str | None:
    rows = store.rows(f"SELECT run_id FROM stored_runs WHERE name = ? AND {IS_DEMO}", [name])
    return rows[0]["run_id"] if rows else None


def list_models(store: Store) -> list[Row]:
    """List each model. Those whose price or window is unknown come first."""
    return store.rows(
        """
        SELECT model, count(*) AS calls, count(cost_usd) = 0 AS unpriced, max(context_window) AS window
        FROM stored_calls WHERE model IS NOT NULL
        GROUP BY model ORDER BY unpriced DESC, "window" IS NULL DESC, calls DESC
        """
    )


def list_runs_using(store: Store, model: str) -> list[str]:
    rows = store.rows("SELECT DISTINCT run_id FROM stored_calls WHERE lower(model) = lower($model)", {"model": model})
    return [row["run_id"] for row in rows]
