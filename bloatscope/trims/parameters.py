"""A request's parameters: which are safe to send again, and how they are said in another dialect."""

from __future__ import annotations

import re
from collections.abc import Collection
from copy import deepcopy

from ingest.dialects import anthropic, bedrock, gemini, openai_chat, openai_responses
from ingest.jsonio import Json, JsonObject, dumps

DEFAULT_REPLY_TOKENS = 4096
PROVIDER_STATE = ("previous_response_id", "conversation", "prompt", "cachedContent", "cached_content")
"""These point at input that the provider keeps. It may hold tools that the provider runs, so they are never sent."""
_NEVER_SENT = {
    *PROVIDER_STATE,
    *("stream", "stream_options", "n", "background", "background_options", "resumption", "diagnostics"),
    # These would run tools, at a provider or at a gateway.
    *("mcp_servers", "container", "web_search_options", "plugins", "search_parameters", "data_sources"),
    *("enable_search", "max_tool_calls"),
    # These would store the replay, or book it as production's traffic.
    *("store", "thread", "storage_routing", "prompt_cache_retention", "metadata", "requestMetadata", "labels"),
    *("user", "safety_identifier", "billing_policy", "user_profile_id"),
    # These would let another model answer.
    *("fallbacks", "fallback_credit_token", "models"),
    # A gateway would take these as the place to send the request to.
    *("api_base", "base_url", "api_key", "headers", "extra_headers", "extra_query", "extra_body", "timeout"),
}
_OPENAI_SETTINGS = {
    *("model", "temperature", "top_p", "top_logprobs", "tool_choice", "parallel_tool_calls", "service_tier"),
    *("moderation", "prompt_cache_key", "prompt_cache_options"),
}
# What each provider's own API takes beside the input. It rejects the rest, which gateways and frameworks add to logs.
ACCEPTED = {
    openai_chat.NAME: {
        *_OPENAI_SETTINGS,
        *("audio", "frequency_penalty", "presence_penalty", "function_call", "logit_bias", "logprobs", "modalities"),
        *("max_completion_tokens", "max_tokens", "prediction", "reasoning_effort", "response_format", "seed"),
        *("stop", "verbosity"),
    },
    openai_responses.NAME: {
        *_OPENAI_SETTINGS,
        *("access_programs", "context_management", "image", "include", "max_output_tokens", "reasoning", "text"),
        "truncation",
    },
    anthropic.NAME: {
        *("model", "max_tokens", "cache_control", "compaction", "context_management", "inference_geo"),
        *("output_config", "service_tier", "speed", "stop_sequences", "thinking", "tool_choice"),
        *("temperature", "top_p", "top_k"),
    },
    gemini.NAME: {
        *("generationConfig", "safetySettings", "systemInstruction", "toolConfig"),
        *("generation_config", "safety_settings", "system_instruction", "tool_config"),
    },
}
_ABOUT_TOOLS = ("tool_choice", "function_call", "parallel_tool_calls", "toolConfig", "tool_config")
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
_NESTED = ("generationConfig", "generation_config", "inferenceConfig")
_SAMPLING = {
    *("temperature", "top_p", "top_k", "stop", "frequency_penalty", "presence_penalty"),
    *("logprobs", "top_logprobs", "logit_bias"),
}
_PLAIN_CHOICES = {"auto", "any", "none", "required", "tool", "function", "custom", "allowed_tools"}
_REASONING = {"reasoning", "reasoning_effort", "verbosity"}


def list_chosen_tools(params: JsonObject) -> set[str]:
    """List the tools that the request names as those to call."""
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
    kept = deepcopy({key: value for key, value in params.items() if key not in _NEVER_SENT})
    for config in (kept[key] for key in _NESTED if isinstance(kept.get(key), dict)):
        for key in ("candidateCount", "candidate_count"):
            config.pop(key, None)
    return kept


