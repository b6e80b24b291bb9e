"""Logs that coding agents and evaluation harnesses write."""

from __future__ import annotations

from ingest.formats.agents import (
    aider,
    atif,
    claude_code,
    cline,
    codex,
    copilot_cli,
    cursor,
    gemini_cli,
    inspect_log,
    mini_swe_agent,
    opencode,
    openhands,
    swe_agent,
)
from ingest.formats.base import Format

FORMATS: list[Format] = [
    *(gemini_cli, claude_code, codex, copilot_cli, opencode, cline, cursor, aider),
    *(mini_swe_agent, swe_agent, openhands, atif, inspect_log),
]
