"""The calls that an experiment can draw on."""

from __future__ import annotations

from collections.abc import Collection

from bloatscope.store.gate import Row, Store


def list_calls(store: Store, run_ids: Collection[str]) -> list[Row]:
    """List the runs' calls. `answered` says that the log holds both a call's input and its reply."""
    query = """
        SELECT run_id, call, call_id, model,
               fidelity <> 'usage-only' AND (layout ->> '$[1][1]') <> (layout ->> '$[1][0]') AS answered
        FROM stored_calls WHERE run_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY run_id, call
    """
    return store.rows(query, [list(run_ids)])


def list_models(store: Store, run_ids: Collection[str]) -> list[str]:
    """List the models that the runs called, the commonest first."""
    query = """
        SELECT model FROM stored_calls WHERE run_id IN (SELECT unnest(?::VARCHAR[])) AND model IS NOT NULL
        GROUP BY model ORDER BY count(*) DESC, model
    """
    return [row["model"] for row in store.rows(query, [list(run_ids)])]
