"""Our request log: one request a record, in any provider's shape, with its response."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from msgspec.structs import replace

from ingest import fields
from ingest.exchanges import read_exchange
from ingest.files import TraceFile
from ingest.grouping import RunGroups
from ingest.jsonio import as_text
from ingest.model import Run

NAME = "request-log"


def recognises(file: TraceFile) -> bool:
    return any(isinstance(record.get("request"), dict) for record in file.sample)


def read(file: TraceFile) -> Iterator[Run]:
    groups = RunGroups(NAME)
    for record in file.records():
        with file.reading(record.line):
            entry = record.value
            exchange = read_exchange(
                entry["request"],
                entry.get("response"),
                model=entry.get("model"),
                started_at=fields.timestamp(entry.get("timestamp")),
                seconds=fields.number(entry.get("seconds")),
            )
            if thread := as_text(entry.get("thread")):
                exchange = replace(exchange, call=replace(exchange.call, thread=thread))
            outcome, score = fields.graded(entry)
            groups.add(
                exchange,
                run_id=as_text(entry.get("run_id")) or None,
                name=f"{PurePath(file.name).name}:{record.line}",
                outcome=outcome,
                score=score,
                tags=fields.tags(entry.get("metadata")),
            )
    yield from groups.runs()
