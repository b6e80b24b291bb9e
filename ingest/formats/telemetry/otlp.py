"""OTLP files: JSON, JSON Lines and protobuf, as exporters, the Collector and Tempo write them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.formats.telemetry import envelope
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import JsonObject
from ingest.model import Run

NAME = "otlp"
# Protobuf has no magic bytes: this is a first resource. The Collector puts four bytes of length before each request.
_PROTOBUF = re.compile(rb"(?P<length>[\x00-\x08]...)?\x0a[\x80-\xff]{0,4}[\x00-\x7f][\x0a\x12]", re.DOTALL)
_SCOPE_TAG = b"\x12"


def recognises(file: TraceFile) -> bool:
    return any(map(_is_request, file.sample)) or bool(_PROTOBUF.match(file.head) and _SCOPE_TAG in file.head)


def _is_request(record: JsonObject) -> bool:
    match _unwrap(record):
        case {"batches": [{"scopeSpans": _} | {"instrumentationLibrarySpans": _}, *_]}:
            return True
        case request:
            return any(key in request for key in (*envelope.TRACE_KEYS, *envelope.LOG_KEYS) if key != "batches")


def _unwrap(record: JsonObject) -> JsonObject:
    """Take a request out of the `trace` of Tempo's API or the `result` of Jaeger's."""
    return next((record[key] for key in ("trace", "result") if isinstance(record.get(key), dict)), record)


def read(file: TraceFile) -> Iterator[Run]:
    traces = Traces(NAME)
    requests = ((_unwrap(record.value), record.line) for record in file.records())
    for request, line in requests if file.sample else _decode_requests(file):
        with file.reading(line):
            for record in envelope.read_records(request, partial(file.reading, line)):
                with file.reading(line):
                    traces.add(record)
    yield from traces.runs_of(file)


def _decode_requests(file: TraceFile) -> Iterator[tuple[JsonObject, None]]:
    opening = _PROTOBUF.match(file.head)
    with file.open() as stream:
        if not (opening and opening["length"]):
            with file.reading(None):
                yield _decode_either_signal(stream.read()), None
            return
        while prefix := stream.read(4):
            body = stream.read(size := int.from_bytes(prefix))
            if len(prefix) < 4 or len(body) < size:
                file.notice("skipped the half-written last batch")
                return
            with file.reading(None):
                yield _decode_either_signal(body), None


def _decode_either_signal(body: bytes) -> JsonObject:
    """Decode spans or log records. Log records often parse as spans too, but then have no trace id."""
    with suppress(Refusal):
        request = envelope.decode(body, logs=False)
        scopes = [scope for group in request.get("resourceSpans", ()) for scope in group.get("scopeSpans", ())]
        if any("traceId" in span for scope in scopes for span in scope.get("spans", ())):
            return request
    return envelope.decode(body, logs=True)
