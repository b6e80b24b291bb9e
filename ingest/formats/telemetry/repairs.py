"""Slips of instrumentations that would otherwise show up as faults in the agent's context."""

from __future__ import annotations

from itertools import groupby

from ingest.dialects.base import Blocks
from ingest.model import Block, Kind, revise

_ITEM_ID = "fc_"


def drop_repeated_results(blocks: Blocks) -> Blocks:
    """Drop the second copy of a result, which botocore logs alone and again inside its user message."""
    kept: list[Block] = []
    for is_result, group in groupby(blocks, lambda block: block.kind is Kind.TOOL_RESULT and bool(block.call_id)):
        run = list(group)
        kept += {block.key: block for block in run}.values() if is_result else run
    return tuple(kept)


def repair_call_ids(blocks: Blocks) -> Blocks:
    """Give a Responses API call its result's id, where OpenLLMetry recorded the item's id instead."""
    if not any(block.call_id.startswith(_ITEM_ID) for block in blocks if block.call_id):
        return blocks
    mended = list(blocks)
    waiting: list[int] = []
    for at, block in enumerate(blocks):
        if block.kind is Kind.TOOL_CALL and (block.call_id or "").startswith(_ITEM_ID):
            waiting.append(at)
        elif block.kind is Kind.TOOL_RESULT and waiting:
            call = next((call for call in waiting if blocks[call].call_id == block.call_id), waiting[0])
            waiting.remove(call)
            mended[call] = revise(blocks[call], call_id=block.call_id)
    return tuple(mended)
