"""Exports of tracing platforms that have a data model of their own."""

from __future__ import annotations

from ingest.formats.base import Format
from ingest.formats.platforms import langfuse, langsmith

FORMATS: list[Format] = [langfuse, langsmith]
