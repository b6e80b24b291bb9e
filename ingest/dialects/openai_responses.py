"""OpenAI Responses: a flat list of items, of which messages are one kind."""

from __future__ import annotations

from operator import attrgetter

from ingest.dialects import base
from ingest.dialects.base import Blocks, Content, Reply, Request
from ingest.dialects.media import read_media
from ingest.dialects.usage import read_openai_usage
from ingest.jsonio import Json, JsonObject, as_text, dumps, loads
from ingest.model import Block, EditKind, Kind, Native, ProviderEdit, Role

NAME = "openai-responses"
_REFERENCE = "item reference"


def read_request(body: JsonObject) -> Request:
    blocks = read_tools(body.get("tools"))
    params = base.omit_keys(body, "tools", "instructions", "input")
    output = body["text"].get("format") if isinstance(body.get("text"), dict) else None
    if isinstance(output, dict) and output.get("schema"):
        content = Content(Kind.OUTPUT_SCHEMA, dumps(output["schema"]), output.get("name"))
        blocks += base.make_single(Role.SYSTEM, content, Native(NAME, "text.format", output))
        params["text"] = base.omit_keys(body["text"], "format")
    if instructions := body.get("instructions"):
        content = Content(Kind.TEXT, as_text(instructions))
        blocks += base.make_single(Role.SYSTEM, content, Native(NAME, "instructions", instructions))
    if (items := body.get("input")) and isinstance(items, str):
        blocks += base.make_single(Role.USER, Content(Kind.TEXT, items), Native(NAME, "input", items))
    elif items:
        blocks += base.read_each(read_message, base.require_list(items, "input"))
    continues = base.find_pointer(body)
    stateful = continues or body.get("prompt") or any(map(read_reference, blocks))
    return Request(blocks, params, base.HELD_BY_PROVIDER if stateful else None, continues)


def read_response(body: JsonObject) -> Reply:
    blocks = base.read_each(read_message, base.get_list(body, "output"))
    reason = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    compacted = any(block.kind is Kind.OTHER and block.name == base.COMPACTION for block in blocks)
    edits = (ProviderEdit(EditKind.COMPACTION),) if compacted else ()
    return Reply(blocks, read_openai_usage(body), body.get("model"), body.get("id"), reason, edits)


def read_item_id(block: Block) -> str | None:
    """Return the id of the item that a block was read from."""
    item = block.native and block.native.dialect == NAME and (block.native.frame or block.native.part)
    return as_text(item.get("id")) or None if isinstance(item, dict) else None


def read_reference(block: Block) -> str | None:
    """Return the id of the stored item that a block stands for, if it is an `item_reference`."""
    return block.call_id if block.name == _REFERENCE and block.kind is Kind.OTHER else None


def has_reference(blocks: Blocks) -> bool:
    # This is asked of every call's whole input, so the names are first searched without a Python loop.
    return _REFERENCE in map(attrgetter("name"), blocks) and any(map(read_reference, blocks))


@base.cache_by_json
def read_tools(tools: Json) -> Blocks:
    return base.read_each(_read_tool, base.require_list(tools, "tools"))


def _read_tool(tool: JsonObject) -> Blocks:
    """Read a tool. Each member of a namespace becomes a schema, under the name that its calls have."""
    if tool.get("type") != "namespace" or not tool.get("tools"):
        return base.make_single(Role.SYSTEM, _read_schema(tool), Native(NAME, "tools[]", tool))
    frame, members = base.omit_keys(tool, "tools"), base.require_list(tool["tools"], "tools")
    return base.make_message(
        Role.SYSTEM, [(_read_schema(one), Native(NAME, "tools[].tools[]", one, frame)) for one in members]
    )


def _read_schema(tool: JsonObject) -> Content:
    if tool.get("type", "function") != "function" or "name" not in tool:
        return base.make_built_in_tool(tool)
    return base.make_schema(tool["name"], tool.get("description"), tool.get("parameters"))


@base.cache_by_json
def read_message(item: Json) -> Blocks:
    role = base.read_role(item, default=Role.ASSISTANT)
    whole = Native(NAME, "input[]", item)
    content = item.get("content")
    if base.read_type(item) not in ("", "message") or "role" not in item:
        return base.make_single(role, read_item(item), whole)
    if not content:
        return base.make_single(role, Content(Kind.TEXT), whole)
    frame = base.omit_keys(item, "content")
    if not isinstance(content, list):
        return base.make_single(role, _read_part(content), Native(NAME, "input[].content", content, frame))
    return base.make_message(
        role, [(_read_part(part), Native(NAME, "input[].content[]", part, frame)) for part in content]
    )


def read_item(item: JsonObject) -> Content:
    item_type = base.read_type(item)
    if item_type == "reasoning":
        parts = [*(item.get("summary") or []), *(item.get("content") or [])]
        return Content(Kind.REASONING, "\n".join(as_text(part.get("text")) for part in parts))
    if item_type in ("item_reference", "") and item.get("id"):
        return Content(Kind.OTHER, name=_REFERENCE, call_id=item["id"])
    if item_type == "compaction":
        return Content(Kind.OTHER, name=base.COMPACTION)
    if item_type.endswith("_call_output"):
        output = item.get("output")
        return base.make_result(map(_read_part, output if isinstance(output, list) else [output]), item.get("call_id"))
    if item_type.endswith("_call") and "call_id" in item and item_type != "tool_search_call":
        arguments = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), None)
        name = item.get("name") or item_type.removesuffix("_call")
        return Content(Kind.TOOL_CALL, as_text(arguments), name, item["call_id"])
    return base.read_unknown(item)


def _read_part(part: Json) -> Content:
    if not isinstance(part, dict):
        return Content(Kind.TEXT, as_text(part))
    match base.read_type(part):
        case "input_text" | "output_text" | "text" | "refusal":
            return Content(Kind.TEXT, as_text(part.get("text", part.get("refusal"))))
        case "input_image" | "computer_screenshot":
            return read_media("image", part.get("image_url") or part.get("file_id"), part.get("detail"))
        case "input_file":
            return read_media("file", part.get("file_data") or part, kind=Kind.DOCUMENT)
    return base.read_unknown(part)


def write(block: Block) -> Native | None:
    match block.kind:
        case Kind.TOOL_SCHEMA if function := base.read_function(block):
            return Native(NAME, "tools[]", {"type": "function", **function, "strict": False})
        case Kind.OUTPUT_SCHEMA:
            output = {"type": "json_schema", "name": block.name or "output", "schema": loads(block.text)}
            return Native(NAME, "text.format", output | {"strict": False})
        case Kind.TOOL_CALL:
            call = {"type": "function_call", "call_id": block.call_id, "name": block.name, "arguments": block.text}
            return Native(NAME, "input[]", call)
        case Kind.TOOL_RESULT:
            result = {"type": "function_call_output", "call_id": block.call_id, "output": block.text}
            return Native(NAME, "input[]", result)
        case Kind.TEXT | Kind.DOCUMENT if block.text:
            return Native(NAME, "input[].content", block.text, {"role": block.role.value})
    return None
