"""Drops the model's earlier reasoning, as far as its provider allows."""

from __future__ import annotations

import re
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.reasoning import find_inline_reasoning, find_old_reasoning
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from ingest.dialects import openai_chat
from ingest.model import Kind, Role

# These reject a request with tools in which an earlier reply lacks its reasoning field.
_NEEDS_FIELD = re.compile(r"deepseek|kimi|moonshot|mimo", re.IGNORECASE)
_STUB = "[left out]"


class DropReasoning(Trim, frozen=True):
    NAME = "drop-reasoning"
    TITLE = "Drop old reasoning"
    SUMMARY = "Drops the reasoning of finished turns, and of earlier steps in this one where it is plain text."

    keep: Annotated[
        int, Meta(ge=1, le=10_000, title="Steps to keep", description="The latest of the turn that is in progress.")
    ] = 1

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        old = set(find_old_reasoning([part.block for part in parts]))
        steps = [part.message for part in parts if _has_plain_reasoning(part, history)]
        # Signed or encrypted reasoning must come back for the whole of the turn that is in progress.
        latest = set(list(dict.fromkeys(steps))[-self.keep :])
        uses_tools = any(part.block.kind in (Kind.TOOL_SCHEMA, Kind.TOOL_CALL) for part in parts)
        # A bare list of messages names no model, so one with a reasoning field may be for any of those.
        model, is_chat = history.call.model, history.call.dialect == openai_chat.NAME
        needs_field = uses_tools and (bool(_NEEDS_FIELD.search(model)) if model else is_chat)
        kept = []
        for index, part in enumerate(parts):
            is_plain = _has_plain_reasoning(part, history)
            if index not in old and (not is_plain or part.message in latest):
                kept.append(part)
            elif part.block.kind is Kind.TEXT:
                kept += _cut_inline(part)
            elif needs_field:
                kept.append(part.shorten(_STUB) if is_plain else part)
        return kept


def _has_plain_reasoning(part: Part, history: History) -> bool:
    block = part.block
    if block.kind is Kind.REASONING:
        return (block.native.dialect if block.native else history.call.dialect) == openai_chat.NAME
    return block.kind is Kind.TEXT and block.role is Role.ASSISTANT and bool(find_inline_reasoning(block.text))


def _cut_inline(part: Part) -> list[Part]:
    rest = part.block.text[find_inline_reasoning(part.block.text)[-1][1] :]
    return [part.with_text(rest)] if rest else []
