"""The histories of Cline and its forks, Roo Code and Kilo Code: Anthropic's messages, with tool results as text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePath

from msgspec.structs import replace

from ingest import fields
from ingest.dialects import anthropic, base
from ingest.dialects.base import Blocks
from ingest.dialects.usage import read_usage
from ingest.files import TraceFile
from ingest.formats.agents.cline_task import Task
from ingest.formats.agents.harness import make_call, make_headline, make_text
from ingest.formats.agents.history import MessageHistory
from ingest.identity import make_joining_id
from ingest.jsonio import Json, JsonObject, as_text, dumps
from ingest.model import MAIN_THREAD, Block, Call, Kind, Role, RoughUsage, Run, Seam, Usage, revise

NAME = "cline"
_HISTORY = "api_conversation_history.json"
_GAP = "Cline and Roo Code log no tool schemas, and mostly no system prompt."
_ALONE = " The task's ui_messages.json was not found, which tells what was cut from the history."
_RESULT = re.compile(r"\[([\w-]+)[^\n]*\] Result:")
_ASKED = re.compile(r"<(task|user_message|user_input)\b[^>]*>([^<]*)")
_MODEL = re.compile(r"^<model>(.+)</model>$", re.MULTILINE)
_PRIVATE = ("call_id", "reasoning_details", "summary", "signature")


def recognises(file: TraceFile) -> bool:
    if not file.sample:
        return False
    first = file.sample[0]
    if "role" not in first:
        return first.keys() >= {"sessionId", "messages", "updated_at"}
    is_named = PurePath(file.name).name.startswith(_HISTORY)
    opens_task = first["role"] == "user" and "<environment_details>" in as_text(first.get("content"))
    return is_named or opens_task or any("modelInfo" in message for message in file.sample)


def read(file: TraceFile) -> Iterator[Run]:
    folder, records = PurePath(file.origin).parent.name, list(file.records())
    if "role" in records[0].value:
        # Only the folder has the task's id, but its first message has the time, and is there in an upload too.
        key, messages = dumps(records[0].value.get("ts") or records[0].value), [record.value for record in records]
        name = folder if re.fullmatch(r"[\da-f-]{10,}", folder) else PurePath(file.name).name
        yield from _read_run(
            file, messages, MessageHistory(), Run(id=make_joining_id(f"cline {key}"), name=name, format=NAME)
        )
        return
    for record in records:
        session, own = record.value, PurePath(file.name).name.removesuffix(".messages.json")
        is_lead = session.get("agent") in (None, "lead")
        name = folder if not is_lead and file.beside(f"{folder}.messages.json") else as_text(session.get("sessionId"))
        history = MessageHistory(thread=MAIN_THREAD if is_lead else own)
        history.add(make_text(Role.SYSTEM, session.get("system_prompt")), "system")
        run = Run(id=make_joining_id(name), name=name, format=NAME)
        for found in _read_run(file, base.get_list(session, "messages"), history, run):
            yield found if is_lead else replace(found, title=None)


def _read_run(file: TraceFile, messages: list[JsonObject], history: MessageHistory, run: Run) -> Iterator[Run]:
    task = Task(file, messages)
    gap = _GAP + _ALONE * (not task.is_known and not history.messages)
    model: Json = None
    asked: list[Block] = []
    for at, message in enumerate(messages):
        with file.reading(None, f"message {at + 1}"):
            if "role" not in message:
                continue
            is_note = message.get("isSummary") or message.get("isTruncationMarker")
            if base.read_role(message) is not Role.ASSISTANT or is_note:
                history.add(blocks := _read_message(message, [] if is_note else asked), at)
                history.forget(*[at] if is_note else [])
                named = (_MODEL.search(b.text) for b in blocks if b.text.startswith("<environment_details>"))
                model = next((found[1] for found in named if found), model)
                continue
            info = message.get("modelInfo") or {}
            figures, started = task.find_request(at)
            task.edit_history(history, at, started)
            ended = fields.read_timestamp(message.get("ts"))
            call = make_call(
                info.get("modelId") or info.get("id") or task.find_model(started or ended) or model,
                gap,
                id=as_text(message.get("id") or message.get("ts") or at),
                dialect=anthropic.NAME,
                usage=_read_figures(figures, message.get("metrics") or {}),
                started_at=started or ended,
                seconds=max(0, ended - started) if ended and started else None,
            )
            history.call(call, reply := _read_message(message, []), at)
            asked = [block for block in reply if block.kind is Kind.TOOL_CALL]
    opening = _ASKED.search(as_text(next((b.text for b in history.messages.get(0, ())), "")))
    run = history.builder.build(replace(run, title=make_headline(opening and opening[2]), grows=True))
    if run.calls:
        yield replace(run, calls=_settle_usage(run.calls, by_turn="system" in history.messages))


def _read_message(message: JsonObject, asked: list[Block]) -> Blocks:
    """Read a message. Each of the `asked` calls gets a result, at its start, as it does when Cline sends it."""
    content, waiting = message.get("content"), {call.call_id: call.name for call in asked}
    asked.clear()
    parts = list(_join_headings(content if isinstance(content, list) else [{"type": "text", "text": content}]))
    results = [part for part in parts if part.get("type") == "tool_result"]
    for result in results:
        waiting.pop(result.get("tool_use_id"), None)
    rest = []
    for part in (part for part in parts if part.get("type") != "tool_result"):
        if waiting and (heading := _RESULT.match(as_text(part.get("text")))):
            call_id = next((key for key, tool in waiting.items() if tool == heading[1]), next(iter(waiting)))
            results.append({"type": "tool_result", "tool_use_id": call_id, "content": part["text"]})
            del waiting[call_id]
        else:
            rest.append(part)
    results += [{"type": "tool_result", "tool_use_id": call_id, "content": ""} for call_id in waiting]
    blocks, heading = [], None
    for block in anthropic.read_message({"role": message["role"], "content": results + rest}):
        # Where tools are called in XML, a result is sent as the user's text.
        heading = heading if block.seam is Seam.TEXT else _RESULT.match(block.text)
        is_output = block.kind is Kind.TEXT and block.role is Role.USER
        blocks.append(revise(block, kind=Kind.TOOL_RESULT, name=heading[1]) if heading and is_output else block)
    return tuple(blocks)


def _join_headings(parts: list[JsonObject]) -> Iterator[JsonObject]:
    """Yield the parts as the API takes them. Older versions give a result's heading a part of its own."""
    held: list[JsonObject] = []
    for part in map(_clean_part, parts):
        text = as_text(part.get("text"))
        if held and text and not text.startswith("<environment_details>") and not _RESULT.match(text):
            part = part | {"text": f"{held.pop()['text']}\n{text}"}
        yield from held
        held = [part] if _RESULT.fullmatch(as_text(part.get("text")).rstrip()) else []
        yield from () if held else [part]
    yield from held


