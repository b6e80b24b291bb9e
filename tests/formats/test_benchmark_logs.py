"""mini-swe-agent, ATIF and Inspect."""

import json

import pytest

from ingest.compression import zipfile
from ingest.dialects.assemble import rebuild
from ingest.model import Fidelity, Kind, Outcome, Usage
from tests.support.agent_logs import only_run, sent, write
from tests.support.logs import merge
from tests.support.runs import FIXTURES, assistant, read, tool_call, tool_result, user


def fixture(name):
    return json.loads((FIXTURES / name).read_text())


def test_command_output_under_the_user_role_is_a_tool_result_and_is_rebuilt_as_sent():
    trajectory = fixture("mini-swe-agent/cart-7.traj.json")
    run = only_run([trajectory])
    task, _, output = run.input(run.call(2))[1:]
    assert (task.kind, output.kind, output.error) == (Kind.TEXT, Kind.TOOL_RESULT, True)
    messages = [{"role": m["role"], "content": m["content"]} for m in trajectory["messages"][:4]]
    assert rebuild(run, run.call(2)) == {"temperature": 0, "messages": messages}


def test_a_malformed_reply_is_a_call_that_leaves_only_its_notice():
    def usage(tokens):
        return {"extra": {"response": {"choices": [], "usage": {"prompt_tokens": tokens}}, "raw_output": "unsent"}}

    messages = [user("Task"), user("Use a tool.") | usage(10), tool_call("bash", {}) | usage(20), tool_result("ok")]
    messages += [assistant("Done") | usage(30), {"role": "exit", "content": "patch"}]
    run = only_run([{"trajectory_format": "mini-swe-agent-1.1", "messages": messages}])
    assert [call.usage.input for call in run.calls] == [10, 20, 30]
    assert sent(run, 3) == ["Task", "Use a tool.", "{}", "ok"]
    assert not run.call(1).tools_known


def test_a_trajectory_of_the_responses_api_has_responses_for_messages():
    call = {"type": "function_call", "call_id": "c1", "name": "bash", "arguments": "{}"}
    response = {"object": "response", "output": [call], "usage": {"input_tokens": 10}, "extra": {}}
    output = {"type": "function_call_output", "call_id": "c1", "output": "ok", "extra": {"returncode": 0}}
    run = only_run(
        [{"trajectory_format": "mini-swe-agent-1.1", "messages": [user("Task"), response, output, response]}]
    )
    assert sent(run, 2) == ["Task", "{}", "ok"]


@pytest.fixture
def trajectory():
    return fixture("atif/trajectory.json")


def step(source, message, **fields):
    return {"source": source, "message": message, **fields}


def test_an_atif_observation_first_appears_in_the_next_call(trajectory):
    run = only_run([trajectory])
    assert sent(run, 1)[1:] == ["You work in a shell.", "Count the files."]
    assert sent(run, 2)[3:] == ['{"command":"ls"}', "a.txt b.txt"]
    assert run.call(2).usage == Usage(input=85, cached=60, output=4)
    assert run.call(2).complete


def test_atif_says_what_a_trajectory_leaves_out(trajectory):
    del trajectory["steps"][0], trajectory["agent"]["tool_definitions"]
    call = only_run([trajectory]).call(1)
    assert not call.tools_known and "system prompt" in call.gap and "tool_definitions" in call.gap


def test_atif_steps_that_called_no_model_and_repeated_openings_add_nothing(trajectory):
    steps = trajectory["steps"]
    steps[3:3] = [*steps[:2], step("agent", "Dispatched", llm_call_count=0)]
    run = only_run([trajectory])
    assert len(run.calls) == 2
    assert sent(run, 2)[4:] == ["a.txt b.txt", "Dispatched"]


def test_an_atif_compaction_replaces_the_context(trajectory):
    boundary = {"extra": {"context_management": {"boundary": "replace"}}}
    trajectory["steps"].insert(
        3, step("system", "Compacted", observation={"results": [{"content": "Two."}]}, **boundary)
    )
    run = only_run([trajectory])
    assert sent(run, 2)[1:] == ["You work in a shell.", "Two."]
    assert run.call(2).fidelity is Fidelity.PARTIAL


def test_atif_runs_that_share_a_session_id_stay_apart(trajectory):
    other = trajectory | {"steps": [*trajectory["steps"][:3], step("agent", "There are three.")]}
    assert only_run([trajectory]).id != only_run([other]).id


