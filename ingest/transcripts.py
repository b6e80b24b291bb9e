"""Rebuilds calls from a plain list of messages: each assistant turn was one call."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.dialects.base import HELD_BY_PROVIDER, Blocks
from ingest.dialects.openai_responses import read_reference
from ingest.model import Block, Call, Fidelity, Kind, Role, Run


def rebuild_run(run: Run, call: Call, preamble: Blocks, messages: Sequence[Blocks]) -> Run:
    """Rebuild a run's calls. `call` holds what they share, and `preamble` the tools and system prompt."""
    builder = RunBuilder()
    call = replace(call, fidelity=Fidelity.REBUILT)
    builder.extend(call.thread, preamble)
    turn: list[Block] = []
    for index, message in enumerate(messages):
        if any(map(read_reference, message)):
            call = replace(call, fidelity=Fidelity.PARTIAL, gap=HELD_BY_PROVIDER)
        if not _is_from_model(message):
            builder.extend(call.thread, message)
            continue
        turn += message
        if not _goes_on(message, messages[index + 1] if index + 1 < len(messages) else ()):
            builder.call(call, turn)
            turn = []
    return builder.build(run)


def _is_from_model(message: Blocks) -> bool:
    return any(block.role is Role.ASSISTANT and not read_reference(block) for block in message)


def _goes_on(message: Blocks, following: Blocks) -> bool:
    """Tell whether the next item belongs to the same reply, which the Responses API writes as several."""
    itemised = message[0].native is not None and message[0].native.slot.startswith("input")
    both_speak = message[-1].kind is Kind.TEXT and bool(following) and following[0].kind is Kind.TEXT
    return itemised and _is_from_model(following) and not both_speak
