"""Puts blocks back together as a request body: the inverse of a dialect's `read_request`."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

from msgspec.structs import replace

from ingest.dialects import DIALECTS
from ingest.jsonio import Json, JsonObject
from ingest.model import Block, Call, Kind, Native, Role, Run, Seam


def rebuild(run: Run, call: Call) -> JsonObject:
    """Rebuild a request as it was recorded."""
    return assemble(run.input(call), call.dialect, call.params)


def assemble(blocks: Sequence[Block], dialect: str, params: JsonObject) -> JsonObject:
    """Build a request. Blocks keep their own JSON where it is in this dialect, and are written afresh elsewhere."""
    body = deepcopy(params)
    previous: Native | None = None
    for block, native in _place_blocks(blocks, dialect):
        same_place = previous is not None and (previous.slot, previous.frame) == (native.slot, native.frame)
        outer, nested, inner = native.slot.partition("[].")
        if nested:
            messages = _open_parent(body, outer).setdefault(outer.rpartition(".")[2], [])
            if not (previous and messages and _continues(block, native, previous, messages[-1], inner)):
                messages.append(deepcopy(native.frame or {}))
                same_place = False
            target = messages[-1]
        else:
            target, inner = body, native.slot
            _open_parent(body, inner).update(deepcopy(native.frame or {}))
        _put(target, inner, deepcopy(native.part), joined=same_place and block.seam is Seam.TEXT)
        previous = native
    return body


def write_block(block: Block, dialect: str) -> Native | None:
    """Write a block afresh in a dialect; None if the dialect has no form for it."""
    # An agent without tool calls gets its commands' output as a user's message.
    as_text = block.kind is Kind.TOOL_RESULT and block.role is Role.USER
    return DIALECTS[dialect].write(replace(block, kind=Kind.TEXT) if as_text else block)


def _place_blocks(blocks: Sequence[Block], dialect: str) -> list[tuple[Block, Native]]:
    write = partial(write_block, dialect=dialect)
    natives = [block.native if block.native and block.native.dialect == dialect else write(block) for block in blocks]
    # A bare string, such as `system: "..."`, must become a list item once anything else joins it.
    lists = {native.slot.partition("[]")[0] for native in natives if native and "[]" in native.slot}
    natives = [
        write(b) if native and native.slot in lists else native for b, native in zip(blocks, natives, strict=True)
    ]
    return [(block, native) for block, native in zip(blocks, natives, strict=True) if native]


def _continues(block: Block, native: Native, previous: Native, message: JsonObject, field: str) -> bool:
    if previous.frame != native.frame or previous.slot.partition("[].")[0] != native.slot.partition("[].")[0]:
        return False
    held = message.get(field.removesuffix("[]"))
    if not field.endswith("[]"):
        return block.seam is not Seam.MESSAGE and (held is None or isinstance(held, str))
    # Providers want the calls of one turn, and their results, together in one message.
    afresh = native is not block.native
    return (block.seam is not Seam.MESSAGE or afresh) and (held is None or isinstance(held, list))


def _open_parent(target: JsonObject, path: str) -> JsonObject:
    for key in path.split(".")[:-1]:
        if not target.get(key):
            target[key] = {}
        target = target[key]
    return target


def _put(target: JsonObject, path: str, part: Json, *, joined: bool) -> None:
    parent, key = _open_parent(target, path), path.rpartition(".")[2].removesuffix("[]")
    held = parent.get(key)
    if not path.endswith("[]"):
        parent[key] = _join(held, part, "" if joined else "\n\n") if held and _are_texts(held, part) else part
    elif held and joined and _are_texts(held[-1], part):
        held[-1] = _join(held[-1], part, "")
    elif held:
        held.append(part)
    else:
        parent[key] = [part]


def _are_texts(first: Json, second: Json) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return isinstance(first.get("text"), str) and isinstance(second.get("text"), str)
    return isinstance(first, str) and isinstance(second, str)


def _join(first: Json, second: Json, gap: str) -> Json:
    return first + gap + second if isinstance(first, str) else first | {"text": first["text"] + gap + second["text"]}
