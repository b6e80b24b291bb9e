"""One part of a message, in the vocabulary of whichever library recorded it."""

from __future__ import annotations

from ingest.dialects import anthropic, base, bedrock, gemini, openai_responses
from ingest.dialects.base import Blocks, Content, read_type
from ingest.dialects.media import read_media
from ingest.jsonio import Json, JsonObject, as_text, parse_embedded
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


def get_first(source: JsonObject, *keys: str) -> Json:
    """Return the value under the first of several spellings that has one."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def is_part(value: Json) -> bool:
    """Tell a part of a message from data that happens to be a JSON object."""
    if not isinstance(value, dict):
        return False
    if kind := read_type(value):
        return kind in _TEXTS or kind in _THOUGHTS or kind in _CALLS or kind in _RESULTS or kind in _MEDIA
    filled = {key for key, item in value.items() if item is not None}
    return filled == {"text"} or (len(filled) == 1 and filled <= _BEDROCK_KEYS) or bool(filled & _GEMINI_KEYS)


def read_contents(value: Json) -> list[Content]:
    """Read text, a part, a list of parts, or JSON text of such a list. Other data is kept as text."""
    if isinstance(value, str) and value.startswith("[{") and _are_parts(parts := parse_embedded(value)):
        value = parts
    if isinstance(value, list) and (any(map(is_part, value)) or all(isinstance(item, str) for item in value)):
        return [content for item in value for content in read_part(item)]
    if is_part(value):
        return read_part(value)
    return [] if value is None or value == "" else [Content(Kind.TEXT, as_text(value))]


def _are_parts(value: Json) -> bool:
    return isinstance(value, list) and all(map(is_part, value))


def read_part(part: Json) -> list[Content]:
    if not isinstance(part, dict):
        return [Content(Kind.TEXT, as_text(part))]
    kind = read_type(part)
    if kind in _TEXTS:
        return [Content(Kind.TEXT, as_text(get_first(part, "text", "content", "refusal")))]
    if kind in _THOUGHTS:
        if part.get("summary"):
            return _to_contents(openai_responses.read_message(part))
        return [Content(Kind.REASONING, as_text(get_first(part, "thinking", "reasoning", "text", "content")))]
    if kind in _CALLS:
        return [read_tool_call(part)]
    if kind in _RESULTS or kind == "retry_prompt":
        return [read_tool_result(part, get_first(part, "response", "result", "output", "content"))]
    if kind in _MEDIA:
        return [_read_media(kind, part)]
    if kind:
        return [anthropic.read_part(part)]
    filled = {key: value for key, value in part.items() if value is not None}
    if filled.keys() & _BEDROCK_KEYS or filled.keys() == {"json"}:
        return _to_contents(bedrock.read_message({"role": "assistant", "content": [filled]}))
    return _to_contents(gemini.read_message({"role": "model", "parts": [filled]}))


def _to_contents(blocks: Blocks) -> list[Content]:
    return [Content(block.kind, block.text, block.name, block.call_id, block.error, block.media) for block in blocks]


def read_tool_call(call: JsonObject) -> Content:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = get_first(function, "arguments", "args", "input", "tool_kwargs")
    return Content(Kind.TOOL_CALL, as_text(arguments), get_first(function, *_NAMES), get_first(call, *_CALL_IDS))


def read_tool_result(holder: JsonObject, value: Json) -> Content:
    """Read a tool's result. `holder` is the part or message that says which call `value` answers."""
    error = bool(get_first(holder, "is_error", "isError")) or holder.get("status") == "error"
    error |= read_type(holder) == "retry_prompt"
    match value:
        case {"type": "text" | "json" | "content" | "error-text" | "error-json" as kind, "value": inner}:
            value, error = inner, error or kind.startswith("error")
    parts = read_contents(value) if _are_parts(value) and value else [Content(Kind.TEXT, as_text(value))]
    return base.make_result(parts, get_first(holder, *_CALL_IDS), get_first(holder, *_NAMES), error=error)


def _read_media(kind: str, part: JsonObject) -> Content:
    inner = get_first(part, "image_url", "input_audio", "source", "image", "file")
    fields = part | (inner if isinstance(inner, dict) else {"url": inner} if inner else {})
    data = get_first(fields, "url", "uri", "data", "base64", "content", "file_data", "file_id", "image")
    media_type = get_first(fields, "mime_type", "mimeType", "media_type", "mediaType", "modality")
    media_type = as_text(media_type) or kind.removeprefix("input_").removesuffix("_url")
    perceived = media_type.startswith(("image", "audio", "video"))
    return read_media(media_type, data, fields.get("detail"), Kind.MEDIA if perceived else Kind.DOCUMENT)
