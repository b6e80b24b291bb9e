"""What agent harnesses have in common: text sent under a role that is not its own, and session titles."""

from __future__ import annotations

import re
from pathlib import PureWindowsPath

from ingest.dialects.base import Blocks
from ingest.jsonio import Json, as_text
from ingest.model import Block, Kind, Role, revised

_TITLE_LENGTH = 70
_LAST_WORD = re.compile(r" \S{0,15}$")
_MARKDOWN_LEAD = re.compile(r"^[\s#>*`-]+")


def mark_as_instructions(block: Block, name: str) -> Block:
    """Mark text as instructions that the harness wrote, though it travels in a user message."""
    return revised(block, role=Role.SYSTEM, name=name) if block.kind is Kind.TEXT else block


def mark_as_output(blocks: Blocks, *, error: bool = False) -> Blocks:
    """Mark a user message as a command's output, which is how an agent without tool calls gets it."""
    return tuple(revised(b, kind=Kind.TOOL_RESULT, error=error) if b.kind is Kind.TEXT else b for b in blocks)


def make_headline(text: Json) -> str | None:
    """Shorten a prompt to an opening that fits a table."""
    lines = (_MARKDOWN_LEAD.sub("", line) for line in as_text(text)[: 10 * _TITLE_LENGTH].splitlines())
    words = " ".join(" ".join(lines).split())
    if len(words) <= _TITLE_LENGTH:
        return words or None
    return _LAST_WORD.sub("", words[:_TITLE_LENGTH]) + "…"


def name_project(directory: Json) -> str | None:
    """Return the last part of a working directory, as written on any system."""
    return PureWindowsPath(as_text(directory)).name or None


class ThreadNames:
    """A readable name for each sub-agent, numbered where two would be alike."""

    def __init__(self, *taken: str) -> None:
        self._names: dict[object, str] = {}
        self._taken = set(taken)

    def of(self, key: object, label: str) -> str:
        if key not in self._names:
            name, number = label, 1
            while name in self._taken:
                number += 1
                name = f"{label} {number}"
            self._names[key] = name
            self._taken.add(name)
        return self._names[key]
