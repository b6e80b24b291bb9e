"""SWE-agent trajectories: the whole history, from which each call's input was cut, and the run's total of tokens."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from pathlib import PurePath

from msgspec.structs import replace

from ingest import fields
from ingest.builder import RunBuilder
from ingest.dialects import base, openai_chat
from ingest.dialects.base import Blocks
from ingest.dialects.loose import read_object
from ingest.files import TraceFile
from ingest.formats.agents.harness import ThreadNames, make_call, mark_as_output
from ingest.formats.agents.history import MessageHistory
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text
from ingest.model import MAIN_THREAD, NO_TOOLS, Call, Fidelity, RoughUsage, Run, Usage

NAME = "swe-agent"
_UNKNOWN_CUTS = "SWE-agent changed this history before sending it, and this version does not log the result."
_UNDERSTOOD = {"default", "cache_control", "last_n_observations"}
_OLD_DEFAULT = {"n": 5, "notice": "Old output omitted ({} lines)"}
_CHARACTERS_PER_TOKEN = 3.6


def recognises(file: TraceFile) -> bool:
    return any(_list_attempts(record)[0].keys() >= {"trajectory", "history", "info"} for record in file.sample)


def _list_attempts(record: JsonObject) -> list[JsonObject]:
    match record:
        case {"attempts": [dict(), *_] as attempts}:
            return list(attempts)
    return [record]


def read(file: TraceFile) -> Iterator[Run]:
    ids, name = ContentIds(), PurePath(file.name).name.partition(".traj")[0]
    for record in file.records():
        for attempt in _list_attempts(record.value):
            with file.reading(record.line):
                yield _read_run(attempt, ids.next(attempt["history"]), name)


def _read_run(trajectory: JsonObject, run_id: str, name: str) -> Run:
    info, messages = trajectory.get("info") or {}, base.get_list(trajectory, "history")
    config = read_object(trajectory.get("replay_config")).get("agent") or {}
    sent = fields.count((info.get("model_stats") or {}).get("tokens_sent"))
    processors = {item["type"]: item for item in base.get_list(config, "history_processors")}
    window = processors.get("last_n_observations") if config else _guess_window(messages, sent)
    uses_tools = any(message.get("tool_calls") for message in messages)
    model = (config.get("model") or {}).get("name")
    shared = make_call(model, NO_TOOLS, dialect=openai_chat.NAME)
    shared = shared if uses_tools else replace(shared, gap=None, tools_known=True)
    unsure = (
        replace(shared, gap=_UNKNOWN_CUTS, fidelity=Fidelity.PARTIAL) if processors.keys() - _UNDERSTOOD else shared
    )

    builder, names = RunBuilder(), ThreadNames(MAIN_THREAD)
    steps = iter([step for step in base.get_list(trajectory, "trajectory") if any(step.get("query") or ())])
    for number, agent in enumerate(dict.fromkeys(as_text(message.get("agent")) for message in messages)):
        history = MessageHistory(builder, names.of(agent, agent) if number else MAIN_THREAD)
        own = [message for message in messages if as_text(message.get("agent")) == agent]
        _add_calls(history, own, steps, window, (shared, unsure))
    tags = {"exit_status": info.get("exit_status"), "agent_version": info.get("swe_agent_version")}
    run = builder.build(Run(id=run_id, name=name, format=NAME, tags=fields.read_tags(tags)))
    # With function calling the totals are SWE-agent's own count, without the schemas and the calls, and far too low.
    if uses_tools or not (sent and run.calls):
        return run
    output = fields.count(info["model_stats"].get("tokens_received"))
    last = replace(run.calls[-1], rough=RoughUsage(Usage(sent, output=output), len(run.calls)))
    return replace(run, calls=(*run.calls[:-1], last))


def _add_calls(
    history: MessageHistory,
    messages: list[JsonObject],
    steps: Iterator[JsonObject],
    window: Json,
    calls: tuple[Call, Call],
) -> None:
    """Add one agent's calls. `calls` has what they share where the step logs its input, and where it does not."""
    outputs: list[int] = []
    hidden = 0
    for at, (message, blocks) in enumerate(zip(messages, _read_messages(messages), strict=True)):
        if not _is_reply(message):
            history.add(blocks, at)
            outputs += [at] if _is_observation(message) else []
        elif step := next((step for step in steps if step.get("response") == message.get("content")), None):
            query = [block for blocks in _read_messages(step["query"]) for block in blocks]
            history.add(tuple(query), ("query", at))
            history.keep([("query", at)])
            history.call(calls[0], blocks, at)
        else:
            # The first observation is the task, which always stays.
            stale = len(outputs) // window.get("polling", 1) * window.get("polling", 1) - window["n"] if window else 0
            for old in outputs[1 + hidden : max(0, stale)]:
                notice = window.get("notice", "Old environment output: ({} lines omitted)")
                lines = len(_read_text(messages[old]).splitlines())
                history.add(mark_as_output(_read_message(messages[old] | {"content": notice.format(lines)})), old)
                hidden += 1
            history.call(calls[1], blocks, at)


def _is_reply(message: JsonObject) -> bool:
    """Tell a model's reply from a demonstration's, and from the harness's last word."""
    is_exit = _read_text(message).startswith("Exit due to")
    return message.get("role") == "assistant" and not message.get("is_demo") and not is_exit


def _is_observation(message: JsonObject) -> bool:
    return message.get("role") in ("user", "tool") and not message.get("is_demo")


def _guess_window(messages: list[JsonObject], sent: int | None) -> JsonObject | None:
    """Tell by the total whether a run with no configuration kept only its last observations, as was the default."""
    sizes = [len(_read_text(message)) for message in messages]
    totals, outputs = list(accumulate(sizes)), [0]
    whole = dropped = 0
    for at, message in enumerate(messages):
        if _is_reply(message):
            whole += totals[at] - sizes[at]
            dropped += outputs[-6] - outputs[1] if len(outputs) > 6 else 0
        elif _is_observation(message):
            outputs.append(outputs[-1] + sizes[at])
    return _OLD_DEFAULT if not sent or sent * _CHARACTERS_PER_TOKEN < whole - dropped / 2 else None


def _read_text(message: JsonObject) -> str:
    content = message.get("content")
    return "".join(as_text(part.get("text")) for part in content) if isinstance(content, list) else as_text(content)


def _read_messages(messages: list[JsonObject]) -> Iterator[Blocks]:
    acted = False
    for message in messages:
        blocks = _read_message(message)
        yield mark_as_output(blocks) if acted and message.get("role") == "user" else blocks
        acted = _is_reply(message)


def _read_message(message: JsonObject) -> Blocks:
    content = message.get("content")
    has_images = isinstance(content, list) and any("image_url" in part for part in content)
    sent = {"role": message.get("role"), "content": content if has_images else _read_text(message)}
    sent |= {"tool_calls": message["tool_calls"]} if message.get("tool_calls") else {}
    sent |= {"tool_call_id": message["tool_call_ids"][0]} if message.get("tool_call_ids") else {}
    return openai_chat.read_message(sent)
