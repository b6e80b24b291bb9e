"""The rest of a recorded run, which stands in for the tools and the user when a replay carries on."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from bloatscope.providers.answers import Answer, ToolCall, read_answer
from bloatscope.trims.context import CallContext
from ingest.jsonio import Json, dumps, parse_embedded
from ingest.model import Block, Call, Kind, Role, Run, make_block
from ingest.pairing import pair_tools

_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
COMMAND = "command"
"""Names the action of an agent that writes its commands in its text, and gets their output as the user's message."""


class Ending(StrEnum):
    OPEN = "open"
    FINISHED = "finished"
    LAST_STEP = "last-step"
    UNANSWERED = "unanswered"
    BROKEN = "broken"
    RAN_ON = "ran-on"
    FAILED = "failed"

    @property
    def label(self) -> str:
        return {
            "open": "Stopped before its end",
            "finished": "Reached the end of the run",
            "last-step": "Took all the steps that were asked for",
            "unanswered": "Ended at a call that the recording cannot answer",
            "broken": "Ended on an empty, refused or cut-off reply",
            "ran-on": "Stopped after more than twice the recorded steps",
            "failed": "A request failed",
        }[self.value]


class PathStep(NamedTuple):
    answer: Answer
    number: int
    """Is the recorded call that this step stands in for."""
    results: Sequence[Block] = ()
    """Holds one result for each tool call, in their order."""
    heard: Sequence[Block] = ()
    """Holds what the user said next."""
    typed: bool = False
    """Says that the user typed one of the results."""


@dataclass
class Trajectory:
    """The steps that a model took from one call on. People read it as a path, and it is judged like one reply."""

    steps: list[PathStep] = field(default_factory=list)
    ending: Ending = Ending.OPEN
    unanswered: list[ToolCall] = field(default_factory=list)
    upcoming: int = 0
    """Is the recorded call that the next step would stand in for."""

    @property
    def answers(self) -> list[Answer]:
        return [step.answer for step in self.steps]

    @property
    def error(self) -> str | None:
        if self.ending is Ending.OPEN:
            return self.ending.label
        return next((answer.error for answer in self.answers if answer.error), None)

    @property
    def said(self) -> str:
        return "\n".join(filter(None, (answer.said for answer in self.answers)))

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(call for answer in self.answers for call in answer.tool_calls)

    @property
    def truncation(self) -> str | None:
        return next(filter(None, (answer.truncation for answer in self.answers)), None)

    def find_departure(self, recorded: Trajectory) -> int | None:
        """Return the first step, from 1, whose tool calls are not those of the recorded step."""
        calls = [list_actions(answer.tool_calls) for answer in recorded.answers] + [[]] * len(self.steps)
        replies = enumerate((answer for answer in self.answers if not answer.error), 1)
        return next((step for step, answer in replies if list_actions(answer.tool_calls) != calls[step - 1]), None)


class _RecordedResult(NamedTuple):
    step: int
    """Is the index of the recorded step that it answered, and -1 for one before the first."""
    block: Block


