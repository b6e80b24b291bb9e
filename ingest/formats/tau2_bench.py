"""tau2-bench results: simulations with usage, from which the agent's own view must be picked out."""

from __future__ import annotations

import json
from collections.abc import Iterator
from operator import itemgetter

from msgspec.structs import replace

from ingest import fields
from ingest.builder import RunBuilder
from ingest.dialects import base, openai_chat
from ingest.dialects.base import Blocks
from ingest.dialects.loose import read_object
from ingest.dialects.usage import read_openai_usage
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.formats.tau_bench import WRONG_DATABASE
from ingest.identity import ContentIds
from ingest.jsonio import JsonObject, as_text
from ingest.model import MAIN_THREAD, Call, Fidelity, Outcome, Run, revise

NAME = "tau2-bench"
_GAP = "tau2-bench does not store the short fixed instruction that it puts before the policy."
_SAMPLING = ("temperature", "top_p", "reasoning_effort")


def recognises(file: TraceFile) -> bool:
    return any(_is_results(record) or _is_simulation(record) for record in file.sample)


def _is_results(record: JsonObject) -> bool:
    return "info" in record and bool(record.keys() & {"simulations", "simulation_index"})


def _is_simulation(record: JsonObject) -> bool:
    return record.keys() >= {"task_id", "termination_reason", "start_time", "reward_info"}


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in file.records():
        with file.reading(record.line):
            results = record.value if _is_results(record.value) else _read_results_beside(file, record.value)
            info = results["info"]
            tickets = {task.get("id"): task.get("ticket") for task in results.get("tasks") or []}
            if not results.get("simulations") and not file.companions("simulations/*.json*"):
                file.notice("skipped: it holds no simulations", record.line)
            for number, simulation in enumerate(base.get_list(results, "simulations"), 1):
                with file.reading(record.line, f"simulation {number}"):
                    ticket = tickets.get(simulation.get("task_id"))
                    yield _read_run(ids.next([simulation, info["agent_info"]]), info, simulation, ticket)


def _read_results_beside(file: TraceFile, simulation: JsonObject) -> JsonObject:
    """Join a simulation that has a file of its own with the `results.json` above it."""
    header = file.beside("../results.json")
    if header is None or not header.sample:
        raise Refusal("a tau2-bench simulation needs the `results.json` above its folder; load that whole folder")
    return header.sample[0] | {"simulations": [simulation]}


def _read_run(run_id: str, info: JsonObject, simulation: JsonObject, ticket: str | None) -> Run:
    agent, environment = info["agent_info"], info["environment_info"]
    prompt = f"<policy>\n{simulation.get('policy') or environment['policy']}\n</policy>"
    if ticket and "solo" in str(agent.get("implementation")):
        prompt += f"\n<ticket>\n{ticket}\n</ticket>"
    shared = Call(
        model=agent.get("llm"),
        params={key: value for key, value in (agent.get("llm_args") or {}).items() if key in _SAMPLING},
        fidelity=Fidelity.REBUILT,
        tools_known=False,
        gap=_GAP,
    )
    builder = RunBuilder()
    builder.extend(MAIN_THREAD, openai_chat.read_message({"role": "system", "content": prompt}))
    previous_time = None
    if simulation["messages"] is None:
        raise Refusal("it has no `messages`; voice simulations are not read")
    entries = base.require_list(simulation["messages"], "messages")
    for index, entry in enumerate(inner for outer in entries for inner in outer.get("tool_messages") or [outer]):
        entry = entry | {"role": base.read_role(entry).value}
        time = fields.read_timestamp(entry.get("timestamp"))
        is_fixed_greeting = index == 0 and not entry.get("usage") and not entry.get("tool_calls")
        if entry["role"] == "assistant" and not is_fixed_greeting:
            builder.call(_read_call(shared, entry, previous_time, time), _read_blocks(entry))
        elif _agent_sees(entry):
            builder.extend(MAIN_THREAD, _read_blocks(entry))
        previous_time = time
    grade = simulation.get("reward_info") or {}
    reward = grade.get("reward")
    tags = {
        "domain": environment.get("domain_name"),
        "task": simulation.get("task_id"),
        "trial": simulation.get("trial"),
        "ended_by": simulation.get("termination_reason"),
    }
    return builder.build(
        Run(
            id=run_id,
            name=as_text(simulation.get("id")) or run_id,
            title=f"{tags['domain']} task {tags['task']}" if tags["domain"] and tags["task"] is not None else None,
            format=NAME,
            outcome=fields.read_outcome(reward),
            score=fields.read_number(reward),
            failed_checks=_list_failed_checks(grade) if fields.read_outcome(reward) is Outcome.FAILURE else (),
            tags=fields.read_tags(tags),
        )
    )