def _clean_part(part: JsonObject) -> JsonObject:
    if part.get("type") == "reasoning":
        return {"type": "thinking", "thinking": part.get("text")}
    private = _PRIVATE[:-1] if part.get("type") == "thinking" else _PRIVATE
    return {key: value for key, value in part.items() if key not in private}


def _read_figures(request: JsonObject, metrics: JsonObject) -> Usage:
    """Read the figures as they stand, since only the whole task shows whether its input includes the cache."""
    names = {"tokensIn": "input", "tokensOut": "output", "cacheReads": "cache_read", "cacheWrites": "cache_write"}
    figures = {name: request[key] for key, name in names.items() if key in request}
    return read_usage(figures or metrics.get("tokens") or metrics, cache_apart=False)


def _settle_usage(calls: tuple[Call, ...], *, by_turn: bool) -> tuple[Call, ...]:
    """Add the cache to the input for the models that report it apart, which shows when it exceeds the input."""
    caches = [(call.usage.cached or 0) + (call.usage.cache_write or 0) for call in calls]
    apart = {call.model for call, cache in zip(calls, caches, strict=True) if cache > (call.usage.input or 0)}
    settled, before, uncounted = [], 0, 0
    for call, cache in zip(calls, caches, strict=True):
        usage = replace(call.usage, input=(call.usage.input or 0) + cache) if call.model in apart else call.usage
        if usage.cache_write is None and cache and "claude" in (call.model or ""):
            # One figure holds reads and writes. A call cannot read more than the one before it left in the cache.
            usage = replace(usage, cached=min(cache, before), cache_write=max(0, cache - before))
        if not usage.input:
            settled.append(replace(call, usage=Usage()))
        elif by_turn and uncounted:
            settled.append(replace(call, usage=Usage(), rough=RoughUsage(usage, uncounted + 1)))
        else:
            settled.append(replace(call, usage=usage))
        before, uncounted = (cache, 0) if usage.input else (before, uncounted + 1)
    return tuple(settled)
