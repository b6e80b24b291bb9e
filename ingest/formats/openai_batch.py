"""OpenAI's Batch files: requests in one, replies and errors in others beside it, joined by `custom_id`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePath

from msgspec.structs import replace

from ingest import fields
from ingest.errors import Refusal
from ingest.exchanges import Exchange, read_error, read_exchange
from ingest.files import UNREADABLE, TraceFile
from ingest.grouping import Entry, RunGroups
from ingest.jsonio import JsonObject, as_text
from ingest.model import Run

NAME = "openai-batch"
_SIDE = re.compile(r"(input|output|request|response|result|error)s?|(?<![a-z])(in|out)(?![a-z])|\.jsonl.*|[\W_]")
_PAIR = "keep each batch's input and output, as .jsonl files, in a folder or zip of their own"


def recognises(file: TraceFile) -> bool:
    return any(_is_request(record) or _is_result(record) for record in file.sample)


def _is_request(record: JsonObject) -> bool:
    return record.keys() >= {"custom_id", "body"}


def _is_result(record: JsonObject) -> bool:
    return record.keys() >= {"custom_id", "response"} and not record.keys() & {"request", "messages"}


def read(file: TraceFile) -> Iterator[Run]:
    pairs = _pair_files(file)
    if not any(map(_is_request, file.sample)):
        inputs = next((inputs for output, inputs in pairs if output.path == file.path), [])
        if len(inputs) != 1:
            raise Refusal(f"a Batch output file holds no requests, and no one input file matches it; {_PAIR}")
        file.notice(f"holds the replies to {PurePath(inputs[0].name).name}, and is read when that file is")
        return
    results: dict[str, JsonObject] = {}
    for output in (file.afresh(), *(out for out, inputs in pairs if [one.path for one in inputs] == [file.path])):
        for record in output.records():
            key = as_text(record.value.get("custom_id"))
            # Where a request was tried again, its reply counts for more than its failure.
            if _is_result(record.value) and not (key in results and record.value.get("error")):
                results[key] = record.value
    groups = RunGroups(NAME)
    for record in file.records():
        with file.reading(record.line):
            if _is_result(record.value):
                continue
            if not as_text(record.value.get("url") or "/responses").endswith(("/chat/completions", "/responses")):
                file.notice_once("skipped the requests that are not to Chat Completions or Responses", record.line)
                continue
            if (name := as_text(record.value["custom_id"])) not in results:
                file.notice_once(f"some requests have no reply and no usage; {_PAIR}", record.line)
            groups.add(Entry(_read_call(record.value["body"], results.get(name, {})), name))
    yield from groups.runs()


def _read_call(request: JsonObject, result: JsonObject) -> Exchange:
    body = (result.get("response") or {}).get("body") or {}
    exchange = read_exchange(
        request, body, started_at=fields.read_timestamp(body.get("created") or body.get("created_at"))
    )
    error = read_error(result.get("error")) or exchange.call.error
    return exchange.changed(error=error, usage=replace(exchange.call.usage, tier="batch"))


def _pair_files(file: TraceFile) -> list[tuple[TraceFile, list[TraceFile]]]:
    """List the folder's output files, each with the inputs that it may answer."""
    files = [(one, *_list_ids(one.path, one.stamp())) for one in file.companions("*.jsonl*") if one.path]
    pairs = []
    for output, own_requests, answered in files:
        if answered and not own_requests:
            inputs = [other for other, asked, _ in files if answered <= asked]
            # Batches often number their requests alike, and then only the files' names tell them apart.
            namesakes = [other for other in inputs if _name_batch(other) == _name_batch(output)]
            pairs.append((output, namesakes or inputs))
    return pairs


def _name_batch(file: TraceFile) -> str:
    return _SIDE.sub("", PurePath(file.name).name.lower())


@lru_cache(maxsize=256)
def _list_ids(path: Path, _stamp: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the ids that a file asks and those that it answers. Every file of the folder needs them."""
    file = TraceFile.at(path)
    try:
        records = (record.value for record in (file.records() if recognises(file) else ()))
        found = [(as_text(record["custom_id"]), _is_request(record)) for record in records if "custom_id" in record]
    except UNREADABLE:
        found = []
    return frozenset(key for key, asks in found if asks), frozenset(key for key, asks in found if not asks)
