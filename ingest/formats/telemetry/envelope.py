"""OTLP's export requests, as JSON or protobuf."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from ingest.dialects.base import listed
from ingest.dialects.loose_parts import first
from ingest.errors import Refusal
from ingest.fields import count, timestamp
from ingest.formats.telemetry.spans import Event, LogRecord, Span, failure_of, hex_id, required_id
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text

Guard = Callable[[], AbstractContextManager[None]]
"""Wraps the reading of each span or log record, so that a bad one does not take its batch with it."""
TRACE_KEYS = ("resourceSpans", "resource_spans", "batches")
LOG_KEYS = ("resourceLogs", "resource_logs")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")


def records_of(request: JsonObject, guard: Guard) -> Iterator[Span | LogRecord]:
    """Takes the spec's JSON and the variants that Tempo, Phoenix and generic protobuf dumps write."""
    ids = ContentIds()
    for key in (*TRACE_KEYS, *LOG_KEYS):
        for group in listed(request.get(key), key):
            resource = _attributes((group.get("resource") or {}).get("attributes"))
            for scope in listed(first(group, *_SCOPES), "scopeSpans"):
                name = as_text((first(scope, "scope", "instrumentationLibrary") or {}).get("name"))
                for span in listed(scope.get("spans"), "spans"):
                    with guard():
                        yield _span(span, name, resource)
                for log in listed(first(scope, "logRecords", "log_records"), "logRecords"):
                    with guard():
                        yield from _log(log, resource, ids)


def _span(span: JsonObject, scope: str, resource: JsonObject) -> Span:
    status = span.get("status") or {}
    dropped = ("droppedAttributesCount", "dropped_attributes_count", "droppedEventsCount", "dropped_events_count")
    return Span(
        trace=required_id(first(span, "traceId", "trace_id"), "trace"),
        id=required_id(first(span, "spanId", "span_id"), "span"),
        parent=hex_id(first(span, "parentSpanId", "parent_span_id")),
        name=as_text(span.get("name")),
        scope=scope,
        start=timestamp(first(span, "startTimeUnixNano", "start_time_unix_nano")) or None,
        end=timestamp(first(span, "endTimeUnixNano", "end_time_unix_nano")) or None,
        attributes=_attributes(span.get("attributes")),
        events=[
            Event(as_text(event.get("name")), _attributes(event.get("attributes")))
            for event in listed(span.get("events"), "events")
        ],
        failure=failure_of(status.get("code"), status.get("message")),
        dropped=sum(count(span[key]) or 0 for key in dropped if key in span),
        resource=resource,
    )


def _log(log: JsonObject, resource: JsonObject, ids: ContentIds) -> Iterator[LogRecord]:
    """An application's ordinary logs say nothing of its model calls, and are left out."""
    attributes = _attributes(log.get("attributes"))
    name = as_text(first(log, "eventName", "event_name") or attributes.get("event.name"))
    if not name.startswith("gen_ai."):
        return
    event = Event(name, attributes, _value(log.get("body")))
    trace, span = hex_id(first(log, "traceId", "trace_id")), hex_id(first(log, "spanId", "span_id"))
    times = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano")
    time = next((moment for key in times if (moment := timestamp(log.get(key)))), None)
    own_id = ids.next([trace, span, time, name, attributes, event.body])
    yield LogRecord(trace=trace or own_id, span=span or own_id, id=own_id, time=time, event=event, resource=resource)


def _attributes(pairs: Json) -> JsonObject:
    found = {}
    for pair in listed(pairs, "attributes"):
        # Nearly all values are strings, and a span can have hundreds.
        value = pair.get("value")
        if value and (value := value.get("stringValue") or _value(value)) is not None:
            found[str(pair.get("key"))] = value
    return found


def _value(variants: Json) -> Json:
    for kind, value in (variants or {}).items():
        if value is None:
            continue
        if kind.startswith("array"):
            return [_value(item) for item in listed(value.get("values"), "values")]
        if kind.startswith("kvlist"):
            return {str(pair.get("key")): _value(pair.get("value")) for pair in listed(value.get("values"), "values")}
        return int(value) if kind.startswith("int") else value
    return None


def decoded(body: bytes, *, logs: bool) -> JsonObject:
    """A protobuf request in the shape of its JSON."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        return _plain((ExportLogsServiceRequest if logs else ExportTraceServiceRequest).FromString(body))
    except DecodeError:
        raise Refusal("not valid OTLP protobuf: it is cut short, damaged or of another kind") from None


def _plain(message: Any) -> JsonObject:
    """Several times quicker than the library's `MessageToDict`."""
    found: JsonObject = {}
    for field, value in message.ListFields():
        if field.message_type:
            value = [_plain(item) for item in value] if field.is_repeated else _plain(value)
        elif isinstance(value, bytes):
            value = value.hex() if field.name.endswith("_id") else base64.b64encode(value).decode()
        found[field.json_name] = value
    return found
