"""Rebuilds the calls of one ATIF trajectory from its steps."""

from __future__ import annotations

from msgspec.structs import replace

from ingest import fields
from ingest.builder import RunBuilder
from ingest.dialects import base, openai_chat
from ingest.dialects.base import Blocks
from ingest.dialects.tools import read_any_tools
from ingest.dialects.usage import read_usage
from ingest.formats.agents.harness import mark_as_output
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import Call, Fidelity

_GAP = "An ATIF trajectory records steps, not requests, and this one leaves out {}. The agent's own logs may hold more."
_AFTER_COMPACTION = "what was kept when the context was compacted"
_SEVERAL_CALLS = "the separate calls whose usage this step adds up"
_FILLER = ("(no assistant text)", "(tool use)")


def add_steps(builder: RunBuilder, trajectory: JsonObject, thread: str, prefix: str) -> None:
    """Add a trajectory's calls, numbered under `prefix`, which keeps the files of one run in order."""
    agent, steps = trajectory.get("agent") or {}, base.require_list(trajectory["steps"], "steps")
    steps = [step | {"source": as_text(step["source"]).strip().lower()} for step in steps]
    tools = read_any_tools(agent.get("tool_definitions") or [])
    tools_known = bool(tools) or not any(step.get("tool_calls") for step in steps)
    prompt = _read_message("system", steps[0]) if steps and steps[0].get("source") == "system" else ()
    opening = next((_read_message("user", step) for step in steps if step.get("source") == "user"), ())
    lacking = [] if prompt else ["any system prompt"]
    lacking += [] if tools_known else ["the tool schemas (`agent.tool_definitions`)"]
    shared = Call(thread=thread, model=agent.get("model_name"), tools_known=tools_known)
    builder.extend(thread, tools + prompt)
    compacted = repeating = False
    for number, step in enumerate(steps[bool(prompt) :], 1):
        source, boundary = step["source"], ((step.get("extra") or {}).get("context_management") or {}).get("boundary")
        blocks = _read_reply(step) if source == "agent" else _read_message(source, step)
        compacted &= not step.get("is_copied_context")
        if boundary == "replace":
            builder.reset(thread, tools + prompt + _read_results(step))
            compacted = True
            continue
        if source == "agent" and not step.get("is_copied_context") and step.get("llm_call_count") != 0:
            builder.call(_read_call(shared, f"{prefix}.{number}", step, lacking, compacted=compacted), blocks)
        elif not boundary and blocks != prompt and not (repeating and blocks == opening):
            builder.extend(thread, blocks)
        # Some converters write the prompt and the task again for a later request.
        repeating = bool(prompt) and blocks == prompt and not step.get("is_copied_context")
        builder.extend(thread, _read_results(step))


def _read_call(shared: Call, call_id: str, step: JsonObject, lacking: list[str], *, compacted: bool) -> Call:
    unknown = [_AFTER_COMPACTION] * compacted + [_SEVERAL_CALLS] * ((fields.count(step.get("llm_call_count")) or 1) > 1)
    return replace(
        shared,
        id=call_id,
        model=step.get("model_name") or shared.model,
        usage=read_usage(step.get("metrics"), cache_apart=False),
        started_at=fields.read_timestamp(step.get("timestamp")),
        fidelity=Fidelity.PARTIAL if unknown else Fidelity.REBUILT,
        gap=_GAP.format(" and ".join(lacking + unknown)) if lacking or unknown else None,
    )


def _read_message(role: str, step: JsonObject) -> Blocks:
    content = _convert_content(step.get("message"))
    return openai_chat.read_message({"role": role, "content": content}) if content else ()


def _read_reply(step: JsonObject) -> Blocks:
    message: JsonObject = {"content": None if step.get("message") in _FILLER else _convert_content(step.get("message"))}
    if step.get("reasoning_content"):
        message["reasoning_content"] = step["reasoning_content"]
    for call in base.get_list(step, "tool_calls"):
        function = {"name": call["function_name"], "arguments": as_text(call.get("arguments"))}
        message.setdefault("tool_calls", []).append(
            {"id": call.get("tool_call_id"), "type": "function", "function": function}
        )
    return openai_chat.read_message({"role": "assistant", **message}) if any(message.values()) else ()


def _read_results(step: JsonObject) -> Blocks:
    results = base.require_list((step.get("observation") or {}).get("results"), "observation.results")
    called = [call.get("tool_call_id") for call in step.get("tool_calls") or ()]
    blocks: Blocks = ()
    for index, result in enumerate(results):
        content = _convert_content(result.get("content"))
        call_id = result.get("source_call_id") or (called[index] if len(called) == len(results) else None)
        if call_id:
            blocks += openai_chat.read_message({"role": "tool", "tool_call_id": call_id, "content": content or ""})
        elif content:
            said = openai_chat.read_message({"role": "user", "content": content})
            blocks += mark_as_output(said) if step["source"] == "agent" else said
    return blocks


def _convert_content(content: Json) -> Json:
    """Convert content to chat parts. Media are files beside the trajectory, named by their path."""
    if not isinstance(content, list):
        return content
    return [
        {"type": "image_url", "image_url": {"url": part["source"].get("path")}} if part.get("type") == "image" else part
        for part in content
    ]
