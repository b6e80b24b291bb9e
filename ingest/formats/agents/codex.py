"""Codex rollouts: one file for each thread, which joins the session that started it."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from pathlib import PurePath

from msgspec.structs import replace

from ingest import fields
from ingest.dialects import base, openai_responses
from ingest.dialects.base import Blocks
from ingest.dialects.tools import read_any_tools
from ingest.files import Record, TraceFile
from ingest.formats.agents.codex_history import CodexHistory, is_typed, read_item
from ingest.formats.agents.harness import make_headline, name_project
from ingest.identity import make_joining_id
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import MAIN_THREAD, Call, Fidelity, Run

NAME = "codex"
_GAP = (
    "Codex does not log {}, its encrypted reasoning and summaries, or what a web search fetched. "
    "Set CODEX_ROLLOUT_TRACE_ROOT to a folder to save each request as it was sent."
)
_NO_HISTORY = "The log that this one continues was not found beside it. "
_IDE_REQUEST = "## My request for Codex:"
_DEEPEST = 16
_PAUSE_SECONDS = 1
_TIME_ORDERED = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")


def recognises(file: TraceFile) -> bool:
    return any(_is_own(record) for record in file.sample)


def _is_own(record: JsonObject) -> bool:
    if "payload" in record:
        return record.get("type") in ("session_meta", "response_item")
    return record.get("record_type") == "state" or _is_bare_meta(record)


def _is_bare_meta(record: JsonObject) -> bool:
    return record.keys() - {"git"} == {"id", "timestamp", "instructions"}


def _wrap_bare(record: JsonObject) -> JsonObject:
    """Wrap a record of the first versions, which had no envelope, as later versions do."""
    if _is_bare_meta(record):
        return {"type": "session_meta", "payload": record}
    is_item = "payload" not in record and "type" in record and "timestamp" not in record
    return {"type": "response_item", "payload": record} if is_item else record


def read(file: TraceFile) -> Iterator[Run]:
    meta, records = _read_meta(file), list(file.records())
    rollout = _Rollout(meta, metered="base_instructions" in meta or any(map(_reports_usage, records)))
    rollout.inherit(file, meta)
    for record in records:
        with file.reading(record.line):
            rollout.take(_wrap_bare(record.value))
    rollout.history.settle()
    if not rollout.history.calls:
        file.notice("skipped: the session has no model calls")
        return
    session = _find_session(file, meta) or PurePath(file.name).name
    run = Run(id=make_joining_id(session), name=session, title=rollout.title, format=NAME, grows=True)
    if not _read_parent(meta):
        tags = {
            "project": name_project(meta.get("cwd")),
            "branch": (meta.get("git") or {}).get("branch"),
            "agent_version": meta.get("cli_version"),
        }
        run = replace(run, tags=fields.read_tags(tags))
    yield rollout.history.builder.build(run)


class _Rollout:
    def __init__(self, meta: JsonObject, *, metered: bool) -> None:
        self.title: str | None = None
        self._id = as_text(meta.get("id"))
        self._own_from = fields.count(meta.get("subagent_history_start_ordinal"))
        self._copying = False
        self._inheriting = False
        self._turns_have_ids = False
        self._time: float | None = None
        given = meta.get("base_instructions")
        prompt = given.get("text") if isinstance(given, dict) else given
        call = Call(
            id=self._id,
            thread=_name_thread(meta),
            dialect=openai_responses.NAME,
            fidelity=Fidelity.REBUILT,
            tools_known=False,
            gap=_GAP.format("the schemas of its built-in and MCP tools" if prompt else "its prompt, its tool schemas"),
        )
        instructions = openai_responses.read_request({"instructions": prompt}).blocks
        self.history = CodexHistory(call, _read_tools(meta.get("dynamic_tools")) + instructions, metered=metered)

    def inherit(self, file: TraceFile, meta: JsonObject, depth: int = 0) -> None:
        """Replay the part of another log that a newer fork names, instead of copying it, as its start."""
        if not (source := meta.get("history_base")):
            return
        earlier = _find_log(file, source.get("thread_id")) if depth < _DEEPEST else None
        if earlier is None:
            call = self.history.call
            self.history.call = replace(call, fidelity=Fidelity.PARTIAL, gap=f"{_NO_HISTORY}{call.gap}")
            return
        self.inherit(earlier, _read_meta(earlier), depth + 1)
        self._inheriting = True
        for record in _read_until(earlier, fields.count(source.get("end_ordinal_exclusive"))):
            with earlier.reading(record.line):
                self.take(record.value)
        self._inheriting = self._copying = False

    def take(self, line: JsonObject) -> None:
        payload, time, history = line.get("payload"), fields.read_timestamp(line.get("timestamp")), self.history
        if not self._turns_have_ids and time and self._time and time - self._time > _PAUSE_SECONDS:
            # A copy is written in one burst.
            self._copying = False
        self._time = time
        copied = self._copying if self._own_from is None else (fields.count(line.get("ordinal")) or 0) < self._own_from
        history.own = not (copied or self._inheriting)
        match line.get("type"):
            case "response_item":
                history.take_item(line["payload"], time)
                self.title = self.title or (_read_question(line["payload"]) if history.own else None)
            case "event_msg":
                self._event(line["payload"], time)
            case "token_usage_record":
                history.take_usage(line["payload"].get("usage") or {}, time, line["payload"].get("response_id"))
            case "compacted":
                history.compact(line["payload"])
            case "turn_context":
                history.truncation = line["payload"].get("truncation_policy") or {}
                effort = line["payload"].get("effort")
                params: JsonObject = {"reasoning": {"effort": effort}} if effort else {}
                params |= {"service_tier": tier} if (tier := line["payload"].get("service_tier")) else {}
                history.call = replace(history.call, model=line["payload"].get("model"), params=params)
            case "session_meta" if isinstance(payload, dict) and payload.get("id") != self._id:
                self._copying = True

    def _event(self, event: JsonObject, time: float | None) -> None:
        match event.get("type"):
            case "token_count" if event.get("info"):
                self.history.take_token_count(event["info"], time)
            case "task_started" | "turn_started":
                self.history.settle()
                self.history.take_window(event)
                if _TIME_ORDERED.match(turn := as_text(event.get("turn_id"))):
                    # The first turn that is younger than the thread is its own.
                    self._turns_have_ids = True
                    self._copying &= turn < self._id
            case "turn_aborted":
                self.history.settle()
            case "thread_rolled_back":
                self.history.roll_back(fields.count(event.get("num_turns")) or 0)
            case "thread_name_updated" if self.history.own:
                self.title = make_headline(event.get("thread_name")) or self.title


def _read_meta(file: TraceFile) -> JsonObject:
    payloads = (line.get("payload") for line in map(_wrap_bare, file.sample) if line.get("type") == "session_meta")
    return next((payload for payload in payloads if isinstance(payload, dict)), {})


def _reports_usage(record: Record) -> bool:
    payload = record.value.get("payload")
    return isinstance(payload, dict) and bool(payload.get("info"))


def _read_until(file: TraceFile, end: int | None) -> Iterator[Record]:
    return (
        record for record in file.records() if end is None or (fields.count(record.value.get("ordinal")) or 0) < end
    )


def _find_log(file: TraceFile, thread_id: Json) -> TraceFile | None:
    """Find a thread's log beside this one, or on another day of `sessions/YYYY/MM/DD`."""
    name = f"rollout-*{glob.escape(PurePath(as_text(thread_id)).name)}.jsonl*"
    folders = PurePath(file.name).parent.parts[-3:]
    dated = len(folders) == 3 and all(map(str.isdigit, folders))
    return next(iter(file.companions(f"../../../*/*/*/{name}" if dated else name)), None) if thread_id else None


