"""Marks a new reply against the recorded one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from msgspec import Struct

from bloatscope.providers.answers import Answer, ToolCall
from bloatscope.replay import judges
from bloatscope.replay.plan import Side
from bloatscope.text.output_schema import json_schema, schema_check
from bloatscope.text.wording import shortened
from bloatscope.trims.context import CallContext
from ingest.dialects.base import function_of
from ingest.errors import Refusal
from ingest.jsonio import dumps, loads
from ingest.model import Kind

_EXCERPT = 200
STALE = "used a stale value"


class Grade(Struct, frozen=True, kw_only=True):
    said: str
    """The start of the reply."""
    fault: str | None
    """Why the reply is not good."""
    agrees: bool
    right_tool: bool | None
    """None where the recorded reply called no tool."""
    well_formed: bool | None
    """Its calls fit the schemas on offer. None if it made no call, or the log has no schemas."""
    stale: bool
    tokens: int
    seconds: float
    cost: float | None


def summarise_reply(answer: Answer) -> str:
    """Give a reply's action if it takes one, and otherwise its first words."""
    calls = " ".join(f"{action.name}({action.arguments})" for action in answer.tool_calls)
    return shortened(calls or answer.text, _EXCERPT)


class Grader:
    """Without a `judge`, each call gets the one that Replay would give it."""

    def __init__(self, context: CallContext, judge: str = "") -> None:
        self.context, self.recorded = context, judges.read_recorded_answer(context)
        self.judge = judges.make_judge(judge or judges.choose_judge(context), context)
        # The analysis read the recorded reply in context. What it let pass there is no fault in a new reply.
        self._excused = {
            fact.id
            for fact in judges.find_stale_values(self.recorded, context)
            if all(use.call != context.number for use in fact.stale_uses)
        }

    def mark(self, answer: Answer, side: Side, written: Sequence[Answer] = ()) -> Grade:
        """`written` is what a model wrote for the trim, whose time and cost count."""
        agrees = bool(answer.said) and judges.is_same_action(answer, self.recorded)
        stale = any(fact.id not in self._excused for fact in judges.find_stale_values(answer, self.context))
        checked = answer.tool_calls and self.context.call.tools_known
        well_formed = all(_fits(action, side) for action in answer.tool_calls) if checked else None
        faults = [
            ("said nothing", not answer.said),
            (STALE, stale),
            ("made a tool call that fits no schema on offer", well_formed is False and not agrees),
            (self.judge.fault, not self.judge.passes(answer)),
        ]
        costs = [_price_uncached(side, one) for one in written] + [_price_uncached(side, answer, side.expected_cost)]
        return Grade(
            said=summarise_reply(answer),
            fault=next((fault for fault, found in faults if found), None),
            agrees=agrees,
            right_tool=_list_tools(answer) == _list_tools(self.recorded) if self.recorded.tool_calls else None,
            well_formed=well_formed,
            stale=stale,
            tokens=side.tokens,
            seconds=sum(one.seconds or 0 for one in (answer, *written)),
            cost=None if side.expected_cost is None else sum(cost or 0 for cost in costs),
        )


def _price_uncached(side: Side, answer: Answer, expected: float | None = None) -> float | None:
    """Leave the cache out, since only the order of asking decides which side gets its discount."""
    if answer.input_tokens is None:
        return expected
    rates = side.plan.context.ledger.prices.rates(side.plan.call.model, answer.input_tokens)
    return rates.input_cost(answer.input_tokens) + (answer.output_tokens or 0) * rates.output if rates else None


def _list_tools(answer: Answer) -> set[str]:
    return {action.name for action in answer.tool_calls}


def _fits(action: ToolCall, side: Side) -> bool:
    offered = next((one for one in side.blocks if one.kind is Kind.TOOL_SCHEMA and one.name == action.name), None)
    if offered is None:
        return False
    parameters = (function_of(offered) or {}).get("parameters")
    try:
        return not parameters or _make_check(dumps(parameters))(action.arguments or "{}")
    except Refusal:
        # A faulty schema is not the reply's fault.
        return True


@lru_cache(maxsize=512)
def _make_check(parameters: str) -> Callable[[str], bool]:
    return schema_check(json_schema(loads(parameters)))
