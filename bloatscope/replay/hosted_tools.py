"""Takes out of a request every tool that the provider would run itself, wherever it stands."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from bloatscope.trims.parts import Part
from ingest.dialects import gemini
from ingest.dialects.base import read_function
from ingest.jsonio import Json, dumps, parse_embedded
from ingest.model import Block, Kind, make_block, revise

# Any other type counts as hosted, so that a new one is safe. A tool search only reads the request's own tools.
_HARMLESS_TYPES = re.compile(
    r"custom|function|namespace|local_shell|apply_patch|computer(_use_preview)?|tool_search(_tool_\w+)?"
    r"|(bash|text_editor|computer|memory|wait|computer_toolset|browser_toolset)_\d{8}"
)
_HARMLESS_KEYS = {"name", "function", "toolSpec", "cachePoint", "computerUse", "computer_use"}
# An approval makes the provider run a call. A reference to a stored item may stand for such an approval, or for tools.
_HOSTED_ITEMS = re.compile(r"mcp_(approval_\w+|list_tools|tool_listing)|container_upload|item_reference")
# Claude accepts these only with their MCP server connected.
_MCP_HISTORY = ("mcp_tool_use", "mcp_tool_result")


def drop_hosted_tools(parts: Sequence[Part]) -> tuple[list[Part], list[str]]:
    """Return the parts that are left, and the names of what went."""
    dropped: list[str] = []
    left = [(part, _clean_block(part.block, dropped)) for part in parts]
    return [part if item is part.block else replace(part, block=item) for part, item in left if item], dropped


def _clean_block(item: Block, dropped: list[str]) -> Block | None:
    native = item.native
    if item.kind not in (Kind.TOOL_SCHEMA, Kind.OTHER):
        return item
    sent = native.part if native else parse_embedded(item.text)
    if item.kind is Kind.TOOL_SCHEMA and (native or not read_function(item)) and _is_hosted(sent):
        dropped.append(_name_tool(sent))
        return None
    if not (native and isinstance(sent, dict)):
        return item
    if sent.get("type") in _MCP_HISTORY:
        return make_block(Kind.TEXT, item.role, f"[Earlier use of an MCP tool] {item.text}", seam=item.seam)
    if (clean := _clean_value(sent, dropped)) is None:
        return None
    frame = native.frame
    if frame and native.dialect == gemini.NAME and item.kind is Kind.TOOL_SCHEMA:
        # Gemini lets a search or code execution share one entry with the functions.
        dropped += [key for key in frame if key not in _HARMLESS_KEYS]
        frame = {key: value for key, value in frame.items() if key in _HARMLESS_KEYS}
    if (clean, frame) == (sent, native.frame):
        return item
    text = dumps(clean) if item.kind is Kind.OTHER else item.text
    return revise(item, text=text, native=replace(native, part=clean, frame=frame))


def _clean_value(value: Json, dropped: list[str]) -> Json:
    """Clean an item that may offer tools. Return None if it must go."""
    if not isinstance(value, dict):
        return value
    kind, added = str(value.get("type", "item_reference" if value.keys() == {"id"} else "")), value.get("tool")
    if kind in ("tool_addition", "tool_removal") and isinstance(added, dict):
        if str(added.get("type")).startswith("mcp") or ("definition" in added and _is_hosted(added["definition"])):
            dropped.append(_name_tool(added.get("definition", added)))
            return None
    elif _HOSTED_ITEMS.fullmatch(kind):
        dropped.append(_name_tool(value))
        return None
    # Without this setting the model calls the tool itself. With it, the provider's code execution does.
    clean = {key: item for key, item in value.items() if key != "allowed_callers" or item == ["direct"]}
    for key in ("tools", "tool_changes"):
        if isinstance(members := clean.get(key), list):
            hosted = [member for member in members if key == "tools" and _is_hosted(member)]
            dropped += map(_name_tool, hosted)
            clean[key] = list(filter(None, (_clean_value(m, dropped) for m in members if m not in hosted)))
    return None if kind in ("additional_tools", "namespace") and clean.get("tools") == [] else clean


def _is_hosted(tool: Json) -> bool:
    match tool:
        case {"type": "shell", **rest}:
            environment = rest.get("environment") or {"type": "local"}
            return not isinstance(environment, dict) or environment.get("type") != "local"
        case {"type": str(kind), **rest}:
            return not _HARMLESS_TYPES.fullmatch(kind) and rest.get("execution") != "client"
        case dict():
            return not tool.keys() & _HARMLESS_KEYS or bool(tool.keys() - _HARMLESS_KEYS and "computerUse" in tool)
    return True


def _name_tool(tool: Json) -> str:
    if not isinstance(tool, dict):
        return "an unreadable tool"
    if server := tool.get("server_label") or tool.get("mcp_server_name") or tool.get("server_name"):
        return f"the MCP server {server}"
    return str(tool.get("name") or tool.get("type") or ", ".join(tool))
