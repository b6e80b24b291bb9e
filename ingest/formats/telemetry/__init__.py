"""OpenTelemetry spans, and the exports that are built on them."""

from __future__ import annotations

from ingest.formats.base import Format

FORMATS: list[Format] = []
