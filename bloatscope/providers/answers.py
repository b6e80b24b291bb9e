"""What a model answered, in the same form whether it was recorded or is new."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from ingest.model import Block, Kind

# Finish reasons of all five dialects, in lower case.
_CUT_SHORT = {
    *("length", "model_length", "max_tokens", "max_output_tokens", "incomplete", "model_context_window_exceeded"),
    *("pause_turn", "server_timeout", "schema_enforcement_failed", "malformed_function_call", "unexpected_tool_call"),
}
_REFUSED = {
    *("content_filter", "content_filtered", "refusal", "guardrail_intervened"),
    *("safety", "recitation", "blocklist", "prohibited_content", "spii", "image_safety"),
}


class ToolCall(Struct, frozen=True):
    """A tool call that a reply asks for. Nothing ever runs it."""

    name: str
    arguments: str

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


class Answer(Struct, frozen=True, kw_only=True):
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    error: str | None = None
    """Says why there is no reply. A failed request is never judged."""
    fatal: bool = False
    """Asking again cannot help, as with a wrong key."""
    cut_short: bool = False
    refused: bool = False
    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    truncated_from: int | None = None
    """Holds the tokens that were sent, where the server counted far fewer."""
    blocks: tuple[Block, ...] = ()
    """Holds the reply in its provider's own JSON, with the ids and signatures that a next request needs."""

    @property
    def said(self) -> str:
        """Its words and its calls, as one text."""
        return "\n".join(filter(None, [self.text, *map(str, self.tool_calls)]))

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @property
    def defect(self) -> str | None:
        """Why no judge may call the reply good, in words that follow "3 of 5 replies"."""
        if self.refused:
            return "refused to answer"
        if self.cut_short:
            return "broke off"
        return None if self.said.strip() else "said nothing"

    @property
    def truncation(self) -> str | None:
        if not self.truncated_from:
            return None
        return (
            f"The server counted {self.input_tokens:,} input tokens of about {self.truncated_from:,} sent, so the "
            "model did not see all of the input. Raise the server's context length (Ollama: OLLAMA_CONTEXT_LENGTH)."
        )


def read_answer(blocks: Sequence[Block], finish_reason: str | None = None) -> Answer:
    reason = str(finish_reason).lower()
    return Answer(
        text="\n".join(block.text for block in blocks if block.kind is Kind.TEXT and block.text),
        tool_calls=tuple(ToolCall(block.name or "", block.text) for block in blocks if block.kind is Kind.TOOL_CALL),
        cut_short=reason in _CUT_SHORT,
        refused=reason in _REFUSED or any(map(_is_refusal, blocks)),
        blocks=tuple(blocks),
    )


def _is_refusal(block: Block) -> bool:
    """OpenAI finishes a refusal normally, and puts its words in a field of their own."""
    part = block.native and block.native.part
    return isinstance(part, dict) and bool(part.get("refusal"))
