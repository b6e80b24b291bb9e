"""Follows calls that carry on a conversation at the provider, also where their spans leave the pointer out."""

from __future__ import annotations

from msgspec.structs import replace

from ingest.dialects.base import HELD_BY_PROVIDER
from ingest.dialects.openai_responses import has_reference
from ingest.exchanges import Exchange
from ingest.model import Call, Fidelity, Kind, Role
from ingest.provider_state import ProviderState


class Chains:
    """Takes the exchanges of one run, oldest first."""

    def __init__(self, provider: ProviderState) -> None:
        self._provider = provider
        self._callers: dict[str | None, str | None] = {}
        """For each tool call's id, the response that made it."""
        self._chained: dict[frozenset[str], Call] = {}
        """For each set of tools and instructions, the latest call, if its pointer had to be inferred."""

    def rebuild(self, exchange: Exchange, *, system_is_turn: bool) -> Exchange:
        """Return the exchange with the turns that the provider held, or marked as partial without them."""
        call = exchange.call
        chained = self._chained.pop(_name_agent(exchange), None) if self._chained else None
        is_implied, pointer = self._infer_pointer(exchange, chained)
        if is_implied:
            self._chained[_name_agent(exchange)] = call
        refers = is_implied or call.continues or has_reference(exchange.blocks)
        if refers and call.fidelity is not Fidelity.USAGE_ONLY and HELD_BY_PROVIDER not in (call.gap or ""):
            gap = f"{HELD_BY_PROVIDER} {call.gap or ''}".strip()
            exchange = exchange.changed(continues=call.continues or pointer, fidelity=Fidelity.PARTIAL, gap=gap)
        self._callers |= {block.call_id: call.response_id for block in exchange.reply if block.call_id}
        call, blocks = self._provider.rebuild(exchange, system_is_turn=system_is_turn)
        return replace(exchange, call=call, blocks=blocks)

    def _infer_pointer(self, exchange: Exchange, chained: Call | None) -> tuple[bool, str | None]:
        """Tell whether a call that names no earlier response must continue one, and which if the log shows it."""
        call = exchange.call
        if call.continues or call.error or call.fidelity is Fidelity.EXACT:
            return False, None
        # An input with a reply in it holds its own history.
        if any(block.role is Role.ASSISTANT for block in reversed(exchange.blocks)):
            return False, None
        if not (spoken := [block for block in exchange.blocks if block.role is not Role.SYSTEM]):
            return False, None
        if all(block.kind is Kind.TOOL_RESULT for block in spoken):
            # A provider rejects results whose calls it neither is sent nor holds.
            return True, self._callers.get(spoken[0].call_id)
        is_new_turn = all(block.role is Role.USER for block in spoken)
        if chained and is_new_turn and (call.usage.input or 0) > (chained.usage.input or 0):
            return True, chained.response_id
        return False, None


def _name_agent(exchange: Exchange) -> frozenset[str]:
    return frozenset(block.key for block in exchange.blocks if block.role is Role.SYSTEM)
