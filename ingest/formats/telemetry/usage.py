"""Reads a call's token counts from a span's attributes and its raw response."""

from __future__ import annotations

import re

from ingest.dialects.loose import unpack
from ingest.dialects.usage import merge_usage, read_any_usage, read_usage
from ingest.fields import total
from ingest.jsonio import JsonObject
from ingest.model import Usage

_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.")
# Vendors' own attributes, such as `openai.response.service_tier` and `anthropic.usage.speed`.
_VENDOR_DETAIL = re.compile(r"\.(response|usage)\.(service_tier|speed)$|^anthropic\.usage\.cache_creation\.eph")
# These pass Bedrock's input figure on as it is, without the cache.
_COPIES_BEDROCK = re.compile(r"opentelemetry\.instrumentation\..*bedrock")


def read_span_usage(fields: JsonObject, raw: Usage, scope: str) -> Usage:
    """Combine the attributes' figures with `raw`, those of the provider's own response."""
    stated = _read_attributes(fields, scope)
    raw = merge_usage(raw, _read_vercel_metadata(fields, stated))
    # An instrumentation that copies Anthropic's own input figure leaves the cached tokens out of it.
    copied = raw.input is not None and raw.input == total(stated.input, raw.cached, raw.cache_write)
    prefers_raw = copied or not stated.input or raw.others
    usage = merge_usage(raw, stated) if prefers_raw else merge_usage(stated, raw)
    details = {key.rpartition(".")[2]: value for key, value in fields.items() if _VENDOR_DETAIL.search(key)}
    return merge_usage(usage, read_usage(details)) if usage.input else usage


def _read_attributes(fields: JsonObject, scope: str) -> Usage:
    figures = {key.split(".", 2)[2]: value for key, value in fields.items() if key.startswith(_PREFIXES)}
    if (usage := read_usage(figures, cache_apart=bool(_COPIES_BEDROCK.match(scope)) or None)).input is not None:
        return usage
    # MLflow uses Anthropic's words, but its input holds the cache.
    if (usage := read_usage(unpack(fields.get("mlflow.chat.tokenUsage")))).input is not None:
        return usage
    return read_any_usage(unpack(fields.get("langfuse.observation.usage_details")))


def _read_vercel_metadata(fields: JsonObject, stated: Usage) -> Usage:
    """Read the tier, and before version 6 the cache, which the AI SDK has only in a provider's metadata."""
    match unpack(fields.get("ai.response.providerMetadata")):
        case {"anthropic": {"usage": dict(own)}} | {"google": {"usageMetadata": dict(own)}}:
            return read_any_usage(own)
        case {"anthropic": {"cacheReadInputTokens": _} as own}:
            return read_usage(own | {"inputTokens": stated.input}, cache_apart=True)
        case {"openai": dict(own)}:
            return read_usage({key: own.get(key) for key in ("cachedPromptTokens", "serviceTier")})
    return Usage()
