"""OpenHands: its logs of completions, the events of versions 0.x, and the conversations of its SDK."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from msgspec.structs import replace

from ingest import fields
from ingest.dialects import base
from ingest.exchanges import read_error, read_exchange
from ingest.files import TraceFile
from ingest.folders import list_delivered_with
from ingest.formats.agents.harness import make_headline
from ingest.formats.agents.openhands_events import ActionEvents, EventReader, SdkEvents, settle_usage
from ingest.grouping import Entry, RunGroups
from ingest.identity import make_joining_id
from ingest.jsonio import Json, JsonObject, as_text, dumps
from ingest.model import Run

NAME = "openhands"
_STATE = "base_state.json"
_SETTINGS = ("tools", "tool_choice", "temperature", "top_p", "max_tokens", "max_completion_tokens", "reasoning_effort")


def recognises(file: TraceFile) -> bool:
    return any(_is_completion(r) or _is_state(r) or _is_event(r) or _list_events(r) for r in file.sample)


def _is_completion(record: JsonObject) -> bool:
    return record.keys() >= {"kwargs", "timestamp"} and bool(record.keys() & {"messages", "input"})


def _is_state(record: JsonObject) -> bool:
    return record.keys() >= {"id", "agent", "stats"}


def _is_event(record: Json) -> bool:
    if not (isinstance(record, dict) and record.keys() >= {"id", "source"}):
        return False
    is_named = isinstance(record.get("action", record.get("observation")), str)
    return is_named or as_text(record.get("kind")).endswith("Event")


def _list_events(record: JsonObject) -> list[JsonObject]:
    """List the events of a record that holds a whole conversation. Early versions pair each action with its result."""
    for key in ("history", "trajectory", "events", "items"):
        if isinstance(items := record.get(key), list):
            events = [event for item in items for event in (item if isinstance(item, list) else [item])]
            if any(map(_is_event, events[:5])):
                return events
    return []


def read(file: TraceFile) -> Iterator[Run]:
    completions, events = RunGroups(NAME), []
    folder = PurePath(file.origin).parent
    state = file.beside(f"../{_STATE}") if folder.name == "events" else None
    holder = state.sample[0] if state and state.sample else {}
    files = list_delivered_with(file)
    if any(map(_is_state, file.sample)):
        holder, files = file.sample[0], file.companions("events/event-*.json")
    for part in files:
        for record in part.records():
            with part.reading(record.line):
                if _is_completion(record.value):
                    completions.add(_read_completion(record.value, folder.name or file.name))
                elif _is_event(record.value) or "kind" in record.value:
                    events.append(record.value)
                elif own := _list_events(record.value):
                    yield from _read_conversation(part, own, record.value, record.line)
                elif record.value.get("instance_id"):
                    part.notice(f"skipped: {as_text(record.value['instance_id'])} has no history", record.line)
    yield from completions.runs()
    if len(files) > 1 and all(isinstance(event.get("id"), int) for event in events):
        events.sort(key=lambda event: event["id"])
    if events:
        holder = {"id": folder.parent.name if folder.name == "events" else None} | holder
        yield from _read_conversation(file, events, holder, None)


def _read_completion(record: JsonObject, name: str) -> Entry:
    settings = record | (record["kwargs"] or {})
    request = {key: settings[key] for key in ("messages", "input", "instructions", *_SETTINGS) if settings.get(key)}
    if record.get("fncall_messages") or record.get("raw_messages"):
        # Function calling was emulated, so the tools are already written into the messages.
        request.pop("tools", None)
    ended, seconds = fields.read_timestamp(record["timestamp"]), fields.read_number(record.get("latency_sec"))
    response = record.get("raw_response") or record.get("response")
    exchange = read_exchange(request, response, started_at=ended and ended - (seconds or 0), seconds=seconds)
    return Entry(exchange.changed(usage=settle_usage(exchange.call.usage), error=read_error(record.get("error"))), name)


def _read_conversation(
    file: TraceFile, events: list[JsonObject], holder: JsonObject, line: int | None
) -> Iterator[Run]:
    """Read events. `holder` is what lies around them: a line of an evaluation's output, or the SDK's state."""
    config = (holder.get("metadata") or {}).get("llm_config") or (holder.get("metadata") or {}).get("llm") or {}
    config = config or (holder.get("agent") or {}).get("llm") or {}
    kind = SdkEvents if any("kind" in event for event in events[:5]) else ActionEvents
    conversation: EventReader = kind(events, config, _list_usages(holder, events))
    for event in events:
        with file.reading(line, f"event {as_text(event.get('id'))[:40]}"):
            conversation.take(event)
    conversation.add_unlogged_calls()
    name = as_text(holder.get("instance_id") or holder.get("id")) or PurePath(file.name).name
    report = holder.get("report") or (holder.get("test_result") or {}).get("report") or {}
    # An evaluation's trials share a name, and a saved trajectory has none, but the first event's time is their own.
    first = events[0]
    run = Run(
        id=make_joining_id(dumps(["openhands", holder.get("instance_id"), first.get("id"), first.get("timestamp")])),
        name=name,
        title=None if holder.get("instance_id") else make_headline(conversation.asked),
        format=NAME,
        outcome=fields.read_outcome(report.get("resolved")),
        grows=True,
    )
    if (run := conversation.history.builder.build(run)).calls:
        yield run if first.get("timestamp") else replace(run, id=make_joining_id(dumps(events)), grows=False)


def _list_usages(holder: JsonObject, events: list[JsonObject]) -> list[JsonObject]:
    """List the usage of each call. An export of events has it only in its updates of the state."""
    states = (event.get("value") for event in reversed(events) if event.get("key") in ("stats", "full_state"))
    state = holder if holder.get("stats") or holder.get("metrics") else next(filter(None, states), {})
    stats = state.get("stats") or state
    services = stats.get("usage_to_metrics") or stats.get("service_to_metrics") or {"": state.get("metrics") or {}}
    return [usage | {"service": name} for name, own in services.items() for usage in base.get_list(own, "token_usages")]
