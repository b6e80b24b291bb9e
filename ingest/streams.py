"""Folds a streamed response into the body that the same request would have returned unstreamed."""

from __future__ import annotations

import re
from collections import defaultdict

from ingest.errors import Refusal
from ingest.jsonio import Json, JsonObject, as_text, parse_embedded

_DATA_LINE = re.compile(r"^data: ?(\{.*)$", re.MULTILINE)
_CONVERSE_EVENTS = {"messageStart", "contentBlockStart", "contentBlockDelta", "messageStop"}


def parse_events(text: str) -> list[Json]:
    """Parse the events of a server-sent stream, leaving out one that was cut off."""
    return [event for line in _DATA_LINE.findall(text) if (event := parse_embedded(line))]


def fold(events: list[Json]) -> JsonObject:
    if not all(isinstance(event, dict) for event in events):
        raise Refusal("a streamed response must be a list of event objects")
    keys = {key for event in events for key in event}
    types = {as_text(event.get("type")).partition(".")[0] for event in events}
    failure = next(({"error": event["error"]} for event in events if event.get("error")), {})
    if "choices" in keys:
        return _fold_chat(events) | failure
    if "message_start" in types or "content_block_delta" in types:
        return _fold_messages(events) | failure
    if "response" in types:
        return _fold_responses(events) | failure
    if keys & {"candidates", "usageMetadata", "usage_metadata"}:
        return _fold_gemini(events) | failure
    if keys & _CONVERSE_EVENTS:
        return _fold_converse(events) | failure
    if events and not failure:
        raise Refusal("the response is a list, but not of any provider's stream events")
    return failure


def _merge(objects: list[Json]) -> JsonObject:
    return {key: value for found in objects for key, value in (found or {}).items() if value is not None}


def _append(target: JsonObject, piece: JsonObject, *keys: str) -> None:
    for key in keys:
        if isinstance(piece.get(key), str):
            target[key] = (target.get(key) or "") + piece[key]


def _fold_chat(events: list[JsonObject]) -> JsonObject:
    choices = [choice for event in events for choice in event.get("choices") or () if not choice.get("index")]
    message: JsonObject = {"role": "assistant", "content": None}
    calls: dict[Json, JsonObject] = {}
    for choice in choices:
        delta = choice.get("delta") or choice.get("message") or {"content": choice.get("text")}
        _append(message, delta, "content", "refusal", "reasoning_content", "reasoning")
        for piece in delta.get("tool_calls") or ():
            # Some servers number no calls, or give them all one index; a new id then starts a new call.
            same_index = [key for key in calls if key[0] == piece.get("index")]
            key = (piece.get("index"), piece.get("id")) if piece.get("id") or not same_index else same_index[-1]
            call = calls.setdefault(key, {"id": piece.get("id"), "type": "function", "function": {"arguments": ""}})
            function = piece.get("function") or {}
            call["function"] |= {"name": function["name"]} if function.get("name") else {}
            _append(call["function"], function, "arguments")
    if calls:
        message["tool_calls"] = list(calls.values())
    return _merge(events) | {"choices": [{"message": message, "finish_reason": _merge(choices).get("finish_reason")}]}


def _fold_messages(events: list[JsonObject]) -> JsonObject:
    body: JsonObject = {}
    parts: dict[Json, JsonObject] = defaultdict(lambda: {"type": "text"})
    for event in events:
        match event.get("type"):
            case "message_start":
                body = dict(event["message"])
            case "content_block_start":
                parts[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                _append(
                    parts[event["index"]], event["delta"], "text", "thinking", "signature", "partial_json", "content"
                )
            case "message_delta":
                body |= (event.get("delta") or {}) | {"usage": _merge([body.get("usage"), event.get("usage")])}
                body |= _merge([{"context_management": event.get("context_management")}])
    for part in parts.values():
        if arguments := part.pop("partial_json", None):
            part["input"] = _parse_arguments(arguments)
    return body | {"content": list(parts.values())}


def _parse_arguments(text: str) -> Json:
    """Parse a call's arguments, or keep the half of an object that a reply which ran out of tokens left."""
    return text if (value := parse_embedded(text)) is None else value


def _fold_responses(events: list[JsonObject]) -> JsonObject:
    body = _merge([event.get("response") for event in events])
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return body | {"output": body.get("output") or items}


def _fold_gemini(events: list[JsonObject]) -> JsonObject:
    candidates = [event["candidates"][0] for event in events if event.get("candidates")]
    parts: list[JsonObject] = []
    for part in (part for candidate in candidates for part in (candidate.get("content") or {}).get("parts") or ()):
        if parts and "text" in part and "text" in parts[-1] and part.get("thought") == parts[-1].get("thought"):
            parts[-1] = parts[-1] | part | {"text": parts[-1]["text"] + part["text"]}
        else:
            parts.append(part)
    return _merge(events) | {"candidates": [_merge(candidates) | {"content": {"role": "model", "parts": parts}}]}


def _fold_converse(events: list[JsonObject]) -> JsonObject:
    parts: dict[Json, JsonObject] = defaultdict(dict)
    for event in events:
        if start := event.get("contentBlockStart"):
            parts[start.get("contentBlockIndex")] |= {key: dict(value) for key, value in start["start"].items()}
        elif piece := event.get("contentBlockDelta"):
            part, delta = parts[piece.get("contentBlockIndex")], piece["delta"]
            _append(part, delta, "text")
            if "toolUse" in delta:
                _append(part.setdefault("toolUse", {}), delta["toolUse"], "input")
            if "reasoningContent" in delta:
                thought = part.setdefault("reasoningContent", {"reasoningText": {}})["reasoningText"]
                _append(thought, delta["reasoningContent"], "text", "signature")
    for call in (part["toolUse"] for part in parts.values() if "toolUse" in part):
        call["input"] = _parse_arguments(call.get("input") or "{}")
    ending = _merge([event.get(key) for event in events for key in ("messageStop", "metadata")])
    return ending | {"output": {"message": {"role": "assistant", "content": list(filter(None, parts.values()))}}}
