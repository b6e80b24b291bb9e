"""Builds the next request of a path: the new replies and their results are appended, and the trim applied afresh."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from msgspec.structs import replace

from bloatscope.analysis.pipeline import Analysis
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.replay.recording import PathStep, RecordedTail, Trajectory
from bloatscope.tokens.ledger import Ledger
from bloatscope.trims.context import CallContext
from bloatscope.trims.history import History, cut_run
from ingest.builder import RunBuilder
from ingest.dialects import openai_chat, openai_responses
from ingest.dialects.assemble import write_block
from ingest.jsonio import Json
from ingest.model import Block, Call, Fidelity, Kind, Role, Run, Seam, Usage, compress, make_block, revise


@dataclass(frozen=True, kw_only=True)
class _StepContext(CallContext):
    """The next call of a path. Its run is not analysed, so facts are sought only if a trim asks for them."""

    start: CallContext

    @cached_property
    def history(self) -> History:
        return History(
            self.run, prices=self.ledger.prices, known_facts=lambda: self.start.find_known_facts(self.history.ledger)
        )

    @property
    def recording(self) -> CallContext:
        return self.start


def plan_step(first: Plan, recipe: Recipe, path: Trajectory, texts: Mapping[str, str]) -> Plan:
    """Plan the request that follows the path's steps. The plan's trimmed side is the one to send."""
    context = first.context
    if path.steps:
        run = _extend_run(context, path, first.dialect)
        analysis = Analysis(Ledger(run, context.ledger.prices), [], [])
        context = _StepContext(analysis, len(run.calls), context.tools_called_with, start=context)
    return Plan(context, recipe, first.endpoint, texts, varied=first.varied)


def forecast_steps(first: Usage, recording: RecordedTail) -> list[Usage]:
    """Guess each step's usage, from the first request's and from how the recorded input grew."""
    context = recording.context
    start = context.ledger.count(context.number).estimated
    return [first] + [
        Usage(
            input=(first.input or 0) + max(0, context.ledger.count(step.number).estimated - start),
            output=context.run.call(step.number).usage.output or first.output,
        )
        for step in recording.recorded.steps[1:]
    ]


def build_run(run: Run, first: Plan, recipe: Recipe, path: Trajectory, texts: Mapping[str, str]) -> Run:
    """Give `run` the recorded calls before the path, and then each step with the input that it was sent."""
    context, builder = first.context, RunBuilder()
    for call in context.run.calls[: context.number - 1]:
        builder.request(call, context.run.input(call), context.run.output(call))
    for index, step in enumerate(path.steps):
        plan = plan_step(first, recipe, Trajectory(path.steps[:index], upcoming=step.number), texts)
        answer = step.answer
        usage = Usage(input=answer.input_tokens, output=answer.output_tokens)
        call = replace(_strip_call(plan.call, index), usage=usage, seconds=answer.seconds, error=answer.error)
        builder.request(call, plan.trimmed.blocks, _make_reply(step, index))
    return builder.build(run)


def _extend_run(context: CallContext, path: Trajectory, dialect: str) -> Run:
    """Blocks keep their positions, so that what was switched off or edited stays so."""
    run, recorded = cut_run(context.run, context.number), context.run
    blocks, calls = list(run.blocks), list(run.calls)
    sent = calls[-1].positions()
    turns = sent[len(_list_standing(run.input(calls[-1]))) :]
    places = {blocks[position].key: position for position in sent if blocks[position].role is Role.SYSTEM}
    numbers = [*(step.number for step in path.steps[1:]), path.upcoming]
    for index, (step, number) in enumerate(zip(path.steps, numbers, strict=True)):
        start, reply = len(blocks), _make_reply(step, index)
        blocks += [*reply, *_make_results(step, reply, dialect)]
        calls[-1] = replace(calls[-1], reply=(start, start + len(reply)))
        turns += range(start, len(blocks))
        # An agent may change its instructions and tools as it goes, as at a hand-off.
        call = recorded.call(number)
        standing = _list_standing(recorded.input(call))
        for item in standing:
            if places.setdefault(item.key, len(blocks)) == len(blocks):
                blocks.append(item)
        spans = tuple(compress([*dict.fromkeys(places[item.key] for item in standing), *turns]))
        expected = Usage(output=call.usage.output)
        calls.append(replace(_strip_call(call, index + 1), spans=spans, reply=(len(blocks),) * 2, usage=expected))
    return replace(run, blocks=tuple(blocks), calls=tuple(calls))


def _list_standing(blocks: Sequence[Block]) -> list[Block]:
    return list(takewhile(lambda item: item.role is Role.SYSTEM, blocks))


def _strip_call(call: Call, index: int) -> Call:
    """Keep a call's settings, and nothing of how it went."""
    return Call(
        id=f"step-{index + 1}",
        thread=call.thread,
        model=call.model,
        dialect=call.dialect,
        params=call.params,
        fidelity=Fidelity.REBUILT,
        tools_known=call.tools_known,
    )


def _make_reply(step: PathStep, index: int) -> list[Block]:
    """Some servers give their calls no id, and a stored answer may hold only its text."""
    answer = step.answer
    blocks = list(answer.blocks) or [
        *([make_block(Kind.TEXT, Role.ASSISTANT, answer.text)] if answer.text else []),
        *(make_block(Kind.TOOL_CALL, Role.ASSISTANT, call.arguments, name=call.name) for call in answer.tool_calls),
    ]
    for at, item in enumerate(blocks):
        needs_id = item.native is None or item.native.dialect == openai_chat.NAME
        if item.kind is Kind.TOOL_CALL and not item.call_id and needs_id:
            seam = Seam.PART if at else Seam.MESSAGE
            blocks[at] = revise(item, call_id=f"step{index:03}{at:02}", native=None, seam=seam)
    return blocks


def _make_results(step: PathStep, reply: Sequence[Block], dialect: str) -> list[Block]:
    calls = [item for item in reply if item.kind is Kind.TOOL_CALL]
    if calls:
        results = [_address(result, call, dialect) for result, call in zip(step.results, calls, strict=False)]
    else:
        results = [revise(result, role=Role.USER) for result in step.results]
    # Claude and Gemini want the results of one reply in one message.
    joined = Seam.MESSAGE if dialect in (openai_chat.NAME, openai_responses.NAME) else Seam.PART
    results = [revise(result, seam=joined if at else Seam.MESSAGE) for at, result in enumerate(results)]
    return [*results, *(revise(item, seam=Seam.MESSAGE) if at == 0 else item for at, item in enumerate(step.heard))]


def _address(result: Block, call: Block, dialect: str) -> Block:
    """Make a result answer the new call. It keeps its own JSON where it can, since that may hold images."""

    def swap(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: swap(item) for key, item in value.items()}
        return call.call_id if value == result.call_id else value

    native, addressed = result.native, revise(result, call_id=call.call_id, name=call.name, role=Role.TOOL)
    if native and native.dialect == dialect and result.call_id and call.call_id:
        return revise(addressed, native=replace(native, part=swap(native.part)))
    return revise(addressed, native=write_block(addressed, dialect))