class RecordedTail:
    """Follows the call's own thread. `steps` is the most steps that a path takes, or None to go on to the end."""

    def __init__(self, context: CallContext, steps: int | None = 1) -> None:
        self.context, self.steps = context, steps
        run, thread = context.run, context.call.thread
        later = [] if steps == 1 else range(context.number + 1, len(run.calls) + 1)
        numbers = [context.number, *(n for n in later if run.call(n).thread == thread and run.output(run.call(n)))]
        self._recorded = [
            PathStep(read_answer(run.output(run.call(number)), run.call(number).finish_reason), number, (), heard)
            for number, heard in zip(numbers, [*map(self._find_turn, numbers, numbers[1:]), []], strict=True)
        ]
        self.recorded = Trajectory(self._recorded[:steps], Ending.FINISHED)

    @cached_property
    def _results(self) -> dict[str, list[_RecordedResult]]:
        """Every recorded result, by action. Each is paired within an input, since a reply's own ids may differ."""
        run, found = self.context.run, defaultdict(list)
        starts = [run.call(step.number).reply[0] for step in self._recorded]
        # A log may start in the middle of a conversation, so the replayed call is read whole.
        tails = [self.context.call.positions(), *(_list_last_exchange(run, call) for call in run.calls)]
        seen: set[int] = set()
        # The whole run comes last, for the results that no call sent, as at its end or before a compaction.
        for tail in [*tails, list(range(len(run.blocks)))]:
            for index, partner in pair_tools([run.blocks[position] for position in tail]).items():
                call, result = run.blocks[tail[index]], tail[partner]
                if call.kind is Kind.TOOL_CALL and result not in seen:
                    seen.add(result)
                    entry = _RecordedResult(bisect_right(starts, tail[index]) - 1, run.blocks[result])
                    found[name_action(ToolCall(call.name or "", call.text))].append(entry)
        for index, step in enumerate(self._recorded):
            if self._is_command(step):
                found[name_action(_read_command(step.answer))].append(_RecordedResult(index, step.heard[0]))
        return found

    def follow(self, answers: Sequence[Answer], typed: Mapping[str, str] | None = None) -> Trajectory:
        """Answer each reply from the recording. `typed` holds the user's own results, by action or by tool."""
        path, at, last = Trajectory(), 0, len(self._recorded) - 1
        made: list[str] = []
        used: list[_RecordedResult] = []
        for answer in answers:
            step = PathStep(answer, self._recorded[at].number)
            commands = not answer.tool_calls and self._is_command(self._recorded[at])
            if answer.error or answer.defect:
                path.ending = Ending.FAILED if answer.error else Ending.BROKEN
            elif calls := [_read_command(answer)] if commands else answer.tool_calls:
                made += map(name_action, calls)
                step, at = self._answer_calls(path, step, calls, at, made, used, typed or {})
            else:
                end = self._find_turn_end(at)
                step = step._replace(heard=[item for other in self._recorded[at : end + 1] for item in other.heard])
                at = end + 1
            path.steps.append(step)
            if path.ending is Ending.OPEN and at > last and self.steps != 1:
                path.ending = Ending.FINISHED
            if path.ending in (Ending.OPEN, Ending.UNANSWERED) and len(path.steps) == self.steps:
                path.ending, path.unanswered = Ending.LAST_STEP, []
            if path.ending is Ending.OPEN and self.steps is None and len(path.steps) > 2 * last + 6:
                path.ending = Ending.RAN_ON
            if path.ending is not Ending.OPEN:
                break
        path.upcoming = self._recorded[min(at, last)].number
        return path

    def _answer_calls(
        self,
        path: Trajectory,
        step: PathStep,
        calls: Sequence[ToolCall],
        at: int,
        made: list[str],
        used: list[_RecordedResult],
        typed: Mapping[str, str],
    ) -> tuple[PathStep, int]:
        """Find the calls' results, and the recorded step at which the path then stands."""
        end, reached, results = self._find_turn_end(at), at - 1, []
        for call in calls:
            action = name_action(call)
            # A tool can give another result each time, so this turn's next one is best, and then the nearest.
            known = self._results.get(action, [])
            fresh = (one for one in known if at <= one.step <= end and not any(one is other for other in used))
            if found := next(fresh, None):
                reached = max(reached, found.step)
            if found := found or min(reversed(known), key=lambda one: abs(one.step - at + 0.75), default=None):
                used.append(found)
                results.append(found.block)
            elif (text := typed.get(action, typed.get(call.name))) is not None:
                step = step._replace(typed=True)
                results.append(make_block(Kind.TOOL_RESULT, Role.TOOL, text, name=call.name))
                # The typed call takes the place of the recorded call to the same tool.
                if replaced := [other for other in self._recorded[at].answer.tool_calls if other.name == call.name]:
                    made += map(name_action, replaced[:1])
                    reached = max(reached, at)
            elif action in list_actions(self._recorded[-1].answer.tool_calls) and end == len(self._recorded) - 1:
                # The log ends with this very call, so its result was never part of the run.
                reached = end
            else:
                path.ending = Ending.UNANSWERED
                path.unanswered.append(call)
        if reached >= at and not set(list_actions(self._recorded[reached].answer.tool_calls)) <= set(made):
            reached -= 1
        if len(results) < len(calls) and path.ending is Ending.OPEN:
            path.ending = Ending.FINISHED
        passed = [other for other in self._recorded[at : reached + 1] if not self._is_command(other)]
        return step._replace(results=results, heard=[item for other in passed for item in other.heard]), reached + 1

    def _find_turn_end(self, at: int) -> int:
        """Find the next recorded step that handed the conversation back to the user."""
        steps = enumerate(self._recorded[at:], at)
        ends = (
            index for index, step in steps if step.heard and not step.answer.tool_calls and not self._is_command(step)
        )
        return next(ends, len(self._recorded) - 1)

    def _find_turn(self, number: int, following: int) -> list[Block]:
        """Find what the user added between two calls."""
        run, earlier = self.context.run, self.context.run.call(number)
        heard = takewhile(lambda at: run.blocks[at].role is not Role.ASSISTANT, _walk_back(run.call(following)))
        return [run.blocks[at] for at in heard if run.blocks[at].role is Role.USER and not earlier.sends(at)][::-1]

    @staticmethod
    def _is_command(step: PathStep) -> bool:
        return bool(step.heard) and step.heard[0].kind is Kind.TOOL_RESULT and not step.answer.tool_calls


def _walk_back(call: Call) -> Iterator[int]:
    return (position for start, end in reversed(call.spans) for position in range(end - 1, start - 1, -1))


def _list_last_exchange(run: Run, call: Call) -> list[int]:
    """List the positions of an input's last reply, and of all that follows it."""
    runs_of_roles = groupby(_walk_back(call), key=lambda position: run.blocks[position].role is Role.ASSISTANT)
    return [position for _, group in islice(runs_of_roles, 2) for position in group][::-1]


def name_action(call: ToolCall) -> str:
    """Spell a call so that two with the same tool and the same arguments are spelled alike."""
    arguments = parse_embedded(call.arguments or "{}") or call.arguments.strip(" {}\n")
    return f"{call.name} {dumps(_normalise(arguments) or '', sort_keys=True)}"


def list_actions(calls: Sequence[ToolCall]) -> list[str]:
    return sorted(map(name_action, calls))


def _normalise(value: Json) -> Json:
    """Drop the differences that mean nothing: 5 and 5.0, a null and a missing key, spaces around a text."""
    if isinstance(value, dict):
        return {str(key): _normalise(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_normalise(item) for item in value]
    if isinstance(value, str):
        return value.strip()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _read_command(answer: Answer) -> ToolCall:
    return ToolCall(COMMAND, "\n".join(_FENCED.findall(answer.text)).strip() or answer.text.strip())
