"""Reads token counts in any provider's or library's words. Every reader's usage passes through here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import asdict, replace

from ingest.fields import count, total
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import EditKind, Inference, ProviderEdit, Usage

_TOKENS = r"(tokens?(count)?)?"
# A figure is known by its path in lower case with only letters and digits: `input_token_details.cache_read` is
# `inputtokendetailscacheread`.
_FIGURES = {
    "input": rf"(prompt|input){_TOKENS}",
    "output": rf"(completion|output){_TOKENS}",
    "answer": r"(candidates|response)tokencount",
    "total": rf"total{_TOKENS}",
    "read": rf".*(?<!un)(?<!non)cache(read|hit|d)(input|content|prompt)?{_TOKENS}",
    "written": rf".*cache(creation|write)(input)?{_TOKENS}",
    "written 5m": rf".*5m(input)?{_TOKENS}",
    "written 1h": rf".*1h(input)?{_TOKENS}",
    "reasoning": rf".*(reasoning|thoughts|thinking)(output)?{_TOKENS}",
    "tool use": rf".*tooluseprompt{_TOKENS}",
    "tier": r".*(servicetier(type)?|traffictype)",
    "speed": r"speed",
}
# LangChain names the tier in its keys: `priority`, `flex_cache_read`.
_TIER_IN_KEY = re.compile(r"(?:details|input|output)(priority|flex)")
_UNKNOWN = Usage()
_MONEY = re.compile("cost|price|usd")
_EDITS = {"clear_tool_uses": EditKind.TOOL_RESULTS, "clear_thinking": EditKind.THINKING}


def read_usage(usage: Json, *, cache_apart: bool | None = None) -> Usage:
    """Read a usage object. `cache_apart` says whether its input leaves the cache out; None lets the figures decide."""
    if not (usage and isinstance(usage, dict)):
        return Usage()
    counts, words = _find_figures(usage)
    sent, read, whole = counts.get("input"), counts.get("read"), counts.get("total")
    reasoning, output = counts.get("reasoning"), counts.get("output")
    by_lifetime = total(counts.get("written 5m"), counts.get("written 1h"))
    written = by_lifetime if (by_lifetime or 0) > counts.get("written", 0) else counts.get("written")
    cache = total(read, written) or 0
    sums = (total(sent, cache, output), total(sent, cache, output, reasoning))
    if cache_apart or (cache_apart is None and sent is not None and (sent < cache or whole in sums)):
        sent = total(sent, read, written)
    # The total shows what the input and the output leave out.
    surplus = whole - (total(sent, output) or 0) if whole else 0
    tool_use = counts.get("tool use", 0)
    if "answer" in counts or output is None:
        output = total(counts.get("answer"), reasoning)
    elif reasoning and (reasoning > output or surplus in (reasoning, reasoning + tool_use)):
        output += reasoning
    elif reasoning is None and surplus > 0 and surplus not in (cache, written, tool_use) and cache_apart is False:
        # Gemini's Chat Completions endpoint has its thinking in the total alone.
        output, reasoning = output + surplus, surplus
    if "output" in counts and surplus < tool_use:
        tool_use = 0
    others = (Inference("tool use", Usage(tool_use)),) if tool_use else ()
    long_write = None if by_lifetime is None else counts.get("written 1h", 0)
    found = Usage(sent, read, written, output, long_write, reasoning, words.get("tier"), words.get("speed"), others)
    return _split_iterations(found, usage.get("iterations"))


def read_openai_usage(response: JsonObject) -> Usage:
    """Read the usage of a response in either of OpenAI's shapes, which name the tier beside it."""
    return read_usage({"service_tier": response.get("service_tier")} | (response.get("usage") or {}), cache_apart=False)


def read_any_usage(usage: Json) -> Usage:
    """Read a usage object of unknown origin. Anthropic's and Bedrock's own leave the cache out of the input."""
    keys = set(usage) if isinstance(usage, dict) else set()
    is_bedrock = bool(keys & {"cacheReadInputTokens", "cacheWriteInputTokens"})
    is_anthropic = "input_tokens" in keys and bool(keys & {"cache_read_input_tokens", "cache_creation_input_tokens"})
    return read_usage(usage, cache_apart=is_bedrock or (is_anthropic and "total_tokens" not in keys) or None)


