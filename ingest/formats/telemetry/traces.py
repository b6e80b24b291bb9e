"""Gathers spans and log records, in any order, into runs: one for each session, or else for each trace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from ingest import fields
from ingest.builder import RunBuilder
from ingest.exchanges import Exchange
from ingest.files import TraceFile
from ingest.formats.telemetry import calls, recording, steps
from ingest.formats.telemetry.calls import Layers, Tree
from ingest.formats.telemetry.chains import Chains
from ingest.formats.telemetry.retrieval import Retrieved
from ingest.formats.telemetry.spans import LogRecord, Span
from ingest.formats.telemetry.steps import Step, StepKind
from ingest.formats.telemetry.threads import assign_threads, find_agent
from ingest.identity import make_joining_id
from ingest.jsonio import JsonObject
from ingest.model import Run
from ingest.provider_state import ProviderState


@dataclass
class _Trace:
    name: str
    tree: Tree = field(default_factory=dict)
    logged: dict[str, Step] = field(default_factory=dict)
    """What whole log records say, by their id."""
    messages: dict[str, dict[str, LogRecord]] = field(default_factory=dict)
    """Log records of one message each, by span and their own id."""
    session: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    scores: JsonObject = field(default_factory=dict)


class Traces:
    def __init__(self, format_name: str) -> None:
        self._format = format_name
        self._traces: dict[str, _Trace] = {}
        self.run_ids: dict[str, str] = {}
        """The run that each trace belongs to, once the runs are read."""

    def add(self, record: Span | Step | LogRecord) -> None:
        trace = self._trace(record.trace)
        if not isinstance(record, LogRecord):
            trace.tree[record.id] = steps.read(record) if isinstance(record, Span) else record
        elif record.event.name in recording.MESSAGE_EVENTS or record.event.name == recording.CHOICE_EVENT:
            # Without a span, nothing says which call a message was sent in.
            if record.span != record.id:
                trace.messages.setdefault(record.span, {})[record.id] = record
        else:
            body = record.event.body if isinstance(record.event.body, dict) else {}
            trace.logged[record.id] = steps.read(_make_span([record], body | record.event.attributes))

    def describe(
        self, trace_id: str, *, name: str, session: str | None, tags: dict[str, str], scores: JsonObject
    ) -> None:
        """Record what a container says of a whole trace."""
        trace = self._trace(trace_id)
        trace.name, trace.session, trace.tags, trace.scores = name, session, tags, scores

    def _trace(self, trace_id: str) -> _Trace:
        if trace_id not in self._traces:
            self._traces[trace_id] = _Trace(trace_id)
        return self._traces[trace_id]

    def runs_of(self, file: TraceFile) -> Iterator[Run]:
        found = False
        with file.reading(None):
            for run in self.runs():
                found = True
                yield run
        if not found and not file.problems:
            file.notice("no span or log record in it is a model call")

    def runs(self) -> Iterator[Run]:
        found: list[Layers] = []
        wrappers: dict[str, list[Step]] = {}
        for trace_id, trace in self._traces.items():
            _join_logs(trace)
            self.run_ids[trace_id] = make_joining_id(trace.session or trace_id)
            nested, wrappers[trace_id] = calls.find_nested_calls(trace.tree)
            found += nested
        by_run: dict[str, list[Layers]] = defaultdict(list)
        for layers in calls.merge_cousins(found, self.run_ids):
            run_id = self.run_ids[layers[-1].trace]
            by_run[run_id].append(layers)
            self.run_ids |= {step.trace: run_id for step in layers if len(self._traces[step.trace].tree) == 1}
        members: dict[str, list[str]] = defaultdict(list)
        for trace_id, run_id in self.run_ids.items():
            members[run_id].append(trace_id)
        # A chain of responses can pass from one trace to the next. Without any, each run's state is let go.
        provider = ProviderState()
        chained = any(recording.continues for layers in found for step in layers for recording in step.recordings)
        for run_id, run_calls in by_run.items():
            traces = {trace_id: self._traces[trace_id] for trace_id in members[run_id]}
            traces |= {layers[-1].trace: self._traces[layers[-1].trace] for layers in run_calls}
            repeats = [step for trace_id in traces for step in wrappers[trace_id]]
            yield self._run(run_id, traces, run_calls, repeats, Chains(provider if chained else ProviderState()))

    def _run(
        self, run_id: str, traces: dict[str, _Trace], found: list[Layers], wrappers: list[Step], chains: Chains
    ) -> Run:
        trees = {trace_id: trace.tree for trace_id, trace in traces.items()}
        everything = sorted((step for tree in trees.values() for step in tree.values()), key=lambda s: s.start or 0)
        retrievals = [step for step in everything if step.work is StepKind.RETRIEVAL]
        placed = [(_name_outermost(layers), layers) for layers in found]
        exchanges = [(step, _read(layers, find_agent(step, trees[step.trace]), chains)) for step, layers in placed]
        builder, retrieved = RunBuilder(), Retrieved(retrievals)
        for (_, exchange), thread in zip(exchanges, assign_threads(exchanges, trees), strict=True):
            builder.request(replace(exchange.call, thread=thread), retrieved.mark_documents(exchange), exchange.reply)
        for step in retrievals:
            nearest = next((up for up in calls.walk_up(step, trees[step.trace]) if up.work is not StepKind.OTHER), None)
            retrieved.tools |= {nearest.name} if nearest and nearest.work is StepKind.TOOL else set()
        sources: list[Step | _Trace] = [*everything, *traces.values()]
        scores = {name: value for source in sources for name, value in source.scores.items() if value is not None}
        outcome, score, score_tags = fields.read_scores(scores)
        outcome = fields.read_scores({"outcome": scores.get("outcome")})[0] or outcome
        opening = traces[found[0][-1].trace]
        spans = {calls.make_call_id(step) for layers in (*found, wrappers) for step in layers}
        return builder.build(
            Run(
                id=run_id,
                name=opening.session or opening.name,
                format=self._format,
                outcome=outcome,
                score=score,
                tags={key: value for source in sources for key, value in source.tags.items()} | score_tags,
                grows=True,
                absorbs=tuple(sorted({make_joining_id(trace_id) for trace_id in traces} - {run_id})),
                repeats=tuple(sorted(spans - {exchange.call.id for _, exchange in exchanges})),
                retrieval_tools=tuple(sorted(retrieved.tools)),
            )
        )


def _read(layers: Layers, agent: Step | None, chains: Chains) -> Exchange:
    instructed = any(recording.has_instructions for step in layers for recording in step.recordings)
    return chains.rebuild(calls.read_layers(layers, agent), system_is_turn=not instructed)


def _name_outermost(layers: Layers) -> Step:
    """Return the outermost layer, with the agent's name from whichever layer gives it."""
    return replace(layers[-1], agent=next((step.agent for step in reversed(layers) if step.agent), None))


