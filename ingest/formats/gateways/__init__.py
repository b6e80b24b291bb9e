"""Logs that a gateway or a cloud keeps of the requests that pass through it."""

from __future__ import annotations

from ingest.formats.base import Format

FORMATS: list[Format] = []
