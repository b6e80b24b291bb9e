"""Reads the settings of a request from a span, and writes them as the call's dialect has them."""

from __future__ import annotations

from ingest.dialects import anthropic, gemini
from ingest.dialects.loose import unpack
from ingest.dialects.loose_parts import get_first
from ingest.jsonio import Json, JsonObject

# Each setting under its name in Chat Completions, with its other spellings, of which the first is Gemini's.
_SAMPLING = {
    "temperature": ("temperature",),
    "top_p": ("topP",),
    "top_k": ("topK",),
    "max_tokens": ("maxOutputTokens", "max_output_tokens", "maxTokens"),
    "seed": ("seed",),
    "stop": ("stopSequences", "stop_sequences"),
    "frequency_penalty": ("frequencyPenalty",),
    "presence_penalty": ("presencePenalty",),
}
_OPENAI = (
    *("tool_choice", "parallel_tool_calls", "max_completion_tokens", "reasoning_effort", "verbosity", "logit_bias"),
    *("service_tier", "prompt_cache_key", "prompt_cache_retention"),
)
_ANTHROPIC = ("thinking", "speed", "context_management", "cache_control")
_PREFIXES = (
    *(f"{v}.request." for v in ("gen_ai", "openai", "gen_ai.openai", "anthropic", "llm")),
    *("ai.settings.", "llm."),
)


def read_settings(fields: JsonObject, invocation: JsonObject) -> JsonObject:
    """Gather the settings in a span's attributes and in its recorded arguments, in Chat Completions' words."""
    given = dict(invocation)
    for prefix in reversed(_PREFIXES):
        given |= {key.removeprefix(prefix): value for key, value in fields.items() if key.startswith(prefix)}
    given.setdefault("stop", fields.get("llm.chat.stop_sequences"))
    found = {name: get_first(given, name, *_SAMPLING.get(name, ())) for name in (*_SAMPLING, *_OPENAI, *_ANTHROPIC)}
    found["tool_choice"] = found["tool_choice"] or _read_vercel_tool_choice(fields.get("ai.prompt.toolChoice"))
    settings = {name: unpack(value) for name, value in found.items() if value not in (None, [], "")}
    if isinstance(stop := settings.pop("stop", None), list | str) and stop:
        settings["stop"] = stop if isinstance(stop, list) else [stop]
    return settings


def write_params(dialect: str, settings: JsonObject) -> JsonObject:
    """Write the settings that a dialect takes, under its names for them."""
    if dialect == gemini.NAME:
        return {"generationConfig": {names[0]: settings[key] for key, names in _SAMPLING.items() if key in settings}}
    if dialect == anthropic.NAME:
        kept = ("model", "temperature", "top_p", "top_k", "max_tokens", *_ANTHROPIC)
        stop = {"stop_sequences": settings["stop"]} if "stop" in settings else {}
        return {key: settings[key] for key in kept if settings.get(key) is not None} | stop
    return {key: value for key, value in settings.items() if value is not None and key not in _ANTHROPIC}


def _read_vercel_tool_choice(value: Json) -> Json:
    match unpack(value):
        case {"type": "tool", "toolName": name}:
            return {"type": "function", "function": {"name": name}}
        case {"type": choice}:
            return choice
    return None
