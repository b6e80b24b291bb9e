"""What `check` compares with budgets."""

from __future__ import annotations

from collections.abc import Sequence

from bloatscope.store.gate import Row, Store


def measure_runs(store: Store, kinds: Sequence[str], window: int | None) -> list[Row]:
    """Returns a row for each run, with its most important finding of each of these kinds."""
    return store.rows(
        """
        WITH sized AS (
            SELECT run_id, call, input_tokens, input_tokens / coalesce(context_window, $window::BIGINT) AS share
            FROM stored_calls
        ), peaks AS (
            SELECT run_id, arg_max(call, (input_tokens, -call)) AS peak_call, max(share) AS window_share,
                   arg_max(call, (coalesce(share, 0), -call)) AS fullest_call,
                   min(call) FILTER (share IS NULL AND input_tokens > 0) AS windowless_call
            FROM sized GROUP BY run_id
        ), by_kind AS (
            SELECT run_id, kind, count(*) AS count, sum(tokens) AS tokens, min(place) AS rank,
                   arg_min(call, place) AS call, arg_min(subject, place) AS subject, arg_min(detail, place) AS detail
            FROM stored_findings GROUP BY run_id, kind
        ), found AS (
            SELECT run_id, arg_max(kind, tokens) AS main_waste,
                   list(struct_pack(kind, count, call, subject, detail) ORDER BY rank)
                       FILTER (list_contains($kinds::VARCHAR[], kind)) AS forbidden
            FROM by_kind GROUP BY run_id
        )
        SELECT run_id, name, origin, input_tokens, peak_tokens, wasted_tokens,
               peaks.* EXCLUDE (run_id), found.* EXCLUDE (run_id)
        FROM stored_runs LEFT JOIN peaks USING (run_id) LEFT JOIN found USING (run_id)
        ORDER BY name, run_id
        """,
        {"kinds": list(kinds), "window": window},
    )
