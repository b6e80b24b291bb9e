"""Logs that coding agents and evaluation harnesses write."""

from __future__ import annotations

from ingest.formats.base import Format

FORMATS: list[Format] = []
