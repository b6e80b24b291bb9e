"""The model events of an Inspect sample, as calls in the shape of Chat Completions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ingest import dialects, fields
from ingest.builder import RunBuilder
from ingest.dialects import base, openai_chat
from ingest.dialects.base import Blocks, Reply
from ingest.dialects.usage import merge_usage, read_usage
from ingest.formats.agents.harness import ThreadNames
from ingest.jsonio import Json, JsonObject, as_text, digest
from ingest.model import MAIN_THREAD, Call, Fidelity, Role, revise

_ATTACHMENT = ("attachment://", "tc://")
_SAMPLING = ("temperature", "top_p", "max_tokens", "seed", "reasoning_effort", "parallel_tool_calls")
_GRADING = {"scorer", "scorers"}
_DELEGATING = {"tool", "handoff", "subtask"}

Scope = tuple[tuple[str, Json, Json], ...]
"""The type, id and name of each span around an event, outermost first."""


def add_calls(builder: RunBuilder, sample: JsonObject) -> None:
    attachments = sample.get("attachments") or {}
    pool = (sample.get("events_data") or {}).get("messages") or sample.get("message_pool") or []
    pooled = cache(lambda index: _read_message(_resolve(pool[index], attachments)))
    events = [
        (event, _identify_agent(event, scope))
        for event, scope in _find_calls(base.require_list(sample["events"], "events"), (), {})
        if event.get("origin") != "scorer" and not any(kind in _GRADING for kind, _, _ in scope)
    ]
    agents = [agent for _, agent in events]
    main = None if None in agents else next(iter(agents), None)
    names = ThreadNames(MAIN_THREAD)
    for event, agent in events:
        response = (event.get("call") or {}).get("response") or {}
        event = _resolve({key: value for key, value in event.items() if key != "call"}, attachments)
        blocks = list(openai_chat.read_tools(list(map(_convert_tool, base.get_list(event, "tools")))))
        blocks += base.read_each(_read_message, base.get_list(event, "input"))
        blocks += [
            block for start, end in event.get("input_refs") or () for at in range(start, end) for block in pooled(at)
        ]
        choice = ((event.get("output") or {}).get("choices") or [{}])[0]
        reply = _read_message(choice["message"]) if choice and not event.get("error") else ()
        thread = names.of(agent, agent[1]) if agent and agent != main else MAIN_THREAD
        builder.request(_read_call(event, response, choice, thread, [block.key for block in reply]), blocks, reply)


def _find_calls(events: list[Json], scope: Scope, spans: dict[Json, Scope]) -> Iterator[tuple[JsonObject, Scope]]:
    """Yield each model event with the spans around it. Older logs have steps and nested events instead."""
    for event in events:
        match event.get("event"):
            case "span_begin":
                outer = spans.get(event.get("parent_id"), scope)
                spans[event["id"]] = (*outer, (as_text(event.get("type")), event["id"], event.get("name")))
            case "step":
                begun = (*scope, (as_text(event.get("type")), None, event.get("name")))
                scope = begun if event.get("action") == "begin" else scope[:-1]
            case "model":
                yield event, spans.get(event.get("span_id"), scope)
            case "tool" | "subtask" as kind if event.get("events"):
                inner = (kind, event.get("id") or event.get("timestamp"), event.get("function") or event.get("name"))
                yield from _find_calls(event["events"], (*scope, inner), spans)


def _identify_agent(event: JsonObject, scope: Scope) -> tuple[str, str] | None:
    """Return an id and a name for a call with a context of its own; None for the sample's main agent."""
    outermost = next((span for span in scope if span[0] == "agent" or span[0] in _DELEGATING), None)
    own = [span for span in scope if span[0] in _DELEGATING or (span[0] == "agent" and span is not outermost)]
    aside = "utility" if event.get("utility") else event.get("origin") if event.get("origin") != "agent" else None
    if label := as_text(aside or (own and own[-1][2]) or event.get("role") or None):
        return as_text(own[-1][1] if own else None), label
    return None


def _read_call(event: JsonObject, response: JsonObject, choice: JsonObject, thread: str, reply_keys: list[str]) -> Call:
    """Read a model event. `response` is the provider's own, where the log keeps it."""
    output = event.get("output") or {}
    params = {key: value for key, value in (event.get("config") or {}).items() if key in _SAMPLING}
    match event.get("tool_choice") if event.get("tools") else None:
        case {"name": name}:
            params["tool_choice"] = {"type": "function", "function": {"name": name}}
        case "any" | "none" as rule:
            params["tool_choice"] = "required" if rule == "any" else rule
    dialect = dialects.detect_response(response)
    answer = dialect.read_response(response) if dialect else Reply()
    # Whether `input_tokens` holds the cache depends on the version and the provider; the total always does.
    usage = output.get("usage") or {}
    return Call(
        id=digest(as_text(event.get("uuid")), as_text(event.get("timestamp")), *reply_keys)[:16],
        response_id=as_text(answer.id) or None,
        thread=thread,
        model=event.get("model"),
        params=params,
        usage=merge_usage(read_usage(usage, cache_apart=None if usage.get("total_tokens") else True), answer.usage),
        edits=answer.edits,
        started_at=fields.read_timestamp(event.get("timestamp")),
        seconds=fields.read_number(output.get("time")),
        error=as_text(event.get("error") or output.get("error")) or None,
        finish_reason=as_text(choice.get("stop_reason")) or None,
        fidelity=Fidelity.REBUILT,
    )


def _resolve(value: Json, attachments: JsonObject) -> Json:
    if isinstance(value, dict):
        return {key: _resolve(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolve(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.partition("://")[2], value)
    return value


def _convert_tool(tool: JsonObject) -> JsonObject:
    return {"type": "function", "function": {key: tool.get(key) for key in ("name", "description", "parameters")}}


def _read_message(message: JsonObject) -> Blocks:
    content, failure = message.get("content"), message.get("error")
    parts = [p if isinstance(p, dict) else _make_text(p) for p in content] if isinstance(content, list) else []
    said = [_convert_part(part) for part in parts if part.get("type") != "reasoning"] if parts else content
    chat: JsonObject = {"role": base.read_role(message, Role.TOOL).value, "content": said}
    if chat["role"] == "tool":
        chat["tool_call_id"] = message.get("tool_call_id")
        chat["content"] = f"Error: {failure['message']}" if failure else said
        return tuple(revise(block, error=True) if failure else block for block in openai_chat.read_message(chat))
    thoughts = [part for part in parts if part.get("type") == "reasoning"]
    if thought := "\n".join(as_text(part.get("summary" if part.get("redacted") else "reasoning")) for part in thoughts):
        chat["reasoning_content"] = thought
    for call in base.get_list(message, "tool_calls"):
        function = {"name": call["function"], "arguments": as_text(call.get("arguments"))}
        chat.setdefault("tool_calls", []).append({"id": call.get("id"), "type": "function", "function": function})
    return openai_chat.read_message(chat)


def _make_text(text: Json) -> JsonObject:
    return {"type": "text", "text": as_text(text)}


def _convert_part(part: JsonObject) -> JsonObject:
    match part.get("type"):
        case "text":
            return _make_text(part.get("text"))
        case "image":
            return {"type": "image_url", "image_url": {"url": part.get("image"), "detail": part.get("detail", "auto")}}
        case "audio":
            return {"type": "input_audio", "input_audio": {"data": part.get("audio"), "format": part.get("format")}}
        case "document" | "video" as kind:
            return {"type": "file", "file": {"file_data": part.get(kind)}}
    return part
