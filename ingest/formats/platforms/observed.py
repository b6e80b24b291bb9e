"""One recorded operation, as a platform keeps it, turned into a step of the span tree that telemetry reads."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ingest.dialects import openai_chat
from ingest.dialects.base import Blocks
from ingest.dialects.loose import Input, read_object, unpack
from ingest.dialects.loose_parts import get_first
from ingest.dialects.usage import merge_usage
from ingest.files import TraceFile
from ingest.formats.telemetry import steps
from ingest.formats.telemetry.calls import Tree
from ingest.formats.telemetry.recording import Recording
from ingest.formats.telemetry.spans import Span
from ingest.formats.telemetry.steps import Step, StepKind
from ingest.formats.telemetry.threads import find_agent
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import Json, JsonObject
from ingest.model import NO_TOOLS, Kind, Run, Usage

_SPAN_KINDS = {StepKind.MODEL: "llm", StepKind.AGENT: "agent", StepKind.TOOL: "tool"}
# Arguments of a client library's method, which never reach the model and can hold keys.
_CLIENT_OPTIONS = {"extra_headers", "extra_query", "headers", "timeout", "api_key", "langsmith_extra", "self"}
_UNFIT_FOR_A_TAG = re.compile(r"^LANG(SMITH|CHAIN)_|(?i:(api|public)[_-]?key|secret|password|authorization|token$)")
_DOCUMENT_TEXTS = ("page_content", "pageContent", "text", "content", "chunk", "snippet")
_MESSAGE_HOLDERS = {"messages", "contents", "input", "prompt", "prompts", "role"}
_FREE_FORM = (
    "The input was logged as free text or data, so it may not be all that the model was sent. "
    "Log the request's messages as the call's input."
)


class Advice(Struct, frozen=True):
    """What to change on a platform to record what is missing."""

    no_input: str
    no_tools: str


class Observation(Struct, frozen=True, kw_only=True):
    span: Span
    """Its place and time, and any OpenTelemetry attributes that the platform kept."""
    work: StepKind
    input: Json = None
    output: Json = None
    labels: JsonObject = {}
    """The application's own metadata."""
    settings: JsonObject = {}
    """The model's parameters."""
    model: str | None = None
    tools: Json = None
    """Schemas that are recorded beside the input."""
    usage: Usage = Usage()


def filter_labels(metadata: JsonObject) -> JsonObject:
    return {k: v for k, v in metadata.items() if isinstance(v, str | int | float) and not _UNFIT_FOR_A_TAG.search(k)}


def read_step(observed: Observation, advice: Advice) -> Step:
    attributes = observed.span.attributes | {
        "openinference.span.kind": _SPAN_KINDS.get(observed.work, "chain"),
        "metadata": filter_labels(observed.labels),
    }
    # This would outrank the platform's own word on what the operation is.
    attributes.pop("ai.operationId", None)
    if observed.work is StepKind.MODEL:
        attributes |= _make_call_attributes(observed)
    step = steps.read(replace(observed.span, attributes=attributes))
    step.work = observed.work
    step.tags = {key: tag for key, tag in filter_labels(step.tags).items() if key not in observed.settings}
    if observed.work is StepKind.MODEL:
        step.recordings = (_amend(step.recordings[0], observed, advice),)
    elif observed.work is StepKind.RETRIEVAL:
        step.documents = tuple(_find_documents(unpack(observed.output)))
    return step


def _make_call_attributes(observed: Observation) -> JsonObject:
    sent, response = unpack(observed.input), read_object(observed.output)
    # A response of the Responses API repeats the instructions and tools that it was given.
    echoed = response if response.get("object") == "response" else {}
    found = {
        "input.value": {k: v for k, v in sent.items() if k not in _CLIENT_OPTIONS} if isinstance(sent, dict) else sent,
        "output.value": observed.output,
        "invocation_params": observed.settings,
        "gen_ai.request.model": observed.model,
        "tools": observed.tools or observed.settings.get("functions") or echoed.get("tools"),
        "system_prompt": get_first(echoed | observed.settings, "instructions", "system_instruction"),
    }
    return {key: value for key, value in found.items() if value}


def _amend(recording: Recording, observed: Observation, advice: Advice) -> Recording:
    sent = recording.sent
    if not sent.exact:
        sent = replace(sent, tools=sent.tools + _read_output_schema(observed))
    return replace(
        recording,
        sent=replace(sent, gap=_find_gap(sent, observed, advice)),
        reply=replace(recording.reply, usage=merge_usage(observed.usage, recording.reply.usage)),
        no_tools=None if recording.sent.tools or sent.exact else f"{NO_TOOLS} {advice.no_tools}",
    )


def _read_output_schema(observed: Observation) -> Blocks:
    match unpack(get_first(observed.labels | observed.settings, "response_format")):
        case {"json_schema": dict()} as output:
            return openai_chat.read_request({"response_format": output}).blocks
    return ()


def _find_gap(sent: Input, observed: Observation, advice: Advice) -> str | None:
    if not sent.messages:
        return advice.no_input
    given = unpack(observed.input)
    is_free = isinstance(given, str) or (isinstance(given, dict) and _MESSAGE_HOLDERS.isdisjoint(given))
    # The Responses API takes a bare string as its input.
    if is_free and read_object(observed.output).get("object") != "response":
        return _FREE_FORM
    return sent.gap


def _find_documents(value: Json) -> list[str]:
    """Find whatever has a text, at any depth, since a retriever's output has no schema."""
    if isinstance(value, dict):
        text = get_first(value, *_DOCUMENT_TEXTS)
        value = text if isinstance(text, str) else [item for key, item in value.items() if key != "query"]
    if isinstance(value, list):
        return [text for item in value for text in _find_documents(item)]
    return [value] if isinstance(value, str) else []


def gather_runs(file: TraceFile, found: Sequence[Step], traces: Traces) -> Iterator[Run]:
    """Fill in what a call's neighbours tell of it, then join the steps into runs."""
    trees: dict[str, Tree] = defaultdict(dict)
    for step in found:
        trees[step.trace][step.id] = step
    calls = [step for step in found if step.recordings]
    silent = {step.source for step in calls if _uses_unlisted_tools(step.recordings[0])}
    for step in calls:
        (recording,) = step.recordings
        # From an integration that lists tools whenever the model calls one, no list means no tools.
        if step.source not in silent and recording.sent.messages and not recording.sent.gap:
            step.recordings = (replace(recording, no_tools=None),)
        agent = find_agent(step, trees[step.trace])
        step.needs_instructions = bool(agent and agent.instructions)
    for step in found:
        traces.add(step)
    return traces.runs_of(file)


def _uses_unlisted_tools(recording: Recording) -> bool:
    return recording.no_tools is not None and any(block.kind is Kind.TOOL_CALL for block in recording.reply.blocks)