def fit_tool_choice(params: JsonObject, offered: Collection[str | None]) -> JsonObject:
    """Drop a choice of tool that is not on offer, which providers reject. A built-in tool is chosen by its type."""
    types = set(re.findall(r'"type":"(\w+)"', dumps(params.get("tool_choice")))) - _PLAIN_CHOICES
    if offered and list_chosen_tools(params) | types <= set(offered):
        return params
    return {key: value for key, value in params.items() if key not in _ABOUT_TOOLS}


def set_model(params: JsonObject, dialect: str, model: str | None, limit: int | None) -> JsonObject:
    """Name the model. `limit` caps the reply's tokens, and None leaves the recorded cap."""
    if dialect == gemini.NAME and limit:
        key = next((key for key in _NESTED if key in params), "generationConfig")
        config = {name: value for name, value in (params.get(key) or {}).items() if name not in _REPLY_LIMITS}
        return params | {key: config | {"maxOutputTokens": limit}}
    if dialect in (gemini.NAME, bedrock.NAME):
        return params
    params = ({"model": model} if model else {}) | {key: value for key, value in params.items() if key != "model"}
    if dialect == anthropic.NAME:
        params.pop("anthropic_version", None)
        params["max_tokens"] = limit or read_reply_limit(params) or DEFAULT_REPLY_TOKENS
        match params:
            case {"thinking": {"budget_tokens": int(budget)}} if limit and budget >= limit:
                return drop_thinking(params)
        return params
    if limit is None:
        return params
    key = "max_output_tokens" if dialect == openai_responses.NAME else "max_tokens"
    return {name: value for name, value in params.items() if name not in _REPLY_LIMITS} | {key: limit}


def translate(params: JsonObject, dialect: str) -> JsonObject:
    """Spell the settings that every provider has as Chat Completions, Messages or Gemini does."""
    chat, limit = dialect == openai_chat.NAME, read_reply_limit(params)
    stop = _find_first(params, "stop", "stop_sequences", "stopSequences")
    stop = [stop] if isinstance(stop, str) else stop or None
    temperature, top_p = _find_first(params, "temperature"), _find_first(params, "top_p", "topP")
    choice = _translate_tool_choice(params, chat=chat)
    if dialect == gemini.NAME:
        config = {"maxOutputTokens": limit, "stopSequences": stop, "temperature": temperature, "topP": top_p}
        calling = choice and {"mode": "NONE" if choice["type"] == "none" else "ANY"}
        if calling and "name" in choice:
            calling["allowedFunctionNames"] = [choice["name"]]
        tool_config = calling and {"functionCallingConfig": calling}
        return _drop_unset({"generationConfig": _drop_unset(config) or None, "toolConfig": tool_config})
    if not chat and isinstance(temperature, int | float):
        # Claude takes only one of the two, and no temperature above 1.
        temperature, top_p = min(temperature, 1), None
    said = {"max_tokens": limit, "temperature": temperature, "top_p": top_p, "tool_choice": choice}
    return _drop_unset(said | {"stop" if chat else "stop_sequences": stop})


def _drop_unset(settings: JsonObject) -> JsonObject:
    return {key: value for key, value in settings.items() if value is not None}


def list_refused(model: str) -> set[str]:
    """List what an OpenAI or Anthropic model may reject: sampling for the newer ones, reasoning for the older."""
    return _REASONING if model.removeprefix("ft:").startswith(("gpt-3", "gpt-4", "chatgpt-4")) else _SAMPLING


def _translate_tool_choice(params: JsonObject, *, chat: bool) -> Json:
    if len(names := list_chosen_tools(params)) == 1:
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
            params = {key: value for key, value in params.items() if key != "thinking"}
            match params:
                case {"context_management": {"edits": list(edits)}}:
                    # The edit that clears thinking needs thinking to be on.
                    kept = [edit for edit in edits if "clear_thinking" not in dumps(edit)]
                    return params | {"context_management": {"edits": kept}}
        case {"additionalModelRequestFields": dict(extra)}:
            return params | {"additionalModelRequestFields": drop_thinking(extra)}
    return params
