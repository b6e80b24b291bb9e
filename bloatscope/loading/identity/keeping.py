"""Carries what a stored run was loaded with over to a piece that arrives without it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce
from operator import or_

from msgspec.structs import replace

from bloatscope.loading.identity.pieces import Piece
from ingest.model import MAIN_THREAD, Kind
from ingest.options import Options, lacks_tools, mark_supplied
from ingest.redaction import MASK, mask

_CONTEXT = 24
_LONGEST_SECRET = 4000


def spread_masks(piece: Piece, relatives: Sequence[Piece]) -> None:
    """Masks a piece as its relatives are masked, since they hold the same text."""
    masked = [other for other in relatives if other.options.masks]
    if masks := reduce(or_, (other.options for other in masked), Options()).masks:
        if masks | piece.options != piece.options:
            piece.run, piece.options = masks.apply(piece.run), piece.options | masks
        if secrets := _recover_secrets(piece, masked):
            recovered = Options(redact_patterns=tuple(map(re.escape, secrets)))
            piece.run, piece.options = recovered.apply(piece.run), piece.options | recovered.seal()


def infer_options(stored: Piece, new: Piece) -> None:
    """Takes the tools and the model that a stored run has, and a new reading of its log lacks, for options."""
    old, fresh = ([call for call in piece.run.calls if call.thread == MAIN_THREAD] for piece in (stored, new))
    if stored.run.format != new.run.format or not (old and fresh) or old[0].id != fresh[0].id:
        return
    supplied = []
    if old[0].model and not old[0].supplied and (not fresh[0].model or "model" in fresh[0].supplied):
        supplied, stored.options = ["model"], stored.options | Options(model=old[0].model)
    tools = tuple(block for block in stored.run.input(old[0]) if block.kind is Kind.TOOL_SCHEMA)
    if tools and "tools" not in old[0].supplied and (lacks_tools(fresh[0]) or "tools" in fresh[0].supplied):
        supplied, stored.options = [*supplied, "tools"], stored.options | Options(tools)
    if supplied:
        calls = (reduce(mark_supplied, supplied, c) if c.thread == MAIN_THREAD else c for c in stored.run.calls)
        stored.run = replace(stored.run, calls=tuple(calls))


def _recover_secrets(piece: Piece, masked: Sequence[Piece]) -> set[str]:
    """Finds what stands in clear where a relative has a mask. Stores of format 1 did not keep their patterns."""
    own = {block.key: block.text for block in piece.run.blocks}
    theirs = {block.key: block.text for other in masked for block in other.run.blocks}
    clear = "\0".join(["", *(text for key, text in own.items() if key not in theirs), ""])
    places = set()
    for text in (text for key, text in theirs.items() if key not in own):
        between = MASK.split(f"\0{text}\0")
        for before, shown, after in zip(between, MASK.findall(text), between[1:], strict=False):
            places.add((before[-_CONTEXT:], shown, after[:_CONTEXT]))
    return {
        secret
        for before, shown, after in places
        if before and after
        for secret in re.findall(f"{re.escape(before)}(?=([^\0]{{1,{_LONGEST_SECRET}}}?){re.escape(after)})", clear)
        if mask(secret) == shown
    }
