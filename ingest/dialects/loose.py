"""Messages as observability tools record them, where no schema is imposed.

Takes GenAI parts, LangChain's serialised messages, the Vercel AI SDK's content, any provider's own
messages, and JSON text of any of these. What is none of them is shown as text, never refused.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from ingest import dialects
from ingest.dialects import base, openai_chat, openai_responses
from ingest.dialects.base import Blocks, Content, Reply, read_type
from ingest.dialects.loose_parts import get_first, is_part, read_contents, read_tool_call, read_tool_result
from ingest.dialects.tools import read_any_tools
from ingest.dialects.usage import merge_usage, read_any_usage, read_edits
from ingest.errors import Refusal
from ingest.files import MISSHAPEN
from ingest.jsonio import Json, JsonObject, as_text, parse_embedded
from ingest.model import Kind, Role

_MESSAGE_TYPES = {"system", "developer", "user", "human", "assistant", "ai", "model", "chatbot", "tool", "function"}
_MESSAGE_LISTS = ("messages", "contents", "input", "prompt", "prompts")
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction", "system_instructions")
_BODY_KEYS = ("content", "parts", "contents", "blocks", "text")
_REPLY_HOLDERS = ("message", "messages", "output", "completion", "content")


class Input(Struct, frozen=True):
    """What a call was sent. With `exact`, it was a provider's own request, and its blocks keep their JSON."""

    tools: Blocks = ()
    messages: Blocks = ()
    exact: bool = False
    dialect: str = openai_chat.NAME
    params: JsonObject = {}
    gap: str | None = None


def unpack(value: Json) -> Json:
    """Parse a string that spells an object or an array, and return anything else as it is."""
    return found if isinstance(value, str) and (found := parse_embedded(value)) is not None else value


def read_object(value: Json) -> JsonObject:
    """Read an object or JSON text of one. Anything else gives an empty object."""
    return found if isinstance(found := unpack(value), dict) else {}


def read_input(value: Json) -> Input:
    """Read a request body, a list of messages or a prompt. Schemas that pose as messages count as tools."""
    body = unpack(value)
    blocks: Blocks = ()
    if isinstance(body, dict) and not _is_message(body):
        settings = body | (body["config"] if isinstance(body.get("config"), dict) else {})
        blocks = read_tools(get_first(settings, "tools", "functions", "toolConfig"))
        blocks += read_messages(get_first(settings, *_SYSTEM_KEYS), Role.SYSTEM)
    loose = _split_schemas(blocks + read_messages(value))
    exact = _read_provider_request(body)
    # A wrapper's arguments can look like a request and hold its own objects; then the two readings differ.
    return exact if exact and _list_keys(exact.messages) == _list_keys(loose.messages) else loose


def _split_schemas(blocks: Blocks) -> Input:
    schemas = (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA)
    return Input(tuple(b for b in blocks if b.kind in schemas), tuple(b for b in blocks if b.kind not in schemas))


def _list_keys(blocks: Blocks) -> list[str]:
    return [block.key for block in blocks if block.text and block.kind is not Kind.OTHER]


def _read_provider_request(body: Json) -> Input | None:
    if not isinstance(body, dict) or not get_first(body, "model", "modelId") or "config" in body:
        return None
    try:
        dialect = dialects.detect_request(body)
        sent = dialect.read_request(body)
    except (Refusal, *MISSHAPEN):
        return None
    slots = {block.native.slot for block in sent.blocks if block.native and block.kind is Kind.TOOL_CALL}
    if dialect is openai_chat and "messages[].content[]" in slots:
        # Only a wrapper puts a tool call among the parts of a chat message.
        return None
    return replace(_split_schemas(sent.blocks), exact=True, dialect=dialect.NAME, params=sent.params, gap=sent.gap)


def read_tools(value: Json) -> Blocks:
    """Read tool schemas in any shape. Bare names, and text that was cut short, give none."""
    items = value if isinstance(value := unpack(value), list) else [value]
    return base.read_each(read_any_tools, [tool for item in items if isinstance(tool := unpack(item), dict) and tool])


