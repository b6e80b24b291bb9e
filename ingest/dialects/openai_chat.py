"""OpenAI Chat Completions, and the many servers that copy it."""

from __future__ import annotations

from ingest.dialects import base
from ingest.dialects.base import Blocks, Content, Reply, Request
from ingest.dialects.loose_parts import read_part as read_any_part
from ingest.dialects.media import read_media
from ingest.dialects.usage import read_openai_usage
from ingest.jsonio import Json, JsonObject, as_text, dumps, loads
from ingest.model import Block, Kind, Native, Role

NAME = "openai-chat"
_REASONING_KEYS = ("reasoning_content", "reasoning")


def read_request(body: JsonObject) -> Request:
    blocks = read_tools(body.get("tools")) + base.read_schemas(_read_tool, body.get("functions"), NAME, "functions[]")
    taken = ["messages", "tools", "functions"]
    if isinstance(output := body.get("response_format"), dict) and output.get("json_schema"):
        schema = output["json_schema"]
        content = Content(Kind.OUTPUT_SCHEMA, dumps(schema.get("schema", {})), schema.get("name"))
        blocks += base.make_single(Role.SYSTEM, content, Native(NAME, "response_format", output))
        taken.append("response_format")
    blocks += base.read_each(read_message, base.get_list(body, "messages"))
    return Request(blocks, base.omit_keys(body, *taken))


def read_response(body: JsonObject) -> Reply:
    choice = (base.get_list(body, "choices") or [{}])[0]
    message = choice.get("message") or ({"content": choice["text"]} if choice.get("text") else None)
    blocks = read_message({"role": "assistant", **message}) if message else ()
    return Reply(blocks, read_openai_usage(body), body.get("model"), body.get("id"), choice.get("finish_reason"))


@base.cache_by_json
def read_tools(tools: Json) -> Blocks:
    return base.read_schemas(_read_tool, tools, NAME)


def _read_tool(tool: JsonObject) -> Content:
    function = tool.get("function") or tool.get("custom") or tool
    if "name" not in function:
        return base.make_built_in_tool(tool)
    return base.make_schema(function["name"], function.get("description"), function.get("parameters"))


@base.cache_by_json
def read_message(message: Json) -> Blocks:
    role = base.read_role(message)
    content = message.get("content")
    whole = Native(NAME, "messages[]", message)
    if role is Role.TOOL:
        parts = [_read_part(part) for part in (content if _is_part_list(content) else [as_text(content)])]
        if len(parts) == 1 and parts[0].kind is Kind.TOOL_RESULT and not message.get("tool_call_id"):
            return base.make_single(role, parts[0], whole)
        return base.make_single(role, base.make_result(parts, message.get("tool_call_id"), message.get("name")), whole)

    found: list[tuple[Content, str, Json]] = [
        (Content(Kind.REASONING, as_text(message[key])), key, message[key])
        for key in _REASONING_KEYS
        if message.get(key) and isinstance(message[key], str)
    ]
    if isinstance(content, list):
        found += [(_read_part(part), "content[]", part) for part in content]
    elif content:
        found.append((Content(Kind.TEXT, as_text(content)), "content", content))
    found += [(_read_call(call), "tool_calls[]", call) for call in base.get_list(message, "tool_calls")]
    if legacy := message.get("function_call"):
        found.append((_read_call(legacy), "function_call", legacy))
    if not found:
        return base.make_single(role, Content(Kind.TEXT, as_text(message.get("refusal") or content)), whole)
    frame = base.omit_keys(message, *(field.removesuffix("[]") for _, field, _ in found))
    return base.make_message(
        role, [(said, Native(NAME, f"messages[].{field}", part, frame)) for said, field, part in found]
    )


def _is_part_list(content: Json) -> bool:
    return isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)


def _read_call(call: JsonObject) -> Content:
    function = call.get("function") or call.get("custom") or call
    arguments = function.get("arguments", function.get("input"))
    return Content(Kind.TOOL_CALL, as_text(arguments), function.get("name"), call.get("id"))


def _read_part(part: Json) -> Content:
    if not isinstance(part, dict):
        return Content(Kind.TEXT, as_text(part))
    match base.read_type(part):
        case "text" | "refusal" as key:
            return Content(Kind.TEXT, as_text(part.get(key)))
        case "image_url":
            image = part["image_url"] if isinstance(part["image_url"], dict) else {"url": part["image_url"]}
            return read_media("image", image.get("url"), image.get("detail"))
        case "input_audio":
            return read_media("audio", part["input_audio"].get("data"))
        case "file":
            return read_media("file", part["file"].get("file_data") or part["file"], kind=Kind.DOCUMENT)
    # Gateways and frameworks pass other libraries' parts through in this dialect.
    contents = read_any_part(part) if base.read_type(part) else []
    return contents[0] if len(contents) == 1 else base.read_unknown(part)


def write(block: Block) -> Native | None:
    match block.kind:
        case Kind.TOOL_SCHEMA if function := base.read_function(block):
            return Native(NAME, "tools[]", {"type": "function", "function": function})
        case Kind.OUTPUT_SCHEMA:
            schema = {"name": block.name or "output", "schema": loads(block.text)}
            return Native(NAME, "response_format", {"type": "json_schema", "json_schema": schema})
        case Kind.TOOL_CALL:
            call = {"id": block.call_id, "type": "function", "function": {"name": block.name, "arguments": block.text}}
            return Native(NAME, "messages[].tool_calls[]", call, {"role": "assistant"})
        case Kind.TOOL_RESULT:
            return Native(NAME, "messages[]", {"role": "tool", "tool_call_id": block.call_id, "content": block.text})
        case Kind.TEXT | Kind.DOCUMENT if block.text:
            return Native(NAME, "messages[].content", block.text, {"role": block.role.value})
    return None
