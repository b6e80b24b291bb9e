"""The lines of a Claude Code session, indexed so that any reply's ancestors can be found."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from ingest import fields
from ingest.dialects import base
from ingest.files import TraceFile
from ingest.jsonio import Json, JsonObject, as_text, dumps

_UNWRITTEN = "a line that the log does not hold"


@dataclass(eq=False)
class LogLine:
    entry: JsonObject
    file: TraceFile
    number: int
    order: int
    time: float | None
    agent: str | None
    """None on the main thread."""
    parent_id: str | None
    before: LogLine | None
    """The line written before it by the same agent."""
    parts: list[Json] = field(default_factory=list)
    reply: LoggedReply | None = None
    """The reply that it is part of."""
    answers: LoggedReply | None = None
    """The reply whose tool call it returns the result of."""


@dataclass(eq=False)
class LoggedReply:
    """One model call, which is written as one line for each content block."""

    id: str
    lines: list[LogLine] = field(default_factory=list)
    results: list[LogLine] = field(default_factory=list)

    def parts(self) -> list[Json]:
        """List the reply's parts once each, since some versions repeat them on each later line."""
        if len(self.lines) == 1:
            return self.lines[0].parts
        return list({dumps(part.get("id", part)): part for line in self.lines for part in line.parts}.values())


@dataclass
class Ancestry:
    lines: list[LogLine]
    """Oldest first."""
    continues: bool
    """It reaches back only to the reply that was asked about."""
    broken: bool
    """A line on the way is missing from the log."""


class Session:
    def __init__(self) -> None:
        self.lines: list[LogLine] = []
        self.notes: list[JsonObject] = []
        """Records outside the conversation, such as titles."""
        self.relayed: set[str | None] = set()
        """Agents known only from progress reports, which leave some of their turns out."""
        self._by_id: dict[str, LogLine] = {}
        self._replies: dict[str, LoggedReply] = {}
        self._callers: dict[str, LoggedReply] = {}
        self._latest: dict[str | None, LogLine] = {}
        self._progress: dict[str, list[tuple[JsonObject, TraceFile, int]]] = defaultdict(list)

    def read(self, file: TraceFile) -> None:
        for record in file.records():
            with file.reading(record.line):
                match entry := record.value:
                    case {"data": {"type": "agent_progress", "message": dict() as nested} as data}:
                        agent = as_text(data.get("agentId") or entry.get("parentToolUseID"))
                        self._progress[agent].append((nested | {"agentId": agent}, file, record.line))
                if "parentUuid" in entry or entry.get("type") in ("user", "assistant", "system"):
                    self._add(entry, file, record.line)
                else:
                    self.notes.append(entry)

    def add_relayed(self) -> None:
        """Add the progress reports of each sub-agent whose own log was not read."""
        for agent, reports in self._progress.items():
            if agent not in self._latest:
                self.relayed.add(agent)
                for entry, file, number in reports:
                    with file.reading(number):
                        self._add(entry, file, number)

    def find_ancestry(self, start: LogLine, previous: LoggedReply | None = None) -> Ancestry:
        """Find the lines that lead to `start`, from the root or else from the `previous` reply."""
        lines: dict[LogLine, None] = {}
        line, broken = start, False
        while line.parent_id is not None:
            parent = self._by_id.get(line.parent_id)
            if parent is None:
                # The conversation went on from somewhere: most likely from the line before.
                parent, broken = line.before, True
            if parent is None or parent in lines:
                break
            lines[line := parent] = None
            if previous and line is previous.lines[0]:
                return Ancestry(list(reversed(lines)), continues=True, broken=broken)
        return Ancestry(list(reversed(lines)), continues=False, broken=broken)

    def relink(self, boundary: LogLine) -> None:
        """Hang the messages that a compaction kept word for word after its summary."""
        details = boundary.entry.get("compactMetadata") or {}
        segment = (details.get("preservedSegment") or {}) | (details.get("preservedMessages") or {})
        listed = [uuid for uuid in segment.get("uuids") or () if uuid in self._by_id]
        ends = listed or [as_text(segment.get("headUuid")), as_text(segment.get("tailUuid"))]
        anchor, head, tail = as_text(segment.get("anchorUuid")), ends[0], ends[-1]
        if not {anchor, head, tail} <= self._by_id.keys():
            return
        for line in self.lines[boundary.order :]:
            if line.parent_id == anchor:
                line.parent_id = tail
        for earlier, later in pairwise([anchor, *(listed or [head])]):
            self._by_id[later].parent_id = earlier

    def _add(self, entry: JsonObject, file: TraceFile, number: int) -> None:
        uuid = as_text(entry.get("uuid")) or f"line {len(self.lines)}"
        if uuid in self._by_id:
            return
        parent_id = as_text(entry.get("parentUuid")) or None
        agent = as_text(entry.get("agentId") or entry.get("parent_tool_use_id")) or None
        if entry.get("isSidechain") and agent is None:
            parent = self._by_id.get(parent_id or "")
            agent = (parent and parent.agent) or uuid
        before = self._latest.get(agent)
        if "parentUuid" not in entry and entry.get("subtype") != "compact_boundary":
            # Progress reports and `--output-format stream-json` are linear, and may lack the opening prompt.
            parent_id = before.entry["uuid"] if before else None if entry.get("type") == "user" else _UNWRITTEN
        time = fields.read_timestamp(entry.get("timestamp"))
        line = LogLine(entry | {"uuid": uuid}, file, number, len(self.lines), time, agent, parent_id, before)
        if entry.get("type") in ("user", "assistant"):
            content = entry["message"]["content"]
            line.parts = [{"type": "text", "text": content}] if isinstance(content, str) else _read_parts(content)
            self._index(line)
        self.lines.append(line)
        self._by_id[uuid] = self._latest[agent] = line

    def _index(self, line: LogLine) -> None:
        message = line.entry["message"]
        if line.entry["type"] == "user":
            callers = (self._callers.get(as_text(part.get("tool_use_id"))) for part in line.parts)
            line.answers = next(filter(None, callers), None)
            if line.answers:
                line.answers.results.append(line)
        elif message.get("model") != "<synthetic>":
            reply_id = as_text(message.get("id") or line.entry.get("requestId") or line.entry["uuid"])
            line.reply = self._replies.setdefault(reply_id, LoggedReply(reply_id))
            if not line.reply.lines or line.reply.lines[0].agent == line.agent:
                line.reply.lines.append(line)
                self._callers |= {as_text(part["id"]): line.reply for part in line.parts if part.get("id")}


def _read_parts(content: Json) -> list[Json]:
    parts = base.require_list(content, "content")
    return [part if isinstance(part, dict) else {"type": "text", "text": as_text(part)} for part in parts]
