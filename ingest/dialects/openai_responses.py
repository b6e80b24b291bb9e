"""OpenAI Responses: a flat list of items, of which messages are one kind."""

from __future__ import annotations

from ingest.dialects import base
from ingest.dialects.base import Blocks, Content, Reply, Request
from ingest.dialects.media import media_content
from ingest.dialects.usage import read_openai_usage
from ingest.jsonio import Json, JsonObject, as_text, dumps, loads
from ingest.model import Block, Edit, EditKind, Kind, Native, Role

NAME = "openai-responses"
_REFERENCE = "item reference"


def read_request(body: JsonObject) -> Request:
    blocks = read_tools(body.get("tools"))
    params = base.without(body, "tools", "instructions", "input")
    output = body["text"].get("format") if isinstance(body.get("text"), dict) else None
    if isinstance(output, dict) and output.get("schema"):
        content = Content(Kind.OUTPUT_SCHEMA, dumps(output["schema"]), output.get("name"))
        blocks += base.single(Role.SYSTEM, content, Native(NAME, "text.format", output))
        params["text"] = base.without(body["text"], "format")
    if instructions := body.get("instructions"):
        content = Content(Kind.TEXT, as_text(instructions))
        blocks += base.single(Role.SYSTEM, content, Native(NAME, "instructions", instructions))
    if (items := body.get("input")) and isinstance(items, str):
        blocks += base.single(Role.USER, Content(Kind.TEXT, items), Native(NAME, "input", items))
    elif items:
        blocks += base.each(read_message, base.listed(items, "input"))
    continues = base.find_pointer(body)
    stateful = continues or body.get("prompt") or any(map(referenced_id, blocks))
    return Request(blocks, params, base.HELD_BY_PROVIDER if stateful else None, continues)


def read_response(body: JsonObject) -> Reply:
    blocks = base.each(read_message, base.listed(body.get("output"), "output"))
    reason = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    edits = (Edit(EditKind.COMPACTION),) if any(block.name == base.COMPACTION for block in blocks) else ()
    return Reply(blocks, read_openai_usage(body), body.get("model"), body.get("id"), reason, edits)


def item_id(block: Block) -> str | None:
    """Return the id of the item that a block was read from."""
    item = block.native and block.native.dialect == NAME and (block.native.frame or block.native.part)
    return as_text(item.get("id")) or None if isinstance(item, dict) else None


def referenced_id(block: Block) -> str | None:
    """Return the id of the stored item that a block stands for, if it is an `item_reference`."""
    return block.call_id if block.name == _REFERENCE and block.kind is Kind.OTHER else None


@base.remembered
def read_tools(tools: Json) -> Blocks:
    return base.each(_read_tool, base.listed(tools, "tools"))


def _read_tool(tool: JsonObject) -> Blocks:
    """Each member of a namespace is a schema of its own, under the name that its calls have."""
    if tool.get("type") != "namespace" or not tool.get("tools"):
        return base.single(Role.SYSTEM, _tool(tool), Native(NAME, "tools[]", tool))
    frame, members = base.without(tool, "tools"), base.listed(tool["tools"], "tools")
    return base.message_blocks(
        Role.SYSTEM, [(_tool(one), Native(NAME, "tools[].tools[]", one, frame)) for one in members]
    )


def _tool(tool: JsonObject) -> Content:
    if tool.get("type", "function") != "function" or "name" not in tool:
        return base.built_in_tool(tool)
    return base.tool_schema(tool["name"], tool.get("description"), tool.get("parameters"))


@base.remembered
def read_message(item: Json) -> Blocks:
    role = base.role_of(item, default=Role.ASSISTANT)
    whole = Native(NAME, "input[]", item)
    content = item.get("content")
    if base.type_of(item) not in ("", "message") or "role" not in item:
        return base.single(role, read_item(item), whole)
    if not content:
        return base.single(role, Content(Kind.TEXT), whole)
    frame = base.without(item, "content")
    if not isinstance(content, list):
        return base.single(role, _part(content), Native(NAME, "input[].content", content, frame))
    return base.message_blocks(
        role, [(_part(part), Native(NAME, "input[].content[]", part, frame)) for part in content]
    )


def read_item(item: JsonObject) -> Content:
    item_type = base.type_of(item)
    if item_type == "reasoning":
        parts = [*(item.get("summary") or []), *(item.get("content") or [])]
        return Content(Kind.REASONING, "\n".join(as_text(part.get("text")) for part in parts))
    if item_type in ("item_reference", "") and item.get("id"):
        return Content(Kind.OTHER, name=_REFERENCE, call_id=item["id"])
    if item_type == "compaction":
        return Content(Kind.OTHER, name=base.COMPACTION)
    if item_type.endswith("_call_output"):
        output = item.get("output")
        return base.tool_result(map(_part, output if isinstance(output, list) else [output]), item.get("call_id"))
    if item_type.endswith("_call") and "call_id" in item and item_type != "tool_search_call":
        arguments = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), None)
        name = item.get("name") or item_type.removesuffix("_call")
        return Content(Kind.TOOL_CALL, as_text(arguments), name, item["call_id"])
    return base.unknown(item)


def _part(part: Json) -> Content:
    if not isinstance(part, dict):
        return Content(Kind.TEXT, as_text(part))
    match base.type_of(part):
        case "input_text" | "output_text" | "text" | "refusal":
            return Content(Kind.TEXT, as_text(part.get("text", part.get("refusal"))))
        case "input_image" | "computer_screenshot":
            return media_content("image", part.get("image_url") or part.get("file_id"), part.get("detail"))
        case "input_file":
            return media_content("file", part.get("file_data") or part, kind=Kind.DOCUMENT)
    return base.unknown(part)


def write(block: Block) -> Native | None:
    match block.kind:
        case Kind.TOOL_SCHEMA if function := base.function_of(block):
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
