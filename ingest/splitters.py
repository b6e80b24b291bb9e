"""The formats whose large files can be cut into shards, and how each finds a line's runs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ingest.fields import read_number
from ingest.files import MISSHAPEN
from ingest.formats import request_log
from ingest.formats.telemetry import otlp
from ingest.formats.telemetry.spans import read_id
from ingest.jsonio import Json, as_text, dump_strictly, loads
from ingest.records import BAD_JSON
from ingest.shards import Key, Splitter

_SESSION = re.compile(r"((session|conversation)[._]?|thread_?|^group_)id$", re.IGNORECASE)
_OUTPUT_TOKENS = re.compile(r"((output|completion)_?tokens|token_count\.completion)$", re.IGNORECASE)
_NEAR_NANOSECONDS = 5e9
_MOST_TWINS = 64
_Shape = TypeVar("_Shape")


class _Entry(Struct):
    run_id: Any = None


class ByRunId:
    def keys(self, line: bytes) -> list[tuple[Key, ...]]:
        try:
            return [(as_text(_skim(line, _Entry).run_id) or None,)]
        except BAD_JSON:
            return [(None,)]

    @staticmethod
    def narrowed(record: Json, keys: frozenset[Key]) -> Json:
        return record


class _Attribute(Struct, gc=False):
    key: str = ""
    value: msgspec.Raw = msgspec.Raw(b"null")


class _Span(Struct, rename="camel", gc=False):
    trace_id: Any = None
    start_time_unix_nano: Any = None
    end_time_unix_nano: Any = None
    attributes: list[_Attribute] | None = None


class _Scope(Struct, rename="camel"):
    scope: Any = None
    spans: list[_Span] = []
    log_records: list[_Span] = []


class _Resource(Struct, rename="camel"):
    scope_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []


class _Export(Struct, rename="camel"):
    resource_spans: list[_Resource] = []
    resource_logs: list[_Resource] = []


class ByTrace:
    """For the OTLP spec's own JSON. In a file of other spellings no line has keys, so it stays in one piece."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, float], list[tuple[Json, float, float, Key]]] = defaultdict(list)

    def keys(self, line: bytes) -> list[tuple[Key, ...]]:
        try:
            export = _skim(line, _Export)
            groups = (*export.resource_spans, *export.resource_logs)
            scopes = [scope for group in groups for scope in (*group.scope_spans, *group.scope_logs)]
            return [tuple(self._ties(s, scope.scope)) for scope in scopes for s in (*scope.spans, *scope.log_records)]
        except (*BAD_JSON, *MISSHAPEN):
            return []

    def _ties(self, span: _Span, scope: Json) -> Iterator[Key]:
        yield (trace := read_id(span.trace_id) or None)
        for attribute in span.attributes or ():
            if meaning := _find_meaning(attribute.key):
                value = as_text(next(iter((loads(bytes(attribute.value)) or {}).values()), None))
                if meaning is _SESSION and value:
                    yield f"session {value}"
                elif meaning is _OUTPUT_TOKENS:
                    yield from self._twins(span, scope, trace, value)

    def _twins(self, span: _Span, scope: Json, trace: Key, tokens: str) -> Iterator[Key]:
        """Two instrumentations may record one call in traces of their own, and it must count once."""
        start, end = read_number(span.start_time_unix_nano) or 0, read_number(span.end_time_unix_nano) or 0
        moment = end // _NEAR_NANOSECONDS
        for near in (moment - 1, moment, moment + 1):
            for other_scope, since, until, other in self._calls.get((tokens, near), ())[-_MOST_TWINS:]:
                if other_scope != scope and since <= end and start <= until:
                    yield other
        self._calls[tokens, moment].append((scope, start, end, trace))

    @staticmethod
    def narrowed(record: Json, keys: frozenset[Key]) -> Json:
        try:
            for signal, items in (("Spans", "spans"), ("Logs", "logRecords")):
                for group in record.get(f"resource{signal}", ()):
                    for scope in group.get(f"scope{signal}", ()):
                        scope[items] = [s for s in scope.get(items, ()) if (read_id(s.get("traceId")) or None) in keys]
        except MISSHAPEN:
            pass  # the reader says what is wrong with it
        return record


@lru_cache(maxsize=8192)
def _find_meaning(key: str) -> re.Pattern[str] | None:
    return next((pattern for pattern in (_SESSION, _OUTPUT_TOKENS) if pattern.search(key)), None)


def _skim(line: bytes, shape: type[_Shape]) -> _Shape:
    """Decodes only the fields of the shape."""
    try:
        return msgspec.json.decode(line, type=shape)
    except msgspec.DecodeError:
        return msgspec.json.decode(dump_strictly(loads(line)), type=shape)


SPLITTERS: dict[str, Callable[[], Splitter]] = {request_log.NAME: ByRunId, otlp.NAME: ByTrace}
