"""A Langfuse observation or trace, whose fields each kind of export spells and encodes in its own way."""

from __future__ import annotations

import re
from contextlib import suppress

from ingest import fields
from ingest.dialects.loose import read_object, unpack
from ingest.dialects.loose_parts import get_first
from ingest.dialects.usage import read_any_usage, read_usage
from ingest.errors import Refusal
from ingest.files import describe
from ingest.formats.platforms.observed import Observation, filter_labels
from ingest.formats.telemetry.spans import Span
from ingest.formats.telemetry.steps import StepKind
from ingest.jsonio import Json, JsonObject, as_text, loads
from ingest.model import Usage
from ingest.tables import normalise_heading

_WORK = {"GENERATION": StepKind.MODEL, "AGENT": StepKind.AGENT, "TOOL": StepKind.TOOL, "RETRIEVER": StepKind.RETRIEVAL}
_TAGS = {"userid": "user", "promptname": "prompt", "promptversion": "prompt_version", "tracename": "trace_name"}
_TAGS |= {name: name for name in ("release", "version", "environment")}
_OTHER_LISTS = {"input", "output", "tags", "tracetags", "comments", "toolcalls", "toolcallnames", "observations"}
_OTEL_PARTS = ("attributes", "resourceAttributes", "scope")
# Copies of the input and output, which some exports cut short.
_COPIES = re.compile(r"(llm\.(in|out)put_messages|gen_ai\.(prompt|completion|(in|out)put\.messages)|ai\.prompt\.mes)")
_EMPTY_CELLS = ("", "null", "\\N")
_WITHHELD = re.compile(r"<(truncated due to|fully masked due to)[^>]*>")

_OPENS_AS_JSON = re.compile(r'"?[\[\s]*\{\s*\\?"')
_JSON_FIELDS = {"input": "input", "output": "output", "usagedetails": "usageDetails", "metadata": "metadata"}


