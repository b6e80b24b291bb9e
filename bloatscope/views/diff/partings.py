"""Says where two runs first part: in what was said, in the tools that they called, and in what they changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct

from bloatscope.analysis.evidence.actions import SideEffect, guess_effect, list_arguments
from bloatscope.text.fields import read_fields
from bloatscope.text.wording import format_list, quote_text, shorten
from bloatscope.views.diff.steps import Relation, Step, StepKind, StepPair
from ingest.jsonio import as_text
from ingest.model import Kind, Role, make_block

_SHORT_VALUE = 40


class Parting(Struct, frozen=True):
    about: str
    """`words`, `tools` or `changes`."""
    step: int
    sentence: str


def find_partings(pairs: Sequence[StepPair]) -> list[Parting]:
    """List the first difference, then the first in a tool call, and then the first in an action that only one took.

    Two tries at a task seldom use the same words or look things up in the same order, so the later ones tell more.
    """
    tests: dict[str, Callable[[Step, Relation], bool]] = {
        "words": lambda step, relation: True,
        "tools": lambda step, relation: step.kind is StepKind.TOOL,
        "changes": _is_own_change,
    }
    differing = [
        (pair, step) for pair in pairs if pair.relation is not Relation.SAME for step in (pair.a, pair.b) if step
    ]
    found = {}
    for about, test in tests.items():
        if first := next((pair for pair, step in differing if test(step, pair.relation)), None):
            own = [step for step in (first.a, first.b) if step and test(step, first.relation)]
            found[first.step] = Parting(about, first.step, _describe(first, own))
    return list(found.values())


def _is_own_change(step: Step, relation: Relation) -> bool:
    is_own = relation is not Relation.OTHER_RESULT and step.matched_at is None
    return is_own and not step.failed and guess_effect(step.tool or "") is SideEffect.CHANGES


def _describe(pair: StepPair, own: list[Step]) -> str:
    """Say how the two differ. Of two steps that have nothing in common, only those in `own` are named."""
    a, b = pair.a, pair.b
    if not (a and b) or pair.relation is Relation.OTHER_TOOL:
        return " ".join(_describe_step(step, *names) for step, names in ((a, "AB"), (b, "BA")) if step and step in own)
    if pair.relation is Relation.OTHER_WORDS:
        return f"The {a.kind} says something else."
    if pair.relation is Relation.OTHER_ARGUMENTS:
        return f"Both call {a.tool}, {_describe_arguments(a.text, b.text)}."
    action = f"Both call {_write_call(a)}" if a.tool else "Both send the same message"
    if a.failed != b.failed:
        return f"{action}, and it fails only in {'A' if a.failed else 'B'}."
    return f"{action}, and get different results: {a.result_tokens:,} tokens in A, and {b.result_tokens:,} in B."


def _describe_step(step: Step, own: str, other: str) -> str:
    if step.tool is None:
        return f"Only in {own} does the {step.kind} say: {quote_text(step.text)}"
    if step.matched_at:
        return f"{own} calls {_write_call(step)}, which {other} does at step {step.matched_at:,}."
    return f"Only {own} calls {_write_call(step)}."


def _write_call(step: Step) -> str:
    values = list_arguments(make_block(Kind.TOOL_CALL, Role.ASSISTANT, step.text))
    return f"{step.tool}({shorten(', '.join(values), 60)})"


def _describe_arguments(a: str, b: str) -> str:
    one, other = read_fields(a).value, read_fields(b).value
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return "but not with the same arguments"
    names = [name for name in one | other if one.get(name) != other.get(name)]
    values = [as_text(side.get(name)) or "absent" for name in names for side in (one, other)]
    if len(names) == 1 and max(map(len, values)) <= _SHORT_VALUE:
        return f"but {names[0]} is {values[0]} in A and {values[1]} in B"
    return f"but not with the same {format_list([shorten(str(name), _SHORT_VALUE) for name in names]) or 'arguments'}"
