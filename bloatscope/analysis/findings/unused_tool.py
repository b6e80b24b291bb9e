"""A schema is sent, and the tool is never called or cannot be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count
from ingest.dialects.tools import find_called_tools, is_deferred
from ingest.jsonio import Json, JsonObject
from ingest.model import Kind, Role

KIND = "unused-tool"
INFO = KindInfo(
    title="Unused tool schema",
    harm=Harm.COST,
    one="The schema of {subject} is sent and not used",
    many="{count} tool schemas are sent and not used",
    advice="Cut the tools that no run of the agent calls. If many others are seldom needed, let it search for them.",
    trim="drop-unused-tools",
    # Only the store can tell these, from what the agent's other runs called.
    by_harm={
        Harm.RISK: (
            "This failed run never called {subject}, as successful runs of its task did",
            "This failed run never called {count} tools that successful runs of its task did",
        ),
        Harm.NOTE: (
            "The schema of {subject} is not used here, but other runs need it",
            "{count} tool schemas are not used here, but other runs need them",
        ),
    },
)


def choose_trim(harm: Harm) -> str | None:
    """Test the cut that can be made: of the tools that no run of the agent calls."""
    return f"{INFO.trim}:scope=agent" if harm is Harm.COST else None


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, lifetimes = context.ledger, context.ledger.lifetimes
    schemas: dict[str, list[int]] = defaultdict(list)
    called, answered = find_called_tools(ledger.run.blocks), False
    for position, block in enumerate(ledger.run.blocks):
        answered |= block.role is Role.ASSISTANT
        if block.kind is Kind.TOOL_SCHEMA and block.name and lifetimes.stays[position] and not is_deferred(block):
            schemas[block.name].append(position)
    limits = {
        number: allowed
        for number, call in enumerate(ledger.run.calls, 1)
        if (allowed := _read_tool_choice(call.params)) is not None
    }
    for name, positions in schemas.items():
        if name in called and not limits:
            continue
        calls = [number for position in positions for number in lifetimes.calls_sending(position)]
        # With no reply in the log, nobody knows what was called.
        if name not in called and answered:
            yield Finding(
                kind=KIND,
                subject=name,
                call=min(calls),
                last_call=max(calls),
                detail=f"Its {ledger.tokens[positions[0]]:,} tokens are sent in {format_count(len(calls), 'call')}, "
                "and it is never called.",
                evidence=tuple(map(Mark, positions)),
                waste=tuple(map(context.claim_block, positions)),
            )
        elif limits and (barred := sorted(n for n in calls if n in limits and name not in limits[n])):
            yield _report_ruled_out(context, name, positions, barred)


def _report_ruled_out(context: RunContext, name: str, positions: Sequence[int], barred: Sequence[int]) -> Finding:
    stretches = [[number for _, number in run] for _, run in groupby(enumerate(barred), lambda at: at[1] - at[0])]
    return Finding(
        kind=KIND,
        subject=name,
        call=barred[0],
        last_call=barred[-1],
        detail=f"It is sent in {format_count(len(barred), 'call')} whose tool_choice rules it out.",
        evidence=tuple(map(Mark, positions)),
        waste=tuple(context.claim_block(at, calls[0], calls[-1]) for at in positions for calls in stretches),
    )


def _read_tool_choice(params: JsonObject) -> set[str] | None:
    """Return the tools that a request lets the model call, or None if it sets no limit."""
    if not params:
        return None
    choice = params.get("tool_choice") or params.get("function_call")
    config = params.get("toolConfig") or params.get("tool_config")
    if choice is None and isinstance(config, dict):
        choice = next((config[key] for key in _CHOICE_KEYS if key in config), None)
    if isinstance(choice, str):
        return set() if choice.lower() == "none" else None
    if not isinstance(choice, dict):
        return None
    if str(choice.get("type") or choice.get("mode") or "").lower() == "none":
        return set()
    return set(_collect_names(choice)) or None


_CHOICE_KEYS = ("toolChoice", "functionCallingConfig", "function_calling_config")
_NAME_KEYS = ("name", "allowedFunctionNames", "allowed_function_names")


def _collect_names(value: Json, *, naming: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _collect_names(item, naming=key in _NAME_KEYS)
    elif isinstance(value, list):
        for item in value:
            yield from _collect_names(item, naming=naming)
    elif naming and isinstance(value, str):
        yield value
