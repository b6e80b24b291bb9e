"""What one span records of a model call. Keys decide, since one span can mix vocabularies."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from ingest import dialects
from ingest.dialects import base, loose
from ingest.dialects.base import Blocks, Reply
from ingest.dialects.loose import Input, unpack
from ingest.dialects.loose_parts import get_first
from ingest.fields import count
from ingest.formats.telemetry import gaps, indexed, repairs
from ingest.formats.telemetry.indexed import Lists
from ingest.formats.telemetry.settings import read_settings
from ingest.formats.telemetry.spans import Event, Span
from ingest.formats.telemetry.usage import read_span_usage
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Kind, Role

INPUT_LISTS = ("llm.input_messages", "gen_ai.prompt", "llm.prompts")
OUTPUT_LISTS = ("llm.output_messages", "gen_ai.completion")
MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
CHOICE_EVENT = "gen_ai.choice"
_TOOL_LISTS = ("llm.tools", "llm.request.functions")
_MESSAGES = ("gen_ai.input.messages", "ai.prompt.messages")
_TOOLS = ("gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools", "gen_ai.request.tools", "tools")
_RAW_INPUTS = (
    *("input.value", "gcp.vertex.agent.llm_request", "mlflow.spanInputs"),
    *("langfuse.observation.input", "gen_ai.prompt", "request_data"),
)
_RAW_OUTPUTS = (
    *("output.value", "gcp.vertex.agent.llm_response", "mlflow.spanOutputs"),
    *("langfuse.observation.output", "gen_ai.completion", "response_data"),
)
_MODELS = ("gen_ai.response.model", "llm.model_name", "ai.response.model", "mlflow.llm.model")
_ASKED_MODELS = ("gen_ai.request.model", "ai.model.id", "langfuse.observation.model.name", "model")
_PROVIDERS = ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system", "mlflow.llm.provider")
_POINTERS = tuple(f"{start}.request.previous_response{end}id" for start in ("gen_ai", "openai") for end in "._")
_OPENAI_CONVERSATION = re.compile(r"conv_[0-9a-f]{40,}")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


class Recording(Struct, frozen=True):
    sent: Input
    """Its `gap` is about the messages alone."""
    reply: Reply
    no_tools: str | None
    """Why the tools are unknown; None if they are known."""
    provider: str
    settings: JsonObject
    """The model that was asked for and how, in Chat Completions' words."""
    error: str | None
    continues: str | None = None
    has_instructions: bool = False
    """Its system prompt was given apart from the messages."""


def read(span: Span, lists: Lists) -> Recording:
    fields = lists.rest
    events = span.events + _read_listed_events(fields.get("events"))
    invocation = loose.read_object(get_first(fields, "llm.invocation_parameters", "invocation_params"))
    body, response = (unpack(get_first(fields, *keys)) for keys in (_RAW_INPUTS, _RAW_OUTPUTS))
    sent = _read_input(span, lists, events, body)
    tools = (
        sent.tools or indexed.read_tools(lists.get(*_TOOL_LISTS)) or read_schemas(fields) or read_schemas(invocation)
    )
    sent, reply = replace(sent, tools=tools), _read_reply(lists, events, span.scope, response)
    settings = read_settings(fields, invocation)
    settings["model"] = sent.params.get("model") or get_first(fields, *_ASKED_MODELS) or invocation.get("model")
    known = tools or sent.exact or (gaps.lists_its_tools(span) and not sent.gap and not _uses_tools(sent, reply))
    # What a request asked for may be among its arguments, or echoed by its response.
    holders = [found for found in (invocation, body, response) if isinstance(found, dict)]
    return Recording(
        sent,
        reply,
        None if known else gaps.explain_no_tools(span),
        as_text(get_first(fields, *_PROVIDERS)).lower(),
        {key: value for key, value in settings.items() if value is not None},
        _read_error(span),
        _find_pointer(fields, holders),
        "gen_ai.system_instructions" in fields or any(holder.get("instructions") for holder in holders),
    )


def _find_pointer(fields: JsonObject, holders: list[JsonObject]) -> str | None:
    """Find the id of the response or conversation at the provider that the call carries on."""
    named = as_text(get_first(fields, *_POINTERS)) or next(filter(None, map(base.find_pointer, holders)), None)
    # Applications put their own session ids in this attribute too.
    conversation = _OPENAI_CONVERSATION.fullmatch(as_text(fields.get("gen_ai.conversation.id")))
    return named or (conversation[0] if conversation else None)


def read_schemas(fields: JsonObject) -> Blocks:
    """Read a span's tool schemas, unless it has only their names, as some instrumentations give by default."""
    tools = loose.read_tools(get_first(fields, *_TOOLS))
    return tools if any('"parameters"' in tool.text or '"description"' in tool.text for tool in tools) else ()


def _uses_tools(sent: Input, reply: Reply) -> bool:
    return any(block.kind is Kind.TOOL_CALL for block in (*reply.blocks, *sent.messages))


def _read_listed_events(value: Json) -> list[Event]:
    """Read the message events that early Pydantic AI keeps in one attribute."""
    items = found if isinstance(found := unpack(value), list) else []
    return [Event(as_text(item.get("event.name")), item) for item in items if isinstance(item, dict)]


