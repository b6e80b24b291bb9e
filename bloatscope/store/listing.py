"""Lists runs and sums them up, for browsing."""

from __future__ import annotations

from msgspec import Struct

from bloatscope.analysis.findings.model import Harm
from bloatscope.store.demo import IS_DEMO
from bloatscope.store.gate import Row, Store
from bloatscope.tokens.sources import Source
from ingest.errors import Refusal

ORDERS = {
    "findings": f"(len(list_filter(harms, lambda harm: harm = '{Harm.INCIDENT}')),"
    f" list_contains(harms, '{Harm.RISK}'), wasted_tokens)",
    "name": "lower(coalesce(title, name))",
    "outcome": "outcome",
    "model": "model",
    "started": "started_at",
    "calls": "calls",
    "peak": "peak_tokens",
    "waste": "wasted_tokens",
    "cost": "cost_usd",
}
_WORD_FITS = """(
    contains(lower(concat_ws(' ', run_id, name, title, model, format, origin, tags::VARCHAR)), ${word})
    OR run_id IN (
        SELECT run_id FROM (SELECT run_id, unnest(block_ids) AS block_id FROM stored_runs)
        WHERE block_id IN (SELECT block_id FROM stored_blocks WHERE contains(lower(text), ${word}))
    )
)"""
_MOST_WORDS = 8
_BY_SOURCE = ", ".join(f"sum({source}_tokens) AS {source}" for source in Source)


class RunFilter(Struct, frozen=True):
    demo: bool = False
    """The demo's runs, or else the user's own: they are never added together."""
    words: str = ""
    """Each must be in the run's name, model, file or tags, or in its text."""
    outcome: str | None = None
    kind: str | None = None


class RunList(Struct, frozen=True):
    totals: Row
    kinds: list[Row]
    """For each kind of finding: its tokens and cost, and the runs in which it is an incident."""
    rows: list[Row]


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


def find_first_run(store: Store) -> str | None:
    """Find the run that most needs a look."""
    rows = store.rows(f"SELECT run_id FROM runs WHERE calls > 0 ORDER BY {IS_DEMO}, {ORDERS['findings']} DESC LIMIT 1")
    return rows[0]["run_id"] if rows else None


def find_demo_run(store: Store, name: str) -> str | None:
    rows = store.rows(f"SELECT run_id FROM stored_runs WHERE name = ? AND {IS_DEMO}", [name])
    return rows[0]["run_id"] if rows else None


def list_run_ids(store: Store, selection: RunFilter) -> list[str]:
    condition, values = _build_condition(selection)
    return [row["run_id"] for row in store.rows(f"SELECT run_id FROM runs WHERE {condition}", values)]


def browse(store: Store, selection: RunFilter, order: str, *, descending: bool, start: int, rows: int) -> RunList:
    condition, values = _build_condition(selection)
    ordering = f"{ORDERS[order]} {'DESC' if descending else 'ASC'} NULLS LAST, run_id"
    (row,) = store.rows(
        f"""
        WITH chosen AS MATERIALIZED (SELECT * FROM runs WHERE {condition})
        SELECT
            (SELECT totals FROM (
                SELECT count(*) AS runs, sum(calls) AS calls, sum(input_tokens) AS tokens, sum(cost_usd) AS cost,
                       sum(wasted_tokens) AS wasted_tokens, sum(wasted_usd) AS wasted_cost,
                       count(*) - count(cost_usd) AS unpriced, bool_or(estimated) AS estimated
                FROM chosen
            ) AS totals) AS totals,
            (SELECT sources FROM (
                SELECT {_BY_SOURCE} FROM stored_calls SEMI JOIN chosen USING (run_id)
            ) AS sources) AS sources,
            (SELECT list(kinds ORDER BY cost DESC NULLS LAST, tokens DESC, kind) FROM (
                SELECT kind, sum(tokens) AS tokens, sum(cost_usd) AS cost,
                       count(DISTINCT run_id) FILTER (harm = '{Harm.INCIDENT}') AS incidents
                FROM stored_findings SEMI JOIN chosen USING (run_id) GROUP BY kind
            ) AS kinds) AS kinds,
            (SELECT list(page ORDER BY {ordering}) FROM (
                SELECT * FROM chosen ORDER BY {ordering} LIMIT {rows:d} OFFSET {start:d}
            ) AS page) AS rows
        """,
        values,
    )
    kinds = row["kinds"] or []
    # Only the cache findings waste money without wasting tokens.
    cache_cost = sum(kind["cost"] or 0 for kind in kinds if not kind["tokens"])
    return RunList(row["totals"] | row["sources"] | {"cache_cost": cache_cost}, kinds, row["rows"] or [])


def list_models(store: Store) -> list[Row]:
    """List each model. Those whose price or window is unknown come first."""
    return store.rows(
        """
        SELECT model, count(*) AS calls, count(cost_usd) = 0 AS unpriced, max(context_window) AS window
        FROM stored_calls WHERE model IS NOT NULL
        GROUP BY model ORDER BY unpriced DESC, "window" IS NULL DESC, calls DESC
        """
    )


def _build_condition(selection: RunFilter) -> tuple[str, dict[str, object]]:
    words = selection.words.lower().split()[:_MOST_WORDS]
    values: dict[str, object] = {f"word{place}": word for place, word in enumerate(words)}
    tests = [f"{IS_DEMO} = $demo", *(_WORD_FITS.format(word=name) for name in values)]
    tests += ["($outcome IS NULL OR outcome = $outcome)", "($kind IS NULL OR list_contains(finding_kinds, $kind))"]
    return " AND ".join(tests), values | {"demo": selection.demo, "outcome": selection.outcome, "kind": selection.kind}


def list_runs_using(store: Store, model: str) -> list[str]:
    rows = store.rows("SELECT DISTINCT run_id FROM stored_calls WHERE lower(model) = lower($model)", {"model": model})
    return [row["run_id"] for row in rows]
