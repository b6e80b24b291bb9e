"""One conversation a record: our own transcript, and the `prompt` plus `completion` shape of verifiers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePath

from ingest import dialects, fields
from ingest.dialects import base, openai_chat, openai_responses
from ingest.dialects.tools import read_any_tools
from ingest.errors import Refusal
from ingest.files import Record, TraceFile
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text, loads
from ingest.model import Call, Run
from ingest.transcripts import rebuild_run

NAME = "transcript"
_FIELDS = {"id", "model", "messages", "tools", "reward", "outcome", "metadata"}


def recognises(file: TraceFile) -> bool:
    return any(_is_bare_message(record) or _has_messages(record) or _is_verifiers(record) for record in file.sample)


def _has_messages(record: JsonObject) -> bool:
    """Tell whether a record has messages with roles, which translations and lint reports do not."""
    messages = record.get("messages")
    if isinstance(messages, list) and any(isinstance(item, dict) and "role" in item for item in messages):
        return True
    return "messages" in record and not isinstance(messages, dict) and record.keys() <= _FIELDS


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in _find_conversations(file):
        with file.reading(record.line):
            fields.notice_unknown_outcome(file, record)
            name = as_text(_read_id(record.value)) or f"{PurePath(file.name).name}:{record.line}"
            yield _read_run(record.value, ids.next(record.value), name)


def _find_conversations(file: TraceFile) -> Iterator[Record]:
    if all(map(_is_bare_message, file.sample)):
        yield from _gather_bare_messages(list(file.records()))
        return
    held: Record | None = None
    for record in file.records():
        if held and _extends(record.value, held.value):
            held = Record(record.value, held.line)
            continue
        if held:
            yield held
        held = record
    if held:
        yield held


def _gather_bare_messages(records: list[Record]) -> Iterator[Record]:
    """Gather bare messages into one conversation, or one for each line that is a list of them."""
    by_line = [(line, [record.value for record in group]) for line, group in groupby(records, lambda item: item.line)]
    if any(len(messages) > 1 for _, messages in by_line):
        yield from (Record({"messages": messages}, line) for line, messages in by_line)
    else:
        yield Record({"messages": [record.value for record in records]}, 1)


def _extends(later: JsonObject, earlier: JsonObject) -> bool:
    """Tell whether a record carries on the one before, as where each request logs the conversation so far."""
    before, after = earlier.get("messages"), later.get("messages")
    if not (isinstance(before, list) and isinstance(after, list)) or _read_id(later) != _read_id(earlier):
        return False
    if fields.graded(earlier) != (None, None) or later.get("model") != earlier.get("model"):
        return False
    return 1 < len(before) < len(after) and after[: len(before)] == before


def _read_run(record: JsonObject, run_id: str, name: str) -> Run:
    messages = _list_messages(record)
    info = record.get("info")
    tools = record.get("tools", info.get("oai_tools") if isinstance(info, dict) else None)
    dialect = dialects.of_messages(messages) or openai_chat
    if dialect is openai_chat:
        dialect = dialects.of_request({"messages": messages, "tools": tools, **_pick(record, "system")})
    own_tools = tools if tools and _has_own_shape(tools, dialect.NAME) else None
    schemas = read_any_tools(tools) if tools and not own_tools else ()
    preamble = dialect.read_request({"tools": own_tools, **_pick(record, "system", "response_format")}).blocks
    call = Call(model=as_text(record.get("model")) or None, dialect=dialect.NAME, tools_known=tools is not None)
    parsed = [dialect.read_message(message) for message in messages]
    outcome, score = fields.graded(record)
    run = Run(id=run_id, name=name, format=NAME, outcome=outcome, score=score, tags=fields.tags(record.get("metadata")))
    return rebuild_run(run, call, schemas + preamble, parsed)


def _has_own_shape(tools: Json, dialect: str) -> bool:
    """Tell whether the tools are as this dialect's requests have them, and so can keep their JSON."""
    first = base.require_list(tools, "tools")[0]
    own_key = {openai_chat.NAME: "function", openai_responses.NAME: "name", "anthropic-messages": "input_schema"}
    return isinstance(first, dict) and own_key.get(dialect) in first


def _pick(record: JsonObject, *keys: str) -> JsonObject:
    return {key: record[key] for key in keys if record.get(key)}


def _list_messages(record: JsonObject) -> list[Json]:
    if "messages" in record:
        messages = base.require_list(record["messages"], "messages")
    elif _is_verifiers(record):
        messages = record["prompt"] + record["completion"]
    else:
        raise Refusal("the record has no `messages`")
    if not messages:
        raise Refusal("`messages` is empty")
    return [_decode_calls(message) for message in messages]


def _decode_calls(message: Json) -> Json:
    match message:
        case {"tool_calls": [str(), *_] as calls}:
            return {**message, "tool_calls": [loads(call) for call in calls]}
    return message


def _read_id(record: JsonObject) -> Json:
    return record.get("id", record.get("example_id"))


def _is_verifiers(record: JsonObject) -> bool:
    return isinstance(record.get("prompt"), list) and isinstance(record.get("completion"), list)


def _is_bare_message(record: JsonObject) -> bool:
    return "role" in record and bool(record.keys() & {"content", "tool_calls", "parts"})
