"""Keeps those of Claude's thinking blocks that the API will still accept after a trim.

Newer models sign each block together with the input before it, and reject the request if that input has changed.
An agent that trims every call sent a trimmed input when the block was written. So a block stays valid exactly when
trimming the conversation up to it gives the start of the present trimmed request.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import accumulate

from bloatscope.trims.markers import is_cache_point
from bloatscope.trims.parts import Part
from ingest.dialects import anthropic, bedrock
from ingest.model import Block, Call, Kind, Role

_UNCHECKED = re.compile(r"claude-(3|[a-z]+-4|[a-z]+-5(?![-.][1-9]\b))")
_MOST_REMEMBERED = 100_000
_trimmed_starts: dict[int, int] = {}
"""Maps the hash of a policy and an input to the hash of the trimmed input, so that each is trimmed once."""


def is_signed_thinking(block: Block) -> bool:
    native = block.native
    return block.kind is Kind.REASONING and native is not None and native.dialect in (anthropic.NAME, bedrock.NAME)


def _checks_thinking(call: Call) -> bool:
    """Tell whether the model may check what stands before its thinking. Where it has no name, the dialect decides."""
    if not call.model or (call.model.startswith("arn:") and "claude" not in call.model):
        return call.dialect in (anthropic.NAME, bedrock.NAME)
    return "claude" in call.model and not _UNCHECKED.search(call.model)


def drop_void_thinking(
    before: Sequence[Part], after: list[Part], call: Call, trim_start: Callable[[int], list[Part]], policy: str
) -> list[Part]:
    """Drop the thinking whose input has changed. `trim_start` trims the given number of parts from the start."""
    if not _checks_thinking(call) or not any(part.block.kind is Kind.REASONING for part in after):
        return after
    if len(_trimmed_starts) > _MOST_REMEMBERED:
        _trimmed_starts.clear()
    given, starts = _hash_starts(before, hash(policy)), set(_hash_starts(after))
    void, reply_start = set(), 0
    for index, part in enumerate(before):
        if part.block.role is not Role.ASSISTANT:
            reply_start = index + 1
        elif part.block.kind is Kind.REASONING:
            if (sent := _trimmed_starts.get(given[reply_start])) is None:
                sent = _trimmed_starts[given[reply_start]] = _hash_starts(trim_start(reply_start))[-1]
            if sent not in starts or not _is_whole(before[reply_start:index], after):
                void.add(part.position)
    return [part for part in after if part.position not in void]


def _is_whole(opening: Sequence[Part], after: Sequence[Part]) -> bool:
    """Tell whether what the reply said before this block is still there, unchanged."""
    return all(part in after for part in opening)


def _hash_starts(parts: Sequence[Part], seed: int = 0) -> list[int]:
    """Hash each start of an input. Thinking and cache markers are no part of what is signed."""

    def extend(start: int, part: Part) -> int:
        block = part.block
        is_aside = block.kind is Kind.REASONING or is_cache_point(block)
        return start if is_aside else hash((start, block.key))

    return list(accumulate(parts, extend, initial=seed))
