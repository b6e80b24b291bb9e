"""Trims a request inside a running agent, with the code that Replay tests."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from bloatscope.trims import parameters
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History, cut_run
from bloatscope.trims.markers import keep_markers
from bloatscope.trims.parts import Part, make_parts
from bloatscope.trims.policy import Policy, read_policy
from bloatscope.trims.repair import drop_unpaired, repair
from bloatscope.trims.shapes import (
    copy_containers,
    is_same_layout,
    name_message_list,
    restore_originals,
    splice_messages,
    to_json,
)
from bloatscope.trims.thinking import drop_void_thinking
from ingest import dialects
from ingest.builder import RunBuilder
from ingest.dialects import openai_responses
from ingest.dialects.assemble import assemble
from ingest.errors import Refusal
from ingest.model import Block, Call, Kind, Run

RequestT = TypeVar("RequestT", bound=Mapping[str, Any] | Sequence[Any])
_RUN = Run(id="", name="", format="request")


class TrimState:
    """Holds what some trims need beyond the request: a model, and the turns that the agent has since dropped.

    Use one for each conversation. `ask_model` takes a prompt and returns the text of a model's reply.
    """

    def __init__(self, ask_model: Callable[[str], str] | None = None) -> None:
        self.ask_model = cache(ask_model) if ask_model else None
        self._builder = RunBuilder()

    def record(self, call: Call, blocks: Sequence[Block]) -> Run:
        """Add a request, and return the conversation so far."""
        self._builder.request(call, blocks)
        run = self._builder.build(_RUN)
        return cut_run(run, len(run.calls))


def trim(request: RequestT, policy: Policy = "auto", state: TrimState | None = None) -> RequestT:
    """Return a trimmed copy of a request, in the same shape. The argument is not changed.

    `request` is the body or the keyword arguments of a call to OpenAI Chat or Responses, Anthropic Messages, Gemini
    or Bedrock Converse, or just its list of messages. `policy` is a trim as `--trim` spells it, a list of them, or the
    path of a policy file. Trims that need a model or dropped history take a `state`.
    """
    trims = read_runtime_policy(policy, state)
    if isinstance(request, Mapping):
        return cast(RequestT, _trim_body(request, trims, state))
    if not isinstance(request, list | tuple):
        raise Refusal(f"A request is a dict or a list of messages, not a {type(request).__name__}.")
    dialect = dialects.detect_messages(to_json(request))
    key = name_message_list(dialect.NAME if dialect else "")
    trimmed = _trim_body({key: list(request)}, trims, state)
    if trimmed.keys() - {key}:
        raise Refusal("This policy changes more than the messages, so it needs the whole request.")
    return cast(RequestT, tuple(trimmed[key]) if isinstance(request, tuple) else trimmed[key])


def read_runtime_policy(policy: Policy, state: TrimState | None = None) -> list[Trim]:
    """Read a policy, and refuse the trims that cannot run inside an agent with this state."""
    trims = read_policy(policy)
    for one in trims:
        if one.hindsight:
            raise Refusal(f"{one} needs hindsight, which a running agent does not have. {one.WITHOUT_HINDSIGHT}")
        if one.NEEDS_MODEL and not (state and state.ask_model):
            raise Refusal(f"{one.NAME} needs a model. Pass state=TrimState(ask_model), one for each conversation.")
        if one.NEEDS_EARLIER_CALLS and not state:
            raise Refusal(f"{one.NAME} needs the earlier calls. Pass state=TrimState(), one for each conversation.")
    return trims


def _trim_body(request: Mapping[str, Any], trims: Sequence[Trim], state: TrimState | None) -> dict[str, Any]:
    body = to_json(request)
    dialect = dialects.detect_request(body)
    try:
        read = dialect.read_request(body)
    except (AttributeError, KeyError, TypeError) as error:
        raise Refusal(f"The request does not have the shape of {dialect.NAME}.") from error
    model = body.get("model") or body.get("modelId")
    call = Call(model=str(model) if model else None, dialect=dialect.NAME, params=read.params)
    before, after = trim_blocks(read.blocks, call, trims, state)
    if after == before:
        return cast(dict[str, Any], copy_containers(dict(request)))
    if (spliced := splice_messages(before, after, request, body, call.dialect)) is not None:
        return spliced
    offered, left = ({p.block.name for p in side if p.block.kind is Kind.TOOL_SCHEMA} for side in (before, after))
    params = read.params if left == offered else parameters.fit_tool_choice(read.params, left)
    return restore_originals(assemble([part.block for part in after], call.dialect, params), body, request)


def trim_blocks(
    blocks: Sequence[Block], call: Call, trims: Sequence[Trim], state: TrimState | None = None
) -> tuple[list[Part], list[Part]]:
    """Return the parts of an input before and after the trims."""
    run = state.record(call, blocks) if state else _make_run(call, blocks)
    before = make_parts(blocks, run.calls[-1].positions())
    after = _apply(trims, before, run, state)
    if after == before:
        return before, after

    def trim_start(count: int) -> list[Part]:
        return _apply(trims, make_parts(blocks[:count], range(count)), _make_run(call, blocks[:count]), state)

    valid = drop_void_thinking(before, after, call, trim_start, " ".join(map(str, trims)))
    return before, repair(after, valid, call.dialect) if len(valid) < len(after) else after


def _make_run(call: Call, blocks: Sequence[Block]) -> Run:
    end = len(blocks)
    return replace(_RUN, blocks=tuple(blocks), calls=(replace(call, spans=((0, end),), reply=(end, end)),))


def _apply(trims: Sequence[Trim], before: list[Part], run: Run, state: TrimState | None) -> list[Part]:
    history = History(run, state.ask_model) if state and state.ask_model else History(run)
    parts = before
    for one in trims:
        parts = drop_unpaired(one.apply(parts, history))
    # Only the Responses API needs more than its markers mended when texts change in place.
    if is_same_layout(before, parts) and (history.call.dialect != openai_responses.NAME or parts == before):
        return keep_markers(before, parts)
    return repair(before, parts, history.call.dialect)
