"""GitHub Copilot CLI's event log. Most versions give the input tokens only as a total, when the session ends."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from ingest import fields
from ingest.builder import RunBuilder
from ingest.dialects import base
from ingest.dialects.base import Content
from ingest.dialects.usage import read_usage
from ingest.files import Record, TraceFile
from ingest.formats.agents.harness import ThreadNames, make_call, make_headline, make_text, name_project
from ingest.formats.agents.history import MessageHistory
from ingest.identity import make_joining_id
from ingest.jsonio import JsonObject, as_text
from ingest.model import MAIN_THREAD, Call, Fidelity, Kind, Role, RoughUsage, Run

NAME = "copilot-cli"
_GAP = "Copilot CLI does not log its tool schemas or the files that were attached."
_CUT = " It has dropped old messages, and does not say which."
_OWN = ("session.start", "user.message", "assistant.message")


def recognises(file: TraceFile) -> bool:
    return any(record.get("type") in _OWN and "data" in record and "timestamp" in record for record in file.sample)


def read(file: TraceFile) -> Iterator[Run]:
    session = _Session()
    for record in _gather_replies(file):
        with file.reading(record.line):
            session.take(record.value)
    start, context = session.start, session.start.get("context") or {}
    tags = {
        "project": name_project(context.get("cwd")),
        "branch": context.get("branch"),
        "agent_version": start.get("copilotVersion"),
    }
    if (run := session.builder.build(Run(id="", name="", format=NAME, tags=fields.read_tags(tags), grows=True))).calls:
        name = as_text(start.get("sessionId")) or run.calls[0].id
        calls = _attach_totals(run.calls, session.totals)
        yield replace(run, id=make_joining_id(name), name=name, title=make_headline(session.asked), calls=calls)


def _find_agent(event: JsonObject) -> str:
    return as_text(event.get("agentId") or event["data"].get("parentToolCallId"))


def _gather_replies(file: TraceFile) -> list[Record]:
    """List the events, with each reply's later pieces, usage and tool results folded into its first event."""
    events: list[Record] = []
    requests: dict[str, JsonObject] = {}
    replies: dict[str, JsonObject] = defaultdict(dict)
    usages: dict[str, JsonObject] = {}
    for record in file.records():
        with file.reading(record.line):
            event = {"data": {}} | record.value
            data, kind, agent = event["data"], event.get("type"), _find_agent(event)
            reply = replies[agent]
            if kind == "assistant.message":
                data = event["data"] = data | {"toolRequests": list(map(dict, base.get_list(data, "toolRequests")))}
                requests |= {request["toolCallId"]: request for request in data["toolRequests"]}
                if data.get("apiCallId") and data["apiCallId"] == reply.get("apiCallId"):
                    reply["content"] = "\n\n".join(filter(None, (reply.get("content"), data.get("content"))))
                    reply["toolRequests"] += data["toolRequests"]
                    continue
                replies[agent] = data
                data["usage"] = usages.pop(data.get("apiCallId") or agent, None) or usages.pop(agent, None)
            elif kind in ("session.usage_record", "assistant.usage"):
                usage = data.get("usage", data)
                if reply and not reply["usage"] and usage.get("apiCallId") in (None, reply.get("apiCallId")):
                    reply["usage"] = usage
                else:
                    usages[usage.get("apiCallId") or agent] = usage
            elif kind == "tool.execution_complete" and data.get("toolCallId") in requests:
                requests[data["toolCallId"]]["outcome"] = data
            events.append(Record(event, record.line))
    return events


