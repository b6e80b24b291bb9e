"""OpenCode sessions: messages made of parts, in which each step of a reply is one call."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import dropwhile

from ingest import fields
from ingest.dialects import base
from ingest.dialects.base import Content
from ingest.dialects.media import read_media
from ingest.dialects.usage import read_usage
from ingest.exchanges import read_error
from ingest.files import TraceFile
from ingest.formats.agents import opencode_storage
from ingest.formats.agents.harness import make_call, make_headline, name_project
from ingest.formats.agents.history import MessageHistory
from ingest.identity import make_joining_id
from ingest.jsonio import JsonObject, as_text
from ingest.model import MAIN_THREAD, Kind, Role, Run, Usage

NAME = "opencode"
_GAP = "OpenCode logs neither its system prompt, its AGENTS.md files nor its tool schemas."
_CLEARED = "[Old tool result content cleared]"
_SUMMARISE = "What did we do so far?"


def recognises(file: TraceFile) -> bool:
    return opencode_storage.holds_sessions(file)


def read(file: TraceFile) -> Iterator[Run]:
    for info, messages in opencode_storage.list_sessions(file):
        name, title = as_text(info.get("parentID") or info["id"]), make_headline(info.get("title"))
        is_subagent = bool(info.get("parentID"))
        session = _Session(MessageHistory(thread=f"{title} {as_text(info['id'])[-4:]}" if is_subagent else MAIN_THREAD))
        for number, message in enumerate(messages, 1):
            with file.reading(None, f"session {info['id']}, message {number}"):
                session.take(message["info"], base.get_list(message, "parts"))
        tags = {"project": name_project(info.get("directory")), "agent_version": info.get("version")}
        labels = Run(
            id=make_joining_id(name),
            name=name,
            title=None if is_subagent else title,
            format=NAME,
            tags={} if is_subagent else fields.read_tags(tags),
            grows=True,
        )
        if (run := session.history.builder.build(labels)).calls:
            yield run


class _Session:
    def __init__(self, history: MessageHistory) -> None:
        self.history = history
        self._tails: dict[str, str | None] = {}
        """For each request for a summary, the first message that is kept in spite of it."""
        self._clearings: list[tuple[float, str, str, str]] = []
        """A heap of the results that were pruned later: the time, their key, their tool and their call's id."""

    def take(self, info: JsonObject, parts: list[JsonObject]) -> None:
        if base.read_role(info) is not Role.ASSISTANT:
            if info.get("type") == "compaction" and parts:
                self.history.keep(())
            if request := next((part for part in parts if part["type"] == "compaction"), None):
                self._tails[info["id"]] = request.get("tail_start_id")
            self.history.add(base.make_plain(Role.USER, _read_contents(parts)), info["id"])
            return
        before = set(self.history.messages) if info.get("error") else set()
        steps = _split_steps(parts)
        for number, step in enumerate(steps):
            if step or info.get("error"):
                self._record(info, step, f"{info['id']}:{number}", is_last=number == len(steps) - 1)
        if info.get("error") and info["error"].get("name") != "MessageAbortedError":
            self.history.forget(*(self.history.messages.keys() - before))
        elif info.get("summary") is True and info.get("finish") and (asked := info.get("parentID")) in self._tails:
            first = self._tails[asked] or asked
            self.history.keep(dropwhile(lambda key: str(key).partition(":")[0] != first, self.history.keys))

    def _record(self, info: JsonObject, parts: list[JsonObject], key: str, *, is_last: bool) -> None:
        started, ended = (
            fields.read_timestamp((info.get("time") or {}).get(name)) for name in ("created", "completed")
        )
        while self._clearings and started and self._clearings[0][0] <= started:
            _, old, tool, call_id = heapq.heappop(self._clearings)
            self.history.add(base.make_plain(Role.TOOL, [Content(Kind.TOOL_RESULT, _CLEARED, tool, call_id)]), old)
        finish = parts[-1] if parts and parts[-1]["type"] == "step-finish" else info if key.endswith(":0") else {}
        usage = read_usage(finish.get("tokens"), cache_apart=True)
        error = info.get("error") if is_last else None
        tools = [part for part in parts if part["type"] == "tool"]
        call = make_call(
            info.get("modelID"),
            _GAP,
            id=key,
            usage=usage if usage.input else Usage(),
            started_at=started,
            # A message is completed only once its tools have run.
            seconds=max(0, ended - started) if ended and started and not tools else None,
            error=read_error(error.get("data") or error) if error else None,
            finish_reason=as_text(finish.get("reason") or finish.get("finish")) or None,
        )
        self.history.call(call, base.make_plain(Role.ASSISTANT, _read_contents(parts)), key)
        for number, part in enumerate(tools):
            state, own = part["state"], f"{key}:{number}"
            text = Content(Kind.TEXT, as_text(state.get("output") or read_error(state.get("error"))))
            contents = [text, *_read_contents(base.get_list(state, "attachments"))]
            result = base.make_result(contents, part["callID"], part["tool"], error=state.get("status") == "error")
            self.history.add(base.make_plain(Role.TOOL, [result]), own)
            if cleared := fields.read_timestamp((state.get("time") or {}).get("compacted")):
                heapq.heappush(self._clearings, (cleared, own, part["tool"], part["callID"]))


def _split_steps(parts: list[JsonObject]) -> list[list[JsonObject]]:
    steps: list[list[JsonObject]] = [[]]
    for part in parts:
        if part["type"] in ("text", "reasoning", "tool", "step-finish"):
            if steps[-1] and steps[-1][-1]["type"] == "step-finish":
                steps.append([])
            steps[-1].append(part)
    return steps


def _read_contents(parts: list[JsonObject]) -> Iterator[Content]:
    for part in parts:
        match part["type"]:
            case "text" if part.get("text") and not part.get("ignored"):
                yield Content(Kind.TEXT, as_text(part["text"]))
            case "reasoning":
                yield Content(Kind.REASONING, as_text(part.get("text")))
            case "tool":
                yield Content(Kind.TOOL_CALL, as_text(part["state"].get("input")), part["tool"], part["callID"])
            # A text file's content is in a text part of its own.
            case "file" if part.get("mime") not in ("text/plain", "application/x-directory"):
                yield read_media(as_text(part.get("mime")), part.get("url") or part.get("uri"))
            case "compaction":
                yield Content(Kind.TEXT, _SUMMARISE)
