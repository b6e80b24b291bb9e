"""Langfuse: a trace downloaded from the UI or the API, or the flat rows of the v2 API and of batch exports."""

from __future__ import annotations

from collections.abc import Iterator

from ingest import tables
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.formats.platforms.langfuse_rows import ExportRow
from ingest.formats.platforms.observed import Advice, gather_runs, read_step
from ingest.formats.telemetry.steps import Step
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import Json, JsonObject
from ingest.model import Run

NAME = "langfuse"
_COLUMN = "parentObservationId"
_TYPES = {"GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"}
_TRACE_SIGNS = {"htmlPath", "html_path", "bookmarked"}
_ADVICE = Advice(
    no_input="Langfuse holds no input for this call, or the export left it out. Keep `capture_input` on, check the "
    "client's `mask` function and size limit, and export with the field groups io, model, usage and metadata.",
    no_tools='Log the input as {"messages": …, "tools": …}, or give their schemas with --tools.',
)
_NO_OBSERVATIONS = "lists Langfuse traces without their observations; export the Observations table instead"


def recognises(file: TraceFile) -> bool:
    items = (item for record in file.sample for item in _items(record)[:5])
    return any(map(_is_ours, items)) or tables.has_column(file, _COLUMN)


def _items(record: JsonObject) -> list[Json]:
    """Return the items of an API page or a session, or else the record itself."""
    return next((record[key] for key in ("data", "traces") if isinstance(record.get(key), list)), [record])


def _is_ours(item: Json) -> bool:
    match item:
        case {"observations": [dict() as observation, *_]}:
            return str(observation.get("type")).upper() in _TYPES
        case {"type": str(kind), "id": _} if item.keys() & {"startTime", "start_time"}:
            return kind.upper() in _TYPES and bool(item.keys() & {"traceId", "trace_id"})
    return _is_trace(item)


def _is_trace(item: Json) -> bool:
    return isinstance(item, dict) and "timestamp" in item and not _TRACE_SIGNS.isdisjoint(item)


def read(file: TraceFile) -> Iterator[Run]:
    traces, steps, bare = Traces(NAME), list[Step](), False
    for record in tables.read_rows(file, _COLUMN):
        for item in _items(record.value):
            with file.reading(record.line):
                if "observations" not in item and not _is_trace(item):
                    steps.append(_read_step(file, record.line, ExportRow(item)))
                    continue
                trace = ExportRow(item.get("trace") or item)
                observations = [found for found in item.get("observations") or () if not isinstance(found, str)]
                bare |= not observations
                for number, observation in enumerate(observations, 1):
                    with file.reading(record.line, f"observation {number}"):
                        steps.append(_read_step(file, record.line, ExportRow(observation), trace.text("id")))
                scores = trace.scores() | ExportRow({"scores": item.get("scores")}).scores()
                name, session = trace.text("id"), trace.text("sessionid") or None
                traces.describe(name, name=name, session=session, tags=trace.trace_tags(), scores=scores)
    if bare and not steps:
        file.refuse(_NO_OBSERVATIONS)
    yield from gather_runs(file, steps, traces)


def _read_step(file: TraceFile, line: int | None, row: ExportRow, trace_id: str = "") -> Step:
    if fault := row.find_broken_json():
        if not file.sample:
            raise Refusal(f"{fault}; load the export as it was made")
        # Inside a JSON file that parses, the text is as Langfuse holds it, so there is no better copy to ask for.
        file.notice(f"observation {row.text('id')}: {fault}, so what it held is not read", line)
    step = read_step(row.observed(row.text("traceid") or trace_id), _ADVICE)
    # Only Langfuse's own session joins traces: a framework's thread id is often a constant such as "1".
    step.session = row.text("sessionid") or None
    step.tags |= row.tags()
    step.scores |= row.scores()
    return step
