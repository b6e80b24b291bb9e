"""Jaeger's own JSON, as its UI downloads a trace and its query API lists them."""

from __future__ import annotations

from collections.abc import Iterator

from ingest import fields
from ingest.dialects.base import get_list, require_list
from ingest.dialects.loose_parts import get_first
from ingest.files import TraceFile
from ingest.formats.telemetry.spans import Event, Span, read_failure, read_id, require_id
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Run

NAME = "jaeger"
_MICROSECONDS = 1e6


def recognises(file: TraceFile) -> bool:
    return any(_is_trace(trace) for record in file.sample for trace in _list_traces(record)[:1])


def _is_trace(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() >= {"traceID", "spans"}


def _list_traces(record: JsonObject) -> list[Json]:
    return record["data"] if isinstance(record.get("data"), list) else [record]


def read(file: TraceFile) -> Iterator[Run]:
    traces = Traces(NAME)
    for record in file.records():
        for trace in _list_traces(record.value):
            with file.reading(record.line):
                for number, span in enumerate(require_list(trace["spans"], "spans"), 1):
                    with file.reading(record.line, f"span {number}"):
                        traces.add(_read_span(span, trace.get("processes") or {}))
    yield from traces.runs_of(file)


def _read_span(span: JsonObject, processes: JsonObject) -> Span:
    tags, process = _read_pairs(span.get("tags")), span.get("process") or processes.get(span.get("processID", "")) or {}
    parents = (link["spanID"] for link in get_list(span, "references") if link["refType"] == "CHILD_OF")
    start, duration = fields.read_timestamp(span.get("startTime")), fields.read_number(span.get("duration")) or 0
    logs = [_read_pairs(log.get("fields")) for log in get_list(span, "logs")]
    return Span(
        trace=require_id(span.get("traceID"), "trace"),
        id=require_id(span.get("spanID"), "span"),
        parent=read_id(next(parents, None)),
        name=as_text(span.get("operationName")),
        scope=as_text(get_first(tags, "otel.scope.name", "otel.library.name")),
        start=start,
        end=start and start + duration / _MICROSECONDS,
        attributes=tags,
        events=[Event(as_text(log.pop("event", None)), log) for log in logs],
        failure=read_failure(tags.get("otel.status_code"), tags.get("otel.status_description")),
        dropped=fields.total(tags.get("otel.dropped_attributes_count"), tags.get("otel.dropped_events_count")) or 0,
        resource=_read_pairs(process.get("tags")) | {"service.name": process.get("serviceName")},
    )


def _read_pairs(pairs: Json) -> JsonObject:
    return {str(pair["key"]): pair.get("value") for pair in require_list(pairs, "tags")}
