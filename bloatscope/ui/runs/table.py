"""The table of runs. Streamlit's own grid is a canvas, whose rows can be neither links nor read aloud."""

from __future__ import annotations

import re

import streamlit as st

from bloatscope.analysis.findings import KINDS
from bloatscope.store.browsing import RunFilter, RunList
from bloatscope.store.gate import Row
from bloatscope.store.run_index import ORDERS
from bloatscope.store.search import Search
from bloatscope.text.phrases import quote_match
from bloatscope.text.wording import format_money, format_percent, shorten
from bloatscope.ui import links, url_state
from bloatscope.ui.components import mount_component
from bloatscope.ui.pager import paginate
from bloatscope.ui.runs.ticks import Ticks
from ingest.model import Kind, Role

_PAGE_RUNS = 50
_BADGES = 2
_ASCENDING_FIRST = ("name", "outcome", "model", "service")
_PLACES = {
    Kind.TOOL_CALL: "Tool call",
    Kind.TOOL_RESULT: "Result",
    Kind.TOOL_SCHEMA: "Tool schema",
    Kind.DOCUMENT: "Document",
    Kind.REASONING: "Reasoning",
}


def show_runs_table(found: RunList, selection: RunFilter, search: Search | None, ticks: Ticks) -> None:
    """Draw a page of the list. Until a column is sorted by, a search puts its best hits first."""
    order = url_state.read_choice("sort", ["" if search else "findings", *ORDERS])
    descending = not order or st.query_params.get("order") != "ascending"
    pattern = search.pattern if search else None

    def sort() -> None:
        column = st.session_state["runs-table"]["sort"]
        ascending = descending if column == order else column in _ASCENDING_FIRST
        url_state.go(sort=column, order="ascending" if ascending else None, page=None)

    def tick() -> None:
        on_page = {row["run_id"] for row in rows}
        ticks.run_ids = ticks.run_ids - on_page | on_page.intersection(st.session_state["runs-table"]["tick"]["ids"])

    with paginate(len(found), _PAGE_RUNS) as page:
        rows = found.read_page(order or None, page, descending=descending)
        shown = [_format_cells(row) | _format_link(row, selection, pattern) for row in rows]
        data = {"rows": shown, "order": order, "descending": descending, "version": ticks.version}
        data["ticked"] = [row["run_id"] for row in rows if row["run_id"] in ticks.run_ids]
        mount_component(__file__)(key="runs-table", data=data, on_sort_change=sort, on_tick_change=tick)


def _format_link(row: Row, selection: RunFilter, pattern: re.Pattern[str] | None) -> Row:
    """Open a run at the words that were searched for, or else at the finding that is filtered by."""
    hit, query = row["hit"], links.build_inspector_query(row["run_id"])
    if not (hit and pattern):
        return {"url": links.write_url("inspector", query | ({"finding": selection.kind} if selection.kind else {}))}
    query = links.build_inspector_query(row["run_id"], position=hit["position"]) | {"q": selection.phrase}
    place = _PLACES.get(hit["kind"]) or ("Instructions" if hit["role"] == Role.SYSTEM else hit["role"].capitalize())
    text = f"{hit['name']} {hit['text']}" if hit["kind"] == Kind.TOOL_CALL else hit["text"]
    return {"url": links.write_url("inspector", query), "excerpt": [place, *quote_match(text, pattern)]}


def _format_cells(row: Row) -> Row:
    found = zip(row["finding_kinds"], row["harms"] or (), strict=False)
    kinds = [(KINDS[kind].title, harm) for kind, harm in found if kind in KINDS]
    opening = None if row["title"] else row["opening"]
    return {
        "id": row["run_id"],
        "name": shorten(row["title"] or row["name"], 90),
        "opening": opening,
        "origin": "\n".join(filter(None, (row["title"] or opening, row["name"], row["origin"]))),
        "outcome": row["outcome"],
        "model": row["model"] and shorten(row["model"], 60),
        "service": shorten(" ".join(filter(None, (row["service"], row["version"]))), 60),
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
