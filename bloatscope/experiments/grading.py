"""Grades a new reply, or a whole path, against the recorded one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from bloatscope.providers.answers import Answer, ToolCall
from bloatscope.replay.judges import Judge, Judged, choose_judge, is_same_action
from bloatscope.replay.plan import Side
from bloatscope.replay.recording import Trajectory
from bloatscope.replay.stale_values import STALE, find_stale_values
from bloatscope.replay.verdict import compares_nothing
from bloatscope.text.output_schema import convert_to_json_schema, make_schema_check
from bloatscope.text.wording import shorten
from bloatscope.trims.context import CallContext
from ingest.dialects.base import read_function
from ingest.errors import Refusal
from ingest.jsonio import dumps, loads
from ingest.model import Kind, Usage

_EXCERPT = 200


class Grade(Struct, frozen=True, kw_only=True):
    said: str
    """Holds the start of the reply."""
    fault: str | None
    """Says why the reply is not good."""
    agrees: bool
    right_tool: bool | None
    """Is None where the recording called no tool."""
    well_formed: bool | None
    """Says that its calls fit the schemas on offer. It is None if it made no call, or the log has no schemas."""
    stale: bool
    tokens: int
    seconds: float
    cost: float | None
    compared: bool = True
    """Is False where the judge compares actions, and there were only words."""


class SentStep(NamedTuple):
    """What grading needs of a request, which is too large to keep."""

    model: str | None
    expected: Usage
    well_formed: bool

    @classmethod
    def describe(cls, side: Side, answer: Answer) -> SentStep:
        return cls(side.plan.call.model, side.usage, all(_fits(call, side) for call in answer.tool_calls))


def summarise_reply(judged: Judged) -> str:
    """Give a reply's action if it takes one, and otherwise its first words."""
    return shorten(" ".join(map(str, judged.tool_calls)) or judged.said, _EXCERPT)


class Grader:
    """Without a `judge`, each call gets the one that Replay would give it."""

    def __init__(self, context: CallContext, judge: str, steps: int | None, rulings: Mapping[str, Answer]) -> None:
        self.context = context
        self.judge = Judge(judge or choose_judge(context, (), steps), context, steps, rulings)
        # The analysis read the recorded reply in context. What it let pass there is no fault in a new reply.
        self._excused = {
            fact.id
            for step in self.judge.recorded.steps
            for fact in find_stale_values(step, context)
            if all(use.call != step.number for use in fact.stale_uses)
        }

    def grade(self, path: Trajectory, sent: Sequence[SentStep], written: Sequence[Answer] = ()) -> Grade:
        """`written` is what a model wrote for the trim, whose time and cost count."""
        recorded, prices, fault = self.judge.recorded, self.context.ledger.prices, self.judge.find_fault(path)
        defect = next(filter(None, (answer.defect for answer in path.answers)), None)
        agrees = not defect and is_same_action(path, recorded)
        stale = any(f.id not in self._excused for step in path.steps for f in find_stale_values(step, self.context))
        checked = path.tool_calls and self.context.call.tools_known
        well_formed = all(step.well_formed for step in sent) if checked else None
        malformed = "made a tool call that fits no schema on offer" if well_formed is False and not agrees else None
        expected = [*(step.expected for step in sent), *[Usage(0)] * len(written)]
        # The cache is left out, since only the order of asking decides which side gets its discount.
        costs = [
            prices.cost(sent[0].model, Usage(one.input_tokens, output=one.output_tokens) if one.input_tokens else guess)
            for one, guess in zip([*path.answers, *written], expected, strict=True)
        ]
        return Grade(
            said=summarise_reply(path),
            fault=defect or (STALE if stale else malformed or fault),
            agrees=agrees,
            right_tool=_list_tools(path) == _list_tools(recorded) if recorded.tool_calls else None,
            well_formed=well_formed,
            stale=stale,
            tokens=sum(step.expected.input or 0 for step in sent),
            seconds=sum(one.seconds or 0 for one in (*path.answers, *written)),
            cost=None if None in costs else sum(filter(None, costs)),
            compared=not compares_nothing([path], self.judge),
        )


def _list_tools(judged: Judged) -> set[str]:
    return {call.name for call in judged.tool_calls}


def _fits(action: ToolCall, side: Side) -> bool:
    offered = next((one for one in side.blocks if one.kind is Kind.TOOL_SCHEMA and one.name == action.name), None)
    if offered is None:
        return False
    parameters = (read_function(offered) or {}).get("parameters")
    try:
        return not parameters or _make_check(dumps(parameters))(action.arguments or "{}")
    except Refusal:
        # A faulty schema is not the reply's fault.
        return True


@lru_cache(maxsize=512)
def _make_check(parameters: str) -> Callable[[str], bool]:
    return make_schema_check(convert_to_json_schema(loads(parameters)))