def _read_input(span: Span, lists: Lists, events: list[Event], body: Json) -> Input:
    fields = lists.rest
    raw = loose.read_input(body) if body and body != gaps.REDACTED else Input()
    if raw.exact and raw.messages:
        return raw
    gap = None
    if (given := get_first(fields, *_MESSAGES)) is not None:
        whole, cut = _salvage_messages(given)
        messages, gap = loose.read_messages(whole), gaps.CUT_SHORT if cut else None
    elif items := lists.get(*INPUT_LISTS):
        messages = indexed.read_messages(items, "user")
        gap = gaps.OVERFLOW if span.dropped or lists.has_holes(*INPUT_LISTS) or gaps.is_full(span) else None
        # The Agents SDK's instrumentation leaves holes of its own, for reasoning and for absent instructions.
        if gap and raw.messages and (len(raw.messages) > len(messages) or span.scope.endswith(".openai_agents")):
            has_system = any(block.role is Role.SYSTEM for block in raw.messages)
            instructions = tuple(block for block in messages if block.role is Role.SYSTEM and not has_system)
            messages, gap = instructions + raw.messages, None
    elif spoken := [_read_event(event) for event in events if event.name in MESSAGE_EVENTS]:
        messages = loose.read_messages(spoken) if any(message.get("content") for message in spoken) else ()
        messages, gap = repairs.drop_repeated_results(messages), gaps.OVERFLOW if span.dropped else None
    elif isinstance(body, str) and body.startswith(('{"', "[{")):
        messages, gap = (), gaps.CUT_SHORT
    else:
        messages = raw.messages or loose.read_messages(fields.get("mlflow.chat.messages", [])[:-1])
    if any(block.text == gaps.REDACTED for block in messages) or (body == gaps.REDACTED and not messages):
        messages, gap = tuple(block for block in messages if block.text != gaps.REDACTED), gaps.HIDDEN
    if not messages:
        return Input(raw.tools, gap=gap or gaps.explain_no_content(span))
    if not any(block.role is Role.SYSTEM for block in messages):
        messages = read_instructions(fields) + messages
    return Input(raw.tools, repairs.repair_call_ids(messages), gap=gap)


def read_instructions(fields: JsonObject) -> Blocks:
    return loose.read_messages(unpack(get_first(fields, "gen_ai.system_instructions", "system_prompt")), Role.SYSTEM)


def _salvage_messages(value: Json) -> tuple[Json, bool]:
    """Return the messages that are whole, and whether a length limit cut their JSON short."""
    found = unpack(value)
    if not (isinstance(found, str) and found.startswith("[")):
        return found, False
    whole, at, decoder = [], 1, json.JSONDecoder()
    with suppress(ValueError):
        while gap := _BETWEEN_ITEMS.match(found, at):
            message, at = decoder.raw_decode(found, gap.end())
            whole.append(message)
    return whole, True


def _read_event(event: Event) -> JsonObject:
    """Read the message in a log record's body, or in a span event's attributes."""
    body = unpack(event.body or event.attributes.get("gen_ai.event.content")) or event.attributes
    message: JsonObject = body if isinstance(body, dict) else {"content": body}
    if event.name == CHOICE_EVENT:
        said = message.get("message", message)
        return {"role": "assistant"} | (said if isinstance(said, dict) else {"content": said})
    return message | {"role": message.get("role") or MESSAGE_EVENTS[event.name]}


def _read_reply(lists: Lists, events: list[Event], scope: str, body: Json) -> Reply:
    fields = lists.rest
    raw = loose.read_output(body) if body and body != gaps.REDACTED else Reply()
    finish = get_first(fields, "gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
    finish = unpack(finish)
    items = lists.get(*OUTPUT_LISTS)
    choices = [event for event in events if event.name == CHOICE_EVENT]
    if (given := fields.get("gen_ai.output.messages")) is not None:
        blocks = _read_first_choice(_salvage_messages(given)[0], fields)
    elif items and not (raw.blocks and dialects.detect_response(body)):
        blocks = indexed.read_messages(items, "assistant")
        finish = finish or dict(items[0]).get("finish_reason")
    elif choices:
        blocks = loose.read_messages(_read_event(choices[0]))
        finish = finish or choices[0].attributes.get("finish_reason")
    elif text := _read_vercel_reply(fields):
        blocks = loose.read_messages(text)
    else:
        blocks = raw.blocks
    return Reply(
        tuple(block for block in blocks if block.text != gaps.REDACTED and (block.text or block.kind is not Kind.TEXT)),
        read_span_usage(fields, raw.usage, scope),
        as_text(get_first(fields, *_MODELS)) or raw.model,
        as_text(get_first(fields, "gen_ai.response.id", "ai.response.id")) or raw.id,
        as_text(finish[0] if finish and isinstance(finish, list) else finish) or raw.finish_reason,
        raw.edits,
    )


def _read_first_choice(messages: Json, fields: JsonObject) -> Blocks:
    """Read the first choice, or all messages where an instrumentation wrote one for each item of a reply."""
    items = messages if isinstance(messages, list) else [messages]
    said = [loose.read_messages(item, Role.ASSISTANT) for item in items]
    spoken = sum(any(block.kind is Kind.TEXT and block.text for block in blocks) for blocks in said)
    several = spoken > 1 or (count(fields.get("gen_ai.request.choice.count")) or 1) > 1
    return tuple([block for blocks in (said[:1] if several else said) for block in blocks])


def _read_vercel_reply(fields: JsonObject) -> JsonObject | None:
    said = {
        "reasoning": fields.get("ai.response.reasoning"),
        "content": get_first(fields, "ai.response.text", "ai.response.object", "ai.result.text"),
        "tool_calls": get_first(fields, "ai.response.toolCalls", "ai.result.toolCalls"),
    }
    return said | {"role": "assistant"} if any(said.values()) else None


def _read_error(span: Span) -> str | None:
    kind = span.attributes.get("error.type")
    if span.failure is None and not kind:
        return None
    raised = next((event.attributes for event in span.events if event.name == "exception"), {})
    cause = get_first(raised, "exception.message", "exception.type") or kind
    return span.failure or as_text(cause) or "The call failed."
