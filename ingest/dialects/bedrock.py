"""Amazon Bedrock Converse: each part is an object whose one key names its type."""

from __future__ import annotations

from ingest.dialects import base
from ingest.dialects.base import Blocks, Content, Reply, Request
from ingest.dialects.media import read_media
from ingest.dialects.usage import read_usage
from ingest.jsonio import Json, JsonObject, as_text, dumps, parse_embedded
from ingest.model import Block, Kind, Native, Role

NAME = "bedrock-converse"


def read_request(body: JsonObject) -> Request:
    params = base.omit_keys(body, "system", "messages", "toolConfig")
    config = body.get("toolConfig") or {}
    if rest := base.omit_keys(config, "tools"):
        params["toolConfig"] = rest
    system = [(_read_part(part), Native(NAME, "system[]", part)) for part in base.get_list(body, "system")]
    blocks = _read_tools(config.get("tools"))
    match body.get("outputConfig"):
        case {"textFormat": {"structure": {"jsonSchema": dict(spec)}} as output}:
            params["outputConfig"] = base.omit_keys(body["outputConfig"], "textFormat")
            content = Content(
                Kind.OUTPUT_SCHEMA, dumps(parse_embedded(as_text(spec.get("schema"))) or {}), spec.get("name")
            )
            blocks += base.make_single(Role.SYSTEM, content, Native(NAME, "outputConfig.textFormat", output))
    blocks += base.make_message(Role.SYSTEM, system)
    return Request(blocks + base.read_each(read_message, base.get_list(body, "messages")), params)


def read_response(body: JsonObject) -> Reply:
    message = (body.get("output") or {}).get("message")
    blocks = read_message(message) if message else ()
    usage = read_usage({"serviceTier": body.get("serviceTier")} | (body.get("usage") or {}), cache_apart=True)
    return Reply(blocks, usage, finish_reason=body.get("stopReason"))


@base.cache_by_json
def _read_tools(tools: Json) -> Blocks:
    return base.read_schemas(_read_tool, tools, NAME, "toolConfig.tools[]")


def _read_tool(tool: JsonObject) -> Content:
    if spec := tool.get("toolSpec"):
        return base.make_schema(spec.get("name"), spec.get("description"), (spec.get("inputSchema") or {}).get("json"))
    return Content(Kind.OTHER) if "cachePoint" in tool else base.make_built_in_tool(tool)


@base.cache_by_json
def read_message(message: Json) -> Blocks:
    role = base.read_role(message)
    if not (parts := base.get_list(message, "content")):
        return base.make_single(role, Content(Kind.TEXT), Native(NAME, "messages[]", message))
    frame = base.omit_keys(message, "content")
    return base.make_message(role, [(_read_part(p), Native(NAME, "messages[].content[]", p, frame)) for p in parts])


def _read_part(part: Json) -> Content:
    match part:
        case {"text": value} | {"json": value}:
            return Content(Kind.TEXT, as_text(value))
        case {"toolUse": call}:
            return Content(Kind.TOOL_CALL, as_text(call.get("input")), call.get("name"), call.get("toolUseId"))
        case {"toolResult": result}:
            parts = map(_read_part, base.require_list(result.get("content"), "toolResult.content"))
            return base.make_result(parts, result.get("toolUseId"), error=result.get("status") == "error")
        case {"reasoningContent": reasoning}:
            return Content(Kind.REASONING, as_text((reasoning.get("reasoningText") or {}).get("text")))
        case {"document": {"source": {"text": text}} as document}:
            return Content(Kind.DOCUMENT, as_text(text), document.get("name"))
        case {"document": document}:
            return read_media("file", document.get("source"), kind=Kind.DOCUMENT)
        case {"image": image}:
            source = image.get("source") or {}
            return read_media("image", source.get("bytes") or source)
        case {"video": video}:
            return read_media("video", video.get("source"))
        case {"cachePoint": _}:
            return Content(Kind.OTHER)
    return base.read_unknown(part)


def write(block: Block) -> Native | None:
    part: JsonObject
    match block.kind:
        case Kind.TOOL_SCHEMA if function := base.read_function(block):
            parameters = function.pop("parameters", None) or {"type": "object", "properties": {}}
            return Native(NAME, "toolConfig.tools[]", {"toolSpec": function | {"inputSchema": {"json": parameters}}})
        case Kind.OUTPUT_SCHEMA:
            structure = {"jsonSchema": {"name": block.name or "output", "schema": block.text}}
            return Native(NAME, "outputConfig.textFormat", {"type": "json_schema", "structure": structure})
        case Kind.TOOL_CALL:
            part = {"toolUse": {"toolUseId": block.call_id, "name": block.name, "input": base.read_arguments(block)}}
        case Kind.TOOL_RESULT:
            status = {"status": "error"} if block.error else {}
            part = {"toolResult": {"toolUseId": block.call_id, "content": [{"text": block.text}], **status}}
        case Kind.TEXT | Kind.DOCUMENT if block.text.strip():
            part = {"text": block.text}
        case _:
            return None
    if block.role is Role.SYSTEM:
        return Native(NAME, "system[]", part)
    return Native(NAME, "messages[].content[]", part, {"role": "assistant" if block.role is Role.ASSISTANT else "user"})
