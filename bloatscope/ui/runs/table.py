"""The table of runs. Streamlit's own grid is a canvas, whose rows can be neither links nor read aloud."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from bloatscope.analysis.findings import KINDS
from bloatscope.store.gate import Row
from bloatscope.text.wording import format_money, format_percent, shorten
from bloatscope.ui import links, url_state
from bloatscope.ui.components import mount_component
from bloatscope.ui.runs.ticks import Ticks

_BADGES = 2
_ASCENDING_FIRST = ("name", "outcome", "model")


def show_runs_table(rows: Sequence[Row], order: str, *, descending: bool, kind: str | None, ticks: Ticks) -> None:
    """Draw the table. With `kind`, a run opens at its finding of that kind."""

    def query(run_id: str) -> links.Query:
        return links.build_inspector_query(run_id) | ({"finding": kind} if kind else {})

    def sort() -> None:
        column = st.session_state["runs-table"]["sort"]
        ascending = descending if column == order else column in _ASCENDING_FIRST
        url_state.go(sort=column, order="ascending" if ascending else None, page=None)

    def tick() -> None:
        on_page = {row["run_id"] for row in rows}
        ticks.run_ids = ticks.run_ids - on_page | on_page.intersection(st.session_state["runs-table"]["tick"]["ids"])

    shown = [_format_cells(row) | {"url": links.write_url("inspector", query(row["run_id"]))} for row in rows]
    data = {"rows": shown, "order": order, "descending": descending, "version": ticks.version}
    data["ticked"] = [row["run_id"] for row in rows if row["run_id"] in ticks.run_ids]
    mount_component(__file__)(key="runs-table", data=data, on_sort_change=sort, on_tick_change=tick)


def _format_cells(row: Row) -> Row:
    found = zip(row["finding_kinds"], row["harms"] or (), strict=False)
    kinds = [(KINDS[kind].title, harm) for kind, harm in found if kind in KINDS]
    return {
        "id": row["run_id"],
        "name": shorten(row["title"] or row["name"], 90),
        "origin": f"{row['name']}\n{row['origin']}",
        "outcome": row["outcome"],
        "model": row["model"] and shorten(row["model"], 60),
        "started": row["started_at"] and f"{row['started_at']:%Y-%m-%d %H:%M}",
        "calls": f"{row['calls']:,}",
        "peak": f"{'~' * row['estimated']}{row['peak_tokens']:,}",
        "growth": row["growth"],
        "waste": format_percent(row["wasted_tokens"] / (row["input_tokens"] or 1)),
        "wasted": f"{row['wasted_tokens']:,} of {row['input_tokens']:,} tokens",
        "cost": None if row["cost_usd"] is None else format_money(row["cost_usd"]),
        "badges": kinds[:_BADGES],
        "more": [title for title, _ in kinds[_BADGES:]],
    }
