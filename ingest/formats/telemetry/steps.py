"""What a span stands for in an agent's work. A step keeps only that, so a large file's spans need not be held."""

from __future__ import annotations

import re
from contextlib import suppress
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from ingest.dialects.base import Blocks
from ingest.dialects.loose import read_object, unpack
from ingest.dialects.loose_parts import get_first
from ingest.formats.telemetry import gaps, indexed, recording
from ingest.formats.telemetry.indexed import Lists
from ingest.formats.telemetry.recording import Recording
from ingest.formats.telemetry.spans import Span
from ingest.jsonio import Json, JsonObject, as_text, loads


class StepKind(Enum):
    MODEL = auto()
    AGENT = auto()
    TOOL = auto()
    RETRIEVAL = auto()
    OTHER = auto()


_KIND_KEYS = (
    *("openinference.span.kind", "mlflow.spanType", "gen_ai.operation.name", "llm.request.type"),
    *("traceloop.span.kind", "langfuse.observation.type", "langsmith.span.kind"),
)
_KINDS = {
    **dict.fromkeys(("llm", "chat", "chat_model", "generation", "generate_content"), StepKind.MODEL),
    **dict.fromkeys(("completion", "text_completion", "chat.completions", "responses"), StepKind.MODEL),
    **dict.fromkeys(("agent", "invoke_agent"), StepKind.AGENT),
    **dict.fromkeys(("tool", "execute_tool"), StepKind.TOOL),
    **dict.fromkeys(("retriever", "retrieval", "reranker"), StepKind.RETRIEVAL),
    **dict.fromkeys(("embedding", "embeddings", "rerank", "create_agent", "invoke_workflow"), StepKind.OTHER),
}
_SESSIONS = ("gen_ai.conversation.id", "session.id", "langfuse.session.id", "gcp.vertex.agent.session_id")
_SESSION_LABELS = ("session_id", "sessionId", "conversation_id", "conversationId", "thread_id", "threadId")
_LABEL_PREFIXES = (
    *("ai.telemetry.metadata.", "traceloop.association.properties.", "metadata."),
    *("langfuse.trace.metadata.", "langsmith.metadata."),
)
_FRAMEWORK_LABELS = ("ls_", "langgraph_", "checkpoint_", "lc_", "_")
_TAGS = {
    "service.name": "service",
    "service.version": "version",
    "deployment.environment": "environment",
    "deployment.environment.name": "environment",
    "openinference.project.name": "project",
    "user.id": "user",
    "gen_ai.agent.version": "agent_version",
    "llm.prompt_template.version": "prompt_version",
    "tag.tags": "tags",
}
# Of a resource's attributes, these are set by the SDK's detectors, differ from process to process, or are secret.
_UNTAGGED = re.compile(
    r"^(telemetry|otel|service|deployment|process|host|os|container|k8s|cloud|faas|aws|gcp|azure|heroku|device|browser"
    r"|webengine|session|logfire|jaeger|opencensus)\.|^(hostname|ip|client-uuid)$"
    r"|(key|token|secret|password|authorization|credentials?)$",
    re.IGNORECASE,
)
_OUTCOME = "bloatscope.outcome"
_AGENT_NAMES = ("gen_ai.agent.name", "ai.telemetry.functionId")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_LONGEST_TAG = 200
_FEEDBACK = tuple(f"{scope}{word}" for scope in ("", "trace.", "session.") for word in ("annotations", "evaluations"))
_DOCUMENT_LISTS = ("retrieval.documents", "reranker.output_documents")
_DOCUMENTS = ("gen_ai.retrieval.documents", "mlflow.spanOutputs", "langfuse.observation.output")


class Step(Struct, kw_only=True):
    trace: str
    id: str
    parent: str
    work: StepKind
    name: str
    """Of the agent or tool, else of the span."""
    source: str
    """Tells one instrumentation from another."""
    start: float | None
    end: float | None
    session: str | None = None
    agent: str | None = None
    """The agent or graph node that it says it belongs to."""
    tags: dict[str, str] = {}
    scores: JsonObject = {}
    documents: tuple[str, ...] = ()
    recordings: tuple[Recording, ...] = ()
    """Of a model call: from its span, and from its log records."""
    tools: Blocks = ()
    instructions: Blocks = ()
    """With `tools`, what an agent's span says of all its calls."""
    needs_instructions: bool = False


def read(span: Span) -> Step:
    span = _decode_mlflow(span)
    lists = Lists(span.attributes)
    fields = lists.rest
    # Details of a call may stand on an event of its span instead.
    for event in span.events:
        if event.name.startswith(("gen_ai.client.", "gen_ai.content.")):
            fields |= event.attributes
    work, labels = _classify(span, lists), _read_labels(fields)
    own_name = {StepKind.AGENT: ("gen_ai.agent.name", "agent.name"), StepKind.TOOL: _TOOL_NAMES}.get(work, ())
    step = Step(
        trace=span.trace,
        id=span.id,
        parent=span.parent,
        work=work,
        name=as_text(get_first(fields, *own_name)) or span.name.removeprefix("invoke_agent "),
        source=span.scope or span.name,
        start=span.start,
        end=span.end,
        session=_read_session(fields, labels),
        agent=_name_graph_node(labels) or as_text(get_first(fields, *_AGENT_NAMES)) or None,
        tags=_read_tags(span.resource, fields, labels),
        scores=_read_scores(span, lists),
    )
    if work is StepKind.MODEL:
        step.recordings, step.needs_instructions = (recording.read(span, lists),), gaps.is_strands(span)
    elif work is StepKind.AGENT:
        step.tools, step.instructions = recording.read_schemas(fields), recording.read_instructions(fields)
    elif work is StepKind.RETRIEVAL:
        found = [indexed.nest(item) for item in lists.get(*_DOCUMENT_LISTS)] or get_first(fields, *_DOCUMENTS)
        step.documents = tuple(_find_texts(unpack(found)))
    return step


