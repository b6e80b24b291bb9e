"""What agent harnesses have in common: text sent under another role, calls without requests, and titles."""

from __future__ import annotations

import re
from pathlib import PureWindowsPath
from typing import Any

from ingest.dialects import anthropic, gemini, openai_chat
from ingest.dialects.base import Blocks, Content, make_plain
from ingest.jsonio import Json, as_text
from ingest.model import Block, Call, Fidelity, Kind, Role, revise

_TITLE_LENGTH = 70
_LAST_WORD = re.compile(r" \S{0,15}$")
_MARKDOWN_LEAD = re.compile(r"^[\s#>*`-]+")


def mark_as_instructions(block: Block, name: str) -> Block:
    """Mark text as instructions that the harness wrote, though it travels in a user message."""
    return revise(block, role=Role.SYSTEM, name=name) if block.kind is Kind.TEXT else block


def mark_as_output(blocks: Blocks, *, error: bool = False) -> Blocks:
    """Mark a user message as a command's output, which is how an agent without tool calls gets it."""
    return tuple(revise(b, kind=Kind.TOOL_RESULT, error=error) if b.kind is Kind.TEXT else b for b in blocks)


def make_text(role: Role, *texts: Json) -> Blocks:
    """Make a message of those texts that are not empty."""
    return make_plain(role, [Content(Kind.TEXT, as_text(text)) for text in texts if text])


def make_call(model: Json, gap: str, **known: Any) -> Call:
    """Make a call from a log that holds neither its request nor its tools, in the dialect of the model's maker."""
    name = as_text(model)
    dialect = anthropic if "claude" in name else gemini if "gemini" in name else openai_chat
    usual: dict[str, Any] = {"dialect": dialect.NAME, "fidelity": Fidelity.REBUILT, "tools_known": False}
    return Call(model=name or None, gap=gap, **usual | known)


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
