"""A request's parameters: which are safe to send again, and how they are said in another dialect."""

from __future__ import annotations

from collections.abc import Collection
from copy import deepcopy

from ingest.dialects import anthropic, bedrock, gemini, openai_chat, openai_responses
from ingest.jsonio import Json, JsonObject

DEFAULT_REPLY_TOKENS = 4096
_NEVER_SENT = {
    *("stream", "stream_options", "n", "background"),
    # These would run tools, or add to a conversation that the provider keeps.
    *("mcp_servers", "container", "web_search_options", "conversation"),
    # A gateway would take these as the place to send the request to.
    *("api_base", "base_url", "api_key", "headers", "extra_headers", "extra_query", "extra_body", "timeout"),
}
_ABOUT_TOOLS = ("tool_choice", "function_call", "parallel_tool_calls", "toolConfig", "tool_config")
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
_NESTED = ("generationConfig", "generation_config", "inferenceConfig")
_SAMPLING = {"temperature", "top_p", "top_k", "stop", "frequency_penalty", "presence_penalty", "logprobs", "logit_bias"}
_REASONING = {"reasoning", "reasoning_effort", "verbosity"}


def chosen_tools(params: JsonObject) -> set[str]:
    """The tools that the request names as those to call."""
    return {name for key in _ABOUT_TOOLS for name in _find_names(params.get(key))}


def _find_names(value: Json) -> list[str]:
    if isinstance(value, list):
        return [name for item in value for name in ([item] if isinstance(item, str) else _find_names(item))]
    if not isinstance(value, dict):
        return []
    own = [value["name"]] if isinstance(value.get("name"), str) else []
    return own + [name for item in value.values() for name in _find_names(item)]


def read_reply_limit(params: JsonObject) -> int | None:
    limit = _find_first(params, *_REPLY_LIMITS)
    return limit if isinstance(limit, int) and limit > 0 else None


def _find_first(params: JsonObject, *keys: str) -> Json:
    places = [params, *(params[key] for key in _NESTED if isinstance(params.get(key), dict))]
    return next((place[key] for place in places for key in keys if place.get(key) is not None), None)


def keep_resendable(params: JsonObject) -> JsonObject:
    return deepcopy({key: value for key, value in params.items() if key not in _NEVER_SENT})


def fit_tool_choice(params: JsonObject, offered: Collection[str | None]) -> JsonObject:
    """Providers reject a choice of tool that is not on offer."""
    if offered and chosen_tools(params) <= set(offered):
        return params
    return {key: value for key, value in params.items() if key not in _ABOUT_TOOLS}


def set_model(params: JsonObject, dialect: str, model: str | None, limit: int | None) -> JsonObject:
    """`limit` caps the reply's tokens; None leaves the recorded cap."""
    if dialect in (gemini.NAME, bedrock.NAME):
        return params
    params = ({"model": model} if model else {}) | {key: value for key, value in params.items() if key != "model"}
    if dialect == anthropic.NAME:
        params.pop("anthropic_version", None)
        return params | {"max_tokens": limit or read_reply_limit(params) or DEFAULT_REPLY_TOKENS}
    if limit is None:
        return params
    key = "max_output_tokens" if dialect == openai_responses.NAME else "max_tokens"
    return {name: value for name, value in params.items() if name not in _REPLY_LIMITS} | {key: limit}


def translate(params: JsonObject, dialect: str) -> JsonObject:
    """The settings that every provider has, as Chat Completions or Messages spells them."""
    chat = dialect == openai_chat.NAME
    stop = _find_first(params, "stop", "stop_sequences", "stopSequences")
    said = {
        "max_tokens": read_reply_limit(params),
        "stop" if chat else "stop_sequences": [stop] if isinstance(stop, str) else stop or None,
        "temperature": _find_first(params, "temperature"),
        "top_p": _find_first(params, "top_p", "topP"),
        "tool_choice": _translate_tool_choice(params, chat=chat),
    }
    return {key: value for key, value in said.items() if value is not None}


def list_refused(model: str) -> set[str]:
    """For a model of OpenAI or Anthropic. Their newer ones reject sampling settings, and the older ones reasoning."""
    return _REASONING if model.removeprefix("ft:").startswith(("gpt-3", "gpt-4", "chatgpt-4")) else _SAMPLING


def _translate_tool_choice(params: JsonObject, *, chat: bool) -> Json:
    if len(names := chosen_tools(params)) == 1:
        (name,) = names
        return {"type": "function", "function": {"name": name}} if chat else {"type": "tool", "name": name}
    match params.get("tool_choice") or params.get("toolConfig") or params.get("tool_config"):
        case str(mode) | {"type": str(mode)}:
            mode = mode.lower()
        case {"functionCallingConfig": {"mode": str(mode)}} | {"function_calling_config": {"mode": str(mode)}}:
            mode = mode.lower()
        case {"toolChoice": {"any": _}}:
            mode = "any"
        case _:
            return None
    if mode in ("any", "required"):
        return "required" if chat else {"type": "any"}
    return ("none" if chat else {"type": "none"}) if mode == "none" else None


def drop_thinking(params: JsonObject) -> JsonObject:
    """Claude, told to think on a budget, rejects a tool turn whose thinking is missing."""
    match params:
        case {"thinking": {"type": "enabled"}}:
            return {key: value for key, value in params.items() if key != "thinking"}
        case {"additionalModelRequestFields": dict(extra)}:
            return params | {"additionalModelRequestFields": drop_thinking(extra)}
    return params
