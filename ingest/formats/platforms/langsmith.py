"""LangSmith runs, which are spans: as the SDK uploads them, in posts and patches, or as the service exports them."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ingest import fields, tables
from ingest.dialects import loose
from ingest.dialects.base import require_list
from ingest.dialects.loose import read_object, unpack
from ingest.dialects.loose_parts import get_first
from ingest.dialects.usage import merge_usage, read_any_usage
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.formats.platforms.observed import Advice, Observation, gather_runs, read_step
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
    runs = (run for record in file.sample for run, _ in _list_runs(record))
    return any(map(_is_run, runs)) or tables.has_column(file, _COLUMN)


def _is_run(run: Json) -> bool:
    if not isinstance(run, dict):
        return False
    return "dotted_order" in run or (_COLUMN in run and bool(run.keys() & {"trace_id", "parent_run_id", "child_runs"}))


def _list_runs(record: JsonObject) -> Iterator[tuple[Json, bool]]:
    """Yield each run of a record, and whether it is half of an upload."""
    if lists := [key for key in (*_UPLOADS, "runs") if isinstance(record.get(key), list)]:
        yield from ((run, key in _UPLOADS) for key in lists for run in record[key])
    else:
        yield record, "operation" in record or _COLUMN not in record or not record.get("end_time")


def read(file: TraceFile) -> Iterator[Run]:
    steps: dict[str, Step] = {}
    halves: dict[str, tuple[JsonObject, int]] = {}
    for record in tables.read_rows(file, _COLUMN):
        for run, is_half in _list_runs(record.value):
            with file.reading(record.line):
                if is_half:
                    earlier, line = halves.get(_read_id(run), ({}, record.line))
                    halves[_read_id(run)] = _merge(earlier, run), line
                else:
                    steps |= {step.id: step for step in _read_steps(run)}
    for run, line in halves.values():
        with file.reading(line):
            steps |= {step.id: step for step in _read_steps(run) if _COLUMN in run or step.id not in steps}
    placed = [replace(step, trace=step.trace or _find_root(step, steps)) for step in steps.values()]
    yield from gather_runs(file, placed, Traces(NAME))


def _read_path(run: JsonObject) -> list[str]:
    """Read the ids from the trace's root down to the run. `dotted_order` has each after a time that ends in Z."""
    return [part.partition("Z")[2] for part in as_text(run.get("dotted_order")).split(".") if part]


def _read_id(run: JsonObject) -> str:
    if found := as_text(get_first(run, "id", "run_id")) or "".join(_read_path(run)[-1:]):
        return found
    raise Refusal("a run has no `id`")


def _find_root(step: Step, steps: dict[str, Step]) -> str:
    """Find the trace of a run from an export that does not name it."""
    for _ in steps:
        if step.trace or step.parent not in steps:
            break
        step = steps[step.parent]
    return step.trace or step.parent or step.id


def _merge(earlier: JsonObject, later: JsonObject) -> JsonObject:
    merged = earlier | {key: value for key, value in later.items() if value or key not in earlier}
    old, new = read_object(earlier.get("extra")), read_object(later.get("extra"))
    metadata = read_object(old.get("metadata")) | read_object(new.get("metadata"))
    return merged | {"extra": old | new | {"metadata": metadata}}


def _read_steps(run: JsonObject, parent: str = "") -> Iterator[Step]:
    observed = _read_observation(run, parent)
    step = read_step(observed, _ADVICE)
    step.agent = step.agent or as_text(observed.labels.get("lc_agent_name")) or None
    step.scores |= {name: _read_verdict(stats) for name, stats in read_object(run.get("feedback_stats")).items()}
    if project := as_text(run.get("session_name")):
        step.tags["project"] = project
    if not step.parent:
        tags = ", ".join(sorted(map(as_text, require_list(unpack(run.get("tags")) or None, "tags"))))
        own = {"trace_name": observed.span.name, "tags": tags, "ended": "error" if run.get("error") else ""}
        step.tags |= {key: value for key, value in own.items() if value}
    yield step
    for child in require_list(unpack(run.get("child_runs")), "child_runs"):
        yield from _read_steps(child, step.id)


def _read_observation(run: JsonObject, parent: str) -> Observation:
    extra, path = read_object(run.get("extra")), _read_path(run)
    labels = read_object(extra.get("metadata") or get_first(run, "metadata", "custom_metadata"))
    settings = read_object(labels.get("ls_invocation_params")) | read_object(extra.get("invocation_params"))
    sent, output = unpack(run.get("inputs")), unpack(run.get("outputs"))
    span = Span(
        trace=as_text(run.get("trace_id")) or "".join(path[:1]),
        id=_read_id(run),
        parent=as_text(run.get("parent_run_id")) or "".join(path[-2:-1]) or parent,
        name=as_text(run.get("name")),
        start=fields.read_timestamp(run.get("start_time")),
        end=fields.read_timestamp(run.get("end_time")),
        attributes={"gen_ai.provider.name": labels.get("ls_provider")},
        # A traceback follows the first line.
        failure=as_text(run["error"]).strip().partition("\n")[0] if run.get("error") else None,
    )
    work = _WORK.get(as_text(run.get(_COLUMN)).strip().lower(), StepKind.OTHER)
    # A traced function's result is put under this key unless it is a plain object.
    if isinstance(output, dict) and output.keys() - {"usage_metadata"} in ({"output"}, {"outputs"}):
        reply = get_first(output, "output", "outputs")
    else:
        reply = output
    return Observation(
        span=span,
        work=work,
        input=sent,
        output=reply,
        labels=labels,
        settings=settings,
        model=labels.get("ls_model_name") or get_first(settings, "model", "model_name", "model_id"),
        tools=settings.get("tools") or read_object(extra.get("options")).get("tools"),
        usage=_read_usage(run, output, reply, labels) if work is StepKind.MODEL else Usage(),
    )


def _read_usage(run: JsonObject, output: Json, reply: Json, labels: JsonObject) -> Usage:
    """Read a run's usage, preferring the reply's own figures to the service's, which may be estimates."""
    served = read_object(run.get("token_usage")) or {key: unpack(run.get(key)) for key in _USAGE_COLUMNS}
    beside = (read_object(output).get("usage_metadata"), labels.get("usage_metadata"), served)
    usage = loose.read_output(reply).usage
    for other in map(read_any_usage, map(unpack, beside)):
        usage = merge_usage(usage, other) if other.input else usage
    return usage


def _read_verdict(stats: Json) -> Json:
    """Return the mean score, or else the commonest label."""
    if not isinstance(stats, dict):
        return stats
    labels = read_object(stats.get("values"))
    return stats["avg"] if stats.get("avg") is not None else max(labels, key=labels.__getitem__, default=None)
