import json

import pytest

from ingest.dialects.assemble import rebuild
from ingest.model import Fidelity, Kind, Outcome
from tests.support.agent_logs import at, only_run, sent
from tests.support.runs import FIXTURES, assistant, jsonl, read, tool, tool_turn, user

CHAT = [user("Hi"), assistant("Hello"), user("Bye"), assistant("Goodbye")]
ASKED = {"request": {"model": "gpt-4.1", "messages": [user("Hi")]}}


def test_each_assistant_message_of_a_transcript_is_a_call_on_all_before_it():
    messages = [user("Order?"), *tool_turn("get_order", {"id": 7}, "late"), assistant("It is late.")]
    run = only_run([{"id": 7, "messages": messages, "tools": [tool("get_order")], "reward": 1, "metadata": {"v": 2}}])
    assert (run.name, run.outcome, run.tags) == ("7", Outcome.SUCCESS, {"v": "2"})
    assert rebuild(run, run.call(2)) == {"tools": [tool("get_order")], "messages": messages[:3]}
    assert run.call(2).fidelity is Fidelity.REBUILT


def test_no_tools_is_not_unknown_tools():
    runs, _ = read([{"messages": CHAT, "tools": []}, {"messages": CHAT}])
    assert [run.call(1).tools_known for run in runs] == [True, False]


def test_transcripts_with_one_id_stay_apart_and_keep_their_run_ids_in_another_file():
    records = [{"id": "same", "messages": CHAT}, {"id": "same", "messages": CHAT[2:]}, {"id": "same", "messages": CHAT}]
    ids = [run.id for run in read(records)[0]]
    assert len(set(ids)) == 3
    assert [run.id for run in read(records, name="copy.jsonl")[0]] == ids


def test_lines_that_each_repeat_the_conversation_so_far_are_one_run_unless_graded():
    assert len(only_run([{"messages": CHAT[:2]}, {"messages": CHAT}]).calls) == 2
    assert len(read([{"messages": CHAT[:2], "reward": 0}, {"messages": CHAT, "reward": 1}])[0]) == 2


@pytest.mark.parametrize(
    ("content", "calls"),
    [(jsonl(CHAT), [2]), (jsonl([CHAT]), [2]), (json.dumps(CHAT, indent=1).encode(), [2]), (jsonl([CHAT] * 2), [2, 2])],
)
def test_bare_messages_are_a_transcript(content, calls):
    assert [len(run.calls) for run in read(content)[0]] == calls


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ({"messages": CHAT}, {"messages": "Hi"}, "`messages` must be a list"),
        ({"messages": CHAT}, {"messages": [{"content": "Hi"}]}, "no role"),
        ({"messages": CHAT}, {"id": 3}, "no `messages`"),
        (ASKED, {"response": {}}, "'request' is missing"),
        (ASKED, {"request": {"model": "m"}}, "no `messages`, `input` or `contents`"),
        (ASKED, ASKED | {"response": 5}, "the response must be"),
        (ASKED, ASKED | {"response": [{"what": 1}]}, "not of any provider's stream events"),
        (ASKED, ASKED | {"timestamp": "01/02/2026"}, "day-first or month-first"),
    ],
)
def test_a_bad_record_is_refused_by_file_line_and_cause_while_the_others_load(good, bad, cause):
    runs, (problem,) = read([good, bad, good])
    assert len(runs) == 2
    assert problem.refused and str(problem).startswith("log.jsonl, line 2: ") and cause in problem.cause


@pytest.mark.parametrize(
    "record",
    [
        {"filePath": "a.js", "messages": [{"ruleId": "semi"}]},
        {"messages": {"hello": "Hallo"}},
        {"request": {"method": "GET", "url": "/"}},
    ],
)
def test_other_json_with_the_same_field_names_is_not_a_trace(record):
    runs, (problem,) = read([record])
    assert not runs and "not a trace" in problem.cause


