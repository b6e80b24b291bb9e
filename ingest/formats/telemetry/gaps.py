"""Why a span leaves content out, and which setting would record it."""

from __future__ import annotations

from ingest.formats.telemetry.spans import Span
from ingest.model import NO_TOOLS

REDACTED = "__REDACTED__"
OVERFLOW = (
    "The span had more attributes or events than the OpenTelemetry SDK keeps (128 by default), so some messages "
    "are missing. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT, to 10000 for example."
)
CUT_SHORT = (
    "A length limit cut the recorded messages short. "
    "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT to record them whole."
)
HIDDEN = (
    "OpenInference was told to hide input. "
    "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_INPUT_MESSAGES and OPENINFERENCE_HIDE_INPUT_TEXT to record it."
)
STRANDS_SYSTEM = (
    "This version of Strands does not record the system prompt on its model spans, and the agent's span does not "
    "hold it. Upgrade Strands, or add an instrumentation of the model's own client."
)
_SDK_LIMIT = 128
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_LATEST = "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
# By a key that gives the vocabulary away, or by the start of the instrumentation's name.
_NO_CONTENT = {
    "gen_ai.input.messages.ref": "The instrumentation uploaded them elsewhere. "
    "Unset OTEL_INSTRUMENTATION_GENAI_COMPLETION_HOOK to keep them in the trace.",
    "ai.operationId": "Set `recordInputs: true` in the AI SDK's telemetry options.",
    "openinference.span.kind": "Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_INPUT_MESSAGES.",
    "mlflow.spanType": "Turn on MLflow's autologging for the model's client, or call `set_inputs` on the span.",
    "llm.request.type": "Set TRACELOOP_TRACE_CONTENT=true.",
    "gen_ai.is_streaming": "Set TRACELOOP_TRACE_CONTENT=true.",
    "pydantic-ai": "Set `include_content=True` in Pydantic AI's InstrumentationSettings.",
    "gcp.vertex.agent": "Set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true.",
}
_CAPTURE_IS_OFF = (
    f"Content capture is off by default: set {_CAPTURE}=span_only and {_LATEST}. "
    "If it is on and goes to log records, load or send those too."
)
_LISTS_TOOLS = ("openinference.span.kind", "llm.request.type", "ai.operationId", "mlflow.spanType")


def explain_no_content(span: Span) -> str:
    signs = (advice for sign, advice in _NO_CONTENT.items() if sign in span.attributes or span.scope.startswith(sign))
    return f"The span records no messages. {next(signs, _CAPTURE_IS_OFF)}"


def lists_its_tools(span: Span) -> bool:
    """Tell whether a span that lists no tools had none. The GenAI conventions make the list optional."""
    return any(key in span.attributes for key in _LISTS_TOOLS)


def explain_no_tools(span: Span) -> str:
    if is_strands(span):
        advice = "Add gen_ai_tool_definitions to OTEL_SEMCONV_STABILITY_OPT_IN"
    elif lists_its_tools(span):
        advice = "Instrument the model's own client too"
    else:
        advice = f"Use an instrumentation that writes gen_ai.tool.definitions, with {_LATEST}"
    return f"{NO_TOOLS} {advice}, or give their schemas with --tools."


def is_strands(span: Span) -> bool:
    return "strands-agents" in (span.attributes.get("gen_ai.system"), span.attributes.get("gen_ai.provider.name"))


def is_full(span: Span) -> bool:
    """Tell whether a span lost its last attributes: it is exactly full, and has no usage."""
    return len(span.attributes) == _SDK_LIMIT and not any("token" in key for key in span.attributes)
