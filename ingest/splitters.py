"""The formats whose large files can be cut into shards, and how each finds a line's runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec

from ingest.formats import request_log
from ingest.jsonio import Json, as_text, loads
from ingest.records import BAD_JSON
from ingest.shards import Key, Splitter


class _Entry(msgspec.Struct):
    run_id: Any = None


_read_entry = msgspec.json.Decoder(_Entry).decode


class ByRunId:
    def keys(self, line: bytes) -> Iterable[tuple[Key, ...]]:
        try:
            return [(as_text(_read_entry(line).run_id) or None,)]
        except BAD_JSON:
            pass
        try:
            return [(as_text(loads(line)["run_id"]) or None,)]
        except (*BAD_JSON, KeyError, TypeError):
            return []

    def narrowed(self, record: Json, keys: frozenset[Key]) -> Json:
        return record


SPLITTERS: dict[str, Splitter] = {request_log.NAME: ByRunId()}
