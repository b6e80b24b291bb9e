"""Reads a provider's request and response as one call, and tells which conversation it carries on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from ingest import dialects
from ingest.dialects.base import Blocks, Reply
from ingest.errors import Refusal
from ingest.jsonio import Json, as_text, digest
from ingest.model import Block, Call, Fidelity, Kind, Role

# Fewer matching blocks than this, such as "Yes" and "Anything else?", could be any conversation.
_CONVINCING_OVERLAP = 3
_CANDIDATES = 256


class Exchange(Struct, frozen=True):
    call: Call
    blocks: Blocks
    reply: Blocks
    identified: bool = False
    """It has a time or a response id, so no other conversation can hold the same exchange."""


def read_exchange(
    request: Json,
    response: Json = None,
    *,
    model: str | None = None,
    started_at: float | None = None,
    seconds: float | None = None,
) -> Exchange:
    if response is not None and not isinstance(response, dict):
        raise Refusal("the response must be an object")
    dialect = dialects.of_request(request, response, model)
    sent = dialect.read_request(request)
    reply = (dialects.of_response(response) or dialect).read_response(response) if response else Reply()
    failure = response.get("error") if response else None
    hashes = "".join(block.hash for block in (*sent.blocks, *reply.blocks))
    call = Call(
        id=digest(str(started_at), str(reply.id), hashes)[:16],
        model=model or reply.model or request.get("model") or request.get("modelId"),
        dialect=dialect.NAME,
        params=sent.params,
        usage=reply.usage,
        started_at=started_at,
        seconds=seconds,
        error=as_text(failure.get("message", failure) if isinstance(failure, dict) else failure) or None,
        finish_reason=as_text(reply.finish_reason) or None,
        fidelity=Fidelity.PARTIAL if sent.gap else Fidelity.EXACT,
        gap=sent.gap,
    )
    return Exchange(call, sent.blocks, reply.blocks, identified=bool(started_at or reply.id))


class Conversations:
    """Numbers the conversations in a log that has no ids, by how each request continues an earlier one."""

    def __init__(self) -> None:
        self._turns: list[list[str]] = []
        self._unanswered: list[bool] = []
        self._ending_in: dict[str, dict[int, None]] = defaultdict(dict)

    def join(self, exchange: Exchange) -> int:
        spoken = _spoken(exchange.blocks)
        number = self._continued(spoken)
        if number is None:
            number = len(self._turns)
            self._turns.append([])
            self._unanswered.append(False)
        else:
            del self._ending_in[self._turns[number][-1]][number]
        self._turns[number] = [block.key for block in (*spoken, *_spoken(exchange.reply))]
        self._unanswered[number] = exchange.call.error is not None
        if self._turns[number]:
            self._ending_in[self._turns[number][-1]][number] = None
        return number

    def _continued(self, spoken: list[Block]) -> int | None:
        keys = [block.key for block in spoken]
        for end in range(len(keys), 0, -1):
            best, best_overlap = None, 0
            for number in islice(reversed(self._ending_in.get(keys[end - 1], {})), _CANDIDATES):
                # The same request again is a retry only if the first failed.
                if end == len(keys) and not self._unanswered[number]:
                    continue
                turns = self._turns[number]
                overlap = _common_ending(turns, keys[:end])
                tied_by_id = any(block.call_id for block in spoken[end - overlap : end])
                if overlap > best_overlap and (overlap == end or overlap >= _CONVINCING_OVERLAP or tied_by_id):
                    best, best_overlap = number, overlap
            if best is not None:
                return best
        return None


def _spoken(blocks: Sequence[Block]) -> list[Block]:
    """What a next request is sure to repeat: not the instructions, and not reasoning."""
    return [
        block for block in blocks if block.role is not Role.SYSTEM and block.kind not in (Kind.REASONING, Kind.OTHER)
    ]


def _common_ending(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(reversed(first), reversed(second), strict=False))
    return next((length for length, (a, b) in pairs if a != b), min(len(first), len(second)))