def _read_spawn(meta: JsonObject) -> Json:
    return meta["source"].get("subagent") if isinstance(meta.get("source"), dict) else None


def _read_parent(meta: JsonObject) -> str:
    match _read_spawn(meta):
        case {"thread_spawn": {"parent_thread_id": parent}}:
            return as_text(parent)
    return as_text(meta.get("parent_thread_id"))


def _find_session(file: TraceFile, meta: JsonObject) -> str:
    """Find the id of the topmost thread."""
    for _ in range(_DEEPEST):
        if not (parent := _read_parent(meta)):
            break
        if meta.get("session_id") not in (None, meta.get("id")):
            return as_text(meta["session_id"])
        if (log := _find_log(file, parent)) is None:
            return parent
        meta = _read_meta(log)
    return as_text(meta.get("id"))


def _name_thread(meta: JsonObject) -> str:
    if not _read_parent(meta):
        return MAIN_THREAD
    spawn = _read_spawn(meta)
    role = as_text(spawn if isinstance(spawn, str) else meta.get("agent_role")) or "agent"
    # Each thread is read alone and nicknames recur, so the end of its id keeps the name unique.
    return " ".join(filter(None, (role, as_text(meta.get("agent_nickname")), as_text(meta.get("id"))[-4:])))


def _read_tools(tools: Json) -> Blocks:
    """Read the tools that are sent, which leaves out those deferred until the model searches for them."""
    flat = [tool for entry in base.require_list(tools, "dynamic_tools") for tool in entry.get("tools") or [entry]]
    return read_any_tools([tool for tool in flat if not tool.get("deferLoading")])


def _read_question(item: JsonObject) -> str | None:
    if item.get("role") != "user" or not is_typed(blocks := read_item(item)):
        return None
    text = blocks[-1].text.rpartition(_IDE_REQUEST)[2]
    return None if text.startswith("<") else make_headline(text)
