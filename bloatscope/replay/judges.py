"""Decides whether a reply is good. Spelled `NAME` or `NAME:ARGUMENT`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec import Struct

from bloatscope.analysis.facts.model import Fact
from bloatscope.providers.answers import Answer, read_answer
from bloatscope.text.output_schema import json_schema, schema_check
from bloatscope.text.wording import shortened
from bloatscope.trims.context import CallContext
from bloatscope.trims.restore_instructions import RestoreInstructions
from ingest.errors import Refusal
from ingest.jsonio import Json, dumps, embedded
from ingest.model import Kind


class JudgeInfo(Struct, frozen=True):
    title: str
    argument: str | None = None
    """What the user must supply, if anything."""


JUDGES = {
    "same-action": JudgeInfo("Takes the same action as recorded"),
    "other-action": JudgeInfo("Takes another action than recorded"),
    "no-stale-value": JudgeInfo("Uses no stale value"),
    "contains": JudgeInfo("Contains a text", "Text"),
    "avoids": JudgeInfo("Avoids a text", "Text"),
    "calls": JudgeInfo("Calls a tool", "Tool"),
    "avoids-tool": JudgeInfo("Avoids a tool", "Tool"),
    "schema": JudgeInfo("Matches a JSON schema", "JSON schema"),
    "says-anything": JudgeInfo("Is not empty"),
}


@dataclass(frozen=True)
class Judge:
    spelling: str
    fault: str
    """What a bad reply did, in words that follow "3 of 5 replies"."""
    passes: Callable[[Answer], bool]


def read_recorded_answer(context: CallContext) -> Answer:
    return read_answer(context.run.output(context.call))


def choose_judge(context: CallContext, trims: Collection[str] = ()) -> str:
    """What went wrong in the recorded reply, if the analysis knows; else that the action must not change."""
    recorded = read_recorded_answer(context)
    kinds = {finding.kind for finding in context.analysis.findings if finding.call == context.number}
    if any(use.call == context.number for fact in context.analysis.facts for use in fact.stale_uses):
        return "no-stale-value"
    if not recorded.said:
        return "says-anything"
    if recorded.tool_calls:
        return "other-action" if "repeated-action" in kinds or RestoreInstructions.NAME in trims else "same-action"
    if any(part.block.kind is Kind.OUTPUT_SCHEMA for part in context.parts):
        return "schema"
    return "avoids:?" if "repeated-question" in kinds else "same-action"


def make_judge(spelling: str, context: CallContext) -> Judge:
    name, _, argument = spelling.partition(":")
    name, argument = name.strip().lower(), argument.strip()
    if name not in JUDGES:
        raise Refusal(f"There is no judge called {name!r}. The judges are: {', '.join(JUDGES)}.")
    if (wanted := JUDGES[name].argument) and not argument and name != "schema":
        raise Refusal(f"Give the {wanted.lower()} to judge by, as in {name}:{wanted.upper()}.")
    recorded, quoted = read_recorded_answer(context), f"“{shortened(argument, 60)}”"
    judges: dict[str, tuple[str, Callable[[Answer], bool]]] = {
        "same-action": ("departed from the recorded action", lambda answer: is_same_action(answer, recorded)),
        "other-action": ("repeated the recorded action", lambda answer: not is_same_action(answer, recorded)),
        "says-anything": ("said nothing", lambda answer: bool(answer.said)),
        "no-stale-value": ("used a stale value", lambda answer: not find_stale_values(answer, context)),
        "contains": (f"lacked {quoted}", lambda answer: _fold_case(argument) in _join_content(answer)),
        "avoids": (f"contained {quoted}", lambda answer: _fold_case(argument) not in _join_content(answer)),
        "calls": (f"did not call {quoted}", lambda answer: _calls(answer, argument)),
        "avoids-tool": (f"called {quoted}", lambda answer: not _calls(answer, argument)),
    }
    fault, passes = judges.get(name) or ("broke the schema", _make_schema_check(argument, context))
    return Judge(f"{name}:{argument}" if argument and wanted else name, fault, passes)


def is_same_action(answer: Answer, recorded: Answer) -> bool:
    """The same tools with the same arguments, in any order. Two replies in words alone are the same action."""
    return _list_actions(answer) == _list_actions(recorded) and bool(answer.said) == bool(recorded.said)


def _list_actions(answer: Answer) -> list[tuple[str, str]]:
    return sorted(
        (
            action.name,
            dumps(_normalise(embedded(action.arguments or "{}") or action.arguments.strip(" {}")), sort_keys=True),
        )
        for action in answer.tool_calls
    )


def _normalise(value: Json) -> Json:
    """Without the differences that mean nothing: 5 and 5.0, a null and a missing key."""
    if isinstance(value, dict):
        return {str(key): _normalise(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_normalise(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _calls(answer: Answer, tool: str) -> bool:
    return any(action.name.casefold() == tool.casefold() for action in answer.tool_calls)


def _fold_case(text: str) -> str:
    return " ".join(text.casefold().split())


def _list_leaves(value: Json) -> list[str]:
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _list_leaves(item)]
    return [str(value)]


def _join_arguments(answer: Answer) -> str:
    return " ".join(
        leaf for call in answer.tool_calls for leaf in _list_leaves(embedded(call.arguments) or call.arguments)
    )


def _join_content(answer: Answer) -> str:
    return _fold_case(f"{answer.said}\n{_join_arguments(answer)}")


def find_stale_values(answer: Answer, context: CallContext) -> list[Fact]:
    """The superseded facts whose old value the reply uses. Naming it beside the new one is not using it."""
    facts = [fact for fact in context.analysis.facts if fact.holds_at(context.number)]
    current = {fact.key: fact.new for fact in sorted(facts, key=lambda fact: fact.call)}
    texts = [_join_words(_join_arguments(answer)), _join_words(answer.text)]
    return [
        fact for fact in facts if any(_holds(text, fact.old) and not _holds(text, current[fact.key]) for text in texts)
    ]


def _join_words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _holds(words: str, value: str) -> bool:
    """A reply may give only the start of a long value, such as the street of an address."""
    first = value.partition(",")[0]
    wanted = _join_words(first if len(_join_words(first).split()) >= 3 else value)
    return bool(wanted) and f" {wanted} " in f" {words} "


def _make_schema_check(argument: str, context: CallContext) -> Callable[[Answer], bool]:
    own = next((part.block.text for part in context.parts if part.block.kind is Kind.OUTPUT_SCHEMA), "")
    fits = schema_check(embedded(argument) if argument else json_schema(embedded(own)))
    return lambda answer: fits(answer.tool_calls[0].arguments if answer.tool_calls else answer.text)
