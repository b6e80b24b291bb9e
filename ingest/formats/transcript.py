"""One conversation a record or row: our own transcript, a stored completion, or verifiers' prompt and completion."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from msgspec.structs import replace

from ingest import dialects, fields, tables
from ingest.dialects import base, loose, openai_chat, openai_responses
from ingest.dialects.tools import read_any_tools
from ingest.dialects.usage import read_any_usage
from ingest.errors import Refusal
from ingest.files import Record, TraceFile
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text, loads
from ingest.model import Call, Run
from ingest.transcripts import gather_messages, rebuild_run

NAME = "transcript"
_FIELDS = {"id", "model", "messages", "tools", "reward", "outcome", "metadata"}
_USAGES = ("usage", "usage_metadata", "usageMetadata", "token_usage")


def recognises(file: TraceFile) -> bool:
    return any(
        is_bare_message(record) or _has_messages(record) or _is_verifiers(record) for record in tables.sample(file)
    )


def _has_messages(record: JsonObject) -> bool:
    """Tell whether a record has messages with roles, which translations and lint reports do not."""
    messages = _unwrap_messages(record.get("messages"))
    if isinstance(messages, list) and any(isinstance(item, dict) and "role" in item for item in messages):
        return True
    return "messages" in record and not isinstance(messages, dict) and record.keys() <= _FIELDS


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in _find_conversations(file):
        with file.reading(record.line):
            yield read_record(file, record, ids.next(record.value), NAME)


def _find_conversations(file: TraceFile) -> Iterator[Record]:
    # Among the items of the Responses API, calls and reasoning have a type and no role.
    if file.sample and all(is_bare_message(one) or ("type" in one and "messages" not in one) for one in file.sample):
        yield from gather_messages(file.records())
        return
    held: Record | None = None
    for record in tables.records(file):
        if held and _extends(record.value, held.value):
            held = Record(record.value, held.line)
            continue
        if held:
            yield held
        held = record
    if held:
        yield held


def _extends(later: JsonObject, earlier: JsonObject) -> bool:
    """Tell whether a record carries on the one before, as where each request logs the conversation so far."""
    before, after = earlier.get("messages"), later.get("messages")
    if not (isinstance(before, list) and isinstance(after, list)) or _read_id(later) != _read_id(earlier):
        return False
    if _pick(earlier, "choices", "response", "usage"):
        return False
    if fields.read_grade(earlier) != (None, None) or later.get("model") != earlier.get("model"):
        return False
    return 1 < len(before) < len(after) and after[: len(before)] == before


def read_record(file: TraceFile, found: Record, run_id: str, format_name: str) -> Run:
    """Read one conversation, and say what of it was left unread."""
    record = found.value
    messages = _list_messages(record)
    info = record.get("info")
    tools = loose.unpack(record.get("tools", info.get("oai_tools") if isinstance(info, dict) else None))
    dialect = dialects.detect_messages(messages) or openai_chat
    if dialect is openai_chat:
        dialect = dialects.detect_request({"messages": messages, "tools": tools, **_pick(record, "system")})
    own_tools = tools if tools and _has_own_shape(tools, dialect.NAME) else None
    schemas = read_any_tools(tools) if tools and not own_tools else ()
    preamble = dialect.read_request({"tools": own_tools, **_pick(record, "system", "response_format")}).blocks
    call = Call(model=as_text(record.get("model")) or None, dialect=dialect.NAME, tools_known=tools is not None)
    parsed = [dialect.read_message(message) for message in messages]
    replies = {at: loose.read_output(one) for at, one in enumerate(messages) if _pick(one, *_USAGES)}
    taken = {"messages", "completion"} if _is_verifiers(record) else {"messages"}
    # A stored completion is a response that has its request's messages beside its own reply.
    response = record if record.get("choices") else loose.read_object(record.get("response"))
    if _is_response(response):
        answer = (dialects.detect_response(response) or dialect).read_response(response)
        if answer.blocks and [block.key for block in parsed[-1]] != [block.key for block in answer.blocks]:
            parsed.append(answer.blocks)
        replies[len(parsed) - 1] = answer
        taken |= {"choices", "usage"} if response is record else {"response"}
    outcome, score = fields.read_grade(record)
    name = as_text(_read_id(record)) or f"{PurePath(file.name).name}:{found.line}"
    tags = fields.read_tags(record.get("metadata"))
    run = Run(id=run_id, name=name, format=format_name, outcome=outcome, score=score, tags=tags)
    run = rebuild_run(run, call, schemas + preamble, parsed, replies)
    # Beside several calls, a record's usage could be their total or the last one's.
    if len(run.calls) == 1 and not replies and (usage := read_any_usage(record.get("usage"))).input:
        run = replace(run, calls=(replace(run.calls[0], usage=usage),))
        taken.add("usage")
    fields.notice_unknown_outcome(file, found)
    fields.notice_unread(file, found, taken)
    return run


def _is_response(body: JsonObject) -> bool:
    """Tell a provider's response from a quiz, which has `choices` too."""
    match body:
        case {"choices": [first, *_]}:
            return isinstance(first, dict) and "message" in first
    return dialects.detect_response(body) is not None


def _has_own_shape(tools: Json, dialect: str) -> bool:
    """Tell whether the tools are as this dialect's requests have them, and so can keep their JSON."""
    first = base.require_list(tools, "tools")[0]
    own_key = {openai_chat.NAME: "function", openai_responses.NAME: "name", "anthropic-messages": "input_schema"}
    return isinstance(first, dict) and own_key.get(dialect) in first


def _pick(record: JsonObject, *keys: str) -> JsonObject:
    return {key: record[key] for key in keys if record.get(key)}


def _list_messages(record: JsonObject) -> list[Json]:
    if "messages" in record:
        messages = base.require_list(_unwrap_messages(record["messages"]), "messages")
    elif _is_verifiers(record):
        messages = record["prompt"] + record["completion"]
    else:
        raise Refusal("the record has no `messages`")
    if not messages:
        raise Refusal("`messages` is empty")
    return [_decode_message(message) for message in messages]


def _unwrap_messages(messages: Json) -> Json:
    """Take messages out of JSON text, as a table's cell holds them, or out of OpenAI's list object."""
    match found := loose.unpack(messages):
        case {"object": "list", "data": inner}:
            return inner
    return found


def _decode_message(message: Json) -> Json:
    match message:
        case {"content_parts": [_, *_] as parts}:
            return base.omit_keys(message, "content_parts") | {"content": parts}
        case {"tool_calls": str(calls)}:
            return {**message, "tool_calls": loose.unpack(calls) or None}
        case {"tool_calls": [str(), *_] as calls}:
            return {**message, "tool_calls": [loads(call) for call in calls]}
    return message


def _read_id(record: JsonObject) -> Json:
    return record.get("id", record.get("example_id"))


def _is_verifiers(record: JsonObject) -> bool:
    return isinstance(record.get("prompt"), list) and isinstance(record.get("completion"), list)


def is_bare_message(record: JsonObject) -> bool:
    return "role" in record and bool(record.keys() & {"content", "tool_calls", "parts"})
