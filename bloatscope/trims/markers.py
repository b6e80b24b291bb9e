"""Reads and places the markers that ask a provider to cache the input up to a block."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from bloatscope.trims.parts import Part
from ingest.dialects import anthropic, openai_chat
from ingest.jsonio import Json, JsonObject
from ingest.model import Block, Call, Kind, Seam, revise

_CACHING_CLAUDE = re.compile(r"claude-(?!v2|2|instant|3-(?:sonnet|haiku|opus)|3-5-sonnet)")
_KEYS = ("cache_control", "prompt_cache_breakpoint")
# Where a tool result keeps its list of parts, and what a text part is called there.
_RESULT_FIELDS = {"content": "text", "output": "input_text"}


def caches_on_request(call: Call) -> bool:
    """Tell whether the call goes to a Claude model that has a cache. A bare list of messages names no model."""
    return bool(_CACHING_CLAUDE.search(call.model)) if call.model else call.dialect == anthropic.NAME


def is_cache_point(block: Block) -> bool:
    """Tell whether the block is Bedrock's marker, which is a part of its own."""
    return block.kind is Kind.OTHER and not block.text and not block.name


def read_marker(block: Block) -> JsonObject:
    """Return the key and value that mark a block, or nothing. A result may hold its marker in one of its parts."""
    sent = block.native.part if block.native else None
    if not isinstance(sent, dict):
        return {}
    holders = [sent]
    if block.kind is Kind.TOOL_RESULT:
        holders += [item for field in _RESULT_FIELDS if isinstance(sent.get(field), list) for item in sent[field]]
    return {key: holder[key] for holder in holders if isinstance(holder, dict) for key in _KEYS if holder.get(key)}


def mark_part(parts: list[Part], index: int, marker: JsonObject) -> bool:
    """Mark a part in place, and tell whether it could be. Parts that were cut from one string are marked as one."""
    start, end = index, index + 1
    while start and parts[start].block.seam is Seam.TEXT:
        start -= 1
    while end < len(parts) and parts[end].block.seam is Seam.TEXT:
        end += 1
    marked = [done for part in parts[start:end] if (done := _add_marker(part, marker))]
    if len(marked) == end - start:
        parts[start:end] = marked
    return len(marked) == end - start


def _add_marker(part: Part, marker: JsonObject) -> Part | None:
    block, native = part.block, part.block.native
    if native is None or block.kind in (Kind.REASONING, Kind.OUTPUT_SCHEMA, Kind.OTHER):
        return None
    sent: Json = native.part
    is_anthropic = native.dialect == anthropic.NAME
    if isinstance(sent, str):
        if not sent.strip() or not native.slot.endswith(("].content", "system")) or "cache_control" not in marker:
            return None
        native = replace(native, slot=f"{native.slot}[]", part={"type": "text", "text": sent} | marker)
    elif not isinstance(sent, dict):
        return None
    elif block.kind is Kind.TOOL_RESULT and not is_anthropic:
        field = "content" if native.dialect == openai_chat.NAME else "output"
        if not isinstance(sent.get(field), str):
            return None
        text = {"type": _RESULT_FIELDS[field], "text": sent[field]}
        native = replace(native, part=sent | {field: [text | marker]})
    elif native.slot.endswith(("content[]", "system[]", "tools[]")) and not sent.get("defer_loading"):
        native = replace(native, part=sent | marker)
    else:
        return None
    return replace(part, block=revise(block, native=native))


def keep_markers(before: Sequence[Part], after: Sequence[Part]) -> list[Part]:
    """Move the marker of a part that went, or lost it in a rewrite, to the nearest part before it that takes one."""
    parts = list(after)
    places: dict[int | None, int] = {
        part.position: index for index, part in enumerate(parts) if part.position is not None
    }
    reached = -1
    for part in before:
        reached = max(reached, places.get(part.position, -1))
        if (reached >= 0 and parts[reached] is part) or not (marker := read_marker(part.block)):
            continue
        for index in range(reached, -1, -1):
            if read_marker(parts[index].block) or mark_part(parts, index, marker):
                break
    return parts
