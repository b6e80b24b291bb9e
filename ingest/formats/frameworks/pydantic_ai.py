"""Pydantic AI's message history, as `all_messages_json()` writes it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from ingest import fields
from ingest.builder import RunBuilder
from ingest.dialects import base, loose
from ingest.dialects.base import Blocks, Content
from ingest.dialects.loose_parts import get_first, read_part, read_tool_result
from ingest.dialects.usage import read_usage
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import MAIN_THREAD, Block, Call, Fidelity, Kind, Role, Run, Usage
from ingest.transcripts import gather_messages

NAME = "pydantic-ai"
_SYSTEM_PARTS = {"system_prompt", "instruction_delta"}
_TEXTS = {*_SYSTEM_PARTS, "retry_prompt", "retry_feedback", "text_content", "structured_content"}
# These parts are the agent's notes on its own state.
_UNSENT = {"cache_point", "instruction_digest", "instruction_baseline"}
_UNSENT |= {"tool_availability_delta", "capability_load_delta", "model_settings_delta"}
_FORMER_NAMES = {"request_tokens": "input_tokens", "response_tokens": "output_tokens"}


def recognises(file: TraceFile) -> bool:
    lists = (record["messages"] if isinstance(record.get("messages"), list) else [record] for record in file.sample)
    return any(_is_message(message) for messages in lists for message in messages)


def _is_message(value: Json) -> bool:
    match value:
        case {"kind": "request" | "response", "parts": [{"part_kind": _}, *_]}:
            return True
    return False


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in gather_messages(file.records()) if any(map(_is_message, file.sample)) else file.records():
        with file.reading(record.line):
            messages = base.require_list(record.value["messages"], "messages")
            fields.notice_unknown_outcome(file, record)
            outcome, score = fields.read_grade(record.value)
            name = as_text(record.value.get("id") or messages[0].get("conversation_id"))
            name = name or f"{PurePath(file.name).name}:{record.line}"
            run = Run(id=ids.next(messages), name=name, format=NAME, outcome=outcome, score=score)
            if (run := _read_history(run, messages)).calls:
                yield run


def _read_history(run: Run, messages: list[Json]) -> Run:
    builder, history = RunBuilder(), list[Block]()
    instructions = asked_at = None
    for message in messages:
        parts = base.get_list(message, "parts")
        if message["kind"] == "response":
            blocks = base.make_plain(Role.ASSISTANT, [content for part in parts for content in _read_part(part)])
            builder.call(_read_call(message, asked_at), blocks)
        elif message["kind"] == "request":
            # Only the latest request's instructions are sent.
            if message.get("instructions") != instructions:
                instructions = message.get("instructions")
                builder.reset(MAIN_THREAD, [*loose.read_messages(instructions, Role.SYSTEM), *history])
            blocks = base.read_each(_read_request_part, parts)
            builder.extend(MAIN_THREAD, blocks)
            asked_at = fields.read_timestamp(message.get("timestamp"))
        else:
            raise Refusal(f"a message of the kind {as_text(message['kind'])[:40]!r} is no request or response")
        history += blocks
    return builder.build(run)


def _read_call(response: JsonObject, asked_at: float | None) -> Call:
    counts = {_FORMER_NAMES.get(key, key): value for key, value in (response.get("usage") or {}).items()}
    usage = read_usage(counts, cache_apart=False)
    return Call(
        response_id=as_text(get_first(response, "provider_response_id", "vendor_id")) or None,
        model=as_text(response.get("model_name")) or None,
        # The counts stay at zero where the provider gave none.
        usage=usage if usage.input else Usage(),
        started_at=asked_at or fields.read_timestamp(response.get("timestamp")),
        finish_reason=as_text(response.get("finish_reason")) or None,
        fidelity=Fidelity.REBUILT,
        tools_known=False,
    )


def _read_request_part(part: JsonObject) -> Blocks:
    return base.make_plain(Role.SYSTEM if base.read_type(part) in _SYSTEM_PARTS else Role.USER, _read_part(part))


def _read_part(part: Json) -> list[Content]:
    if not isinstance(part, dict):
        return read_part(part)
    # What a user's prompt is made of names its type in `kind`.
    part = part if "part_kind" in part else part | {"type": part.get("kind")}
    kind, content = base.read_type(part), part.get("content")
    if kind in _UNSENT:
        return []
    if kind in ("user_prompt", "file"):
        return [found for item in (content if isinstance(content, list) else [content]) for found in _read_part(item)]
    if kind in ("tool_return", "retry_prompt") and part.get("tool_name"):
        return [read_tool_result(part | {"is_error": part.get("outcome", "success") != "success"}, content)]
    if kind in _TEXTS:
        return [Content(Kind.TEXT, as_text(content))]
    if kind.startswith("builtin_tool"):
        return [Content(Kind.OTHER, as_text(get_first(part, "args", "content")))]
    return read_part(part | {"type": kind})
