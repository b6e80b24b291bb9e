"""Narrows the tools on offer without breaking the provider's own tool search."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from bloatscope.trims.parameters import chosen_tools
from bloatscope.trims.parts import Part
from ingest.jsonio import Json, JsonObject, dumps
from ingest.model import Block, Kind, revised


def list_loaded_tools(parts: Sequence[Part]) -> dict[str, str]:
    """Map the name of each tool that the model reads to its schema. A namespace counts as its members."""
    tools: dict[str, str] = {}
    for block in (part.block for part in parts if part.block.kind is Kind.TOOL_SCHEMA):
        if members := _list_members(block):
            tools |= {str(member.get("name")): dumps(member) for member in members if not _is_deferred(member)}
        elif not _is_deferred(_read_tool(block)) and not _is_search(block):
            tools[block.name or ""] = block.text
    return tools


def keep_tools(parts: Sequence[Part], params: JsonObject, is_wanted: Callable[[str], bool]) -> list[Part]:
    """Drop the tools that are not wanted, unless the request depends on them.

    Deferred tools always stay, since they take no room until they are loaded, and so does the search for them.
    """
    chosen = chosen_tools(params)
    references = " ".join(part.block.text for part in parts if '"tool_reference"' in part.block.text and part.is_turn)
    finders = {part.tool for part in parts if '"tool_reference"' in part.block.text}
    schemas = [part.block for part in parts if part.block.kind is Kind.TOOL_SCHEMA]
    has_deferred = any(_is_deferred(tool) for block in schemas for tool in [_read_tool(block), *_list_members(block)])
    # Without the provider's search, one of the caller's own tools finds the deferred ones.
    caller_searches = has_deferred and not any(map(_is_search, schemas))

    def stays(name: str, tool: Json) -> bool:
        is_needed = name in chosen or name in finders or dumps(name) in references
        return is_wanted(name) or is_needed or _is_deferred(tool) or (caller_searches and "search" in name.lower())

    kept = []
    for part in parts:
        block = part.block
        if block.kind is not Kind.TOOL_SCHEMA or (has_deferred and _is_search(block)):
            kept.append(part)
        elif (members := _list_members(block)) and block.name not in chosen:
            left = [member for member in members if stays(str(member.get("name")), member)]
            kept += [part if left == members else _narrow_namespace(part, left)] if left else []
        elif stays(block.name or "", _read_tool(block)):
            kept.append(part)
    # Providers reject a request whose tools are all deferred.
    all_deferred = all(_is_deferred(_read_tool(p.block)) for p in kept if p.block.kind is Kind.TOOL_SCHEMA)
    return list(parts) if has_deferred and all_deferred else kept


def _read_tool(block: Block) -> JsonObject:
    return block.native.part if block.native and isinstance(block.native.part, dict) else {}


def _is_deferred(tool: JsonObject) -> bool:
    return bool(tool.get("defer_loading"))


def _is_search(block: Block) -> bool:
    return str(_read_tool(block).get("type")).startswith("tool_search")


def _list_members(block: Block) -> list[JsonObject]:
    tool = _read_tool(block)
    return list(tool.get("tools") or ()) if tool.get("type") == "namespace" else []


def _narrow_namespace(part: Part, members: list[JsonObject]) -> Part:
    tool, native = _read_tool(part.block) | {"tools": members}, part.block.native
    block = revised(part.block, text=dumps(tool), native=native and replace(native, part=tool))
    return replace(part, block=block, changed=True)
