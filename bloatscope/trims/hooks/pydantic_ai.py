"""Trims each model call of a Pydantic AI agent."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    RetryPromptPart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from bloatscope.trims.hooks.items import Changes, Message, find_changes, read_hook_policy
from bloatscope.trims.policy import Policy
from ingest.dialects.base import Content, make_schema
from ingest.model import Kind, Role


class TrimCapability(AbstractCapability[Any]):
    """Pass it as `Agent(..., capabilities=[TrimCapability()])`. The run's own history stays whole."""

    def __init__(self, policy: Policy = "auto") -> None:
        self._trims = read_hook_policy(policy)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters, model = request_context.model_request_parameters, request_context.model.model_name
        read: list[Message] = [
            (Role.SYSTEM, {tool.name: make_schema(tool.name, tool.description, tool.parameters_json_schema)})
            for tool in parameters.function_tools
            if not tool.defer_loading and not tool.tool_kind
        ]
        for at, message in enumerate(request_context.messages):
            found = list(_read_parts(at, message, model))
            if isinstance(message, ModelRequest):
                read += [(role, {key: content}) for key, role, content in found]
            else:
                read.append((Role.ASSISTANT, {key: content for key, _, content in found}))
        choice = (request_context.model_settings or {}).get("tool_choice")
        changes = find_changes(read, model, {"tool_choice": getattr(choice, "function_tools", choice)}, self._trims)
        messages = [new for at, old in enumerate(request_context.messages) for new in _edit_message(at, old, changes)]
        tools = [tool for tool in parameters.function_tools if tool.name not in changes.dropped]
        return replace(
            request_context,
            messages=[*messages, *_make_notes(changes.notes[None])],
            model_request_parameters=replace(parameters, function_tools=tools),
        )


def _read_parts(at: int, message: ModelMessage, model: str) -> Iterator[tuple[Hashable, Role, Content]]:
    """Other kinds of part are left out, so they stay for as long as their reply does."""
    for index, part in enumerate(message.parts):
        key = (at, index)
        match part:
            case SystemPromptPart():
                yield key, Role.SYSTEM, Content(Kind.TEXT, part.content)
            case UserPromptPart(content=str(text)):
                yield key, Role.USER, Content(Kind.TEXT, text)
            case UserPromptPart():
                yield key, Role.USER, Content(Kind.MEDIA)
            case TextPart():
                yield key, Role.ASSISTANT, Content(Kind.TEXT, part.content)
            case ThinkingPart() if "claude" in model or not (part.signature or (part.id or "").startswith("rs_")):
                yield key, Role.ASSISTANT, Content(Kind.REASONING, part.content)
            case ToolCallPart():
                text = "" if part.tool_kind else part.args_as_json_str()
                yield key, Role.ASSISTANT, Content(Kind.TOOL_CALL, text, part.tool_name, part.tool_call_id)
            case ToolReturnPart():
                # The framework reads a typed result itself, so it is shown as empty, which no trim rewrites.
                text = "" if part.tool_kind else part.model_response_str(wrap_if_error=False)
                failed = part.outcome != "success"
                yield key, Role.TOOL, Content(Kind.TOOL_RESULT, text, part.tool_name, part.tool_call_id, failed)
            case RetryPromptPart(tool_name=str(name)):
                yield key, Role.TOOL, Content(Kind.TOOL_RESULT, part.model_response(), name, part.tool_call_id, True)


def _edit_message(at: int, message: ModelMessage, changes: Changes) -> list[ModelMessage]:
    keys = [(at, index) for index in range(len(message.parts))]
    parts: list[Any] = []
    for key, part in zip(keys, message.parts, strict=True):
        if isinstance(message, ModelRequest):
            parts += map(UserPromptPart, changes.notes[key])
        if key not in changes.dropped:
            parts.append(_edit_part(part, changes.texts[key]) if key in changes.texts else part)
    if isinstance(message, ModelRequest):
        return [replace(message, parts=parts)] if parts or not message.parts else []
    notes = _make_notes([note for key in keys for note in changes.notes[key]])
    is_gone = not changes.dropped.isdisjoint(keys) and not any(isinstance(p, TextPart | ToolCallPart) for p in parts)
    return notes if is_gone else [*notes, replace(message, parts=parts)]


def _edit_part(part: Any, text: str) -> Any:
    if isinstance(part, ToolCallPart):
        return replace(part, args=text)
    files = part.files if isinstance(part, ToolReturnPart) else []
    return replace(part, content=[text, *files] if files else text)


def _make_notes(texts: list[str]) -> list[ModelMessage]:
    return [ModelRequest([UserPromptPart(text)]) for text in texts]