def _decode_mlflow(span: Span) -> Span:
    """Decode MLflow's attributes, which are all JSON text, also where it exports over OTLP."""
    if not str(span.attributes.get("mlflow.spanType")).startswith('"'):
        return span
    attributes = dict(span.attributes)
    for key, value in span.attributes.items():
        with suppress(ValueError, TypeError):
            attributes[key] = loads(value)
    return replace(span, attributes=attributes)


def _classify(span: Span, lists: Lists) -> StepKind:
    fields = lists.rest
    if operation := as_text(fields.get("ai.operationId")):
        # The span of `generateText` itself holds only its last step's usage.
        is_call = operation.endswith((".doGenerate", ".doStream"))
        return StepKind.MODEL if is_call else StepKind.TOOL if operation == "ai.toolCall" else StepKind.OTHER
    kinds = [as_text(fields[key]).lower() for key in _KIND_KEYS if key in fields]
    if known := next((_KINDS[kind] for kind in kinds if kind in _KINDS), None):
        return known
    if kinds:
        return StepKind.OTHER
    # The SDK's attribute limit can take the kind away, and hand-written spans often have none.
    has_usage = get_first(fields, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
    has_model = get_first(fields, "gen_ai.request.model", "gen_ai.response.model", "llm.model_name")
    has_messages = get_first(fields, "gen_ai.input.messages", "request_data") or lists.get(*recording.INPUT_LISTS)
    has_events = any(event.name in recording.MESSAGE_EVENTS for event in span.events) and not gaps.is_strands(span)
    is_cycle = "event_loop.cycle_id" in fields
    is_call = bool((has_usage and has_model) or has_messages or has_events) and not is_cycle
    return StepKind.MODEL if is_call and "embed" not in span.name.lower() else StepKind.OTHER


def _read_labels(fields: JsonObject) -> JsonObject:
    """Read the application's own metadata."""
    labels = dict(read_object(fields.get("metadata")))
    for key, value in fields.items():
        if key.startswith(_LABEL_PREFIXES):
            labels[key.rpartition(".")[2]] = value
    return labels


def _name_graph_node(labels: JsonObject) -> str:
    """Name a LangGraph node with the subgraphs around it, from a path such as `research:<id>|model:<id>`."""
    path = as_text(get_first(labels, "langgraph_checkpoint_ns", "langgraph_node"))
    names = [part.partition(":")[0] for part in path.split("|")]
    # The nodes of LangChain's ready-made agent say nothing of which agent it is.
    telling = [name for name in names if name not in ("tools", "model", "agent") and not name.isdecimal()]
    return "/".join(telling) or as_text(labels.get("lc_agent_name")) or ("agent" if names == ["agent"] else "")


def _read_session(fields: JsonObject, labels: JsonObject) -> str | None:
    # Logfire writes the Agents SDK's `group_id` beside its trace id. Elsewhere that name may mean any group.
    group = fields.get("group_id") if "agent_trace_id" in fields else None
    return as_text(get_first(fields, *_SESSIONS) or get_first(labels, *_SESSION_LABELS) or group) or None


def _read_tags(resource: JsonObject, fields: JsonObject, labels: JsonObject) -> dict[str, str]:
    found = {key: value for key, value in resource.items() if key not in _TAGS and not _UNTAGGED.search(key)}
    found |= {name: value for key, name in _TAGS.items() if (value := fields.get(key, resource.get(key))) is not None}
    found |= {k: v for k, v in labels.items() if k not in _SESSION_LABELS and not k.startswith(_FRAMEWORK_LABELS)}
    texts = {as_text(key): as_text(value) for key, value in found.items()}
    return {k: v for k, v in texts.items() if 0 < len(v) <= _LONGEST_TAG and not v.startswith("unknown_service")}


def _read_scores(span: Span, lists: Lists) -> JsonObject:
    given = [indexed.nest(item) for item in lists.get(*_FEEDBACK)]
    scores = {as_text(item.get("name")): get_first(item, "score", "label") for item in given}
    for fields in (lists.rest, *(event.attributes for event in span.events)):
        if name := as_text(fields.get("gen_ai.evaluation.name")):
            scores[name] = get_first(fields, "gen_ai.evaluation.score.label", "gen_ai.evaluation.score.value")
    # Below the root, a plain `outcome` may be that of one step.
    if (outcome := get_first(lists.rest, _OUTCOME, *(() if span.parent else ("outcome",)))) is not None:
        scores["outcome"] = outcome
    return scores


def _find_texts(documents: Json) -> list[str]:
    if isinstance(documents, list):
        return [text for document in documents for text in _find_texts(document)]
    if isinstance(documents, dict):
        return _find_texts(get_first(documents, "content", "page_content", "pageContent", "text", "documents"))
    return [as_text(documents)] if isinstance(documents, str) else []
