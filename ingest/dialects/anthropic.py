"""Anthropic Messages."""

from __future__ import annotations

from ingest.dialects import base
from ingest.dialects.base import Blocks, Content, Reply, Request
from ingest.dialects.media import read_media
from ingest.dialects.usage import read_edits, read_usage
from ingest.jsonio import Json, JsonObject, as_text, dumps, loads
from ingest.model import Block, Kind, Native, Role

NAME = "anthropic-messages"


def read_request(body: JsonObject) -> Request:
    blocks = read_tools(body.get("tools"))
    params = base.omit_keys(body, "tools", "system", "messages", "output_format")
    outputs = {"output_format": body.get("output_format")}
    if isinstance(config := body.get("output_config"), dict):
        outputs["output_config.format"] = config.get("format")
        params["output_config"] = base.omit_keys(config, "format")
    for slot, output in outputs.items():
        if output:
            content = Content(Kind.OUTPUT_SCHEMA, dumps(output.get("schema", {})))
            blocks += base.make_single(Role.SYSTEM, content, Native(NAME, slot, output))
    blocks += _read_system(body.get("system"))
    blocks += base.read_each(read_message, base.get_list(body, "messages"))
    continues = base.find_pointer(body)
    return Request(blocks, params, base.HELD_BY_PROVIDER if continues else None, continues)


def read_response(body: JsonObject) -> Reply:
    blocks = read_message({"role": "assistant", "content": body["content"]}) if body.get("content") else ()
    usage = read_usage(body.get("usage"), cache_apart=True)
    edits = read_edits(body.get("context_management"), usage)
    return Reply(blocks, usage, body.get("model"), body.get("id"), body.get("stop_reason"), edits)


@base.cache_by_json
def read_tools(tools: Json) -> Blocks:
    return base.read_schemas(_read_tool, tools, NAME)


def _read_tool(tool: JsonObject) -> Content:
    if "input_schema" not in tool:
        return base.make_built_in_tool(tool)
    return base.make_schema(tool.get("name"), tool.get("description"), tool["input_schema"])


@base.cache_by_json
def _read_system(system: Json) -> Blocks:
    return _read_content(Role.SYSTEM, system, "system", None) if system else ()


@base.cache_by_json
def read_message(message: Json) -> Blocks:
    role = base.read_role(message)
    if not message.get("content"):
        return base.make_single(role, Content(Kind.TEXT), Native(NAME, "messages[]", message))
    return _read_content(role, message["content"], "messages[].content", base.omit_keys(message, "content"))


def _read_content(role: Role, content: Json, slot: str, frame: JsonObject | None) -> Blocks:
    if not isinstance(content, list):
        return base.make_single(role, read_part(content), Native(NAME, slot, content, frame))
    return base.make_message(role, [(read_part(part), Native(NAME, f"{slot}[]", part, frame)) for part in content])


def read_part(part: Json) -> Content:
    if not isinstance(part, dict):
        return Content(Kind.TEXT, as_text(part))
    match base.read_type(part):
        case "text":
            return Content(Kind.TEXT, as_text(part.get("text")))
        case "thinking" | "redacted_thinking":
            return Content(Kind.REASONING, as_text(part.get("thinking")))
        case "tool_use":
            return Content(Kind.TOOL_CALL, as_text(part.get("input")), part.get("name"), part.get("id"))
        case "tool_result":
            parts = _read_parts(part.get("content"))
            return base.make_result(parts, part.get("tool_use_id"), error=bool(part.get("is_error")))
        case "image":
            source = part.get("source") or {}
            return read_media(source.get("media_type") or "image", source.get("data") or source)
        case "document":
            return _read_document(part.get("source") or {}, part.get("title"))
        case "search_result":
            return _read_document(part, part.get("title"))
        case "compaction" if part.get("content"):
            return Content(Kind.TEXT, as_text(part["content"]), base.COMPACTION)
        case "web_search_tool_result" | "web_fetch_tool_result":
            return base.read_unknown(part, Kind.DOCUMENT)
    return base.read_unknown(part)


def _read_parts(content: Json) -> list[Content]:
    return [read_part(part) for part in (content if isinstance(content, list) else [content])]


def _read_document(source: JsonObject, title: Json) -> Content:
    if source.get("type") == "text":
        return Content(Kind.DOCUMENT, as_text(source.get("data")), title)
    if "content" in source:
        return Content(Kind.DOCUMENT, "\n".join(part.text for part in _read_parts(source["content"])), title)
    return read_media(source.get("media_type") or "file", source.get("data") or source, kind=Kind.DOCUMENT)


def write(block: Block) -> Native | None:
    part: JsonObject
    match block.kind:
        case Kind.TOOL_SCHEMA if function := base.read_function(block):
            parameters = function.pop("parameters", None) or {"type": "object", "properties": {}}
            return Native(NAME, "tools[]", function | {"input_schema": parameters})
        case Kind.OUTPUT_SCHEMA:
            return Native(NAME, "output_config.format", {"type": "json_schema", "schema": loads(block.text)})
        case Kind.TOOL_CALL:
            part = {"type": "tool_use", "id": block.call_id, "name": block.name, "input": base.read_arguments(block)}
        case Kind.TOOL_RESULT:
            part = {"type": "tool_result", "tool_use_id": block.call_id, "content": block.text}
            part |= {"is_error": True} if block.error else {}
        case Kind.TEXT | Kind.DOCUMENT if block.text.strip():
            part = {"type": "text", "text": block.text}
        case _:
            return None
    if block.role is Role.SYSTEM:
        return Native(NAME, "system[]", part)
    return Native(NAME, "messages[].content[]", part, {"role": "assistant" if block.role is Role.ASSISTANT else "user"})