def _list_failed_checks(grade: JsonObject) -> tuple[str, ...]:
    """List the checks that cost the reward, and then those that were made but do not count."""
    scored = read_object(grade.get("reward_breakdown"))
    failed = [(bool(scored) and kind not in scored, text) for kind, text in _describe_failures(grade)]
    note = as_text(read_object(grade.get("info")).get("note"))
    checks = [f"{text} (not scored)" if aside else text for aside, text in sorted(failed, key=itemgetter(0))]
    return tuple(filter(None, (note, *checks)))


def _describe_failures(grade: JsonObject) -> Iterator[tuple[str, str]]:
    if read_object(grade.get("db_check")).get("db_match") is False:
        yield "DB", WRONG_DATABASE
    for check in _list_unmet(grade, "action_checks", "action_match"):
        action = read_object(check.get("action"))
        who = "customer" if action.get("requestor") == "user" else "agent"
        yield "ACTION", f"The {who} did not call {_describe_action(action, 'name')}"
    for check in _list_unmet(grade, "env_assertions"):
        yield "ENV_ASSERTION", f"Not met: {_describe_action(read_object(check.get('env_assertion')), 'func_name')}"
    for check in _list_unmet(grade, "communicate_checks"):
        yield "COMMUNICATE", f"The agent did not say “{as_text(check.get('info'))}”."
    for check in _list_unmet(grade, "nl_assertions"):
        yield "NL_ASSERTION", f"Not met: “{as_text(check.get('nl_assertion'))}” {as_text(check.get('justification'))}"


def _list_unmet(grade: JsonObject, kind: str, verdict: str = "met") -> list[JsonObject]:
    checks = grade.get(kind)
    return [
        check for check in map(read_object, checks if isinstance(checks, list) else ()) if check.get(verdict) is False
    ]


def _describe_action(action: JsonObject, name: str) -> str:
    return f"{as_text(action.get(name))} {as_text(action.get('arguments') or None)}".strip()


def _read_call(shared: Call, entry: JsonObject, asked_at: float | None, answered_at: float | None) -> Call:
    response = entry.get("raw_data") or {}
    usage = read_openai_usage(response | {"usage": (response.get("usage") or {}) | (entry.get("usage") or {})})
    shared = replace(shared, response_id=as_text(response.get("id")) or None)
    if asked_at is None or answered_at is None or answered_at < asked_at:
        return replace(shared, usage=usage, started_at=answered_at)
    return replace(shared, usage=usage, started_at=asked_at, seconds=answered_at - asked_at)


def _agent_sees(entry: JsonObject) -> bool:
    """Tell whether the agent sees a message. In some domains the customer has tools that are hidden from it."""
    if entry["role"] == "tool":
        return bool(entry.get("requestor", "assistant") == "assistant")
    return entry["role"] == "assistant" or not entry.get("tool_calls")


def _read_blocks(entry: JsonObject) -> Blocks:
    message = {"role": entry["role"], "content": entry.get("content")}
    if entry["role"] == "tool":
        (result,) = openai_chat.read_message(message | {"tool_call_id": entry.get("id")})
        return (revise(result, error=True) if entry.get("error") else result,)
    for call in entry.get("tool_calls") or []:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        message.setdefault("tool_calls", []).append({"id": call.get("id"), "type": "function", "function": function})
    return openai_chat.read_message(message)
