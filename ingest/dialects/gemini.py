"""Gemini generateContent. The API takes every key in camelCase or snake_case, and logs mix them."""

from __future__ import annotations

import re

from ingest.dialects import base
from ingest.dialects.base import Blocks, Content, Reply, Request
from ingest.dialects.media import read_media
from ingest.dialects.usage import read_usage
from ingest.jsonio import Json, JsonObject, as_text, dumps, loads, parse_embedded
from ingest.model import Block, Kind, Native, Role

NAME = "gemini"
_CACHED = "This request refers to cached content that the provider keeps, so that part of the input is not in it."


def _spell(source: JsonObject, name: str) -> str:
    """Spell a camelCase key as this object does."""
    return name if name in source else re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _get(source: JsonObject, name: str) -> Json:
    return source.get(_spell(source, name))


def read_request(body: JsonObject) -> Request:
    system_key, config_key = _spell(body, "systemInstruction"), _spell(body, "generationConfig")
    params = base.omit_keys(body, "tools", "contents", system_key)
    blocks = _read_tools(body.get("tools"))
    config = body.get(config_key) or {}
    for key in (_spell(config, "responseSchema"), _spell(config, "responseJsonSchema")):
        if schema := config.get(key):
            native = Native(NAME, f"{config_key}.{key}", schema)
            blocks += base.make_single(Role.SYSTEM, Content(Kind.OUTPUT_SCHEMA, dumps(schema)), native)
            params[config_key] = base.omit_keys(params[config_key], key)
    system = body.get(system_key)
    if isinstance(system, dict) and system.get("parts"):
        blocks += _read_parts(Role.SYSTEM, system["parts"], f"{system_key}.parts", None)
        if rest := base.omit_keys(system, "parts"):
            params[system_key] = rest
    elif system:
        blocks += _read_parts(Role.SYSTEM, system, system_key, None)
    if isinstance(contents := body.get("contents"), list):
        blocks += base.read_each(read_message, contents)
    elif contents:
        text = "\n".join(block.text for block in read_message(contents))
        blocks += base.make_single(Role.USER, Content(Kind.TEXT, text), Native(NAME, "contents", contents))
    return Request(blocks, params, _CACHED if _get(body, "cachedContent") else None)


def read_response(body: JsonObject) -> Reply:
    candidate = (base.get_list(body, "candidates") or [{}])[0]
    content = candidate.get("content") or {}
    blocks = read_message({**content, "role": "model"}) if content.get("parts") else ()
    usage = read_usage(_get(body, "usageMetadata"), cache_apart=False)
    return Reply(blocks, usage, _get(body, "modelVersion"), _get(body, "responseId"), _get(candidate, "finishReason"))


@base.cache_by_json
def _read_tools(tools: Json) -> Blocks:
    if not tools:
        return ()
    if isinstance(tools, list):
        return base.read_each(lambda group: _read_tool_group(group, "tools[]"), tools)
    return _read_tool_group(tools, "tools")


def _read_tool_group(group: JsonObject, slot: str) -> Blocks:
    key = _spell(group, "functionDeclarations")
    if not group.get(key) or not isinstance(group[key], list):
        return base.make_single(Role.SYSTEM, base.make_built_in_tool(group), Native(NAME, slot, group))
    frame = base.omit_keys(group, key)
    return base.make_message(
        Role.SYSTEM,
        [(_read_tool(function), Native(NAME, f"{slot}.{key}[]", function, frame)) for function in group[key]],
    )


def _read_tool(function: JsonObject) -> Content:
    parameters = function.get("parameters") or _get(function, "parametersJsonSchema")
    return base.make_schema(function.get("name"), function.get("description"), parameters)


@base.cache_by_json
def read_message(message: Json) -> Blocks:
    if isinstance(message, str):
        return base.make_single(Role.USER, Content(Kind.TEXT, message), Native(NAME, "contents[]", message))
    role = base.read_role(message, default=Role.USER)
    if not message.get("parts"):
        return base.make_single(role, Content(Kind.TEXT), Native(NAME, "contents[]", message))
    return _read_parts(role, message["parts"], "contents[].parts", base.omit_keys(message, "parts"))


def _read_parts(role: Role, parts: Json, slot: str, frame: JsonObject | None) -> Blocks:
    if not isinstance(parts, list):
        return base.make_single(role, _read_part(parts), Native(NAME, slot, parts, frame))
    return base.make_message(role, [(_read_part(part), Native(NAME, f"{slot}[]", part, frame)) for part in parts])


def _read_part(part: Json) -> Content:
    if not isinstance(part, dict):
        return Content(Kind.TEXT, as_text(part))
    if part.get("text") is not None:
        return Content(Kind.REASONING if part.get("thought") else Kind.TEXT, as_text(part["text"]))
    if call := _get(part, "functionCall"):
        return Content(Kind.TOOL_CALL, as_text(call.get("args") or {}), call.get("name"), call.get("id"))
    if result := _get(part, "functionResponse"):
        return Content(Kind.TOOL_RESULT, as_text(result.get("response")), result.get("name"), result.get("id"))
    if file := _get(part, "inlineData") or _get(part, "fileData"):
        return read_media(_get(file, "mimeType") or "file", file.get("data") or file)
    return base.read_unknown(part)


def write(block: Block) -> Native | None:
    part: JsonObject
    named = {"name": block.name} | ({"id": block.call_id} if block.call_id else {})
    match block.kind:
        case Kind.TOOL_SCHEMA if function := base.read_function(block):
            if "parameters" in function:
                function["parametersJsonSchema"] = function.pop("parameters")
            return Native(NAME, "tools[].functionDeclarations[]", function, {})
        case Kind.OUTPUT_SCHEMA:
            return Native(NAME, "generationConfig.responseJsonSchema", loads(block.text))
        case Kind.TOOL_CALL:
            part = {"functionCall": {**named, "args": base.read_arguments(block)}}
        case Kind.TOOL_RESULT:
            value = parse_embedded(block.text)
            part = {
                "functionResponse": {**named, "response": value if isinstance(value, dict) else {"output": block.text}}
            }
        case Kind.TEXT | Kind.DOCUMENT if block.text:
            part = {"text": block.text}
        case _:
            return None
    if block.role is Role.SYSTEM:
        return Native(NAME, "systemInstruction.parts[]", part)
    return Native(NAME, "contents[].parts[]", part, {"role": "model" if block.role is Role.ASSISTANT else "user"})
