"""MLflow traces, as `Trace.to_json()` and `mlflow traces get` write them."""

from __future__ import annotations

from collections.abc import Iterator

from ingest import fields
from ingest.dialects.base import get_list, require_list
from ingest.dialects.loose import unpack
from ingest.dialects.loose_parts import get_first
from ingest.files import TraceFile
from ingest.formats.telemetry.spans import Event, Span, read_failure, read_id, require_id
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Run

NAME = "mlflow"
_NAMED_TAGS = {"mlflow.trace.user": "user", "mlflow.traceName": "trace_name", "mlflow.modelId": "model_id"}


def recognises(file: TraceFile) -> bool:
    return any(_is_trace(trace) for record in file.sample for trace in _list_traces(record))


def _is_trace(value: Json) -> bool:
    match value:
        case {"info": {"trace_id": _} | {"request_id": _}, "data": {"spans": list()}}:
            return True
    return False


def _list_traces(record: JsonObject) -> list[Json]:
    """List a search's traces, which come in a list or, saved from a dataframe, one to a row as JSON text."""
    return record["traces"] if isinstance(record.get("traces"), list) else [unpack(record.get("trace", record))]


def read(file: TraceFile) -> Iterator[Run]:
    traces = Traces(NAME)
    for record in file.records():
        for trace in _list_traces(record.value):
            with file.reading(record.line):
                _add(trace["info"], trace["data"]["spans"], traces)
    yield from traces.runs_of(file)


def _add(info: JsonObject, spans: Json, traces: Traces) -> None:
    name = as_text(get_first(info, "trace_id", "request_id"))
    trace_id = require_id(name.removeprefix("tr-"), "trace")
    for span in require_list(spans, "spans"):
        traces.add(_read_span(span, trace_id))
    labels = fields.read_tags(get_first(info, "trace_metadata", "request_metadata")) | fields.read_tags(
        info.get("tags")
    )
    traces.describe(
        trace_id,
        name=name,
        session=labels.get("mlflow.trace.session"),
        tags={_NAMED_TAGS.get(k, k): v for k, v in labels.items() if k in _NAMED_TAGS or not k.startswith("mlflow.")},
        scores={
            as_text(get_first(assessment, "assessment_name", "name")): assessment["feedback"].get("value")
            for assessment in get_list(info, "assessments")
            # The others are expectations, or verdicts that were overridden.
            if assessment.get("feedback") and assessment.get("valid") is not False
        },
    )


def _read_span(span: JsonObject, trace_id: str) -> Span:
    """Read a span of schema 2 or 3."""
    status = span.get("status") or {"code": span.get("status_code"), "message": span.get("status_message")}
    return Span(
        trace=trace_id,
        id=require_id((span.get("context") or span).get("span_id"), "span"),
        parent=read_id(get_first(span, "parent_span_id", "parent_id")),
        name=as_text(span.get("name")),
        start=fields.read_timestamp(get_first(span, "start_time_unix_nano", "start_time")),
        end=fields.read_timestamp(get_first(span, "end_time_unix_nano", "end_time")),
        attributes=dict(span.get("attributes") or {}),
        events=[
            Event(as_text(event.get("name")), dict(event.get("attributes") or {})) for event in get_list(span, "events")
        ],
        failure=read_failure(status.get("code"), status.get("message")),
    )
