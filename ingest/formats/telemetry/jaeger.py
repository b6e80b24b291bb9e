"""Jaeger's own JSON, as its UI downloads a trace and its query API lists them."""

from __future__ import annotations

from collections.abc import Iterator

from ingest import fields
from ingest.dialects.base import listed
from ingest.dialects.loose_parts import first
from ingest.files import TraceFile
from ingest.formats.telemetry.spans import Event, Span, failure_of, hex_id, required_id
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Run

NAME = "jaeger"
_MICROSECONDS = 1e6


def recognises(file: TraceFile) -> bool:
    return any(_is_trace(trace) for record in file.sample for trace in _traces(record)[:1])


def _is_trace(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() >= {"traceID", "spans"}


def _traces(record: JsonObject) -> list[Json]:
    return record["data"] if isinstance(record.get("data"), list) else [record]


def read(file: TraceFile) -> Iterator[Run]:
    traces = Traces(NAME)
    for record in file.records():
        for trace in _traces(record.value):
            with file.reading(record.line):
                for number, span in enumerate(listed(trace["spans"], "spans"), 1):
                    with file.reading(record.line, f"span {number}"):
                        traces.add(_span(span, trace.get("processes") or {}))
    yield from traces.runs_of(file)


def _span(span: JsonObject, processes: JsonObject) -> Span:
    tags, process = _pairs(span.get("tags")), span.get("process") or processes.get(span.get("processID", "")) or {}
    parents = (link["spanID"] for link in listed(span.get("references"), "references") if link["refType"] == "CHILD_OF")
    start, duration = fields.timestamp(span.get("startTime")), fields.number(span.get("duration")) or 0
    logs = [_pairs(log.get("fields")) for log in listed(span.get("logs"), "logs")]
    return Span(
        trace=required_id(span.get("traceID"), "trace"),
        id=required_id(span.get("spanID"), "span"),
        parent=hex_id(next(parents, None)),
        name=as_text(span.get("operationName")),
        scope=as_text(first(tags, "otel.scope.name", "otel.library.name")),
        start=start,
        end=start and start + duration / _MICROSECONDS,
        attributes=tags,
        events=[Event(as_text(log.pop("event", None)), log) for log in logs],
        failure=failure_of(tags.get("otel.status_code"), tags.get("otel.status_description")),
        dropped=fields.total(tags.get("otel.dropped_attributes_count"), tags.get("otel.dropped_events_count")) or 0,
        resource=_pairs(process.get("tags")) | {"service.name": process.get("serviceName")},
    )


def _pairs(pairs: Json) -> JsonObject:
    return {str(pair["key"]): pair.get("value") for pair in listed(pairs, "tags")}