def read_messages(value: Json, role: Role = Role.USER) -> Blocks:
    """Read one message or many, however wrapped. `role` is for content that names no speaker."""
    return tuple([block for item in _find_messages(value) for block in _read_message([role.value, item])])


def _find_messages(value: Json) -> Iterator[Json]:
    found = unpack(value)
    match found:
        case None | "" | []:
            return
        case [str() as speaker, content] if speaker in base.ROLES:
            yield {"role": speaker, "content": content}
        case list() if any(isinstance(item, list) or _is_message(unpack(item)) for item in found):
            for item in found:
                yield from _find_messages(item)
        case dict() if _is_message(found):
            yield found
        case dict() if key := next((key for key in _MESSAGE_LISTS if found.get(key) is not None), None):
            yield from _find_messages(found[key])
        case {"parts": _}:
            yield found
        case _ if found != {}:
            yield {"content": found if is_part(found) or isinstance(value, list) else value}


def _is_message(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    if "role" in value or ("lc" in value and "kwargs" in value) or ("kind" in value and "parts" in value):
        return True
    return (
        _is_typed_message(value)
        or (read_type(value) == "reasoning" and "summary" in value)
        or "call_id" in value
        or read_type(value) == "item_reference"
    )


def _is_typed_message(value: JsonObject) -> bool:
    """Tell whether `type` names a speaker, as in LangChain, and not a kind of part."""
    return read_type(value).removesuffix("chunk").removesuffix("message") in _MESSAGE_TYPES


def _read_speaker(name: Json) -> Role | None:
    """Read a role, also from a class's or an enum's name such as `AIMessageChunk` or `MessageRole.USER`."""
    return base.ROLES.get(str(name).rpartition(".")[2].strip().lower().removesuffix("chunk").removesuffix("message"))


@base.cache_by_json
def _read_message(pair: Json) -> Blocks:
    default, message = Role(pair[0]), pair[1]
    if isinstance(message.get("kwargs"), dict) and isinstance(message.get("id"), list):
        message = {"type": message["id"][-1]} | message["kwargs"]
    elif isinstance(message.get("data"), dict) and "content" not in message:
        message = message | message["data"]
    named = _read_speaker(message.get("role"))
    named = _read_speaker(message.get("type")) if not named and _is_typed_message(message) else named
    if named is None and message.get("role"):
        # The call was paid for, so it is kept. The load names the role.
        text = as_text(get_first(message, *_BODY_KEYS))
        return base.make_plain(default, [Content(Kind.OTHER, text, f"{base.UNKNOWN}role {message['role']}")])
    if named is None and read_type(message) and not message.get("role"):
        # An item of the Responses API: a call, its output, or reasoning.
        return base.make_plain(Role.ASSISTANT, read_contents([message]) if is_part(message) else _read_item(message))
    role = named or (Role.ASSISTANT if message.get("kind") == "response" else default)
    extra = message.get("additional_kwargs")
    message = {**(extra if isinstance(extra, dict) else {}), **{k: v for k, v in message.items() if v}}
    body = get_first(message, *_BODY_KEYS)
    if role is Role.TOOL:
        return _read_tool_message(message, body)
    contents = read_contents(body)
    if isinstance(thought := get_first(message, "reasoning_content", "reasoning"), str):
        contents.insert(0, Content(Kind.REASONING, thought))
    # LangChain lists a call both among the parts and beside them.
    among_parts = {content.call_id for content in contents if content.kind is Kind.TOOL_CALL}
    contents += [call for call in _read_calls(message) if call.call_id not in among_parts]
    spoken = [content for content in contents if content.kind is not Kind.TEXT or content.text]
    return base.make_plain(role, spoken or [Content(Kind.TEXT)])


def _read_item(item: JsonObject) -> list[Content]:
    if read_type(item) == "item_reference":
        return [openai_responses.read_item(item)]
    if read_type(item).endswith("_output"):
        return [read_tool_result(item, item.get("output"))]
    return [read_tool_call(item) if "name" in item else base.read_unknown(item)]


def _read_calls(message: JsonObject) -> list[Content]:
    calls = unpack(get_first(message, "tool_calls", "toolCalls", "function_call"))
    return [read_tool_call(call) for call in (calls if isinstance(calls, list) else [calls]) if isinstance(call, dict)]


def _read_tool_message(message: JsonObject, body: Json) -> Blocks:
    match unpack(body):
        case {"type": "function", "function": {"name": _}} | {"name": _, "input_schema": _} as schema if not get_first(
            message, "tool_call_id", "name"
        ):
            return read_any_tools(schema)
    results = [content for content in read_contents(body) if content.kind is Kind.TOOL_RESULT]
    return base.make_plain(Role.TOOL, results or [read_tool_result(message, body)])


def read_output(value: Json) -> Reply:
    """Read a provider's response, a LangChain result, messages or text. Of several choices, read the first."""
    found = unpack(value)
    if isinstance(found, list) and len(found) == 1 and isinstance(found[0], dict):
        found = found[0]
    if not isinstance(found, dict):
        return Reply(read_messages(value, Role.ASSISTANT))
    layers = _list_layers(found)
    inner = layers[-1]
    said = inner if _is_message(inner) or is_part(inner) else _find_reply(inner)
    if said is None and found and len(layers) == 1 and not get_first(found, "usage", "usageMetadata", "usage_metadata"):
        said = {"role": "assistant", "content": value}
    details = [*reversed(layers)]
    details += [layer[key] for layer in layers for key in _DETAILS if isinstance(layer.get(key), dict)]
    details += [layer[key] for layer in details[len(layers) :] for key in _DETAILS if isinstance(layer.get(key), dict)]

    def detail(*keys: str) -> Json:
        return next((item for layer in details if (item := get_first(layer, *keys)) is not None), None)

    # LangChain keeps the provider's own figures beside its summary of them, and they can tell more.
    figures = (read_any_usage(unpack(detail(*keys))) for keys in _USAGES)
    served = read_any_usage({key: detail(key) for key in ("service_tier", "serviceTier", "speed")})
    usage = reduce(merge_usage, (*figures, served))
    return Reply(
        read_messages(said, Role.ASSISTANT),
        usage,
        as_text(detail("model", "model_name", "modelVersion", "model_version")) or None,
        next(filter(None, map(_read_response_id, (*layers, *reversed(details)))), None),
        as_text(detail("finish_reason", "finishReason", "stop_reason", "stopReason")) or None,
        read_edits(detail("context_management"), usage),
    )


_USAGES = (("usage_metadata", "usageMetadata"), ("usage",), ("token_usage", "tokenUsage"))
_DETAILS = ("kwargs", "raw", "llm_output", "llmOutput", "response_metadata", "generation_info")


def _read_response_id(layer: JsonObject) -> str | None:
    """Return the provider's id. LangChain gives a reply that came without one an id of its own."""
    found = get_first(layer, "response_id", "responseId", "provider_response_id", "id")
    return found if isinstance(found, str) and not found.startswith(("run-", "lc_run-")) else None


def _list_layers(outer: JsonObject) -> list[JsonObject]:
    """List the objects from a response's envelope down to its message."""
    inner = get_first(outer, "choices", "candidates", "generations")
    while isinstance(inner, list) and inner:
        inner = inner[0]
    if not isinstance(inner, dict) and not _is_message(outer):
        inner = get_first(outer, *_REPLY_HOLDERS)
        inner = inner if _is_message(inner) or (isinstance(inner, dict) and "message" in inner) else None
    return [outer, *_list_layers(inner)] if isinstance(inner, dict) else [outer]


def _find_reply(holder: JsonObject) -> Json:
    if get_first(holder, "tool_calls", "toolCalls") or "text" in holder:
        return holder["output"] if isinstance(holder.get("output"), list) else holder | {"role": "assistant"}
    return get_first(holder, *_REPLY_HOLDERS)
