"""OpenAI Responses: a flat list of items, of which messages are one kind."""

from __future__ import annotations

from ingest.dialects import base
from ingest.dialects.base import Blocks, Content, Reply, Request
from ingest.dialects.media import media_content
from ingest.fields import count
from ingest.jsonio import Json, JsonObject, as_text, dumps, loads
from ingest.model import Block, Kind, Native, Role, Usage

NAME = "openai-responses"
_SERVER_STATE = (
    "This request continues a conversation or prompt that the provider keeps, so earlier input is not in it. "
    "Send the whole input with `store=false` to record it."
)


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
    stateful = any(body.get(key) for key in ("previous_response_id", "conversation", "prompt"))
    return Request(blocks, params, _SERVER_STATE if stateful else None)


def read_response(body: JsonObject) -> Reply:
    blocks = base.each(read_message, base.listed(body.get("output"), "output"))
    reason = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    return Reply(blocks, read_usage(body.get("usage") or {}), body.get("model"), body.get("id"), reason)


def read_usage(usage: JsonObject) -> Usage:
    details = usage.get("input_tokens_details") or {}
    return Usage(
        input=count(usage.get("input_tokens")),
        cached=count(details.get("cached_tokens")),
        cache_write=count(details.get("cache_write_tokens")),
        output=count(usage.get("output_tokens")),
    )


@base.remembered
def read_tools(tools: Json) -> Blocks:
    return base.each(
        lambda tool: base.single(Role.SYSTEM, _tool(tool), Native(NAME, "tools[]", tool)), base.listed(tools, "tools")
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
        return base.single(role, _item(item), whole)
    if not content:
        return base.single(role, Content(Kind.TEXT), whole)
    frame = base.without(item, "content")
    if not isinstance(content, list):
        return base.single(role, _part(content), Native(NAME, "input[].content", content, frame))
    return base.message_blocks(
        role, [(_part(part), Native(NAME, "input[].content[]", part, frame)) for part in content]
    )


def _item(item: JsonObject) -> Content:
    item_type = base.type_of(item)
    if item_type == "reasoning":
        parts = [*(item.get("summary") or []), *(item.get("content") or [])]
        return Content(Kind.REASONING, "\n".join(as_text(part.get("text")) for part in parts))
    if item_type.endswith("_call_output"):
        output = item.get("output")
        return base.tool_result(map(_part, output if isinstance(output, list) else [output]), item.get("call_id"))
    if item_type.endswith("_call") and "call_id" in item:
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
