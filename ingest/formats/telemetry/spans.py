"""Spans and log records, free of the container that they came in."""

from __future__ import annotations

import base64
import re

from msgspec import Struct

from ingest.errors import Refusal
from ingest.jsonio import Json, JsonObject, as_text

_BASE64_ID = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)


class Event(Struct, frozen=True):
    name: str
    attributes: JsonObject = {}
    body: Json = None


class Span(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    trace: str
    id: str
    parent: str = ""
    name: str = ""
    scope: str = ""
    """The instrumentation that wrote it."""
    start: float | None = None
    end: float | None = None
    attributes: JsonObject = {}
    events: list[Event] = []
    failure: str | None = None
    """The message of an error status, which may be empty."""
    dropped: int = 0
    """How many attributes and events the SDK threw away."""
    resource: JsonObject = {}


class LogRecord(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    trace: str
    span: str
    id: str
    """Log records have no id of their own. This one is the same when a batch is sent again."""
    time: float | None = None
    event: Event
    resource: JsonObject = {}


def read_id(value: Json) -> str:
    """Read an id in hex, bytes or base64, as hex. One that is missing or all zeros is empty."""
    if isinstance(value, str) and _BASE64_ID.fullmatch(value):
        value = base64.urlsafe_b64decode(value)
    text = value.hex() if isinstance(value, bytes) else as_text(value).strip().lower().removeprefix("0x")
    return text if text.strip("0") else ""


def require_id(value: Json, what: str) -> str:
    if found := read_id(value):
        return found
    raise Refusal(f"a span has no {what} id")


def read_failure(code: Json, message: Json) -> str | None:
    failed = code in (2, "2") or str(code).upper().endswith("ERROR")
    return as_text(message) if failed else None
