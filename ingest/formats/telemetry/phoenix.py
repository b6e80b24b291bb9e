"""Arize Phoenix span exports: the client's dataframe as Parquet, CSV or JSON, and the REST API's or UI's spans.

The Python SDK's console exporter writes spans in the same layout.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from ingest import fields, tables
from ingest.dialects.loose import unpack
from ingest.dialects.loose_parts import get_first
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.formats.telemetry import otlp
from ingest.formats.telemetry.spans import Event, Span, read_failure, read_id, require_id
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Run

NAME = "phoenix"
_TRACE_COLUMN = "context.trace_id"
_ATTRIBUTES = "attributes."
# In a table these hold lists, which CSV writes as Python literals. Other text that looks like one is only text.
_LISTS = ("_messages", ".tools", ".prompts", "documents", "annotations", "evaluations")
_GROUPS = ("gen_ai", "ai", "llm", "mlflow", "traceloop")
_KEPT_WHOLE = ("metadata", "llm.invocation_parameters", "gen_ai.tool.definitions", "ai.prompt.tools")


def recognises(file: TraceFile) -> bool:
    return any(_is_span(span) for record in file.sample for span in _list_spans(record)[:1]) or tables.has_column(
        file, _TRACE_COLUMN
    )


def _is_span(value: Json) -> bool:
    match value:
        case {"context": {"trace_id": _, "span_id": _}} | {"context.trace_id": str()}:
            return True
    return False


def _list_spans(record: JsonObject) -> list[Json]:
    """List the spans of a record: one, a page from the API, or a dataframe saved column by column."""
    if isinstance(column := record.get(_TRACE_COLUMN), dict):
        return [{key: cells.get(row) for key, cells in record.items()} for row in column]
    return record["data"] if isinstance(record.get("data"), list) else [record]


def read(file: TraceFile) -> Iterator[Run]:
    traces = Traces(otlp.NAME if any("resource" in record for record in file.sample) else NAME)
    for record in tables.read_rows(file, _TRACE_COLUMN):
        for span in _list_spans(record.value):
            with file.reading(record.line):
                traces.add(_read_span({key.lower(): value for key, value in span.items() if _is_there(value)}))
    yield from traces.runs_of(file)


def _is_there(value: Json) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _read_span(row: JsonObject) -> Span:
    context, status = row.get("context") or {}, row.get("status") or {}
    columns = {key.removeprefix(_ATTRIBUTES): value for key, value in row.items() if key.startswith(_ATTRIBUTES)}
    attributes: JsonObject = {}
    for key, value in ((row.get("attributes") or {}) | columns).items():
        attributes.update(_flatten(key, unpack(value) if key.endswith(_LISTS) or key in _GROUPS else value))
    if (kind := row.get("span_kind")) and kind != "UNKNOWN":
        attributes.setdefault("openinference.span.kind", kind)
    events = found if isinstance(found := unpack(row.get("events")), list) else []
    return Span(
        trace=require_id(row.get(_TRACE_COLUMN) or context.get("trace_id"), "trace"),
        id=require_id(row.get("context.span_id") or context.get("span_id"), "span"),
        parent=read_id(row.get("parent_id")),
        name=as_text(row.get("name")),
        start=fields.read_timestamp(row.get("start_time")),
        end=fields.read_timestamp(row.get("end_time")),
        attributes=attributes,
        events=[Event(as_text(event.get("name")), dict(event.get("attributes") or {})) for event in events],
        failure=read_failure(
            get_first(row, "status_code") or status.get("status_code"),
            row.get("status_message") or status.get("description"),
        ),
        resource=dict((row.get("resource") or {}).get("attributes") or {}),
    )


def _flatten(key: str, value: Json) -> Iterator[tuple[str, Json]]:
    """Flatten the attributes to how they were sent, before Phoenix grouped them into objects and lists."""
    if key in _KEPT_WHOLE or key.endswith(("json_schema", ".messages", "_instructions")):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _flatten(f"{key}.{name}", item)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, item in enumerate(value):
            yield from _flatten(f"{key}.{index}", item)
    elif ".token_count." in key and isinstance(value, str) and fields.count(value) is None:
        raise Refusal(
            f"{value[:40]!r} under `{key}` is not a plain number; export the spans again, without a spreadsheet"
        )
    elif _is_there(value):
        yield key, value