def test_a_run_id_joins_requests_in_time_order_and_any_may_give_the_outcome():
    def record(run_id, text, second, **fields):
        return {"run_id": run_id, "timestamp": at(second), "request": {"messages": [user(text)]}, **fields}

    runs, _ = read([record("a", "two", 2), record(0, "other", 0), record("a", "one", 1, reward=1)])
    assert [(run.name, run.grows, run.outcome) for run in runs] == [("a", True, Outcome.SUCCESS), ("0", True, None)]
    assert [sent(runs[0], number) for number in (1, 2)] == [["one"], ["two"]]


def test_a_record_delivered_twice_is_one_call_but_a_repeated_request_is_two():
    delivered = ASKED | {"run_id": "a", "timestamp": at(0), "response": {"id": "r1", "choices": []}}
    assert len(only_run([delivered, delivered]).calls) == 1
    assert len(only_run([ASKED | {"run_id": "a"}] * 2).calls) == 2


@pytest.mark.parametrize(
    ("response", "text"),
    [
        ("Hello", "Hello"),
        ('{"answer": 4}', '{"answer": 4}'),
        (assistant("Hello"), "Hello"),
        (json.dumps({"choices": [{"message": assistant("Hello")}]}), "Hello"),
    ],
)
def test_a_response_may_be_text_or_a_bare_message(response, text):
    run = only_run([{"request": json.dumps(ASKED["request"]), "response": response}])
    assert [block.text for block in run.output(run.call(1))] == [text]


def test_credentials_among_a_requests_arguments_are_not_kept():
    secrets = {"api_key": "sk-secret", "extra_headers": {"Authorization": "Bearer sk-secret"}}
    run = only_run([{"request": ASKED["request"] | secrets}])
    assert rebuild(run, run.call(1)) == ASKED["request"]


def test_a_crashed_tau_bench_run_is_a_failure_without_calls():
    runs, _ = read(FIXTURES / "tau-bench" / "results.json")
    assert [(run.name, run.outcome, len(run.calls)) for run in runs] == [
        ("task-0-trial-0", Outcome.SUCCESS, 2),
        ("task-1-trial-0", Outcome.FAILURE, 0),
    ]


def test_a_tau2_agent_sees_neither_the_customers_tools_nor_their_usage():
    run = only_run(FIXTURES / "tau2-bench" / "results.json")
    assert [call.usage.input for call in run.calls] == [900, 960]
    assert sent(run, 2) == [
        "<policy>\nCheck the line first.\n</policy>",
        "How can I help?",
        "My phone has no signal.",
        '{"line": "L7"}',
        "No such line",
    ]
    assert [block.error for block in run.blocks if block.kind is Kind.TOOL_RESULT] == [True]


def test_tau2_simulations_in_files_of_their_own_are_the_same_runs(tmp_path):
    whole = FIXTURES / "tau2-bench" / "results.json"
    results = json.loads(whole.read_text())
    (tmp_path / "simulations").mkdir()
    (apart := tmp_path / "simulations" / "one.json").write_text(json.dumps(results.pop("simulations")[0]))
    assert "results.json" in read(apart)[1][0].cause
    (tmp_path / "results.json").write_text(json.dumps(results | {"simulation_index": []}))
    assert only_run(apart).id == only_run(whole).id
    assert read(tmp_path / "results.json") == ([], [])


SERVER = {"type": "mcp", "server_url": "https://me:hush@desk.test/mcp?key=hush", "authorization": "hush"}


@pytest.mark.parametrize(
    "request_body",
    [
        {"input": "Hi", "tools": [SERVER]},
        {"input": [{"type": "additional_tools", "role": "developer", "tools": [SERVER]}, user("Hi")]},
        {
            "messages": [user("Hi")],
            "mcp_servers": [{"type": "url", "url": "https://desk.test/mcp", "authorization_token": "hush"}],
        },
    ],
)
def test_the_logins_of_mcp_servers_are_never_kept(request_body):
    run = only_run([{"request": request_body}])
    kept = str((run.blocks, run.calls))
    assert "hush" not in kept and "https://desk.test/mcp" in kept
