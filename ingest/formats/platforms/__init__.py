"""Exports of tracing platforms that have a data model of their own."""

from __future__ import annotations

from ingest.formats.base import Format

FORMATS: list[Format] = []
