"""Claude Code session logs: a tree of lines, in which each reply's input is the path that leads to it."""

from __future__ import annotations

import glob
import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath

from ingest import fields
from ingest.builder import RunBuilder
from ingest.dialects import anthropic
from ingest.dialects.usage import read_edits, read_usage
from ingest.files import TraceFile
from ingest.formats.agents import claude_context
from ingest.formats.agents.claude_lines import LoggedReply, LogLine, Session
from ingest.formats.agents.harness import ThreadNames, make_headline, name_project
from ingest.identity import make_joining_id
from ingest.jsonio import JsonObject, as_text
from ingest.model import MAIN_THREAD, Call, Fidelity, Run, Usage

NAME = "claude-code"
_NO_PROMPT = (
    "This log holds neither Claude Code's system prompt nor its tool schemas, and little of its instruction files, "
    "reminders and thinking. Recent versions log the prompt and the schemas. Or set "
    "OTEL_LOG_RAW_API_BODIES=file:<folder> to save each request, and load one as the tools file."
)
_NO_WRAPPING = (
    "Claude Code logs neither its thinking nor all that it adds to a request. "
    "Set OTEL_LOG_RAW_API_BODIES=file:<folder> to save each request as it was sent."
)
_NO_HISTORY = "Some earlier turns of this conversation are not in the log. "
_ONLY_PROGRESS = "Only this sub-agent's progress reports were found: load its session's folder too. "
_NOTE_FIELDS = 4
_TITLES = ("customTitle", "aiTitle", "summary")
_COMMAND = re.compile(r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*?)</command-args>)?", re.DOTALL)


def recognises(file: TraceFile) -> bool:
    return any(map(_is_own, file.sample))


def _is_own(record: JsonObject) -> bool:
    if "parentUuid" in record or "leafUuid" in record or "isSnapshotUpdate" in record:
        return "type" in record
    streamed = "parent_tool_use_id" in record and "message" in record
    is_note = record.keys() >= {"type", "sessionId"} and len(record) <= _NOTE_FIELDS
    return streamed or is_note or record.get("type") == "queue-operation"


def read(file: TraceFile) -> Iterator[Run]:
    session = Session()
    session.read(file)
    ids = (line.entry.get("sessionId") or line.entry.get("session_id") for line in reversed(session.lines))
    stem = PurePath(file.name).name.partition(".jsonl")[0]
    session_id = as_text(next(filter(None, ids), None))
    for own_log in file.companions(f"{glob.escape(stem)}/subagents/**/agent-*.jsonl*"):
        session.read(own_log)
    session.add_relayed()
    calls = _Calls(session, file, session_id)
    for line in _merge_by_time(session.lines):
        with line.file.reading(line.number):
            calls.take(line)
    if not calls.first_id:
        file.notice("skipped: the session has no model calls")
        return
    main = [line.entry for line in session.lines if line.agent is None and "cwd" in line.entry] or [{}]
    tags = {
        "project": name_project(main[0].get("cwd")),
        "branch": main[-1].get("gitBranch") or None,
        "agent_version": main[-1].get("version"),
    }
    run_id, name = make_joining_id(session_id or calls.first_id), session_id or stem
    run = Run(id=run_id, name=name, title=_find_title(session), format=NAME, tags=fields.read_tags(tags), grows=True)
    yield calls.builder.build(run)


@dataclass
class _Thread:
    previous: LoggedReply | None = None
    started_at: float | None = None
    broken: bool = False
    snapshot: JsonObject = field(default_factory=dict)


