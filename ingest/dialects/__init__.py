"""Message shapes, and how to tell which one a body is in."""

from __future__ import annotations

from ingest.dialects import anthropic, bedrock, gemini, openai_chat, openai_responses
from ingest.dialects.base import Dialect, read_type
from ingest.errors import Refusal
from ingest.jsonio import Json, JsonObject

_ALL: list[Dialect] = [openai_chat, openai_responses, anthropic, gemini, bedrock]
DIALECTS = {dialect.NAME: dialect for dialect in _ALL}

_ANTHROPIC_PARTS = {"tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document", "search_result"}
_ANTHROPIC_PARTS |= {"server_tool_use", "mcp_tool_use", "compaction"}
_RESPONSES_TYPES = {"function_call", "function_call_output", "reasoning", "input_text", "output_text", "input_image"}
_RESPONSES_TYPES |= {"item_reference"}
_CHAT_KEYS = {"response_format", "max_completion_tokens", "functions", "stream_options", "n"}


def detect_response(body: Json) -> Dialect | None:
    match body:
        case {"choices": _}:
            return openai_chat
        case {"candidates": _} | {"usageMetadata": _} | {"usage_metadata": {"prompt_token_count": _}}:
            return gemini
        case {"output": {"message": _}} | {"usage": {"inputTokens": _}}:
            return bedrock
        case {"output": list()} | {"object": "response"} | {"usage": {"input_tokens_details": _}}:
            return openai_responses
        case {"content": list()} | {"usage": {"input_tokens": _}}:
            return anthropic
        case {"usage": {"prompt_tokens": _}}:
            return openai_chat
    return None


def detect_request(body: Json, response: Json = None, model: str | None = None) -> Dialect:
    """Detect a request's dialect. Where it fits both Chat and Messages, the response or else the model decides."""
    if not isinstance(body, dict):
        raise Refusal("the request must be an object")
    if "contents" in body:
        return gemini
    if "messages" not in body:
        if body.keys() & {"input", "instructions", "previous_response_id", "conversation"}:
            return openai_responses
        raise Refusal("the request has no `messages`, `input` or `contents`")
    if body.keys() & {"toolConfig", "inferenceConfig", "modelId"}:
        return bedrock
    if marked := _detect_tools(body.get("tools")) or detect_messages(body["messages"]):
        return marked
    if body.keys() & {"system", "anthropic_version"}:
        return anthropic
    if body.keys() & _CHAT_KEYS or _has_system_message(body):
        return openai_chat
    if body.keys() & {"thread", "context_management"} and detect_response(response) is not openai_chat:
        return anthropic
    if answered := detect_response(response):
        return anthropic if answered is anthropic else openai_chat
    return anthropic if "max_tokens" in body and str(body.get("model") or model).startswith("claude") else openai_chat


def detect_messages(messages: Json) -> Dialect | None:
    """Detect the dialect of a list of messages; None if they would fit several."""
    for message in messages if isinstance(messages, list) else ():
        if not isinstance(message, dict):
            continue
        if "parts" in message:
            return gemini
        if str(message.get("role")).strip().lower() == "tool" or message.get("tool_calls"):
            return openai_chat
        if read_type(message) in _RESPONSES_TYPES:
            return openai_responses
        for part in message["content"] if isinstance(message.get("content"), list) else ():
            if not isinstance(part, dict):
                continue
            if "type" not in part:
                return bedrock
            if read_type(part) in _ANTHROPIC_PARTS:
                return anthropic
            if read_type(part) in _RESPONSES_TYPES:
                return openai_responses
    return None


def _detect_tools(tools: Json) -> Dialect | None:
    for tool in tools if isinstance(tools, list) else ():
        match tool:
            case {"function": _}:
                return openai_chat
            case {"input_schema": _}:
                return anthropic
    return None


def _has_system_message(body: JsonObject) -> bool:
    match body["messages"]:
        case [{"role": "system" | "developer"}, *_]:
            return True
    return False