def merge_usage(usage: Usage, other: Usage) -> Usage:
    """Fill in what one record of a call's usage leaves out from another record of it."""
    if usage.input is None:
        usage, other = other, usage
    if other == _UNKNOWN:
        return usage
    if other.others and not usage.others and usage.input in _possible_totals(other):
        # The first record adds up inferences that the second tells apart.
        usage, other = other, replace(usage, cached=None, cache_write=None)
    if other.input not in (None, usage.input):
        other = Usage(output=other.output, tier=other.tier, speed=other.speed)
    if other.reasoning and other.output == total(usage.output, other.reasoning):
        usage = replace(usage, output=other.output)
    known = {name: value for name, value in asdict(other).items() if value is not None and not getattr(usage, name)}
    return replace(usage, **known)


def _possible_totals(usage: Usage) -> set[int | None]:
    own = [other.usage.input for other in usage.others if other.kind in ("message", "tool use")]
    return {usage.input, total(usage.input, *own), total(usage.input, *(other.usage.input for other in usage.others))}


def read_edits(management: Json, usage: Usage) -> tuple[ProviderEdit, ...]:
    """Read what Anthropic did to an input, from the response's `context_management` and its usage."""
    applied = management.get("applied_edits") if isinstance(management, dict) else None
    edits = [
        ProviderEdit(
            kind,
            count(edit.get("cleared_tool_uses") or edit.get("cleared_thinking_turns")),
            count(edit.get("cleared_input_tokens")),
        )
        for edit in applied or ()
        for prefix, kind in _EDITS.items()
        if as_text(edit.get("type")).startswith(prefix)
    ]
    compacted = any(other.kind == "compaction" for other in usage.others)
    return (*edits, ProviderEdit(EditKind.COMPACTION)) if compacted else tuple(edits)


def _find_figures(usage: JsonObject) -> tuple[dict[str, int], dict[str, str]]:
    counts: dict[str, int] = {}
    words: dict[str, str] = {}
    for path, value in _flatten(usage, ""):
        name, tier = _classify(path)
        if tier:
            words.setdefault("tier", tier)
        if name in ("tier", "speed"):
            # Vertex AI writes `ON_DEMAND_FLEX`, and plain `ON_DEMAND` for the usual tier.
            words[name] = as_text(value).lower().removeprefix("on_demand_").replace("on_demand", "default")
        elif name and (found := count(value)) is not None:
            # Some libraries give one figure under two names, one of them left at zero.
            counts[name] = max(found, counts.get(name, 0))
    return counts, words


def _flatten(fields: JsonObject, prefix: str) -> Iterator[tuple[str, Json]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif key == "cacheDetails" and isinstance(value, list):
            yield from ((f"cache.{part.get('ttl')}", part.get("inputTokens")) for part in value)
        elif type(value) in (int, float, str):
            yield f"{prefix}{key}", value


@lru_cache(maxsize=1024)
def _classify(path: str) -> tuple[str | None, str | None]:
    """Return the figure that a path holds, and the tier of service that it names."""
    plain = re.sub("[^a-z0-9]", "", path[:200].lower())
    if _MONEY.search(plain):
        return None, None
    tier = _TIER_IN_KEY.search(plain)
    name = next((name for name, pattern in _FIGURES.items() if re.fullmatch(pattern, plain)), None)
    return name, tier[1] if tier else None


def _split_iterations(summed: Usage, iterations: Json) -> Usage:
    """Part the first inference of the model that answered from the others in Anthropic's `iterations`."""
    if not isinstance(iterations, list):
        return summed
    found = [
        Inference(
            as_text(item.get("type")).removesuffix("_message"), read_any_usage(item), as_text(item.get("model")) or None
        )
        for item in iterations
    ]
    turns = [inference for inference in found if inference.kind in ("message", "fallback")]
    if len(found) < 2 or not turns:
        return summed
    first = next(turn for turn in turns if turn.model == turns[-1].model)
    others = []
    for inference in found:
        if inference in turns and inference.model == first.model:
            # All that the model wrote counts as the call's own output.
            others += [] if inference is first else [Inference("message", replace(inference.usage, output=None))]
        elif inference not in turns or inference.usage.output:
            # An attempt that another model declined before any output is mostly free.
            others.append(inference)
    own = {name: getattr(first.usage, name) for name in ("input", "cached", "cache_write", "long_cache_write")}
    output = total(*(turn.usage.output for turn in turns if turn.model == first.model))
    return replace(summed, **own, output=output, others=tuple(others))
