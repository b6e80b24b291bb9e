"""A call's token counts, from a span's attributes and its raw response."""

from __future__ import annotations

import re

from ingest.dialects import loose
from ingest.dialects.loose import unpacked
from ingest.dialects.loose_parts import first
from ingest.fields import count, total
from ingest.jsonio import JsonObject
from ingest.model import Usage

_SENT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_WRITTEN = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_CACHE_READS = (
    *(f"gen_ai.usage.{name}" for name in ("cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached")),
    *("gen_ai.usage.details.cache_read_tokens", "llm.token_count.prompt_details.cache_read"),
    *("ai.usage.cachedInputTokens", "ai.usage.inputTokenDetails.cacheReadTokens"),
)
_CACHE_WRITES = (
    *(f"gen_ai.usage.cache_{word}{joint}input_tokens" for word in ("creation", "write") for joint in "._"),
    *("gen_ai.usage.details.cache_write_tokens", "llm.token_count.prompt_details.cache_write"),
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_TOTALS = ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total", "ai.usage.totalTokens")
# These pass Bedrock's input figure on as it is, without the cache.
_COPIES_BEDROCK = re.compile(r"opentelemetry\.instrumentation\..*bedrock")


def usage_of(fields: JsonObject, raw: Usage, scope: str) -> Usage:
    stated = _stated(fields, scope)
    raw = raw if raw.input else _vercel_provider_usage(fields, stated)
    # An instrumentation that copies Anthropic's own input figure leaves the cached tokens out of it.
    copied = raw.input is not None and raw.input == total(stated.input, raw.cached, raw.cache_write)
    return filled(raw, stated) if copied or not stated.input else filled(stated, raw)


def _stated(fields: JsonObject, scope: str) -> Usage:
    sent = count(first(fields, *_SENT, "ai.usage.inputTokens", "ai.usage.promptTokens"))
    cache = first(fields, *_CACHE_READS), first(fields, *_CACHE_WRITES)
    output = first(fields, *_WRITTEN, "ai.usage.outputTokens", "ai.usage.completionTokens")
    if sent is not None:
        apart = _COPIES_BEDROCK.match(scope) or count(first(fields, *_TOTALS)) == total(sent, *cache, output)
        return loose.whole_usage(total(sent, *cache) if apart else sent, *cache, output)
    if isinstance(counts := unpacked(fields.get("mlflow.chat.tokenUsage")), dict):
        # Anthropic's words, but here the input holds the cache.
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        return loose.whole_usage(*map(counts.get, names))
    return loose.read_usage(fields.get("langfuse.observation.usage_details"))


def _vercel_provider_usage(fields: JsonObject, stated: Usage) -> Usage:
    """Before version 6, the AI SDK has the cache's figures only in each provider's metadata."""
    match unpacked(fields.get("ai.response.providerMetadata")):
        case {"anthropic": {"usage": dict() as own}}:
            return loose.read_usage(own)
        case {"anthropic": {"cacheReadInputTokens": read, "cacheCreationInputTokens": written}}:
            return Usage(total(stated.input, read, written), count(read), count(written))
        case {"openai": {"cachedPromptTokens": read}}:
            return Usage(cached=count(read))
    return Usage()


def filled(usage: Usage, other: Usage) -> Usage:
    """What one record of a call's usage leaves out, from another."""
    if usage.input is None:
        usage, other = other, usage
    agree = other.input in (None, usage.input)
    return Usage(
        usage.input,
        other.cached if agree and not usage.cached and other.cached is not None else usage.cached,
        other.cache_write if agree and usage.cache_write is None else usage.cache_write,
        other.output if usage.output is None else usage.output,
    )