def test_atif_continuations_and_subagents_join_their_trial_in_order(trajectory, tmp_path):
    def part(name, *steps):
        return trajectory | {"agent": {"name": name}, "steps": list(steps)}

    later = part("shell-agent", step("agent", "Old", is_copied_context=True), step("agent", "Finished."))
    helper = part("helper", step("user", "Summarise"), step("agent", "Summary"))
    refers = {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "trajectory.summary.json"}]}]}
    first = trajectory | {"continued_trajectory_ref": "trajectory.cont-1.json", "subagent_trajectories": [helper]}
    first["steps"] = [*trajectory["steps"], step("system", "", observation=refers)]
    result = {"trial_name": "count__x1", "task_name": "count", "verifier_result": {"rewards": {"reward": 1.0}}}
    write(tmp_path / "result.json", [result])
    files = {"trajectory.cont-1.json": later, "trajectory.summary.json": helper, "trajectory.json": first}
    pieces = [only_run(path) for path in [write(tmp_path / "agent" / name, [body]) for name, body in files.items()]]
    assert len({(piece.id, piece.grows) for piece in pieces}) == 1
    run = merge(pieces)
    assert [call.thread for call in run.calls] == ["main", "main", "helper", "summary", "main"]
    assert sent(run, 5) == ["Old"]
    assert (run.name, run.outcome) == ("count__x1", Outcome.SUCCESS)


@pytest.fixture
def log():
    return fixture("inspect/log.json")


def test_inspect_resolves_pools_and_attachments_and_leaves_out_the_grader(log):
    run = only_run([log])
    assert (run.name, run.outcome, run.tags["level"]) == ("count-1-epoch-1", Outcome.SUCCESS, "easy")
    assert [call.usage.input for call in run.calls] == [50, 78]
    assert sent(run, 2)[1:] == ["Count the files.", "List them.", '{"cmd":"ls"}', "a.txt b.txt"]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
@pytest.mark.parametrize("header", ["header.json", "_journal/start.json"])
def test_an_eval_archive_holds_the_same_run_as_its_json(log, tmp_path, method, header):
    with zipfile.ZipFile(tmp_path / "log.eval", "w", method) as archive:
        archive.writestr(header, json.dumps({"version": 2, "eval": log["eval"]}))
        archive.writestr("summaries.json", "[]")
        archive.writestr("samples/1_epoch_1.json", json.dumps(log["samples"][0]))
    run, expected = only_run(tmp_path / "log.eval"), only_run([log])
    assert (run.id, run.calls) == (expected.id, expected.calls)


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 100, "input_tokens_cache_read": 60, "total_tokens": 110},
        {"input_tokens": 40, "input_tokens_cache_read": 60, "total_tokens": 110},
        {"input_tokens": 30, "input_tokens_cache_read": 60, "input_tokens_cache_write": 10},
        {"input_tokens": 100, "reasoning_tokens": 25, "total_tokens": 135},
    ],
)
def test_inspect_counts_cached_tokens_once_in_every_version(log, usage):
    log["samples"][0]["events"][1]["output"]["usage"] = usage | {"output_tokens": 10}
    assert only_run([log]).call(1).usage.input == 100


@pytest.mark.parametrize(
    ("value", "outcome"),
    [("P", Outcome.FAILURE), (True, Outcome.SUCCESS), (0.5, Outcome.FAILURE), ({"a": 1, "b": 0}, None)],
)
def test_only_full_marks_are_a_success_and_scoring_again_is_the_same_run(log, value, outcome):
    before = only_run([log])
    log["samples"][0]["scores"]["match"]["value"] = value
    run = only_run([log])
    assert (run.id, run.outcome) == (before.id, outcome)


def test_an_agent_inside_an_agent_is_a_thread_in_new_logs_and_old(log):
    sample = log["samples"][0]
    first, second, grader = (event for event in sample["events"] if event["event"] == "model")
    inner = {"event": "span_begin", "id": "judge", "parent_id": "solve", "type": "agent", "name": "searcher"}
    sample["events"] = [sample["events"][0], first, inner, grader, second]
    assert [call.thread for call in only_run([log]).calls] == ["main", "searcher", "main"]
    nested = {"event": "tool", "id": "c1", "function": "searcher", "events": [grader]}
    sample["events"] = [first, nested, second, {"event": "step", "type": "scorer", "action": "begin"}, grader]
    assert [call.thread for call in only_run([log]).calls] == ["main", "searcher", "main"]


def test_a_broken_sample_is_named_and_the_others_load(log):
    log["samples"].insert(0, {"id": 0, "epoch": 1, "events": "none"})
    runs, (problem,) = read([log])
    assert len(runs) == 1 and problem.cause.startswith("sample 1: `events` must be a list")
