"""Shows a call's input: all of it, what changed in it, and the request as it was sent."""

from __future__ import annotations

import json

import streamlit as st

from bloatscope.text.wording import format_count
from bloatscope.tokens.sources import Source
from bloatscope.ui import url_state
from bloatscope.ui.inspector.block_list import BlockList, show_block_list
from bloatscope.ui.text import escape_markdown
from bloatscope.views.inspector.blocks import CallBlocks
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.inspector.search import find_matches
from bloatscope.views.palette import SOURCE_COLOURS
from ingest.dialects.assemble import rebuild
from ingest.jsonio import make_printable
from ingest.model import Call, Fidelity

_RAW_CHARACTERS = 60_000


def show_input(blocks: CallBlocks) -> None:
    guide, number = blocks.guide, blocks.number
    count = guide.ledger.count(number)
    sources = _choose_sources(count.by_source)
    positions = blocks.list_positions(sources)
    if not positions and not sources:
        st.info(f"The log records none of this call's input. {escape_markdown(guide.run.call(number).gap or '')}")
        return
    if sources:
        st.caption(f"{format_count(len(positions), 'block')} shown. Clear the filter to see all.")
    unused, schemas = blocks.unused_schemas()
    listing = BlockList(
        name="Input",
        start=blocks.find_start(positions, find_matches(guide, blocks.phrase) if blocks.phrase else ()),
        new=blocks.find_new(positions),
        strip=blocks.strip(),
        unrecorded=count.by_source[Source.UNRECORDED],
        gap=_describe_gap(guide.run.call(number)),
        tokens=count.input,
        cacheable=guide.cacheable.get(number, 0),
        schemas=f"{len(unused)} of {schemas} unused" if unused else "",
    )
    show_block_list(listing, blocks, positions)


def show_changes(blocks: CallBlocks) -> None:
    ledger = blocks.guide.ledger
    step = ledger.lifetimes.step(blocks.number)
    if step.previous is None:
        st.info("This is the first call of its thread, so all of its input is new.")
        return
    said = [
        f"{format_count(len(positions), 'block')} {verb} ({ledger.size_in(call, positions):,} tokens)"
        for positions, call, verb in ((step.entered, blocks.number, "came in"), (step.left, step.previous, "went"))
        if positions
    ]
    st.markdown(f"Since call {step.previous}, {' and '.join(said) or 'nothing has changed'}.")
    if positions := blocks.list_changes():
        start = blocks.focus if blocks.focus in positions else None
        show_block_list(BlockList(name="Changes", start=start), blocks, positions)


def show_raw_request(guide: Guide, number: int) -> None:
    call = guide.run.call(number)
    text = json.dumps(rebuild(guide.run, call), indent=2, ensure_ascii=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        origin = "As it was sent" if call.fidelity is Fidelity.EXACT else "Rebuilt from what the log holds"
        cut = f" The first {_RAW_CHARACTERS:,} characters are shown." if len(text) > _RAW_CHARACTERS else ""
        st.caption(f"{origin}, in the {call.dialect} shape.{cut}")
        st.download_button(
            "Download JSON",
            lambda: text.encode(errors="backslashreplace"),
            f"request-{number}.json",
            "application/json",
            icon=":material/download:",
            size="small",
        )
    st.code(make_printable(text[:_RAW_CHARACTERS]), "json", wrap_lines=True, height=600)


def show_reply(blocks: CallBlocks) -> None:
    st.subheader("Reply", anchor=False)
    if positions := blocks.list_reply():
        start = blocks.focus if blocks.focus in positions else None
        show_block_list(BlockList(name="Reply", start=start, compact=True), blocks, positions)
    else:
        st.caption("The log records no reply to this call.")


def _choose_sources(tokens: dict[Source, int]) -> list[Source]:
    """Show the filter by source, which is also the legend."""
    chosen = [source for source in Source if source in st.query_params.get_all("source")]
    return st.pills(
        "Tokens by source",
        [source for source in Source if tokens[source] or source in chosen],
        selection_mode="multi",
        format_func=lambda source: (
            f':color[■]{{foreground="{SOURCE_COLOURS[source]}"}} {source.label} **{tokens[source]:,}**'
        ),
        label_visibility="collapsed",
        size="small",
        wrap=True,
        **url_state.bind_widget("source", chosen, resets=("at",)),
    )


def _describe_gap(call: Call) -> str | None:
    if call.gap:
        return call.gap
    if not call.tools_known:
        return "The log does not record the tool schemas. Add them on the Load page, or with --tools."
    if call.fidelity in (Fidelity.PARTIAL, Fidelity.USAGE_ONLY):
        return "The log does not hold all of this call's input."
    return None
