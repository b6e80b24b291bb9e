"""What a model answered, in the same form whether it was recorded or is new."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from ingest.model import Block, Kind


class ToolCall(Struct, frozen=True):
    """A tool call that a reply asks for. Nothing ever runs it."""

    name: str
    arguments: str


class Answer(Struct, frozen=True, kw_only=True):
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    error: str | None = None
    """Why there is no reply. A failed request is never judged."""
    fatal: bool = False
    """Asking again cannot help, as with a wrong key."""
    cut_short: bool = False
    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None

    @property
    def said(self) -> str:
        """Its words and its calls, as one text."""
        calls = [f"{action.name}({action.arguments})" for action in self.tool_calls]
        return "\n".join(filter(None, [self.text, *calls]))


def read_answer(blocks: Sequence[Block]) -> Answer:
    return Answer(
        text="\n".join(block.text for block in blocks if block.kind is Kind.TEXT and block.text),
        tool_calls=tuple(ToolCall(block.name or "", block.text) for block in blocks if block.kind is Kind.TOOL_CALL),
    )
