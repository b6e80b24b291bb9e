"""Shows what the listed runs add up to, and what to cut first."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import streamlit as st

from bloatscope.analysis.findings import KINDS, unused_tool
from bloatscope.analysis.findings.model import Harm
from bloatscope.store.gate import Row
from bloatscope.text.wording import compact, counted, money, percent
from bloatscope.tokens.sources import Source
from bloatscope.ui import links, url_state
from bloatscope.ui.badges import format_harm, format_waste
from bloatscope.ui.text import plain
from bloatscope.views.palette import SOURCE_COLOURS

_COSTLIEST = 3


def show_totals(summed: Row) -> None:
    tokens, about = summed["tokens"], "an estimated " if summed["estimated"] else ""
    sentence = f"{counted(summed['runs'], 'run')} made {counted(summed['calls'], 'call')}"
    sentence += f" and sent {about}{tokens:,} input tokens"
    sentence += "." if summed["cost"] is None else f", at a cost of {money(summed['cost'])}."
    waste = f"About {percent(summed['wasted_tokens'] / (tokens or 1))} had stopped helping"
    token_cost = (summed["wasted_cost"] or 0) - summed["cache_cost"]
    waste += f" ({money(token_cost)})." if token_cost > 0 else "."
    waste *= bool(summed["wasted_tokens"])
    waste += f" Cache misses cost {money(summed['cache_cost'])}." if summed["cache_cost"] else ""
    with st.container(gap="xsmall"):
        st.markdown(f"{plain(sentence)} **{plain(waste.strip())}**" if waste else plain(sentence))
        _show_sources({source: summed[source.value] for source in Source})
        if summed["unpriced"]:
            runs = counted(summed["unpriced"], "run")
            label = f":small[Costs leave out {runs} whose model is not named or has no known price. Set prices]"
            st.page_link(links.page("settings"), label=label, icon=":material/info:")


def show_top_findings(kinds: Sequence[Row]) -> None:
    known = [row for row in kinds if row["kind"] in KINDS and not row["needed"]]
    costliest = [row for row in known if row["tokens"] or row["cost"]][:_COSTLIEST]
    incidents = sorted((row for row in known if row["incidents"]), key=lambda row: -row["incidents"])
    needed = {row["kind"]: row for row in kinds if row["needed"]}
    if not (costliest or incidents):
        return
    grid = st.grid(len(costliest) + bool(incidents), min_column_width=250, border=True)
    for place, row in enumerate(costliest):
        with grid.container(gap="xxsmall"):
            info = KINDS[row["kind"]]
            order = "Then" if place else "Cut first" if row["tokens"] else "Fix first"
            st.markdown(f":primary-badge[{order}] **{info.title}**")
            scope = " on tools that no run of their agent calls" * (row["kind"] == unused_tool.KIND)
            st.markdown(f":small[{format_waste(row['tokens'], row['cost'])}{scope}. :gray[{plain(info.advice)}]]")
            _filter_by(row, f"Show {counted(row['runs'], 'run')}", "costly")
    if incidents:
        with grid.container(gap="xxsmall"):
            st.markdown(f"{format_harm(Harm.INCIDENT)} **Where something went wrong**")
            with st.container(gap=None):
                for row in incidents:
                    _filter_by(row, f"{KINDS[row['kind']].title}: {counted(row['incidents'], 'run')}", "incident")
    for row in needed.values():
        amount = money(row["cost"]) if row["cost"] else f"{compact(row['tokens'])} tokens"
        st.caption(plain(f"{amount} of the waste is on schemas that other runs of the agent need, so do not cut them."))


def _filter_by(row: Row, label: str, section: str) -> None:
    changes = {"finding": row["kind"], "page": None, "sort": "waste" if row["tokens"] else None, "order": None}
    key = f"{section}-{row['kind']}"
    st.button(f":primary[{label}]", key, on_click=url_state.go, kwargs=changes, type="tertiary", size="small")


def _show_sources(tokens: dict[Source, int]) -> None:
    """Draw one bar of where the tokens went. It holds only our own names and numbers, so it is safe as HTML."""
    whole = sum(tokens.values()) or 1
    used = [(source.label, SOURCE_COLOURS[source], amount) for source, amount in tokens.items() if amount]
    bar = "".join(f'<span style="flex: {amount}; background: {colour}"></span>' for _, colour, amount in used)
    legend = "".join(
        f'<span><span style="color: {colour}">■</span> {label} <b>{escape(percent(amount / whole))}</b>'
        f" ({compact(amount)})</span>"
        for label, colour, amount in used
    )
    st.html(
        f'<div style="display: flex; gap: 1px; height: 14px; border-radius: 4px; overflow: hidden">{bar}</div>'
        f'<div style="display: flex; flex-wrap: wrap; gap: 0 1.2rem; padding-top: 4px">{legend}</div>'
    )
