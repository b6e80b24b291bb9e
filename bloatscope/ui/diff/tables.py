"""The two runs' tools, and their context by source."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import streamlit as st

from bloatscope.views.diff.comparison import ComparedRun, RunDiff
from bloatscope.views.palette import SOURCE_COLOURS
from ingest.jsonio import make_printable

_STYLE = """<style>
.df-table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
.df-table :is(th, td) { padding: 0.35rem 0 0.35rem 2.5rem; text-align: right; border-bottom: 1px solid #8884; }
.df-table th:first-child { padding-left: 0; text-align: left; overflow-wrap: anywhere; }
.df-table tbody th { font-weight: 400; }
.df-bar { display: flex; gap: 1px; height: 16px; margin: 0.2rem 0 0.7rem; border-radius: 4px; overflow: hidden; }
</style>"""


def show_tools(diff: RunDiff) -> None:
    only = dict.fromkeys(diff.tools_only_in_a, "Only A") | dict.fromkeys(diff.tools_only_in_b, "Only B")
    rows = [
        [escape(tool), _count_calls(diff.a, tool), _count_calls(diff.b, tool), only.get(tool, "Both")]
        for tool in {**only, **diff.a.tool_calls}
    ]
    if rows:
        _show_table(["Tool", "Calls in A", "Calls in B", "Called by"], rows)
    else:
        st.info("Neither run calls a tool.")


def show_context(diff: RunDiff) -> None:
    a, b = diff.a, diff.b
    bars = ""
    for letter, run in diff.sides.items():
        parts = (
            f'<i style="flex: {run.tokens_by_source[s]}; background: {SOURCE_COLOURS[s]}"></i>' for s in diff.sources
        )
        width = run.input_tokens / max(a.input_tokens, b.input_tokens, 1)
        bars += f"<b>{letter}</b>: {'an estimated ' * run.estimated}{run.input_tokens:,} input tokens, and"
        bars += f" {run.peak_tokens:,} in its largest call"
        bars += f'<div class="df-bar" style="width: {width:.1%}">{"".join(parts)}</div>'
    st.html(bars)
    totals = {
        f'<span style="color: {SOURCE_COLOURS[s]}">■</span> {s.label}': (a.tokens_by_source[s], b.tokens_by_source[s])
        for s in diff.sources
    }
    rows = [
        [label, f"{x:,}", f"{y:,}", f"{y - x:+,}", f"{x / (a.calls or 1):,.0f}", f"{y / (b.calls or 1):,.0f}"]
        for label, (x, y) in (totals | {"<b>All</b>": (a.input_tokens, b.input_tokens)}).items()
    ]
    _show_table(["Input tokens", "A, all calls", "B, all calls", "B less A", "A, per call", "B, per call"], rows)


def _count_calls(run: ComparedRun, tool: str) -> str:
    failed = run.tool_errors.get(tool)
    return f"{run.tool_calls.get(tool, 0):,}" + (f" ({failed:,} failed)" if failed else "")


def _show_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Draw cells that are already safe as HTML."""
    head = "".join(f'<th scope="col">{heading}</th>' for heading in headings)
    body = "".join(f'<tr><th scope="row">{name}</th><td>{"</td><td>".join(cells)}</td></tr>' for name, *cells in rows)
    st.html(
        make_printable(f'{_STYLE}<table class="df-table"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>')
    )
