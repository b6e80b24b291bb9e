"""Changes what a block says while keeping the rest of its provider's JSON: ids, cache markers, signatures."""

from __future__ import annotations

from msgspec.structs import replace

from ingest.dialects import DIALECTS
from ingest.jsonio import Json, make_printable
from ingest.model import Block, Kind, Native, revise

_WRAPPERS = {"function", "functionCall", "functionResponse", "toolUse", "toolResult"}
_SNAKE_CASE = {"functionCall": "function_call", "functionResponse": "function_response"}


def replace_text(block: Block, text: str) -> Block:
    """Replace all that a block holds, images too, with `text`."""
    kind = block.kind if block.kind not in (Kind.MEDIA, Kind.OTHER) else Kind.TEXT
    new = replace(block, kind=kind, text=make_printable(text), media=(), native=None)
    return revise(new, native=_rewrite_native(block, block.native, new) if block.native else None)


def _rewrite_native(old: Block, native: Native, new: Block) -> Native | None:
    if isinstance(native.part, str) and old.kind is not Kind.OUTPUT_SCHEMA:
        return replace(native, part=new.text)
    if not isinstance(native.part, dict) or native.dialect not in DIALECTS:
        return None
    if native.part.get("text") == old.text:
        return replace(native, part=native.part | {"text": new.text})
    if old.kind not in (Kind.TOOL_CALL, Kind.TOOL_RESULT):
        return None
    # Whatever differs between two fresh writings is where the text goes.
    write = DIALECTS[native.dialect].write
    before, after = write(replace(new, text=new.text + "~")), write(new)
    part = _patch(native.part, before.part, after.part) if before and after else None
    return replace(native, part=part) if part else None


def _patch(part: Json, before: Json, after: Json) -> Json:
    patched = dict(part)
    for key, value in after.items():
        if value == before.get(key):
            continue
        if key not in _WRAPPERS:
            patched[key] = value
        elif isinstance(part.get(spelled := key if key in part else _SNAKE_CASE.get(key)), dict):
            patched[spelled] = _patch(part[spelled], before[key], value)
        else:
            return None
    return patched
