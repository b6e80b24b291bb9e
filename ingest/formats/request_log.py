"""Our request log: one request a record, in any provider's shape, with its response."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from ingest import dialects, fields
from ingest.dialects import loose
from ingest.dialects.usage import read_any_usage
from ingest.exchanges import read_error, read_exchange
from ingest.files import TraceFile
from ingest.grouping import Entry, RunGroups
from ingest.jsonio import JsonObject, as_text
from ingest.model import Run

NAME = "request-log"
_BODY_KEYS = {"messages", "input", "contents", "instructions", "previous_response_id", "model"}


def recognises(file: TraceFile) -> bool:
    """HTTP fixtures and access logs have a `request` too, but none of a model's."""
    bodies = (loose.unpack(record.get("request")) for record in file.sample)
    return any(isinstance(body, dict) and body.keys() & _BODY_KEYS for body in bodies)


def read(file: TraceFile) -> Iterator[Run]:
    groups = RunGroups(NAME)
    file_name = PurePath(file.name).name
    for record in file.records():
        with file.reading(record.line):
            fields.notice_unknown_outcome(file, record)
            groups.add(entry := _read_entry(record.value, f"{file_name}:{record.line}"))
            call, response = entry.exchange.call, loose.read_object(record.value.get("response"))
            is_stream = isinstance(record.value.get("response"), list) and call.usage.input is not None
            is_read = entry.exchange.reply or call.error or is_stream or dialects.detect_response(response)
            taken = ["response"] * bool(is_read) + ["usage"] * (call.usage.input is not None)
            fields.notice_unread(file, record, taken)
    yield from groups.runs()


def _read_entry(record: JsonObject, name: str) -> Entry:
    exchange = read_exchange(
        record["request"],
        record.get("response"),
        model=as_text(record.get("model")) or None,
        started_at=fields.read_timestamp(record.get("timestamp")),
        seconds=fields.read_number(record.get("seconds")),
    )
    if exchange.call.usage.input is None and record.get("usage"):
        exchange = exchange.changed(usage=read_any_usage(record["usage"]))
    if thread := as_text(record.get("thread")):
        exchange = exchange.changed(thread=thread)
    if error := read_error(record.get("error")):
        exchange = exchange.changed(error=error)
    outcome, score = fields.read_grade(record)
    run_id = as_text(record.get("run_id")) or None
    return Entry(exchange, name, run_id, outcome=outcome, score=score, tags=fields.read_tags(record.get("metadata")))
