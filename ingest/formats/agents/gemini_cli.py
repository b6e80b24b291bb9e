"""Gemini CLI sessions: one JSON document, or a log that writes a message again each time that it changes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from pathlib import PurePath

from ingest import fields
from ingest.dialects import base, gemini
from ingest.dialects.base import Blocks, Content
from ingest.dialects.usage import read_usage
from ingest.files import Record, TraceFile
from ingest.formats.agents.harness import make_call, make_headline
from ingest.formats.agents.history import MessageHistory
from ingest.identity import make_joining_id
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import MAIN_THREAD, Kind, Role, Run, Seam, revise

NAME = "gemini-cli"
_GAP = "Gemini CLI logs neither its system prompt, its GEMINI.md files nor its tool schemas."


def recognises(file: TraceFile) -> bool:
    return any(record.keys() >= {"sessionId", "projectHash"} for record in file.sample)


def read(file: TraceFile) -> Iterator[Run]:
    sessions: dict[str, list[Record]] = {}
    records: list[Record] = []
    for record in file.records():
        if "projectHash" in record.value:
            records = sessions.setdefault(as_text(record.value.get("sessionId")), [])
        records.append(record)
    for session_id, records in sessions.items():
        if (run := _read_session(file, session_id, records)).calls:
            yield run


def _read_session(file: TraceFile, session_id: str, records: list[Record]) -> Run:
    header: JsonObject = {}
    # A reply's usage and tool calls arrive after its first line, so it is read in its last form.
    latest: dict[str, JsonObject] = {}
    for record in records:
        with file.reading(record.line):
            header |= record.value if "projectHash" in record.value else record.value.get("$set", {})
            latest |= {message["id"]: message for message in _list_messages(record.value)}
    parent = PurePath(file.origin).parent
    is_subagent = header.get("kind") == "subagent"
    session = _Session(MessageHistory(thread=f"agent {session_id[:8]}" if is_subagent else MAIN_THREAD), latest)
    for record in records:
        with file.reading(record.line):
            session.take(record.value)
    name = parent.name if is_subagent and parent.parent.name == "chats" else session_id
    title = None if is_subagent else make_headline(header.get("summary") or session.asked)
    return session.history.builder.build(Run(id=make_joining_id(name), name=name, title=title, format=NAME, grows=True))


def _list_messages(record: JsonObject) -> list[JsonObject]:
    return [record] if "id" in record else base.get_list(record, "messages")


class _Session:
    """Replays the log's records: messages, and the rewinds, patches and snapshots that change the history."""

    def __init__(self, history: MessageHistory, latest: dict[str, JsonObject]) -> None:
        self.history, self._latest = history, latest
        self.asked = ""
        self._time: float | None = None

    def take(self, record: JsonObject) -> None:
        for message in _list_messages(record):
            if message["id"] not in self.history.messages:
                self._add(self._latest.get(message["id"], message), was_generated=True)
        if "$rewindTo" in record:
            self.history.keep(takewhile(lambda key: key != record["$rewindTo"], self.history.keys))
        if (snapshot := record.get("$set", {}).get("messages")) is not None:
            for message in snapshot:
                self._add(message, was_generated=bool(message.get("tokens")))
            self._order([message["id"] for message in snapshot])
        if patch := record.get("$patch"):
            for change in (patch, *base.get_list(patch, "updates")):
                if known := self._latest.get(change.get("id")):
                    changed = {call["id"]: call for call in base.get_list(change, "toolCalls")}
                    calls = [call | changed.get(call.get("id"), {}) for call in base.get_list(known, "toolCalls")]
                    self._add(known | change | {"toolCalls": calls}, was_generated=False)
            removed = set(base.get_list(patch, "removeIds"))
            self.history.forget(*removed, *((key, "results") for key in removed))
            if patch.get("orderIds"):
                self._order(patch["orderIds"])

    def _order(self, ids: list[str]) -> None:
        self.history.keep(key for own in ids for key in (own, (own, "results")))

    def _add(self, message: JsonObject, *, was_generated: bool) -> None:
        key, time = message["id"], fields.read_timestamp(message.get("timestamp"))
        self._latest[key] = message
        parts = _list_parts(message.get("content"))
        kind = base.read_type(message)
        if kind == "user":
            typed = _list_parts(message.get("displayContent")) or parts
            self.asked = self.asked or next((as_text(part["text"]) for part in typed if "text" in part), "")
            # Some versions log results as a user message too, and only that has them as they were sent.
            keys = self.history.keys if any("functionResponse" in part for part in parts) else []
            if keys and isinstance(keys[-1], tuple) and key not in self.history.messages:
                self.history.add((), keys[-1])
            self.history.add(_read_parts("user", parts), key)
        elif kind == "gemini" or message.get("tokens"):
            calls = base.get_list(message, "toolCalls")
            if was_generated and key not in self.history.messages:
                call = make_call(
                    message.get("model"),
                    _GAP,
                    id=as_text(key),
                    dialect=gemini.NAME,
                    usage=read_usage(_rename_figures(message.get("tokens")), cache_apart=False),
                    started_at=self._time or time,
                    seconds=max(0, time - self._time) if time and self._time else None,
                )
                self.history.call(call, _read_reply(message, parts, calls), key)
            else:
                self.history.add(_read_reply(message, parts, calls), key)
            if self.history.messages.get((key, "results")) != ():
                self.history.add(_read_results(calls), (key, "results"))
            time = max(
                filter(None, (time, *(fields.read_timestamp(call.get("timestamp")) for call in calls))), default=None
            )
        self._time = time or self._time


def _rename_figures(tokens: Json) -> Json:
    names = {"output": "candidatesTokenCount", "tool": "toolUsePromptTokenCount"}
    return tokens and {names.get(name, name): figure for name, figure in tokens.items()}


def _list_parts(content: Json) -> list[JsonObject]:
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in parts if part]


def _read_parts(role: str, parts: list[JsonObject]) -> Blocks:
    return gemini.read_message({"role": role, "parts": parts}) if parts else ()


def _read_reply(message: JsonObject, parts: list[JsonObject], calls: list[JsonObject]) -> Blocks:
    if not any("functionCall" in part for part in parts):
        parts = parts + [{"functionCall": {key: call.get(key) for key in ("id", "name", "args")}} for call in calls]
    said = _read_parts("model", [part for part in parts if not part.get("thought")])
    thoughts = [f"{item.get('subject')}: {item.get('description')}" for item in base.get_list(message, "thoughts")]
    if not thoughts:
        return said
    thinking = base.make_plain(Role.ASSISTANT, [Content(Kind.REASONING, "\n".join(thoughts))])
    return (*thinking, *(revise(block, seam=Seam.PART) for block in said[:1]), *said[1:])


def _read_results(calls: list[JsonObject]) -> Blocks:
    """Read each call's result. One that was cancelled before it had any gets an empty one."""
    parts: list[JsonObject] = []
    for call in calls:
        empty: JsonObject = {"functionResponse": {"id": call.get("id"), "name": call.get("name"), "response": {}}}
        parts += [part for part in _list_parts(call.get("result")) or [empty] if part not in parts]
    failed = {call.get("id") for call in calls if call.get("status") == "error"}
    return tuple(revise(b, error=True) if b.call_id in failed else b for b in _read_parts("user", parts))
