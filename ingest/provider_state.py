"""Rebuilds the part of an input that the provider kept from earlier calls."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from ingest.dialects import anthropic, base, openai_responses
from ingest.dialects.base import HELD_BY_PROVIDER, Blocks
from ingest.exchanges import Exchange
from ingest.model import NO_TOOLS, Block, Call, Fidelity, Kind, Role
from ingest.pairing import pair_tools

_POINTERS = ("previous_response_id", "conversation", "thread")
# No tokenizer averages fewer characters a token than this on ordinary text, beyond a fixed amount of framing.
_FEWEST_CHARACTERS = 2
_FRAMING = 500


class _Kept(Struct, frozen=True):
    preamble: Blocks
    """The tools and system prompt that a later request inherits."""
    turns: Blocks
    whole: bool
    """False where the conversation began before the log did."""


class ProviderState:
    """Follows responses, conversations, threads and items by their ids. Exchanges must come oldest first."""

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}
        self._items: dict[str, Blocks] = {}

    def rebuild(self, exchange: Exchange, *, system_is_turn: bool = False) -> tuple[Call, Blocks]:
        """Return the call and its input with what the provider held put back. A rebuilt call is left as it is.

        A response passes on system messages, but not its `instructions`. Where the blocks hold no JSON that tells
        the two apart, `system_is_turn` says that they are messages.
        """
        call, blocks = exchange.call, exchange.blocks
        is_thread = call.dialect == anthropic.NAME
        if is_thread and not (call.continues or call.params.get("thread")):
            return call, blocks
        whole = HELD_BY_PROVIDER not in (call.gap or "")
        has_id = call.response_id or call.continues or any(map(openai_responses.read_item_id, exchange.reply))
        if whole and not has_id:
            return call, blocks
        earlier = None if whole else self._kept.get(call.continues or "")
        preamble, turns = _split(blocks if whole else base.read_each(self._resolve, blocks))
        if earlier:
            preamble = _inherit(preamble, earlier.preamble)
            turns = earlier.turns + turns if base.find_pointer(call.params) else _join(earlier.turns, turns)
            call = replace(call, params=base.omit_keys(call.params, *_POINTERS))
        if not whole:
            blocks = preamble + turns
            has_history = earlier.whole if earlier else _holds_start(call, blocks)
            whole = has_history and not (call.params.get("prompt") or openai_responses.has_reference(turns))
            call = _mark_rebuilt(call) if whole else call
        if not call.error:
            lasting = [block for block in preamble if is_thread or (system_is_turn and block.kind is Kind.TEXT)]
            self._keep(call, _Kept(tuple(lasting), turns + exchange.reply, whole), exchange.reply)
        return call, blocks

    def _resolve(self, block: Block) -> Blocks:
        return self._items.get(openai_responses.read_reference(block) or "", (block,))

    def _keep(self, call: Call, kept: _Kept, reply: Blocks) -> None:
        for key in filter(None, (call.response_id, call.continues if _in_conversation(call) else None)):
            self._kept[key] = kept
        items: dict[str, Blocks] = {}
        for block in reply:
            if item_id := openai_responses.read_item_id(block):
                items[item_id] = (*items.get(item_id, ()), block)
        self._items |= items


def _split(blocks: Blocks) -> tuple[Blocks, Blocks]:
    """Part the tools and instructions from the turns."""
    for index, block in enumerate(blocks):
        if block.role is not Role.SYSTEM or (block.native and block.native.slot.startswith(("input", "messages"))):
            return blocks[:index], blocks[index:]
    return blocks, ()


def _inherit(own: Blocks, kept: Blocks) -> Blocks:
    """Fill in the kept tools, and the kept system prompt, where a request leaves them out."""
    merged: list[Block] = []
    for is_tool in (True, False):
        given, held = ([b for b in blocks if (b.kind is Kind.TOOL_SCHEMA) is is_tool] for blocks in (own, kept))
        merged += given or held
    return tuple(merged)


def _join(earlier: Blocks, turns: Blocks) -> Blocks:
    """Put the history before the turns, less what they hold of it: a framework may record it all on each call."""
    old, new = ([block.key for block in side] for side in (earlier, turns))
    if len(new) > len(old) and new[:1] == old[:1]:
        return turns
    starts = (at for at, key in enumerate(old) if [key] == new[:1] and old[at:] == new[: len(old) - at])
    return earlier[: next(starts, len(old))] + turns


def _in_conversation(call: Call) -> bool:
    return (call.continues or "").startswith("conv")


def _holds_start(call: Call, blocks: Blocks) -> bool:
    """Tell whether an input reaches back to the start: nothing shows that the provider held more."""
    paired = pair_tools(blocks)
    if any(block.kind is Kind.TOOL_RESULT and at not in paired for at, block in enumerate(blocks)):
        return False
    most = sum(len(block.text) for block in blocks) // _FEWEST_CHARACTERS + _FRAMING
    if _in_conversation(call):
        return (call.usage.input or 0) <= most
    return not call.continues and any(block.role is Role.ASSISTANT for block in blocks)


def _mark_rebuilt(call: Call) -> Call:
    gap = (call.gap or "").replace(HELD_BY_PROVIDER, "").strip() or None
    partial = gap is not None and not gap.startswith(NO_TOOLS)
    fidelity = Fidelity.PARTIAL if partial else Fidelity.REBUILT
    return replace(call, params=base.omit_keys(call.params, *_POINTERS), fidelity=fidelity, gap=gap)