def _make_span(records: list[LogRecord], attributes: JsonObject) -> Span:
    opening = records[0]
    return Span(
        trace=opening.trace,
        id=opening.span,
        start=opening.time,
        attributes=attributes,
        events=[record.event for record in records],
        resource=opening.resource,
    )


def _join_logs(trace: _Trace) -> None:
    """Give each span what its log records say. Records whose span is missing stand in for it."""
    logged = list(trace.logged.values())
    for records in trace.messages.values():
        ordered = sorted(records.values(), key=lambda record: record.time or 0)
        logged.append(steps.read(_make_span(ordered, ordered[0].event.attributes | {"gen_ai.operation.name": "chat"})))
    for step in logged:
        own = trace.tree.setdefault(step.id, step)
        if own is step:
            continue
        trace.tree[own.id] = replace(
            own,
            scores=own.scores | step.scores,
            session=own.session or step.session,
            recordings=own.recordings + step.recordings if own.work is StepKind.MODEL else (),
        )
        if step.work is StepKind.MODEL and own.work is StepKind.OTHER:
            # An instrumentation that writes no spans logs its calls under the application's span.
            alone = replace(step, id=f"{step.id}-{step.start}", parent=own.id)
            trace.tree[alone.id] = alone
    trace.logged, trace.messages = {}, {}
    in_order = sorted(trace.tree.values(), key=lambda step: (step.parent in trace.tree, step.start or 0))
    trace.session = trace.session or next((step.session for step in in_order if step.session), None)
