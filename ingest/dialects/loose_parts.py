"""One part of a message, in the vocabulary of whichever library recorded it."""

from __future__ import annotations

from ingest.dialects import anthropic, base, bedrock, gemini, openai_responses
from ingest.dialects.base import Blocks, Content, type_of
from ingest.dialects.media import media_content
from ingest.jsonio import Json, JsonObject, as_text, embedded
from ingest.model import Kind

_TEXTS = {"text", "input_text", "output_text", "refusal", "user_prompt", "system_prompt", "plain_text"}
_THOUGHTS = {"reasoning", "thinking", "redacted_thinking", "redacted_reasoning", "reasoning_content"}
_CALLS = {"tool_call", "tool_use", "function_call", "function", "invalid_tool_call"}
_RESULTS = {"tool_call_response", "tool_result", "tool_return", "function_call_output", "function_result"}
_MEDIA = {"image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file"}
_MEDIA |= {"blob", "uri", "binary", "media", "audio_url", "video_url", "document_url"}
_CALL_IDS = ("tool_call_id", "toolCallId", "call_id", "tool_use_id", "id")
_NAMES = ("name", "toolName", "tool_name")
_BEDROCK_KEYS = {"toolUse", "toolResult", "reasoningContent", "document", "image", "video", "cachePoint"}
_GEMINI_KEYS = {"functionCall", "functionResponse", "inlineData", "fileData", "thought"}
_GEMINI_KEYS |= {"function_call", "function_response", "inline_data", "file_data"}


def first(source: JsonObject, *keys: str) -> Json:
    """The first of several spellings of a field that has a value."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def is_part(value: Json) -> bool:
    """Tells a piece of a message from data that happens to be a JSON object."""
    if not isinstance(value, dict):
        return False
    if kind := type_of(value):
        return kind in _TEXTS or kind in _THOUGHTS or kind in _CALLS or kind in _RESULTS or kind in _MEDIA
    filled = {key for key, item in value.items() if item is not None}
    return filled == {"text"} or (len(filled) == 1 and filled <= _BEDROCK_KEYS) or bool(filled & _GEMINI_KEYS)


def contents_of(value: Json) -> list[Content]:
    """From text, a part, a list of parts, or JSON text of such a list. Other data is shown as it is."""
    if isinstance(value, str) and value.startswith("[{") and _all_parts(parts := embedded(value)):
        value = parts
    if isinstance(value, list) and (any(map(is_part, value)) or all(isinstance(item, str) for item in value)):
        return [content for item in value for content in read_part(item)]
    if is_part(value):
        return read_part(value)
    return [] if value is None or value == "" else [Content(Kind.TEXT, as_text(value))]


def _all_parts(value: Json) -> bool:
    return isinstance(value, list) and all(map(is_part, value))


def read_part(part: Json) -> list[Content]:
    if not isinstance(part, dict):
        return [Content(Kind.TEXT, as_text(part))]
    kind = type_of(part)
    if kind in _TEXTS:
        return [Content(Kind.TEXT, as_text(first(part, "text", "content", "refusal")))]
    if kind in _THOUGHTS:
        if part.get("summary"):
            return _said(openai_responses.read_message(part))
        return [Content(Kind.REASONING, as_text(first(part, "thinking", "reasoning", "text", "content")))]
    if kind in _CALLS:
        return [tool_call(part)]
    if kind in _RESULTS or kind == "retry_prompt":
        return [tool_result(part, first(part, "response", "result", "output", "content"))]
    if kind in _MEDIA:
        return [_media(kind, part)]
    if kind:
        return [anthropic.part_content(part)]
    filled = {key: value for key, value in part.items() if value is not None}
    if filled.keys() & _BEDROCK_KEYS or filled.keys() == {"json"}:
        return _said(bedrock.read_message({"role": "assistant", "content": [filled]}))
    return _said(gemini.read_message({"role": "model", "parts": [filled]}))


def _said(blocks: Blocks) -> list[Content]:
    return [Content(block.kind, block.text, block.name, block.call_id, block.error, block.media) for block in blocks]


def tool_call(call: JsonObject) -> Content:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = first(function, "arguments", "args", "input", "tool_kwargs")
    return Content(Kind.TOOL_CALL, as_text(arguments), first(function, *_NAMES), first(call, *_CALL_IDS))


def tool_result(holder: JsonObject, value: Json) -> Content:
    """`holder` is the part or message that says which call `value` answers."""
    error = bool(first(holder, "is_error", "isError")) or holder.get("status") == "error"
    error |= type_of(holder) == "retry_prompt"
    match value:
        case {"type": "text" | "json" | "content" | "error-text" | "error-json" as kind, "value": inner}:
            value, error = inner, error or kind.startswith("error")
    parts = contents_of(value) if _all_parts(value) and value else [Content(Kind.TEXT, as_text(value))]
    return base.tool_result(parts, first(holder, *_CALL_IDS), first(holder, *_NAMES), error=error)


def _media(kind: str, part: JsonObject) -> Content:
    inner = first(part, "image_url", "input_audio", "source", "image", "file")
    fields = part | (inner if isinstance(inner, dict) else {"url": inner} if inner else {})
    data = first(fields, "url", "uri", "data", "base64", "content", "file_data", "file_id", "image")
    media_type = first(fields, "mime_type", "mimeType", "media_type", "mediaType", "modality")
    media_type = as_text(media_type) or kind.removeprefix("input_").removesuffix("_url")
    perceived = media_type.startswith(("image", "audio", "video"))
    return media_content(media_type, data, fields.get("detail"), Kind.MEDIA if perceived else Kind.DOCUMENT)
