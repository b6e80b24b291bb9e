"""One thread's blocks in order of arrival, each parsed at most once for all the detectors."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from bloatscope.facts.fields import Fields, read_fields
from bloatscope.facts.naming import Action, action_of
from bloatscope.ledger import Ledger
from ingest.jsonio import JsonObject
from ingest.model import Kind


@dataclass(slots=True)
class ToolUse:
    tool: str
    action: Action
    arguments: JsonObject
    call: int | None
    """Positions, as is `result`. Either may be missing from the log."""
    result: int | None


class Thread:
    def __init__(self, ledger: Ledger, positions: list[int]) -> None:
        self.ledger = ledger
        self.blocks = ledger.run.blocks
        self.positions = positions
        self._fields: dict[int, Fields] = {}

    def fields(self, position: int) -> Fields:
        if position not in self._fields:
            self._fields[position] = read_fields(self.blocks[position].text)
        return self._fields[position]

    def succeeded(self, use: ToolUse) -> bool:
        return use.result is not None and use.result not in self.ledger.failed

    @cached_property
    def uses(self) -> list[ToolUse]:
        uses = []
        for position in self.positions:
            block = self.blocks[position]
            if block.kind is Kind.TOOL_CALL:
                arguments = self.fields(position).value if block.text.lstrip().startswith("{") else None
                name, result = block.name or "", self.ledger.partner.get(position)
                uses.append(
                    ToolUse(name, action_of(name), arguments if isinstance(arguments, dict) else {}, position, result)
                )
            elif block.kind is Kind.TOOL_RESULT and position not in self.ledger.partner:
                uses.append(ToolUse(block.name or "", action_of(block.name or ""), {}, None, position))
        return uses


def threads_of(ledger: Ledger) -> list[Thread]:
    """A sub-agent has its own context, so nothing in it replaces what its parent holds."""
    carry, positions = ledger.carry, defaultdict(list)
    for position, stays in enumerate(carry.stays):
        if stays:
            positions[stays[0].thread].append(position)
        elif position in carry.written_by:
            positions[ledger.run.call(carry.written_by[position]).thread].append(position)
    return [Thread(ledger, held) for held in positions.values()]