class _Calls:
    """Takes a session's lines in order, and records a call at the first line of each reply."""

    def __init__(self, session: Session, file: TraceFile, session_id: str) -> None:
        self.builder = RunBuilder()
        self.first_id = ""
        self._session = session
        self._threads: dict[str | None, _Thread] = defaultdict(_Thread)
        self._names = _name_threads(session)
        self._counted_elsewhere = cache(lambda origin: origin != session_id and _has_log(file, origin))
        # The tools are written only after the first reply, though it was offered them too.
        for line in reversed(session.lines):
            if (snapshot := _read_snapshot(line)) and snapshot.get("tools"):
                self._threads[line.agent].snapshot = snapshot

    def take(self, line: LogLine) -> None:
        thread = self._threads[line.agent]
        if line.entry.get("subtype") in ("compact_boundary", "microcompact_boundary"):
            self._session.relink(line)
            thread.previous = None
        elif snapshot := _read_snapshot(line):
            thread.snapshot, thread.previous = thread.snapshot | snapshot, None
        elif line.reply and line is line.reply.lines[0]:
            # A resumed or forked session opens with a copy of the one that it came from.
            origin = (line.entry.get("forkedFrom") or line.entry).get("sessionId")
            if not (origin and self._counted_elsewhere(as_text(origin))):
                self._record(line, line.reply, thread)

    def _record(self, line: LogLine, reply: LoggedReply, thread: _Thread) -> None:
        name, previous = self._names[line.agent], thread.previous
        thread.previous = None
        path = self._session.find_ancestry(line, previous)
        if path.continues:
            self.builder.extend(name, claude_context.read_messages(path.lines, line.order, previous))
        else:
            sent = claude_context.read_messages(path.lines, line.order)
            self.builder.reset(name, [*claude_context.read_preamble(thread.snapshot), *sent])
        thread.broken = path.broken or (path.continues and thread.broken)
        missing = _ONLY_PROGRESS if line.agent in self._session.relayed else _NO_HISTORY if thread.broken else ""
        times = (thread.started_at, path.lines[-1].time if path.lines else line.time)
        thread.started_at = max((time for time in times if time is not None), default=line.time)
        last = reply.lines[-1]
        message = last.entry["message"]
        # Behind a proxy, some lines or all of them have zeros for usage.
        usages = (read_usage(own.entry["message"].get("usage"), cache_apart=True) for own in reversed(reply.lines))
        usage = next((found for found in usages if found.input), Usage())
        call = Call(
            id=reply.id,
            response_id=as_text(message.get("id")) or None,
            thread=name,
            model=message.get("model"),
            dialect=anthropic.NAME,
            usage=usage,
            edits=read_edits(message.get("context_management"), usage),
            started_at=thread.started_at,
            seconds=max(0, last.time - thread.started_at) if last.time and thread.started_at else None,
            finish_reason=as_text(message.get("stop_reason")) or None,
            fidelity=Fidelity.PARTIAL if missing else Fidelity.REBUILT,
            tools_known="tools" in thread.snapshot,
            gap=missing + (_NO_WRAPPING if "tools" in thread.snapshot else _NO_PROMPT),
        )
        self.builder.call(call, claude_context.read_reply(reply.parts()))
        thread.previous = reply
        self.first_id = self.first_id or reply.id


def _has_log(file: TraceFile, session_id: str) -> bool:
    return any(found.path != file.path for found in file.companions(f"{glob.escape(PurePath(session_id).name)}.jsonl"))


def _read_snapshot(line: LogLine) -> JsonObject | None:
    match line.entry:
        case {"attachment": {"type": "prompt_snapshot"} as snapshot}:
            return {key: value for key, value in snapshot.items() if value is not None}
    return None


def _merge_by_time(lines: list[LogLine]) -> Iterator[LogLine]:
    """Merge the agents' lines by time, keeping each agent's in the order in which they were written."""
    by_agent: dict[str | None, list[LogLine]] = defaultdict(list)
    for line in lines:
        by_agent[line.agent].append(line)
    return heapq.merge(*by_agent.values(), key=lambda line: (line.time or 0, line.order))


def _name_threads(session: Session) -> dict[str | None, str]:
    """Name each sub-agent after the tool call that gave it its prompt."""
    labels: dict[str, str] = {}
    for line in session.lines:
        for part in line.parts:
            match part:
                case {"input": {"prompt": str() as prompt, "description": str() as description} as task}:
                    kind = as_text(task.get("subagent_type")).removeprefix("general-purpose")
                    label = (make_headline(description) or "agent") + (f" ({make_headline(kind)})" if kind else "")
                    labels[prompt] = labels[as_text(part.get("id"))] = label
    unique = ThreadNames(MAIN_THREAD)
    names: dict[str | None, str] = {None: MAIN_THREAD}
    for line in session.lines:
        if line.agent and line.agent not in names and line.parts:
            label = labels.get(line.agent) or labels.get(_read_text(line)) or f"agent {line.agent[:16]}"
            names[line.agent] = unique.of(line.agent, label)
    return defaultdict(lambda: "agent", names)


def _find_title(session: Session) -> str | None:
    """Find the name that the user or Claude Code gave the session, else the first thing that was asked."""
    main = [line for line in session.lines if line.agent is None] or session.lines
    own = {line.entry["uuid"] for line in main}
    notes = [note for note in session.notes if "leafUuid" not in note or as_text(note["leafUuid"]) in own]
    for key in _TITLES:
        if given := next((note[key] for note in reversed(notes) if note.get(key)), None):
            return make_headline(given)
    asked = None
    for line in main:
        if line.reply and asked:
            break
        if claude_context.is_typed(line):
            if command := _COMMAND.search(_read_text(line)):
                asked = " ".join(filter(None, command.groups()))
            elif not _read_text(line).lstrip().startswith(("<", "[Request interrupted")):
                return make_headline(_read_text(line))
    return make_headline(asked)


def _read_text(line: LogLine) -> str:
    return next((as_text(part["text"]) for part in reversed(line.parts) if "text" in part), "")
