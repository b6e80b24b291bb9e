"""Tool schemas that stand outside a request, in whichever provider's shape they were saved."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ingest.dialects import anthropic, base, openai_chat, openai_responses
from ingest.dialects.base import Blocks
from ingest.errors import Refusal
from ingest.jsonio import Json, as_text, dumps, parse_embedded
from ingest.model import Block, Kind, Role

_WRAPPERS = ("tools", "functions", "functionDeclarations", "function_declarations", "function", "toolSpec")
_AFFIXES = re.compile(r"^(bash|text_editor)_(?=code)|_(call|tool_use|toolset|use|preview|\d+)(?=_|$)")
_PARAMETERS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


@base.cache_by_json
def read_any_tools(value: Json) -> Blocks:
    """Read one tool, a list of them, JSON text of either, or an object that holds them."""
    if isinstance(value, str):
        value = parse_embedded(value) or value
    if isinstance(value, list):
        return base.read_each(read_any_tools, value)
    if not isinstance(value, dict):
        raise Refusal(f"{dumps(value)[:40]} is not a tool schema")
    if value.get("defer_loading") and not value.get("tools"):
        # Only its own JSON says that a tool is deferred.
        if "input_schema" in value:
            return anthropic.read_tools([value])
        return openai_chat.read_tools([value]) if "function" in value else openai_responses.read_tools([value])
    for key in _WRAPPERS:
        if isinstance(value.get(key), dict | list):
            return read_any_tools(value[key])
    if "name" not in value:
        return base.make_plain(Role.SYSTEM, [base.make_built_in_tool(value)])
    parameters = next((value[key] for key in _PARAMETERS if value.get(key) is not None), None)
    if isinstance(parameters, str):
        parameters = parse_embedded(parameters)
    if isinstance(parameters, dict) and parameters.keys() == {"json"}:
        parameters = parameters["json"]
    return base.make_plain(Role.SYSTEM, [base.make_schema(value["name"], value.get("description"), parameters)])


def is_deferred(block: Block) -> bool:
    """Tell whether the provider holds a schema back from the model until a tool search asks for it."""
    part = block.native.part if block.native and block.kind is Kind.TOOL_SCHEMA else None
    return isinstance(part, dict) and bool(part.get("defer_loading"))


def find_called_tools(blocks: Iterable[Block]) -> set[str]:
    """Return the names of the schemas that were used, counting the tools that the provider ran itself."""
    called: set[str] = set()
    built_in: dict[str, str] = {}
    for block in blocks:
        if block.kind in (Kind.TOOL_CALL, Kind.TOOL_RESULT):
            called.add(block.name or "")
        elif block.kind is Kind.TOOL_SCHEMA and block.name and '"parameters"' not in block.text:
            built_in[block.name] = _stem(block.name)
        elif block.kind is Kind.OTHER and isinstance(part := parse_embedded(block.text), dict):
            part_type = base.read_type(part)
            if part_type.endswith(("_call", "tool_use")) or part.keys() & {"executableCode", "executable_code"}:
                called.add(
                    as_text(part.get("name")) if part_type == "server_tool_use" else part_type or "code_execution"
                )
    stems = set(map(_stem, called))
    return (called | {name for name, stem in built_in.items() if stem in stems}) - {""}


def _stem(name: str) -> str:
    """Reduce `web_search_preview` and `web_search_call`, or `mcp_toolset` and `mcp_tool_use`, to one word."""
    return _AFFIXES.sub("", name).replace("_", "").lower()
