"""A tool result is sent without its call, or a call without its result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bloatscope.analysis.evidence.cuts import is_fully_logged
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import quote_text
from bloatscope.tokens.ledger import Ledger
from ingest.model import Kind, Role

KIND = "orphan-tool-message"
INFO = KindInfo(
    title="Orphan tool message",
    harm=Harm.RISK,
    one="The input holds {subject}",
    many="{count} tool messages are sent without their other half",
    advice="Cut history only between whole exchanges, so that a tool call and its result stay or go together. "
    "Most providers reject a request that splits them.",
    trim="working-state",
)
_OTHER_HALF = {Kind.TOOL_CALL: Kind.TOOL_RESULT, Kind.TOOL_RESULT: Kind.TOOL_CALL}


def detect(context: RunContext) -> Iterator[Finding]:
    ledger = context.ledger
    for calls in ledger.lifetimes.threads.values():
        for position, (first, last) in _find_orphans(ledger, calls).items():
            is_result = ledger.run.blocks[position].kind is Kind.TOOL_RESULT
            half, partner = "call" if is_result else "result", ledger.partner.get(position)
            seen = ledger.lifetimes.calls_sending(partner, last=first) if partner is not None else []
            story = f", which was last sent at call {seen[-1]}" if seen else ""
            error = ledger.run.call(first).error
            yield Finding(
                kind=KIND,
                subject=f"{context.name(position)} without its {half}",
                call=first,
                last_call=last,
                detail=f"Call {first} sends {context.name(position)} without its {half}{story}."
                + (f" The request failed with {quote_text(error, 160)}." if error else ""),
                evidence=(Mark(position),) if partner is None else (Mark(position), Mark(partner)),
                harm=Harm.INCIDENT if error else Harm.RISK,
            )


def _find_orphans(ledger: Ledger, calls: Sequence[int]) -> dict[int, tuple[int, int]]:
    """Map each orphan to the first and the last call in which it stands alone."""
    blocks = ledger.run.blocks
    held: dict[tuple[str | int, Kind], set[int]] = defaultdict(set)
    alone: dict[str | int, set[int]] = {}
    found: dict[int, tuple[int, int]] = {}
    for number in calls:
        step, touched = ledger.lifetimes.step(number), set()
        for positions, change in ((step.left, set.discard), (step.entered, set.add)):
            for position in positions:
                if blocks[position].kind in _OTHER_HALF and (pair := _identify_pair(ledger, position)) is not None:
                    change(held[pair, blocks[position].kind], position)
                    touched.add(pair)
        for pair in touched:
            asked, answered = held[pair, Kind.TOOL_CALL], held[pair, Kind.TOOL_RESULT]
            if bool(asked) != bool(answered):
                alone[pair] = asked or answered
            else:
                alone.pop(pair, None)
        if alone and is_fully_logged(ledger.run.call(number)):
            for position in (position for positions in alone.values() for position in positions):
                found[position] = (found.get(position, (number,))[0], number)
    return {position: calls for position, calls in sorted(found.items()) if _is_proven(ledger, position, calls[0])}


def _identify_pair(ledger: Ledger, position: int) -> str | int | None:
    """Return what a call and its result have in common, or None if the log gives no way to tell."""
    block = ledger.run.blocks[position]
    if position not in ledger.partner:
        return block.call_id
    call = position if block.kind is Kind.TOOL_CALL else ledger.partner[position]
    return ledger.run.blocks[call].call_id or call


def _is_proven(ledger: Ledger, position: int, number: int) -> bool:
    """Rule out logs that never record the other half, and tools that the provider runs, which have none."""
    blocks, call = ledger.run.blocks, ledger.run.call(number)
    if position in ledger.partner or call.error:
        return True
    if blocks[position].kind is Kind.TOOL_CALL:
        native = blocks[position].native
        kind = str(native.part.get("type", "")) if native and isinstance(native.part, dict) else ""
        hosted = kind.startswith(("server_", "mcp_")) or (kind.endswith("_call") and kind not in _CLIENT_CALLS)
        return not hosted and (native is not None or bool(ledger.partner))
    spoken = [at for at in call.positions() if blocks[at].role is not Role.SYSTEM]
    before = spoken[spoken.index(position) - 1] if spoken[0] != position else None
    return bool(ledger.partner) or before is None or blocks[before].role is not Role.ASSISTANT


_CLIENT_CALLS = ("function_call", "tool_call", "custom_tool_call")
