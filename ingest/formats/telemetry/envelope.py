"""OTLP's export requests, as JSON or protobuf."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from ingest.dialects.base import get_list, require_list
from ingest.dialects.loose_parts import get_first
from ingest.errors import Refusal
from ingest.fields import count, read_timestamp
from ingest.formats.telemetry.spans import Event, LogRecord, Span, read_failure, read_id, require_id
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text

Guard = Callable[[], AbstractContextManager[None]]
"""Wraps the reading of each span or log record, so that a bad one does not take its batch with it."""
TRACE_KEYS = ("resourceSpans", "resource_spans", "batches")
LOG_KEYS = ("resourceLogs", "resource_logs")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")


def read_records(request: JsonObject, guard: Guard) -> Iterator[Span | LogRecord]:
    """Read the spec's JSON, and the variants that Tempo, Phoenix and generic protobuf dumps write."""
    ids = ContentIds()
    for key in (*TRACE_KEYS, *LOG_KEYS):
        for group in require_list(request.get(key), key):
            resource = _read_attributes((group.get("resource") or {}).get("attributes"))
            for scope in require_list(get_first(group, *_SCOPES), "scopeSpans"):
                name = as_text((get_first(scope, "scope", "instrumentationLibrary") or {}).get("name"))
                for span in get_list(scope, "spans"):
                    with guard():
                        yield _read_span(span, name, resource)
                for log in require_list(get_first(scope, "logRecords", "log_records"), "logRecords"):
                    with guard():
                        yield from _read_log(log, resource, ids)


def _read_span(span: JsonObject, scope: str, resource: JsonObject) -> Span:
    status = span.get("status") or {}
    dropped = ("droppedAttributesCount", "dropped_attributes_count", "droppedEventsCount", "dropped_events_count")
    return Span(
        trace=require_id(get_first(span, "traceId", "trace_id"), "trace"),
        id=require_id(get_first(span, "spanId", "span_id"), "span"),
        parent=read_id(get_first(span, "parentSpanId", "parent_span_id")),
        name=as_text(span.get("name")),
        scope=scope,
        start=read_timestamp(get_first(span, "startTimeUnixNano", "start_time_unix_nano")) or None,
        end=read_timestamp(get_first(span, "endTimeUnixNano", "end_time_unix_nano")) or None,
        attributes=_read_attributes(span.get("attributes")),
        events=[
            Event(as_text(event.get("name")), _read_attributes(event.get("attributes")))
            for event in get_list(span, "events")
        ],
        failure=read_failure(status.get("code"), status.get("message")),
        dropped=sum(count(span[key]) or 0 for key in dropped if key in span),
        resource=resource,
    )


def _read_log(log: JsonObject, resource: JsonObject, ids: ContentIds) -> Iterator[LogRecord]:
    """Read a log record, unless it is one of the application's ordinary logs."""
    attributes = _read_attributes(log.get("attributes"))
    name = as_text(get_first(log, "eventName", "event_name") or attributes.get("event.name"))
    if not name.startswith("gen_ai."):
        return
    event = Event(name, attributes, _read_value(log.get("body")))
    trace, span = read_id(get_first(log, "traceId", "trace_id")), read_id(get_first(log, "spanId", "span_id"))
    times = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano")
    time = next((moment for key in times if (moment := read_timestamp(log.get(key)))), None)
    own_id = ids.next([trace, span, time, name, attributes, event.body])
    yield LogRecord(trace=trace or own_id, span=span or own_id, id=own_id, time=time, event=event, resource=resource)


def _read_attributes(pairs: Json) -> JsonObject:
    found = {}
    for pair in require_list(pairs, "attributes"):
        # Nearly all values are strings, and a span can have hundreds.
        value = pair.get("value")
        if value and (value := value.get("stringValue") or _read_value(value)) is not None:
            found[str(pair.get("key"))] = value
    return found


def _read_value(variants: Json) -> Json:
    for kind, value in (variants or {}).items():
        if value is None:
            continue
        if kind.startswith("array"):
            return [_read_value(item) for item in get_list(value, "values")]
        if kind.startswith("kvlist"):
            return {str(pair.get("key")): _read_value(pair.get("value")) for pair in get_list(value, "values")}
        return int(value) if kind.startswith("int") else value
    return None


def decode(body: bytes, *, logs: bool) -> JsonObject:
    """Decode a protobuf request into the shape of its JSON."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        return _convert_message((ExportLogsServiceRequest if logs else ExportTraceServiceRequest).FromString(body))
    except DecodeError:
        raise Refusal("not valid OTLP protobuf: it is cut short, damaged or of another kind") from None


def _convert_message(message: Any) -> JsonObject:
    """Convert a protobuf message to plain values, several times quicker than the library's `MessageToDict`."""
    found: JsonObject = {}
    for field, value in message.ListFields():
        if field.message_type:
            value = [_convert_message(item) for item in value] if field.is_repeated else _convert_message(value)
        elif isinstance(value, bytes):
            value = value.hex() if field.name.endswith("_id") else base64.b64encode(value).decode()
        found[field.json_name] = value
    return found
