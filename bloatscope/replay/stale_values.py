"""Tells whether new replies use a superseded value, and whether they still do the job with the current one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from bloatscope.analysis.facts.model import Fact
from bloatscope.providers.answers import ToolCall
from bloatscope.replay.recording import PathStep
from bloatscope.text.fields import walk_leaves
from bloatscope.trims.context import CallContext
from ingest.jsonio import parse_embedded

STALE, IDLE = "used a stale value", "did not do the job with the current value"
# No reply repeats a whole file or document, so a longer value is not looked for.
_LONGEST_VALUE = 200


def find_fault(steps: Sequence[PathStep], recorded: Sequence[PathStep], context: CallContext) -> str | None:
    if any(find_stale_values(step, context) for step in steps):
        return STALE
    calls = [call for step in steps for call in step.answer.tool_calls]
    for tool, value in _list_duties(recorded, context):
        texts = [join_arguments([call]) for call in calls if tool in (None, call.name)]
        texts += [] if tool else [step.answer.text for step in steps]
        if not any(value is None or _holds(text, value) for text in texts):
            return IDLE
    return None


def find_stale_values(step: PathStep, context: CallContext) -> list[Fact]:
    """Find the facts whose old value a reply uses. Naming it beside the new one is not using it."""
    facts, current = _list_facts(step, context)
    texts = [step.answer.text, *(join_arguments([call]) for call in step.answer.tool_calls)]
    return [f for f in facts if any(_holds(text, f.old) and not _holds(text, current[f.key]) for text in texts)]


def _list_duties(recorded: Sequence[PathStep], context: CallContext) -> Iterator[tuple[str | None, str | None]]:
    """Yield each tool that must be called, or None for any reply, with the value that it must hold, if any."""
    misused = [
        (step, fact)
        for step in recorded
        for fact in _list_facts(step, context)[0]
        if any(use.call == step.number for use in fact.stale_uses)
    ] or [(step, fact) for step in recorded for fact in find_stale_values(step, context)]
    for step, fact in misused:
        value, calls = _list_facts(step, context)[1][fact.key], step.answer.tool_calls
        tools: list[str | None] = [call.name for call in calls if _holds(join_arguments([call]), fact.old)]
        if tools or _holds(step.answer.text, fact.old):
            yield from ((tool, value if len(value) <= _LONGEST_VALUE else None) for tool in tools or [None])
        else:
            yield from ((call.name, None) for call in calls)
    if not misused:
        # The recording did the job well, so the job is what its first reply did with the current values.
        answer, values = recorded[0].answer, _list_facts(recorded[0], context)[1].values()
        jobs: list[tuple[str | None, str]] = [(call.name, join_arguments([call])) for call in answer.tool_calls]
        for tool, text in jobs or [(None, answer.text)]:
            yield tool, None
            yield from ((tool, value) for value in values if _holds(text, value))


def _list_facts(step: PathStep, context: CallContext) -> tuple[list[Fact], dict[str, str]]:
    """List the facts that hold at a step, with each one's current value by key."""
    facts = sorted((fact for fact in context.analysis.facts if fact.holds_at(step.number)), key=lambda fact: fact.call)
    return facts, {fact.key: fact.new for fact in facts}


def join_arguments(calls: Sequence[ToolCall]) -> str:
    found = walk_leaves([parse_embedded(call.arguments) or call.arguments for call in calls])
    return " ".join(str(value) for _, value in found if not isinstance(value, dict | list))


def _join_words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _holds(text: str, value: str) -> bool:
    """A reply may give only the start of a long value, such as the street of an address."""
    first = _join_words(value.partition(",")[0])
    wanted = first if len(first.split()) >= 3 else _join_words(value)
    return bool(wanted) and f" {wanted} " in f" {_join_words(text)} "
