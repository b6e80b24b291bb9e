"""HAR captures. Only bodies, times and the model's name are read: never a header, a cookie or the rest of a URL."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from pathlib import PurePath
from urllib.parse import unquote, urlsplit

from ingest import dialects, fields, streams
from ingest.dialects import loose
from ingest.exchanges import Exchange, read_error, read_exchange
from ingest.files import TraceFile
from ingest.grouping import Entry, RunGroups
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Run

NAME = "har"
_MODEL_PATH = re.compile(
    r"(/chat/completions|/responses|/messages|/converse(-stream)?|/invoke(-with-response-stream)?"
    r"|:(stream)?(generateContent|rawPredict))/?$",
    re.IGNORECASE,
)
_COUNTING_PATH = re.compile(r"count[-_]?tokens|tokenize", re.IGNORECASE)
_MODEL_IN_PATH = re.compile(r"/(?:models?|deployments)/([^/]+?)(?::[a-z]\w+$|/)")
_NO_REPLY = "a reply is missing from the capture or in no known shape, so its call has no reply and no usage"


def recognises(file: TraceFile) -> bool:
    return any(isinstance(log := record.get("log"), dict) and "entries" in log for record in file.sample)


def read(file: TraceFile) -> Iterator[Run]:
    groups, found = RunGroups(NAME), False
    for record in file.records():
        with file.reading(record.line):
            for number, entry in enumerate(record.value["log"]["entries"], 1):
                with file.reading(record.line, f"entry {number}"):
                    if exchange := _read_entry(file, entry):
                        groups.add(Entry(exchange, f"{PurePath(file.name).name}:{number}"))
                        found = True
    if not found:
        file.notice("the capture holds no request to a model; save it with the bodies of its requests")
    yield from groups.runs()


def _read_entry(file: TraceFile, entry: JsonObject) -> Exchange | None:
    path = urlsplit(entry["request"]["url"]).path
    request = loose.read_object(_read_text(entry["request"].get("postData")))
    if not _is_model_call(path, request):
        return None
    response = entry.get("response") or {}
    status, text = fields.count(response.get("status")) or 0, _read_text(response.get("content"))
    reply = _read_reply(text) if status < 400 else None
    named = None if request.get("model") else _MODEL_IN_PATH.search(path)
    milliseconds = fields.read_number(entry.get("time")) or 0
    exchange = read_exchange(
        request,
        reply,
        model=unquote(named[1]) if named else None,
        started_at=fields.read_timestamp(entry.get("startedDateTime")),
        seconds=milliseconds / 1000 if milliseconds > 0 else None,
    )
    if status >= 400:
        # A provider that turns a key down may quote it.
        cause = None if status in (401, 403) else read_error(loose.read_object(text).get("error"))
        return exchange.changed(error=f"HTTP {status}: {cause}" if cause else f"HTTP {status}")
    if reply is None:
        file.notice_once(_NO_REPLY)
    return exchange


def _is_model_call(path: str, request: JsonObject) -> bool:
    if _MODEL_PATH.search(path):
        return bool(request.keys() & {"messages", "contents"}) or (bool(request) and "/responses" in path)
    return request.keys() >= {"model", "messages"} and not _COUNTING_PATH.search(path)


def _read_text(body: JsonObject | None) -> str:
    text = as_text((body or {}).get("text"))
    return base64.b64decode(text).decode(errors="replace") if body and body.get("encoding") == "base64" else text


def _read_reply(text: str) -> Json:
    """Read a provider's body or its stream's events. Return None for anything else, such as a login page."""
    found = loose.unpack(text)
    if isinstance(found, dict):
        return found if dialects.detect_response(found) or found.get("error") else None
    return (found if isinstance(found, list) else streams.parse_events(text)) or None
