"""Trims each model call of a LangChain agent."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable, Iterator
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from bloatscope.trims.hooks.items import Changes, Message, find_changes, read_hook_policy
from bloatscope.trims.policy import Policy
from ingest.dialects.base import Content, make_schema
from ingest.jsonio import Json, dumps, loads
from ingest.model import Kind, Role

_ROLES = {"system": Role.SYSTEM, "ai": Role.ASSISTANT, "tool": Role.TOOL}


class TrimMiddleware(AgentMiddleware):
    """Pass it as `create_agent(..., middleware=[TrimMiddleware()])`. The agent's own state stays whole."""

    def __init__(self, policy: Policy = "auto") -> None:
        super().__init__()
        self._trims = read_hook_policy(policy)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        return handler(self._trim(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return await handler(self._trim(request))

    def _trim(self, request: ModelRequest) -> ModelRequest:
        messages: list[BaseMessage] = [*filter(None, [request.system_message]), *request.messages]
        # A tool that is given as a dict is the provider's own, and stays.
        schemas: list[Message] = [
            (Role.SYSTEM, {tool.name: _read_tool(tool)}) for tool in request.tools if not isinstance(tool, dict)
        ]
        read = [(_ROLES.get(one.type, Role.USER), dict(_read_message(at, one))) for at, one in enumerate(messages)]
        model = next(
            filter(None, (getattr(request.model, key, None) for key in ("model_name", "model", "model_id"))), None
        )
        choice = [request.tool_choice] if isinstance(request.tool_choice, str) else request.tool_choice
        changes = find_changes([*schemas, *read], model and str(model), {"tool_choice": choice}, self._trims)
        kept: list[Any] = []
        for at, (message, (_, contents)) in enumerate(zip(messages, read, strict=True)):
            kept += [HumanMessage(note) for key in contents for note in changes.notes[key]]
            if not contents or not contents.keys() <= changes.dropped:
                is_same = changes.dropped.isdisjoint(contents) and changes.texts.keys().isdisjoint(contents)
                kept.append(message if is_same else _edit_message(at, message, changes))
        kept += map(HumanMessage, changes.notes[None])
        system = kept.pop(0) if request.system_message and isinstance(kept[0], SystemMessage) else None
        tools = [tool for tool in request.tools if isinstance(tool, dict) or tool.name not in changes.dropped]
        return request.override(messages=kept, system_message=system, tools=tools)


def _read_tool(tool: BaseTool) -> Content:
    function = convert_to_openai_tool(tool)["function"]
    return make_schema(tool.name, function.get("description"), function.get("parameters"))


def _list_content(message: BaseMessage) -> list[Json]:
    return message.content if isinstance(message.content, list) else [message.content] if message.content else []


def _read_message(at: int, message: BaseMessage) -> Iterator[tuple[Hashable, Content]]:
    """Images and the like are left out, so they stay for as long as their message does."""
    if isinstance(message, ToolMessage):
        failed = message.status == "error"
        yield (at, "result"), Content(Kind.TOOL_RESULT, str(message.text), message.name, message.tool_call_id, failed)
        return
    for index, piece in enumerate(_list_content(message)):
        match piece:
            case str(text) | {"type": "text", "text": str(text)}:
                yield (at, index), Content(Kind.TEXT, text)
            case {"type": "thinking" | "redacted_thinking" | "reasoning_content"} | {
                "extras": {"signature": _},
                "type": "reasoning",
            }:
                yield (at, index), Content(Kind.REASONING, str(piece.get("thinking") or piece.get("reasoning") or ""))
    for call in message.tool_calls if isinstance(message, AIMessage) else ():
        yield (at, call["id"]), Content(Kind.TOOL_CALL, dumps(call["args"]), call["name"], call["id"])


def _edit_message(at: int, message: BaseMessage, changes: Changes) -> BaseMessage:
    if isinstance(message, ToolMessage):
        text = changes.texts[at, "result"]
        others = [piece for piece in _list_content(message) if isinstance(piece, dict) and piece.get("type") != "text"]
        return message.model_copy(update={"content": [{"type": "text", "text": text}, *others] if others else text})
    content = []
    for index, piece in enumerate(_list_content(message)):
        # Providers' adapters also keep each tool call as a piece of the content.
        is_call = isinstance(piece, dict) and piece.get("type") in ("tool_use", "function_call", "tool_call")
        key = (at, (piece.get("call_id") or piece.get("id")) if is_call else index)
        if key not in changes.dropped:
            content.append(_edit_piece(piece, changes.texts[key]) if key in changes.texts else piece)
    update: dict[str, Any] = {"content": content if isinstance(message.content, list) else "".join(content)}
    if isinstance(message, AIMessage):
        calls = [call for call in message.tool_calls if (at, call["id"]) not in changes.dropped]
        update["tool_calls"] = [
            _edit_piece(call, changes.texts[at, call["id"]]) if (at, call["id"]) in changes.texts else call
            for call in calls
        ]
        update["additional_kwargs"] = {k: v for k, v in message.additional_kwargs.items() if k != "tool_calls"}
    return message.model_copy(update=update)


def _edit_piece(piece: Json, text: str) -> Json:
    if isinstance(piece, str):
        return text
    as_text = {key: text for key in ("text", "arguments", "partial_json") if key in piece}
    return piece | as_text | {key: loads(text) for key in ("args", "input") if key in piece}
