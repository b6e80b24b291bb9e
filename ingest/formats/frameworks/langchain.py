"""LangChain's saved messages, and the LangGraph states and checkpoints that hold them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from ingest import fields
from ingest.dialects import base, loose
from ingest.files import Record, TraceFile
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Call, Role, Run
from ingest.transcripts import gather_messages, rebuild_run

NAME = "langchain"
_NO_SYSTEM = "The saved messages hold no system prompt, which LangChain's agents add to each request by themselves."
_TYPES = {"human", "ai", "system", "tool", "function", "chat"}
_HOLDERS = ("values", "checkpoint", "channel_values")


def recognises(file: TraceFile) -> bool:
    for record in file.sample:
        messages = _find_state(record).get("messages")
        if any(map(_is_message, messages if isinstance(messages, list) else [record])):
            return True
    return False


def _is_message(value: Json) -> bool:
    message = _flatten(value)
    kind = base.read_type(message).removesuffix("chunk").removesuffix("message")
    # A chat log may write `type` beside `role`, and other logs have lines of the type `system` or `tool`.
    is_own = "additional_kwargs" in message or "lc" in message or (kind in ("human", "ai") and "role" not in message)
    return kind in _TYPES and "content" in message and is_own


def _flatten(message: Json) -> JsonObject:
    """Take a message out of the wrapping of `dumpd` or `messages_to_dict`."""
    match message:
        case {"lc": version, "id": [*_, name], "kwargs": dict(inner)}:
            return {"lc": version, "type": name} | inner
        case {"type": kind, "data": dict(inner)}:
            return {"type": kind} | inner
    return message if isinstance(message, dict) else {}


def _find_state(record: JsonObject) -> JsonObject:
    inner = next((record[key] for key in _HOLDERS if isinstance(record.get(key), dict)), None)
    return record if inner is None else {"messages": []} | _find_state(inner)


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    is_bare = not any("messages" in _find_state(record) for record in file.sample)
    for record in gather_messages(file.records()) if is_bare else _keep_fullest(file.records()):
        with file.reading(record.line):
            state = _find_state(record.value)
            messages = [_flatten(item) or item for item in base.require_list(state["messages"], "messages")]
            fields.notice_unknown_outcome(file, record)
            outcome, score = fields.read_grade(record.value)
            name = _name_thread(record.value) or f"{PurePath(file.name).name}:{record.line}"
            run = Run(id=ids.next(messages), name=name, format=NAME, outcome=outcome, score=score)
            if (run := _read_messages(run, messages)).calls:
                yield run


def _keep_fullest(records: Iterator[Record]) -> Iterator[Record]:
    """Of neighbouring snapshots of one thread, in either order, keep the one that holds the others."""
    held: Record | None = None
    for record in records:
        if held is None or _opens(held.value, record.value):
            held = record
        elif not _opens(record.value, held.value):
            yield held
            held = record
    if held:
        yield held


def _opens(earlier: JsonObject, later: JsonObject) -> bool:
    before, after = _find_state(earlier).get("messages"), _find_state(later).get("messages")
    if not (isinstance(before, list) and isinstance(after, list)) or _name_thread(earlier) != _name_thread(later):
        return False
    return after[: len(before)] == before and bool(len(before) < len(after) or _name_thread(later))


def _name_thread(record: JsonObject) -> str:
    match record:
        case {"config": {"configurable": {"thread_id": name}}} | {"checkpoint": {"thread_id": name}}:
            return as_text(name)
    return as_text(record.get("thread_id") or record.get("id"))


def _read_messages(run: Run, messages: list[Json]) -> Run:
    parsed = [loose.read_messages([message]) for message in messages]
    replies = {
        index: loose.read_output(message)
        for index, (message, blocks) in enumerate(zip(messages, parsed, strict=True))
        if any(block.role is Role.ASSISTANT for block in blocks)
    }
    has_system = any(block.role is Role.SYSTEM for blocks in parsed for block in blocks)
    return rebuild_run(run, Call(tools_known=False, gap=None if has_system else _NO_SYSTEM), (), parsed, replies)
