"""Gemini generateContent. The API takes every key in camelCase or snake_case, and logs mix them."""

from __future__ import annotations

import re

from ingest.dialects import base
from ingest.dialects.base import Blocks, Content, Reply, Request
from ingest.dialects.media import media_content
from ingest.dialects.usage import read_usage
from ingest.jsonio import Json, JsonObject, as_text, dumps, embedded, loads
from ingest.model import Block, Kind, Native, Role

NAME = "gemini"
_CACHED = "This request refers to cached content that the provider keeps, so that part of the input is not in it."


def _key(source: JsonObject, name: str) -> str:
    """The spelling of a camelCase key that this object uses."""
    return name if name in source else re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _get(source: JsonObject, name: str) -> Json:
    return source.get(_key(source, name))


def read_request(body: JsonObject) -> Request:
    system_key, config_key = _key(body, "systemInstruction"), _key(body, "generationConfig")
    params = base.without(body, "tools", "contents", system_key)
    blocks = _read_tools(body.get("tools"))
    config = body.get(config_key) or {}
    for key in (_key(config, "responseSchema"), _key(config, "responseJsonSchema")):
        if schema := config.get(key):
            native = Native(NAME, f"{config_key}.{key}", schema)
            blocks += base.single(Role.SYSTEM, Content(Kind.OUTPUT_SCHEMA, dumps(schema)), native)
            params[config_key] = base.without(params[config_key], key)
    system = body.get(system_key)
    if isinstance(system, dict) and system.get("parts"):
        blocks += _parts(Role.SYSTEM, system["parts"], f"{system_key}.parts", None)
        if rest := base.without(system, "parts"):
            params[system_key] = rest
    elif system:
        blocks += _parts(Role.SYSTEM, system, system_key, None)
    if isinstance(contents := body.get("contents"), list):
        blocks += base.each(read_message, contents)
    elif contents:
        text = "\n".join(block.text for block in read_message(contents))
        blocks += base.single(Role.USER, Content(Kind.TEXT, text), Native(NAME, "contents", contents))
    return Request(blocks, params, _CACHED if _get(body, "cachedContent") else None)


def read_response(body: JsonObject) -> Reply:
    candidate = (base.listed(body.get("candidates"), "candidates") or [{}])[0]
    content = candidate.get("content") or {}
    blocks = read_message({**content, "role": "model"}) if content.get("parts") else ()
    usage = read_usage(_get(body, "usageMetadata"), cache_apart=False)
    return Reply(blocks, usage, _get(body, "modelVersion"), _get(body, "responseId"), _get(candidate, "finishReason"))


@base.remembered
def _read_tools(tools: Json) -> Blocks:
    if not tools:
        return ()
    if isinstance(tools, list):
        return base.each(lambda group: _tool_group(group, "tools[]"), tools)
    return _tool_group(tools, "tools")


def _tool_group(group: JsonObject, slot: str) -> Blocks:
    key = _key(group, "functionDeclarations")
    if not group.get(key) or not isinstance(group[key], list):
        return base.single(Role.SYSTEM, base.built_in_tool(group), Native(NAME, slot, group))
    frame = base.without(group, key)
    return base.message_blocks(
        Role.SYSTEM, [(_tool(function), Native(NAME, f"{slot}.{key}[]", function, frame)) for function in group[key]]
    )


def _tool(function: JsonObject) -> Content:
    parameters = function.get("parameters") or _get(function, "parametersJsonSchema")
    return base.tool_schema(function.get("name"), function.get("description"), parameters)


@base.remembered
def read_message(message: Json) -> Blocks:
    if isinstance(message, str):
        return base.single(Role.USER, Content(Kind.TEXT, message), Native(NAME, "contents[]", message))
    role = base.role_of(message, default=Role.USER)
    if not message.get("parts"):
        return base.single(role, Content(Kind.TEXT), Native(NAME, "contents[]", message))
    return _parts(role, message["parts"], "contents[].parts", base.without(message, "parts"))


def _parts(role: Role, parts: Json, slot: str, frame: JsonObject | None) -> Blocks:
    if not isinstance(parts, list):
        return base.single(role, _part(parts), Native(NAME, slot, parts, frame))
    return base.message_blocks(role, [(_part(part), Native(NAME, f"{slot}[]", part, frame)) for part in parts])


def _part(part: Json) -> Content:
    if not isinstance(part, dict):
        return Content(Kind.TEXT, as_text(part))
    if part.get("text") is not None:
        return Content(Kind.REASONING if part.get("thought") else Kind.TEXT, as_text(part["text"]))
    if call := _get(part, "functionCall"):
        return Content(Kind.TOOL_CALL, as_text(call.get("args") or {}), call.get("name"), call.get("id"))
    if result := _get(part, "functionResponse"):
        return Content(Kind.TOOL_RESULT, as_text(result.get("response")), result.get("name"), result.get("id"))
    if file := _get(part, "inlineData") or _get(part, "fileData"):
        return media_content(_get(file, "mimeType") or "file", file.get("data") or file)
    return base.unknown(part)


def write(block: Block) -> Native | None:
    part: JsonObject
    named = {"name": block.name} | ({"id": block.call_id} if block.call_id else {})
    match block.kind:
        case Kind.TOOL_SCHEMA if function := base.function_of(block):
            if "parameters" in function:
                function["parametersJsonSchema"] = function.pop("parameters")
            return Native(NAME, "tools[].functionDeclarations[]", function, {})
        case Kind.OUTPUT_SCHEMA:
            return Native(NAME, "generationConfig.responseJsonSchema", loads(block.text))
        case Kind.TOOL_CALL:
            part = {"functionCall": {**named, "args": base.arguments_of(block)}}
        case Kind.TOOL_RESULT:
            value = embedded(block.text)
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
