"""LangSmith runs, which are spans: as the SDK uploads them, in posts and patches, or as the service exports them."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ingest import fields, tables
from ingest.dialects import loose
from ingest.dialects.base import listed
from ingest.dialects.loose import unpacked
from ingest.dialects.loose_parts import first
from ingest.dialects.usage import merge_usage
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.formats.platforms.observed import Advice, Observation, as_object, runs_of, step_of
from ingest.formats.telemetry.spans import Span
from ingest.formats.telemetry.steps import Step, StepKind
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Run, Usage

NAME = "langsmith"
_COLUMN = "run_type"
_UPLOADS = ("post", "patch")
_USAGE_COLUMNS = ("prompt_tokens", "input_tokens", "completion_tokens", "output_tokens", "prompt_token_details")
_WORK = {"llm": StepKind.MODEL, "tool": StepKind.TOOL, "retriever": StepKind.RETRIEVAL}
_ADVICE = Advice(
    no_input="LangSmith holds no input for this call, or the export left it out. Unset LANGSMITH_HIDE_INPUTS and "
    "the client's `hide_inputs`, and export the fields inputs, outputs and extra.",
    no_tools="Trace the client with `wrap_openai` or `wrap_anthropic`, or give their schemas with --tools.",
)


def recognises(file: TraceFile) -> bool:
    runs = (run for record in file.sample for run, _ in _runs(record))
    return any(map(_is_run, runs)) or tables.has_column(file, _COLUMN)


def _is_run(run: Json) -> bool:
    if not isinstance(run, dict):
        return False
    return "dotted_order" in run or (_COLUMN in run and bool(run.keys() & {"trace_id", "parent_run_id", "child_runs"}))


def _runs(record: JsonObject) -> Iterator[tuple[Json, bool]]:
    """Each run, and whether it is half of an upload."""
    if lists := [key for key in (*_UPLOADS, "runs") if isinstance(record.get(key), list)]:
        yield from ((run, key in _UPLOADS) for key in lists for run in record[key])
    else:
        yield record, "operation" in record or _COLUMN not in record or not record.get("end_time")


def read(file: TraceFile) -> Iterator[Run]:
    steps: dict[str, Step] = {}
    halves: dict[str, tuple[JsonObject, int]] = {}
    for record in tables.rows(file, _COLUMN):
        for run, is_half in _runs(record.value):
            with file.reading(record.line):
                if is_half:
                    earlier, line = halves.get(_id(run), ({}, record.line))
                    halves[_id(run)] = _merged(earlier, run), line
                else:
                    steps |= {step.id: step for step in _steps(run)}
    for run, line in halves.values():
        with file.reading(line):
            steps |= {step.id: step for step in _steps(run) if _COLUMN in run or step.id not in steps}
    placed = [replace(step, trace=step.trace or _root(step, steps)) for step in steps.values()]
    yield from runs_of(file, placed, Traces(NAME))


def _path(run: JsonObject) -> list[str]:
    """The ids from the trace's root down to the run. `dotted_order` has each after a time that ends in Z."""
    return [part.partition("Z")[2] for part in as_text(run.get("dotted_order")).split(".") if part]


def _id(run: JsonObject) -> str:
    if found := as_text(first(run, "id", "run_id")) or "".join(_path(run)[-1:]):
        return found
    raise Refusal("a run has no `id`")


def _root(step: Step, steps: dict[str, Step]) -> str:
    """The trace of a run from before runs named theirs."""
    for _ in steps:
        if step.trace or step.parent not in steps:
            break
        step = steps[step.parent]
    return step.trace or step.parent or step.id


def _merged(earlier: JsonObject, later: JsonObject) -> JsonObject:
    merged = earlier | {key: value for key, value in later.items() if value or key not in earlier}
    old, new = as_object(earlier.get("extra")), as_object(later.get("extra"))
    metadata = as_object(old.get("metadata")) | as_object(new.get("metadata"))
    return merged | {"extra": old | new | {"metadata": metadata}}


def _steps(run: JsonObject, parent: str = "") -> Iterator[Step]:
    observed = _observed(run, parent)
    step = step_of(observed, _ADVICE)
    step.agent = step.agent or as_text(observed.labels.get("lc_agent_name")) or None
    step.scores |= {name: _verdict(stats) for name, stats in as_object(run.get("feedback_stats")).items()}
    if project := as_text(run.get("session_name")):
        step.tags["project"] = project
    if not step.parent:
        tags = ", ".join(sorted(map(as_text, listed(unpacked(run.get("tags")) or None, "tags"))))
        own = {"trace_name": observed.span.name, "tags": tags, "ended": "error" if run.get("error") else ""}
        step.tags |= {key: value for key, value in own.items() if value}
    yield step
    for child in listed(unpacked(run.get("child_runs")), "child_runs"):
        yield from _steps(child, step.id)


def _observed(run: JsonObject, parent: str) -> Observation:
    extra, path = as_object(run.get("extra")), _path(run)
    labels = as_object(extra.get("metadata") or first(run, "metadata", "custom_metadata"))
    settings = as_object(labels.get("ls_invocation_params")) | as_object(extra.get("invocation_params"))
    sent, output = unpacked(run.get("inputs")), unpacked(run.get("outputs"))
    span = Span(
        trace=as_text(run.get("trace_id")) or "".join(path[:1]),
        id=_id(run),
        parent=as_text(run.get("parent_run_id")) or "".join(path[-2:-1]) or parent,
        name=as_text(run.get("name")),
        start=fields.timestamp(run.get("start_time")),
        end=fields.timestamp(run.get("end_time")),
        attributes={"gen_ai.provider.name": labels.get("ls_provider")},
        # A traceback follows the first line.
        failure=as_text(run["error"]).strip().partition("\n")[0] if run.get("error") else None,
    )
    work = _WORK.get(as_text(run.get(_COLUMN)).strip().lower(), StepKind.OTHER)
    # A traced function's result is put under this key unless it is a plain object.
    if isinstance(output, dict) and output.keys() - {"usage_metadata"} in ({"output"}, {"outputs"}):
        reply = first(output, "output", "outputs")
    else:
        reply = output
    return Observation(
        span=span,
        work=work,
        input=sent,
        output=reply,
        labels=labels,
        settings=settings,
        model=labels.get("ls_model_name") or first(settings, "model", "model_name", "model_id"),
        tools=settings.get("tools") or as_object(extra.get("options")).get("tools"),
        usage=_usage(run, output, reply, labels) if work is StepKind.MODEL else Usage(),
    )


def _usage(run: JsonObject, output: Json, reply: Json, labels: JsonObject) -> Usage:
    """The reply's own figures come first: where it has none, the service may have estimated them."""
    served = as_object(run.get("token_usage")) or {key: unpacked(run.get(key)) for key in _USAGE_COLUMNS}
    beside = (as_object(output).get("usage_metadata"), labels.get("usage_metadata"), served)
    usage = loose.read_output(reply).usage
    for other in map(loose.read_usage, beside):
        usage = merge_usage(usage, other) if other.input else usage
    return usage


def _verdict(stats: Json) -> Json:
    """The mean score, or else the commonest label."""
    if not isinstance(stats, dict):
        return stats
    labels = as_object(stats.get("values"))
    return stats["avg"] if stats.get("avg") is not None else max(labels, key=labels.__getitem__, default=None)
