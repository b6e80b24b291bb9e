"""Turns the lines that lead to a Claude Code reply into the messages that were sent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ingest.dialects import anthropic, base
from ingest.dialects.base import Blocks
from ingest.formats.agents.claude_lines import LoggedReply, LogLine
from ingest.formats.agents.harness import mark_as_instructions
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Block, Seam, revise

_CLEARED = "[Old tool result content cleared]"
_CACHE_MARK = "__SYSTEM_PROMPT_DYNAMIC_BOUNDARY__"
_REMINDER = re.compile(r"\s*<(system-reminder|local-command-caveat)>.*</\1>\s*", re.DOTALL)
_CAVEAT = "Caveat: The messages below were generated"
_SKILL = "Base directory for this skill"
# Where older versions keep the data from which an attachment's text is made. Newer ones store the text.
_TEXT_FIELDS = {
    "agent_listing_delta": "addedLines",
    "deferred_tools_delta": "addedLines",
    "edited_text_file": "snippet",
    "file": "content",
    "hook_additional_context": "content",
    "instructions": "files",
    "invoked_skills": "skills",
    "mcp_instructions_delta": "addedBlocks",
    "nested_memory": "content",
    "plan_file_reference": "planContent",
    "queued_command": "prompt",
    "selected_lines_in_ide": "content",
    "skill_listing": "content",
}
# These carry the user's words or files; every other attachment instructs the model.
_FROM_THE_USER = {"edited_text_file", "file", "plan_file_reference", "queued_command", "selected_lines_in_ide"}

_NamedPart = tuple[Json, str | None]
"""A content block, and the name of the instructions that it holds, if it holds any."""


def read_messages(lines: Sequence[LogLine], before: int, sent: LoggedReply | None = None) -> list[Block]:
    """Read the messages that were sent for the line at `before`, leaving out the reply `sent`."""
    cleared = {
        as_text(tool_id)
        for line in lines
        for tool_id in (line.entry.get("microcompactMetadata") or {}).get("compactedToolIds") or ()
    }
    blocks: list[Block] = []
    waiting: list[_NamedPart] = []
    seen: set[LoggedReply] = set()
    for line in lines:
        if line.reply is None and line.entry.get("type") == "assistant":
            if not line.entry.get("isApiErrorMessage"):
                blocks += _join_user_message(waiting, cleared) + read_reply(line.parts)
                waiting = []
        elif line.reply is None:
            waiting += () if line.answers in seen else _read_parts(line)
        elif line.reply not in seen:
            seen.add(line.reply)
            blocks += (
                () if line.reply is sent else _join_user_message(waiting, cleared) + read_reply(line.reply.parts())
            )
            # Results of parallel tools hang beside the path, not on it.
            waiting = [part for result in line.reply.results if result.order < before for part in _read_parts(result)]
    return [*blocks, *_join_user_message(waiting, cleared)]


def read_reply(parts: list[Json]) -> Blocks:
    return anthropic.read_message({"role": "assistant", "content": parts}) if parts else ()


def read_preamble(snapshot: JsonObject) -> Blocks:
    """Read the tools and the system prompt of a `prompt_snapshot` attachment."""
    prompt = snapshot.get("systemPrompt") or []
    texts = [snapshot.get("cliPrefix"), *([prompt] if isinstance(prompt, str) else prompt)]
    system = [{"type": "text", "text": text} for text in texts if text and text != _CACHE_MARK]
    tools = [_convert_tool(tool) for tool in base.get_list(snapshot, "tools")]
    return anthropic.read_request({"tools": tools, "system": system}).blocks


def _convert_tool(tool: JsonObject) -> JsonObject:
    schema = tool.get("schema") or tool.get("input_schema") or {"type": "object"}
    described = {"name": tool.get("name"), "description": tool.get("description")}
    return described | (schema if "input_schema" in schema else {"input_schema": schema})


def _join_user_message(parts: list[_NamedPart], cleared: set[str]) -> Blocks:
    """Join all that came between two replies into one message with the results first, as Claude Code does."""
    blocks: list[Block] = []
    for part, name in sorted(parts, key=lambda pair: pair[0].get("type") != "tool_result"):
        sent = part | {"content": _CLEARED} if as_text(part.get("tool_use_id")) in cleared else part
        first, *rest = anthropic.read_message({"role": "user", "content": [sent]})
        found = [revise(first, seam=Seam.PART) if blocks else first, *rest]
        blocks += [mark_as_instructions(block, name) for block in found] if name else found
    return tuple(blocks)


def _read_parts(line: LogLine) -> Iterable[_NamedPart]:
    match line.entry:
        case {"type": "user"}:
            return [(part, _name_instructions(part)) for part in line.parts]
        case {"type": "system", "subtype": "local_command", "content": str() as text}:
            return [({"type": "text", "text": text}, None)]
        case {"attachment": {"type": str() as kind} as attachment} if kind != "prompt_snapshot":
            text = _read_text(line.entry.get("rendered") or attachment.get(_TEXT_FIELDS.get(kind)))
            name = None if kind in _FROM_THE_USER else kind.removesuffix("_delta").replace("_", " ")
            return [({"type": "text", "text": text}, name)] if text else []
    return []


def _name_instructions(part: JsonObject) -> str | None:
    text = as_text(part.get("text"))
    if text.startswith(_SKILL):
        return "skill"
    return "reminder" if text.startswith(_CAVEAT) or _REMINDER.fullmatch(text) else None


def _read_text(value: Json) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_read_text, value)))
    if isinstance(value, dict):
        return _read_text(value.get("content") or value.get("text") or value.get("file"))
    return as_text(value) if isinstance(value, str) else ""


def is_typed(line: LogLine) -> bool:
    """Tell whether a person, or the agent's parent, wrote the line."""
    own = not (line.entry.get("isMeta") or line.entry.get("isCompactSummary") or line.answers)
    return own and line.entry.get("type") == "user" and any(part.get("type") == "text" for part in line.parts)
