"""Shows a call's input: all of it, what changed in it, and the request as it was sent."""

from __future__ import annotations

import json
from collections.abc import Sequence

import streamlit as st

from bloatscope.text.wording import format_count
from bloatscope.tokens.sources import Source
from bloatscope.ui import url_state
from bloatscope.ui.inspector.block_list import BlockList, get_opened_blocks, show_block_list
from bloatscope.ui.text import escape_markdown
from bloatscope.views.inspector.blocks import CallBlocks, compile_search
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.palette import SOURCE_COLOURS
from ingest.dialects.assemble import rebuild
from ingest.jsonio import make_printable
from ingest.model import Call, Fidelity

_PAGE_BLOCKS = 250
_RAW_CHARACTERS = 60_000


def show_input(guide: Guide, number: int, focus: int | None) -> None:
    blocks, count = CallBlocks(guide, number), guide.ledger.count(number)
    with st.container(horizontal=True, vertical_alignment="center"):
        sources = _choose_sources(count.by_source)
        words = st.text_input(
            "Search this input",
            placeholder="Search",
            type="search",
            label_visibility="collapsed",
            width=170,
            **url_state.bind_widget("q", st.query_params.get("q", ""), resets=("page", "at")),
        )
    positions = blocks.matching(sources, compile_search(words or ""))
    if not positions and not (words or sources):
        st.info(f"The log records none of this call's input. {escape_markdown(guide.run.call(number).gap or '')}")
        return
    if words or sources:
        st.caption(f"{format_count(len(positions), 'block')} shown. Clear the search and the filter to see all.")
    unused, schemas = blocks.unused_schemas()
    listing = BlockList(
        name="Input",
        rows=[],
        place=f"{guide.run.id} {sources} {words}",
        focus=focus,
        strip=blocks.strip(),
        unrecorded=count.by_source[Source.UNRECORDED],
        gap=_describe_gap(guide.run.call(number)),
        cacheable=guide.cacheable(number),
        schemas=f"{len(unused)} of {schemas} unused" if unused else "",
    )
    _show_page(guide, blocks, listing, positions, words or "")


def show_changes(guide: Guide, number: int) -> None:
    step, blocks = guide.ledger.lifetimes.step(number), CallBlocks(guide, number)
    if step.previous is None:
        st.info("This is the first call of its thread, so all of its input is new.")
        return
    said = [
        f"{format_count(len(positions), 'block')} {verb} ({guide.ledger.size_in(call, positions):,} tokens)"
        for positions, call, verb in ((step.entered, number, "came in"), (step.left, step.previous, "went"))
        if positions
    ]
    st.markdown(f"Since call {step.previous}, {' and '.join(said) or 'nothing has changed'}.")
    if said:
        listing = BlockList(name="Changes", rows=[], place=f"{guide.run.id} {number}")
        _show_page(guide, blocks, listing, [*step.left, *step.entered])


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


def show_reply(guide: Guide, number: int, focus: int | None) -> None:
    st.subheader("Reply", anchor=False)
    positions = range(*guide.run.call(number).reply)
    if not positions:
        st.caption("The log records no reply to this call.")
        return
    rows = CallBlocks(guide, number).rows(positions, focus=focus, opened=get_opened_blocks(guide.run.id))
    listing = BlockList(name="Reply", rows=rows, place=f"{guide.run.id} {number}", focus=focus, compact=True)
    show_block_list(listing, guide.run.id, "reply")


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
        width="stretch",
        **url_state.bind_widget("source", chosen, resets=("page", "at")),
    )


def _describe_gap(call: Call) -> str | None:
    if call.gap:
        return call.gap
    if not call.tools_known:
        return "The log does not record the tool schemas. Add them on the Load page, or with --tools."
    if call.fidelity in (Fidelity.PARTIAL, Fidelity.USAGE_ONLY):
        return "The log does not hold all of this call's input."
    return None


def _show_page(guide: Guide, blocks: CallBlocks, listing: BlockList, positions: Sequence[int], words: str = "") -> None:
    focused = positions.index(listing.focus) // _PAGE_BLOCKS + 1 if listing.focus in positions else 1
    page = min(url_state.read_number("page") or focused, max(len(positions) - 1, 0) // _PAGE_BLOCKS + 1)
    start, end = (page - 1) * _PAGE_BLOCKS, page * _PAGE_BLOCKS
    listing.rows = blocks.rows(
        positions[start:end], compile_search(words), listing.focus, get_opened_blocks(guide.run.id)
    )
    listing.earlier, listing.later = start, max(0, len(positions) - end)
    listing.place += f" {page}"
    show_block_list(listing, guide.run.id, listing.name.lower(), lambda step: url_state.go(page=page + step, at=None))
