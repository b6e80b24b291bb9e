"""Finds the model's own reasoning in a request, and knows which providers bill for it when it is sent back."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ingest.model import Block, Call, Kind, Role, Span

_INLINE = re.compile(r"\s*<(think|thinking|thought|reasoning|scratchpad)>.*?</\1>\s*", re.DOTALL)
# These read reasoning only within the turn that wrote it. Later models of each maker keep all of it.
_DISCARDING = re.compile(
    r"claude-(?:3|haiku-4|(?:sonnet-4(?:[-.][05])?|opus-4(?:[-.][01])?)(?![-.]\d\b)|4(?:\.5)?-(?:sonnet|haiku))"
    r"|\bo[134]\b|gpt-oss|gpt-5(?!\.(?:[6-9]|\d\d))|gemini-2|deepseek(?!-v[4-9])|qwen|qwq"
)


def _is_from_user(block: Block) -> bool:
    """Tell a message from the user from a tool's result, which some providers also send in the user's name."""
    return block.role is Role.USER and block.kind in (Kind.TEXT, Kind.MEDIA)


def find_old_reasoning(blocks: Sequence[Block]) -> list[int]:
    """Return the indexes of the reasoning blocks of finished turns."""
    latest = next((at for at in range(len(blocks) - 1, 0, -1) if opens_turn(blocks, at)), 0)
    return [at for at in range(latest) if blocks[at].kind is Kind.REASONING]


def opens_turn(blocks: Sequence[Block], index: int) -> bool:
    """Tell whether the user speaks here. A note that a harness adds to a tool's result goes on with the turn."""
    if not _is_from_user(blocks[index]):
        return False
    before = next((blocks[at] for at in range(index - 1, -1, -1) if not _is_from_user(blocks[at])), None)
    return before is None or before.kind is not Kind.TOOL_RESULT


def find_inline_reasoning(text: str) -> list[Span]:
    """Locate the reasoning that opens a reply's text, as in `<think>…</think>`."""
    return [found.span()] if (found := _INLINE.match(text)) else []


def discards_old_reasoning(call: Call) -> bool:
    """Tell whether the provider leaves the reasoning of finished turns out of the input, and off the bill."""
    match call.params:
        case {"reasoning": {"context": "all_turns" | "current_turn" as kept}}:
            return bool(kept == "current_turn")
    return bool(_DISCARDING.search((call.model or "").lower()))
