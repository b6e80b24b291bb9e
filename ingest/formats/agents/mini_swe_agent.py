"""mini-swe-agent trajectories: one linear transcript, with the provider's response beside each reply."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePath

from msgspec.structs import replace

from ingest import dialects, fields
from ingest.builder import RunBuilder
from ingest.dialects import base, openai_chat, openai_responses
from ingest.dialects.base import Blocks, Dialect, Reply
from ingest.files import TraceFile
from ingest.formats.agents.harness import mark_as_output
from ingest.identity import ContentIds
from ingest.jsonio import JsonObject, as_text
from ingest.model import MAIN_THREAD, Call, Fidelity, Kind, Run, revise

NAME = "mini-swe-agent"
_GAP = "mini-swe-agent does not store the schema of its one tool, `bash`."
_SAMPLING = ("temperature", "top_p", "max_tokens", "reasoning_effort", "parallel_tool_calls")
_FAILED = re.compile(r"<returncode>-?[1-9]")


def recognises(file: TraceFile) -> bool:
    return any(str(record.get("trajectory_format")).startswith("mini-swe-agent") for record in file.sample)


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in file.records():
        with file.reading(record.line):
            name = as_text(record.value.get("instance_id")) or PurePath(file.name).name.partition(".traj")[0]
            yield _read_run(record.value, ids.next(record.value), name)


def _read_run(trajectory: JsonObject, run_id: str, name: str) -> Run:
    info = trajectory.get("info") or {}
    model = (info.get("config") or {}).get("model") or {}
    messages = [_normalise_role(message) for message in base.require_list(trajectory["messages"], "messages")]
    dialect: Dialect = openai_responses if any(map(_is_response, messages)) else openai_chat
    uses_tools = any(message.get("tool_calls") or "call_id" in message for message in messages)
    shared = Call(
        model=model.get("model_name"),
        dialect=dialect.NAME,
        params={key: value for key, value in (model.get("model_kwargs") or {}).items() if key in _SAMPLING},
        fidelity=Fidelity.REBUILT,
        tools_known=not uses_tools,
        gap=_GAP if uses_tools else None,
    )
    builder, acted = RunBuilder(), False
    for message in messages:
        extra = message.get("extra") or {}
        response = message if _is_response(message) else extra.get("response")
        reply = _read_reply(response) if isinstance(response, dict) else Reply()
        if _is_response(message):
            builder.call(_read_call(shared, reply, message), reply.blocks)
        elif message.get("role") == "assistant":
            builder.call(_read_call(shared, reply, message), _read_blocks(dialect, message))
        elif message.get("role") != "exit":
            if response:
                # A malformed reply was paid for, but only the notice about it stays in the history.
                builder.call(_read_call(shared, reply, message))
            blocks = _read_blocks(dialect, message)
            is_output = acted and not uses_tools and not response and not extra.get("interrupt_type")
            builder.extend(MAIN_THREAD, _flag_errors(mark_as_output(blocks) if is_output else blocks, extra))
        acted = _is_response(message) or message.get("role") == "assistant"
    tags = {"exit_status": info.get("exit_status") or None, "agent_version": info.get("mini_version")}
    return builder.build(Run(id=run_id, name=name, format=NAME, tags=fields.read_tags(tags)))


def _normalise_role(message: JsonObject) -> JsonObject:
    return message | {"role": as_text(message["role"]).strip().lower()} if "role" in message else message


def _is_response(message: JsonObject) -> bool:
    """Tell whether a whole Responses API response stands where a message would."""
    return message.get("object") == "response"


def _read_reply(response: JsonObject) -> Reply:
    return (dialects.detect_response(response) or openai_chat).read_response(response)


def _read_call(shared: Call, reply: Reply, message: JsonObject) -> Call:
    return replace(
        shared,
        model=shared.model or reply.model,
        response_id=as_text(reply.id) or None,
        usage=reply.usage,
        edits=reply.edits,
        finish_reason=as_text(reply.finish_reason) or None,
        started_at=fields.read_timestamp((message.get("extra") or {}).get("timestamp") or message.get("timestamp")),
    )


def _read_blocks(dialect: Dialect, message: JsonObject) -> Blocks:
    return dialect.read_message({key: value for key, value in message.items() if key not in ("extra", "timestamp")})


def _flag_errors(blocks: Blocks, extra: JsonObject) -> Blocks:
    return tuple(
        revise(block, error=True)
        if block.kind is Kind.TOOL_RESULT and (extra.get("returncode") or _FAILED.match(block.text))
        else block
        for block in blocks
    )
