"""Learns from recorded runs which of an agent's tools, and which fields of their results, it does without."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from bloatscope.analysis.evidence.references import ResultField
from bloatscope.store import Store, plans
from bloatscope.trims.context import CallContext
from ingest.jsonio import parse_embedded
from ingest.model import Kind, Role
from ingest.pairing import reports_failure
from ingest.redaction import mask_credentials

_FEWEST_FOR_TOOLS, _FEWEST_FOR_FIELDS = 10, 5
_MOST_SOLE_CALLERS = 0.1
_MOST_TOOLS, _MOST_FIELDS = 5, 40
_SMALLEST_CUT = 0.2
_TOOL_NAME = re.compile(r"[\w.-]{1,128}", re.ASCII)
# A key with a number or a space in it is data, such as an id or a date, and will differ in the next run.
_FIELD_NAME = re.compile(r"[A-Za-z_$@][A-Za-z_-]{0,62}\d?")
_ALWAYS_KEPT = re.compile(r"(?i:status|state|error|message|id)|\w+(?:_id|Id)s?")


class UnusedTools(Struct, frozen=True):
    names: list[str]
    runs: int
    """The fewest runs in which one of them was on offer."""
    sole_callers: int
    """Runs that called a tool which no other run did. A list made from the others would have failed them."""

    @property
    def trim(self) -> str:
        return f"drop-unused-tools:tools={'+'.join(self.names)}"


class FieldList(Struct, frozen=True):
    tool: str
    kept: list[str]
    dropped: list[str]

    @property
    def trim(self) -> str:
        return f"project-fields:fields={'+'.join(self.kept)},tool={self.tool}"


def find_unused_tools(store: Store, run_ids: Sequence[str]) -> UnusedTools | None:
    """Find the tools that were on offer in many runs and called in none, unless runs still turn up new needs."""
    tools = plans.count_tool_use(store, run_ids)
    unused = {
        tool: offered
        for tool, offered, callers, _ in tools
        if not callers and offered >= _FEWEST_FOR_TOOLS and _can_list(tool, _TOOL_NAME)
    }
    sole_callers = len({run_id for _, _, callers, run_id in tools if callers == 1})
    # Where no tool is ever called, the log more likely lacks the replies.
    if not unused or sole_callers > _MOST_SOLE_CALLERS * len(run_ids) or not any(row[2] for row in tools):
        return None
    return UnusedTools(list(unused), min(unused.values()), sole_callers)


def list_used_fields(runs: Iterable[CallContext]) -> list[FieldList]:
    """List the fields to keep, for the tools whose results would shrink the most."""
    results: dict[str, dict[str, list[ResultField]]] = defaultdict(lambda: defaultdict(list))
    instructions: set[str] = set()
    for context in runs:
        for position, block in enumerate(context.run.blocks):
            if block.role is Role.SYSTEM and block.kind is Kind.TEXT:
                instructions.update(re.findall(r"\w+", block.text.lower()))
            elif (
                block.kind is Kind.TOOL_RESULT and not reports_failure(block) and parse_embedded(block.text) is not None
            ):
                results[context.ledger.tool(position) or ""][context.run.id] += context.references.fields(position)
    found = [
        chosen
        for tool, by_run in results.items()
        if len(by_run) >= _FEWEST_FOR_FIELDS and _can_list(tool, _TOOL_NAME)
        if (chosen := _choose_fields(tool, list(by_run.values()), instructions))
    ]
    return [fields for _, fields in sorted(found, key=lambda one: (-one[0], one[1].tool))[:_MOST_TOOLS]]


def _choose_fields(tool: str, runs: list[list[ResultField]], instructions: set[str]) -> tuple[int, FieldList] | None:
    """Return the characters that a list of fields would drop, and that list."""
    seen = Counter(key for run in runs for key in {key for field in run for key in _list_keys(field)})
    names = {key for key, count in seen.items() if count > 1 and _can_list(key, _FIELD_NAME)}
    named = [(field, next((key for key in _list_keys(field) if key in names), "")) for run in runs for field in run]
    # A flag, or a field that the instructions speak of, can steer the agent without being quoted.
    kept = {
        name
        for field, name in named
        if field.used or isinstance(field.value, bool) or _ALWAYS_KEPT.fullmatch(name) or name.lower() in instructions
    }
    if not kept or "" in kept or len(kept) > _MOST_FIELDS:
        return None
    dropped = [(field, name) for field, name in named if kept.isdisjoint(_list_keys(field))]
    cut, whole = (sum(len(name) + len(str(field.value)) for field, name in some) for some in (dropped, named))
    if cut < _SMALLEST_CUT * whole:
        return None
    return cut, FieldList(tool, sorted(kept), sorted({name for _, name in dropped if name}))


def _list_keys(field: ResultField) -> Iterator[str]:
    """Yield the keys that lead to a value, the nearest first."""
    return (key for key in reversed(field.path) if isinstance(key, str))


def _can_list(name: str, shape: re.Pattern[str]) -> bool:
    """Tell whether a name can stand in a trim's settings, and be passed on in a file."""
    return bool(shape.fullmatch(name)) and mask_credentials(name) == name