class ExportRow:
    """Fields go by their name in lower-case letters alone: `traceId`, `trace_id` and `Trace ID` are all `traceid`."""

    def __init__(self, record: Json) -> None:
        if not isinstance(record, dict):
            raise Refusal("an observation or a trace must be an object")
        self._named = {key: value for key, cell in record.items() if (value := _decode(cell)) is not None}
        self._fields = {normalise_heading(key): value for key, value in self._named.items()}

    def get(self, *names: str) -> Json:
        return get_first(self._fields, *names)

    def text(self, *names: str) -> str:
        return as_text(self.get(*names)).strip()

    def tags(self) -> dict[str, str]:
        found = {tag: text for name, tag in _TAGS.items() if (text := self.text(name))}
        listed = unpack(self.get("tracetags", "tags"))
        return found | (
            {"tags": ", ".join(sorted(map(as_text, listed)))} if listed and isinstance(listed, list) else {}
        )

    def labels(self) -> JsonObject:
        metadata = read_object(self.get("metadata"))
        return {key: value for key, value in metadata.items() if key.partition(".")[0] not in _OTEL_PARTS}

    def trace_tags(self) -> dict[str, str]:
        labels = filter_labels(self.labels())
        own = {key: value for key, value in labels.items() if not key.startswith(("ls_", "langgraph_"))}
        return fields.read_tags(own | {"trace_name": self.get("name")}) | self.tags()

    def scores(self) -> JsonObject:
        """Read a trace's list of scores, or a batch export's columns: one a score, each a list of values."""
        given = self.get("scores")
        scores = [ExportRow(score) for score in given if isinstance(score, dict)] if isinstance(given, list) else []
        scores.sort(key=lambda score: score.text("timestamp"))
        found = {score.text("name"): score.get("stringvalue", "value") for score in scores}
        for name, cell in self._named.items():
            if normalise_heading(name) not in _OTHER_LISTS and normalise_heading(name) not in ("scores", "metadata"):
                match unpack(cell):
                    case [*_, str() | int() | float() as value]:
                        found[name] = value
        return found

    def find_broken_json(self) -> str | None:
        """Say which field of a model call starts as JSON and does not parse, and why."""
        for name, heading in _JSON_FIELDS.items() if self.text("type").upper() == "GENERATION" else ():
            cell = self.get(name)
            if not (isinstance(cell, str) and _OPENS_AS_JSON.match(cell) and unpack(cell) is cell):
                continue
            try:
                loads(cell)
            except ValueError as error:
                # A prompt may go on in words after some JSON, and a model may itself write JSON that is broken.
                goes_on = "Extra data" in str(error) and not cell.rstrip().endswith(("]", "}"))
                if not goes_on and (name != "output" or re.search(r'"(role|choices|tool_calls)\\?"', cell)):
                    return f"`{heading}` is {describe(error)}"
        return None

    def observed(self, trace_id: str) -> Observation:
        if not (trace_id and self.text("id")):
            raise Refusal(f"an observation has no `{'id' if trace_id else 'traceId'}`")
        sent = self.get("input")
        sent = None if isinstance(sent, str) and _WITHHELD.fullmatch(sent) else sent
        attributes = self._read_metadata("attributes")
        span = Span(
            trace=trace_id,
            id=self.text("id"),
            parent=self.text("parentobservationid"),
            name=self.text("name"),
            scope=as_text(self._read_metadata("scope").get("name")),
            start=fields.read_timestamp(self.get("starttime")),
            end=fields.read_timestamp(self.get("endtime")),
            attributes={key: value for key, value in attributes.items() if not (sent and _COPIES.match(key))},
            resource=self._read_metadata("resourceAttributes"),
            failure=self.text("statusmessage") if self.text("level").upper() == "ERROR" else None,
        )
        model, labels = self.text("model", "providedmodelname"), self.labels()
        # Pydantic AI's.
        offered = read_object(attributes.get("model_request_parameters"))
        return Observation(
            span=span,
            work=self._classify(model),
            input=sent,
            output=self.get("output"),
            labels=labels,
            settings={key: unpack(value) for key, value in read_object(self.get("modelparameters")).items()},
            model=model or labels.get("ls_model_name"),
            tools=labels.get("tools") or [*offered.get("function_tools", ()), *offered.get("output_tools", ())],
            usage=self._read_usage(),
        )

    def _read_metadata(self, name: str) -> JsonObject:
        """Return one part of the metadata, which may be an object of its own or flattened into dotted keys."""
        metadata = read_object(self.get("metadata"))
        dotted = {key.removeprefix(f"{name}."): value for key, value in metadata.items() if key.startswith(f"{name}.")}
        return read_object(metadata.get(name)) | dotted

    def _classify(self, model: str) -> StepKind:
        kind = self.text("type").upper()
        if kind == "GENERATION" and re.search("embed|rerank|whisper|dall-e|tts-", (model or self.text("name")).lower()):
            return StepKind.OTHER
        # Before Langfuse had a type for them, retrievers were plain spans.
        if kind == "SPAN" and "retriev" in self.text("name").lower() and isinstance(unpack(self.get("output")), list):
            return StepKind.RETRIEVAL
        return _WORK.get(kind, StepKind.OTHER)

    def _read_usage(self) -> Usage:
        """Add up the buckets with `input` in their name, as Langfuse does. They do not overlap."""
        details = unpack(self.get("usagedetails"))
        buckets: JsonObject = dict(details) if isinstance(details, dict | list) else {}
        buckets = {key: value for key, value in buckets.items() if not re.search("second|minute|cost", key, re.I)}

        def added(pattern: str) -> int | None:
            return fields.total(*(value for key, value in buckets.items() if re.search(pattern, key, re.IGNORECASE)))

        if sent := added("input"):
            # Writes may be listed both as a whole and by lifetime.
            twice = min(added("cache_?(creation|write)(_input)?(_tokens)?$") or 0, added("5m|1h") or 0)
            details = {f"details.{key}": value for key, value in buckets.items()}
            return read_usage(details | {"input": sent - twice, "output": added("output")})
        if (usage := read_any_usage(buckets)).input:
            return usage
        older = read_object(self.get("usage"))
        sent = fields.count(older.get("input") or self.get("inputusage", "prompttokens"))
        if not sent or as_text(older.get("unit") or self.get("unit")).upper() not in ("", "TOKENS"):
            return Usage()
        return Usage(sent, output=fields.count(older.get("output") or self.get("outputusage", "completiontokens")))


def _decode(cell: Json) -> Json:
    """Decode a cell of a CSV export, which writes even strings as JSON."""
    if isinstance(cell, str) and cell.startswith('"'):
        with suppress(ValueError):
            cell = loads(cell)
    return None if isinstance(cell, str) and cell in _EMPTY_CELLS else cell
