"""Rebuilds the part of an input that the provider kept from earlier calls."""

from __future__ import annotations

from msgspec.structs import replace

from ingest.dialects.base import Blocks
from ingest.exchanges import Exchange
from ingest.jsonio import as_text
from ingest.model import Call, Fidelity


class ProviderState:
    def __init__(self) -> None:
        self.stored: dict[str, Blocks] = {}
        """For each response that the provider may have kept, the conversation up to its end."""

    def rebuild(self, exchange: Exchange) -> tuple[Call, Blocks]:
        """`previous_response_id` stands for turns that the provider kept, and that the log may hold too."""
        call, blocks = exchange.call, exchange.blocks
        if call.dialect != "openai-responses":
            return call, blocks
        turns = tuple(block for block in blocks if block.native and block.native.slot.startswith("input"))
        earlier = self.stored.get(as_text(call.params.get("previous_response_id")))
        if earlier is not None and not call.params.get("prompt"):
            params = {key: value for key, value in call.params.items() if key != "previous_response_id"}
            call = replace(call, params=params, fidelity=Fidelity.REBUILT, gap=None)
            blocks, turns = blocks[: len(blocks) - len(turns)] + earlier + turns, earlier + turns
        if exchange.response_id and call.gap is None:
            self.stored[exchange.response_id] = turns + exchange.reply
        return call, blocks