class _Session:
    def __init__(self) -> None:
        self.builder = RunBuilder()
        self.start: JsonObject = {}
        self.asked = ""
        self.totals: list[tuple[int, str, RoughUsage]] = []
        """For each shutdown and model: how many calls the log has by then, the model, and its figures."""
        self._histories = {"": MessageHistory(self.builder)}
        self._names = ThreadNames(MAIN_THREAD)
        self._tasks: dict[str, JsonObject] = {}
        self._models: dict[str, str] = {}
        self._times: dict[str, float | None] = {}
        self._summarised: list[Hashable] | None = None
        self._cut: set[str] = set()
        self._calls = 0

    def take(self, event: JsonObject) -> None:
        data, agent, time = event["data"], _find_agent(event), fields.read_timestamp(event.get("timestamp"))
        history = self._find_history(agent, data)
        match event.get("type"):
            case "session.start" | "session.resume" | "session.model_change" | "subagent.started":
                self.start = self.start or (data if "sessionId" in data else {})
                if model := data.get("newModel") or data.get("selectedModel") or (agent and data.get("model")):
                    self._models[agent] = model
            case "system.message":
                key = ("system", as_text(data.get("name")))
                history.add(make_text(Role.SYSTEM, data.get("content")), key)
                history.keep([*filter(_is_system, history.keys), *history.keys])
            case "user.message" | "system.notification":
                self.asked = self.asked or as_text(data.get("content"))
                history.forget("task")
                history.add(make_text(Role.USER, data.get("transformedContent") or data.get("content")))
            case "skill.invoked":
                history.add(make_text(Role.USER, data.get("content")))
            case "assistant.turn_start":
                self._times[agent] = time
            case "assistant.message":
                self._record(history, event, agent, time)
            case "session.compaction_start":
                self._summarised = history.keys
            case "session.compaction_complete" if data.get("summaryContent"):
                # It compacts in the background, and keeps what was said meanwhile.
                keys, gone = history.keys, set(self._summarised or history.keys)
                history.add(make_text(Role.USER, data["summaryContent"]), summary := object())
                history.keep([*filter(_is_system, keys), summary, *(key for key in keys if key not in gone)])
                self._summarised = None
                self._cut.discard(agent)
            case "session.truncation":
                self._cut.add(agent)
            case "session.shutdown":
                for model, metrics in (data.get("modelMetrics") or {}).items():
                    requests = fields.count((metrics.get("requests") or {}).get("count")) or 0
                    total = RoughUsage(read_usage(metrics.get("usage"), cache_apart=False), requests)
                    self.totals.append((self._calls, model, total))

    def _find_history(self, agent: str, data: JsonObject) -> MessageHistory:
        if agent not in self._histories:
            task = self._tasks.get(as_text(data.get("parentToolCallId") or data.get("toolCallId"))) or {}
            name = self._names.of(agent, make_headline(task.get("description")) or "agent")
            self._histories[agent] = MessageHistory(self.builder, name)
            self._histories[agent].add(make_text(Role.USER, task.get("prompt")), "task")
        return self._histories[agent]

    def _record(self, history: MessageHistory, event: JsonObject, agent: str, time: float | None) -> None:
        data = event["data"]
        usage, requests = data["usage"] or {"outputTokens": data.get("outputTokens")}, data["toolRequests"]
        named = (holder.get("model") for holder in (data, usage, *(item.get("outcome", {}) for item in requests)))
        model = self._models[agent] = next(filter(None, named), None) or self._models.get(agent) or ""
        started = self._times.pop(agent, None) or time
        call = make_call(
            model,
            _GAP + _CUT * (agent in self._cut),
            id=as_text(data.get("messageId") or event.get("id")),
            response_id=as_text(data.get("apiCallId")) or None,
            usage=read_usage({key: value for key, value in usage.items() if key.endswith("Tokens")}, cache_apart=False),
            started_at=started,
            seconds=max(0, time - started) or None if time and started else None,
            fidelity=Fidelity.PARTIAL if agent in self._cut else Fidelity.REBUILT,
        )
        texts = ((Kind.REASONING, data.get("reasoningText")), (Kind.TEXT, data.get("content")))
        said = [Content(kind, as_text(text)) for kind, text in texts if text]
        said += [Content(Kind.TOOL_CALL, as_text(r.get("arguments")), r.get("name"), r["toolCallId"]) for r in requests]
        history.call(call, base.make_plain(Role.ASSISTANT, said))
        self._calls += 1
        history.add(base.make_plain(Role.TOOL, map(_read_result, requests)))
        self._tasks |= {r["toolCallId"]: r["arguments"] for r in requests if isinstance(r.get("arguments"), dict)}


def _is_system(key: Hashable) -> bool:
    return isinstance(key, tuple)


def _read_result(request: JsonObject) -> Content:
    outcome = request.get("outcome", {})
    text = (outcome.get("result") or {}).get("content") or (outcome.get("error") or {}).get("message")
    failed = outcome.get("success") is False
    return Content(Kind.TOOL_RESULT, as_text(text), request.get("name"), request["toolCallId"], failed)


def _attach_totals(calls: tuple[Call, ...], totals: list[tuple[int, str, RoughUsage]]) -> tuple[Call, ...]:
    """Give each total to the last call that it covers. Its count of requests tells whether a resume reset it."""
    found = list(calls)
    before: dict[str, int] = defaultdict(int)
    for end, model, total in totals:
        if sum(other == end for other, _, _ in totals) == 1:
            found[:end] = [call if call.model else replace(call, model=model) for call in found[:end]]
        own = [at for at in range(end) if found[at].model == model]
        if (new := len(own) - before[model]) and total.usage.input:
            covered = min((new, len(own)), key=lambda count: abs(count - total.calls))
            found[own[-1]] = replace(found[own[-1]], rough=RoughUsage(total.usage, covered))
        before[model] = len(own)
    return tuple(found)
