"""Holds one thread's blocks in order of arrival, and parses each at most once for all the detectors."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from bloatscope.analysis.facts.naming import ToolKind, classify_tool, is_hypothetical, names_whole
from bloatscope.text.fields import Fields, read_fields
from bloatscope.tokens.ledger import Ledger
from ingest.jsonio import Json, JsonObject
from ingest.model import Kind

LONGEST_MESSAGE = 1_000_000
"""How many characters of one message are read as language."""
_REFUSED = re.compile(r"(?:\w+ )?(?:declined|denied|rejected|refused|not (?:allowed|permitted))[:.]", re.IGNORECASE)


@dataclass(slots=True)
class ToolUse:
    tool: str
    action: ToolKind
    arguments: JsonObject
    call: int | None
    """Positions, as is `result`. Either may be missing from the log."""
    result: int | None
    failed: bool

    @property
    def succeeded(self) -> bool:
        return self.result is not None and not self.failed

    @property
    def supposed(self) -> bool:
        flags = (str(name) for name, value in self.arguments.items() if value is True)
        return is_hypothetical(self.tool) or any(map(is_hypothetical, flags))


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

    @cached_property
    def uses(self) -> list[ToolUse]:
        uses = []
        for position in self.positions:
            block = self.blocks[position]
            if block.kind is Kind.TOOL_CALL:
                arguments = self.fields(position).value if block.text.lstrip().startswith("{") else None
                uses.append(self._make_use(block.name or "", arguments, position, self.ledger.partner.get(position)))
            elif block.kind is Kind.TOOL_RESULT and position not in self.ledger.partner:
                uses.append(self._make_use(block.name or "", None, None, position))
        return uses

    def wrote(self, owner: str, after: int, until: int) -> bool:
        """Tell whether the block at `until` is an action's result, or an action since `after` named the owner."""
        start, end = (bisect_right(self._actions, at, key=lambda use: use.result or 0) for at in (after, until))
        return any(
            use.action.writes if use.result == until else names_whole(self.blocks[use.call or 0].text, owner)
            for use in self._actions[start:end]
        )

    @cached_property
    def _actions(self) -> list[ToolUse]:
        """The tool calls that succeeded and may have changed something, in the order of their results."""
        actions = (use for use in self.uses if use.succeeded and use.action is not ToolKind.READ)
        return sorted(actions, key=lambda use: use.result or 0)

    def _make_use(self, tool: str, arguments: Json, call: int | None, result: int | None) -> ToolUse:
        known = arguments if isinstance(arguments, dict) else {}
        failed = result is not None and (result in self.ledger.failed or _REFUSED.match(self.blocks[result].text))
        return ToolUse(tool, classify_tool(tool), known, call, result, bool(failed))


def split_threads(ledger: Ledger) -> list[Thread]:
    """Split a run by thread. A sub-agent has its own context, so it replaces nothing that its parent holds."""
    carry, positions = ledger.lifetimes, defaultdict(list)
    for position, stays in enumerate(carry.stays):
        if stays:
            positions[stays[0].thread].append(position)
        elif position in carry.written_by:
            positions[ledger.run.call(carry.written_by[position]).thread].append(position)
    return [Thread(ledger, held) for held in positions.values()]
