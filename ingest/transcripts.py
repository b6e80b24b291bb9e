"""Rebuilds calls from a plain list of messages: each assistant turn was one call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.dialects.base import HELD_BY_PROVIDER, Blocks, Reply
from ingest.dialects.openai_responses import read_reference
from ingest.jsonio import as_text
from ingest.model import Block, Call, Fidelity, Kind, Role, Run
from ingest.records import Record


def gather_messages(records: Iterable[Record]) -> Iterator[Record]:
    """Gather bare messages into one conversation, or one for each line that is a list of them."""
    by_line = [(line, [record.value for record in group]) for line, group in groupby(records, lambda item: item.line)]
    if any(len(messages) > 1 for _, messages in by_line):
        yield from (Record({"messages": messages}, line) for line, messages in by_line)
    else:
        yield Record({"messages": [message for _, (message,) in by_line]}, 1)


def rebuild_run(
    run: Run, call: Call, preamble: Blocks, messages: Sequence[Blocks], replies: Mapping[int, Reply] | None = None
) -> Run:
    """Rebuild a run's calls.

    `call` holds what they share, and `preamble` the tools and system prompt. `replies` has, by the index of a
    message, what the log says of the call that wrote it.
    """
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
            builder.call(_add_reply(call, replies[index]) if replies and index in replies else call, turn)
            turn = []
    return builder.build(run)


def _add_reply(call: Call, reply: Reply) -> Call:
    return replace(
        call,
        response_id=as_text(reply.id) or None,
        model=reply.model or call.model,
        usage=reply.usage,
        finish_reason=as_text(reply.finish_reason) or None,
    )


def _is_from_model(message: Blocks) -> bool:
    return any(block.role is Role.ASSISTANT and not read_reference(block) for block in message)


def _goes_on(message: Blocks, following: Blocks) -> bool:
    """Tell whether the next item belongs to the same reply, which the Responses API writes as several."""
    itemised = message[0].native is not None and message[0].native.slot.startswith("input")
    both_speak = message[-1].kind is Kind.TEXT and bool(following) and following[0].kind is Kind.TEXT
    return itemised and _is_from_model(following) and not both_speak
