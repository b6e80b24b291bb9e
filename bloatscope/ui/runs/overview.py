"""Shows what the listed runs add up to, and where something went wrong."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import streamlit as st

from bloatscope.analysis.findings import KINDS
from bloatscope.analysis.findings.model import Harm
from bloatscope.store.gate import Row
from bloatscope.text.wording import format_compact, format_count, format_money, format_percent
from bloatscope.tokens.sources import Source
from bloatscope.ui import links, url_state
from bloatscope.ui.badges import format_harm
from bloatscope.ui.text import escape_markdown
from bloatscope.views.palette import SOURCE_COLOURS


def show_totals(summed: Row) -> None:
    tokens, about = summed["tokens"], "an estimated " if summed["estimated"] else ""
    sentence = f"{format_count(summed['runs'], 'run')} made {format_count(summed['calls'], 'call')}"
    sentence += f" and sent {about}{tokens:,} input tokens"
    sentence += "." if summed["cost"] is None else f", at a cost of {format_money(summed['cost'])}."
    waste = f"In hindsight, about {format_percent(summed['wasted_tokens'] / (tokens or 1))} had stopped helping"
    token_cost = (summed["wasted_cost"] or 0) - summed["cache_cost"]
    waste += f" ({format_money(token_cost)})" if token_cost > 0 else ""
    waste += ", which is not what a change could save."
    waste *= bool(summed["wasted_tokens"])
    waste += f" Cache misses cost {format_money(summed['cache_cost'])}." if summed["cache_cost"] else ""
    with st.container(gap="xsmall"):
        st.markdown(
            f"{escape_markdown(sentence)} :gray[{escape_markdown(waste.strip())}]"
            if waste
            else escape_markdown(sentence)
        )
        _show_sources({source: summed[source.value] for source in Source})
        if summed["unpriced"]:
            runs = format_count(summed["unpriced"], "run")
            label = f":small[Costs leave out {runs} whose model is not named or has no known price. Set prices]"
            st.page_link(links.locate_page("settings"), label=label, icon=":material/info:")


def show_incidents(kinds: Sequence[Row]) -> None:
    incidents = [row for row in kinds if row["kind"] in KINDS and row["incidents"]]
    if not incidents:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{format_harm(Harm.INCIDENT)} **Where something went wrong**", width="content")
        for row in sorted(incidents, key=lambda row: -row["incidents"]):
            label = f":primary[{KINDS[row['kind']].title}: {format_count(row['incidents'], 'run')}]"
            changes = {"finding": row["kind"], "page": None, "sort": None, "order": None}
            st.button(label, f"incident-{row['kind']}", on_click=url_state.go, kwargs=changes, type="tertiary")


def _show_sources(tokens: dict[Source, int]) -> None:
    """Draw one bar of where the tokens went. It holds only our own names and numbers, so it is safe as HTML."""
    whole = sum(tokens.values()) or 1
    used = [(source.label, SOURCE_COLOURS[source], amount) for source, amount in tokens.items() if amount]
    bar = "".join(f'<span style="flex: {amount}; background: {colour}"></span>' for _, colour, amount in used)
    legend = "".join(
        f'<span><span style="color: {colour}">■</span> {label} <b>{escape(format_percent(amount / whole))}</b>'
        f" ({format_compact(amount)})</span>"
        for label, colour, amount in used
    )
    st.html(
        f'<div style="display: flex; gap: 1px; height: 14px; border-radius: 4px; overflow: hidden">{bar}</div>'
        f'<div style="display: flex; flex-wrap: wrap; gap: 0 1.2rem; padding-top: 4px">{legend}</div>'
    )
