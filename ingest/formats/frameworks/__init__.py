"""The histories that agent frameworks save."""

from __future__ import annotations

from ingest.formats.base import Format
from ingest.formats.frameworks import langchain, pydantic_ai

FORMATS: list[Format] = [langchain, pydantic_ai]
