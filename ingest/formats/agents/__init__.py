"""Logs that coding agents and evaluation harnesses write."""

from __future__ import annotations

from ingest.formats.agents import atif, claude_code, codex, inspect_log, mini_swe_agent
from ingest.formats.base import Format

FORMATS: list[Format] = [claude_code, codex, mini_swe_agent, atif, inspect_log]
