import pytest

from bloatscope.analysis.pipeline import analyse
from ingest.model import Fidelity, Kind, Role, Usage
from tests.support.agent_logs import CodexLog, at, codex_id, only_run, sent, write
from tests.support.logs import merge
from tests.support.runs import read

PROMPT = "You write code."


@pytest.fixture
def log():
    log = CodexLog()
    log.turn(11, "Fix the total")
    return log


def spawned_by(parent):
    return {"subagent": {"thread_spawn": {"parent_thread_id": codex_id(parent)}}}


def rollout(home, day, log):
    name = f"rollout-2026-03-{day}T09-00-00-{log.lines[0]['payload']['id']}.jsonl"
    return write(home / "sessions" / "2026" / "03" / day / name, log.lines)


@pytest.mark.parametrize("usage_first", [True, False])
def test_a_tool_output_belongs_to_the_next_call_wherever_the_usage_stands(log, usage_first):
    log.calls("c1", "ls")
    for step in [lambda: log.usage(100), lambda: log.output("c1", "cart.py")][:: 1 if usage_first else -1]:
        step()
    log.answer("Fixed.", 140)
    run = only_run(log.lines)
    assert sent(run, 1) == [PROMPT, "Fix the total"]
    assert sent(run, 2) == [PROMPT, "Fix the total", "ls", "cart.py"]
    assert run.call(2).usage == Usage(input=140, cached=70, output=9)


def test_repeated_and_empty_token_counts_are_not_calls(log):
    log.event("token_count", info=None)
    log.answer("Fixed.", 100)
    repeat = log.lines[-1]["payload"]
    log.turn(12, "Again")
    log.line("event_msg", repeat)
    log.answer("Fixed again.", 100)
    assert [call.usage.input for call in only_run(log.lines).calls] == [100, 100]


def test_a_usage_record_and_its_event_are_one_call(log):
    log.says("assistant", "Fixed.")
    log.line("token_usage_record", {"usage": {"input_tokens": 100, "cached_input_tokens": 50, "output_tokens": 9}})
    log.usage(100)
    assert len(only_run(log.lines).calls) == 1


def test_each_call_has_its_turns_model_and_the_stated_window(log):
    log.answer("Fixed.", 100)
    log.turn(12, "Again", model="gpt-5-mini")
    log.answer("Fixed again.", 120)
    run = only_run(log.lines)
    assert [call.model for call in run.calls] == ["gpt-5.1-codex", "gpt-5-mini"]
    assert analyse(run).ledger.count(2).window == 258_400


@pytest.mark.parametrize(
    ("payload", "kept"),
    [
        ({"message": "", "replacement_history": [{"type": "message", "role": "user", "content": "Kept"}]}, ["Kept"]),
        ({"message": "Summary"}, ["Fix the total", "Summary"]),
    ],
)
def test_a_compaction_replaces_the_history(log, payload, kept):
    log.answer("Fixed.", 100)
    log.line("compacted", payload)
    log.usage(0)
    log.answer("Going on.", 40)
    assert sent(only_run(log.lines), 2) == [PROMPT, *kept]


def test_an_output_past_the_turns_limit_is_sent_without_its_middle(log):
    log.line("turn_context", {"model": "gpt-5", "truncation_policy": {"mode": "tokens", "limit": 5}})
    log.calls("c1", "ls")
    log.usage(100)
    log.output("c1", "a" * 12 + "m" * 40 + "z" * 12)
    log.answer("Listed.", 120)
    assert sent(only_run(log.lines), 2)[-1] == "a" * 12 + "…10 tokens truncated…" + "z" * 12


def test_a_rolled_back_turn_is_paid_for_but_not_sent_again(log):
    log.answer("Fixed.", 100)
    log.turn(12, "Delete it")
    log.answer("Deleted.", 120)
    log.event("thread_rolled_back", num_turns=1)
    log.turn(13, "Test it")
    log.answer("Tested.", 125)
    assert sent(only_run(log.lines), 3) == [PROMPT, "Fix the total", "Fixed.", "Test it"]


def test_the_output_of_an_interrupted_turn_is_history_and_no_call(log):
    log.says("assistant", "Let me")
    log.event("turn_aborted")
    log.turn(12, "Stop")
    log.answer("Stopped.", 100)
    run = only_run(log.lines)
    assert sent(run, 1) == [PROMPT, "Fix the total", "Let me", "Stop"]


def test_injected_context_is_system_and_no_title_and_a_failed_command_is_an_error():
    log = CodexLog(dynamic_tools=[{"name": "now", "inputSchema": {}}, {"name": "later", "deferLoading": True}])
    log.says("user", "# AGENTS.md instructions for /src/shop\nRun the tests.")
    log.turn(11, "Fix the total")
    for call_id, code in (("c1", 1), ("c2", 0)):
        log.calls(call_id, "pytest")
        log.output(call_id, f"Wall time: 1 seconds\nProcess exited with code {code}\nOutput:\nExit code: 7")
        log.usage(100 + code)
    run = only_run(log.lines)
    assert run.title == "Fix the total"
    assert [block.name for block in run.blocks if block.role is Role.SYSTEM] == ["now", None, "AGENTS.md"]
    assert [block.error for block in run.blocks if block.kind is Kind.TOOL_RESULT] == [True, False]


@pytest.mark.parametrize("sign", ["turn ids", "ordinal", "pause"])
def test_a_fork_counts_only_its_own_calls(log, sign):
    log.answer("Fixed.", 100)
    own_from = {"subagent_history_start_ordinal": len(log.lines) + 1} if sign == "ordinal" else {}
    fork = CodexLog(20, forked_from_id=codex_id(10), **own_from)
    fork.lines += [line | {"timestamp": at(0), "ordinal": line["ordinal"] + 1} for line in log.lines]
    fork.total = log.total
    fork.turn(21, "Try another way")
    fork.answer("Tried.", 130)
    if sign != "turn ids":
        fork.lines = [line for line in fork.lines if line["payload"].get("type") != "task_started"]
    run = only_run(fork.lines)
    assert (run.name, [call.usage.input for call in run.calls]) == (codex_id(20), [130])
    assert sent(run, 1) == [PROMPT, "Fix the total", "Fixed.", "Try another way"]


def test_a_fork_that_names_its_history_reads_it_from_the_other_log(log, tmp_path):
    log.answer("Fixed.", 100)
    fork = CodexLog(20, history_base={"thread_id": codex_id(10), "end_ordinal_exclusive": len(log.lines)})
    fork.total = log.total
    fork.turn(21, "Try another way")
    fork.answer("Tried.", 130)
    log.turn(12, "Not in the fork")
    path = rollout(tmp_path, "03", fork)
    assert only_run(path).call(1).fidelity is Fidelity.PARTIAL
    rollout(tmp_path, "02", log)
    run = only_run(path)
    assert len(run.calls) == 1
    assert sent(run, 1) == [PROMPT, "Fix the total", "Fixed.", "Try another way"]


def test_subagents_at_any_depth_are_threads_of_the_topmost_session(log, tmp_path):
    log.answer("Delegated.", 100)
    child = CodexLog(20, start=60, source=spawned_by(10), agent_role="explorer", agent_nickname="Ash")
    grandchild = CodexLog(30, start=120, source=spawned_by(20))
    for number, inner in ((21, child), (31, grandchild)):
        inner.turn(number, "Look around")
        inner.answer("Looked.", 50)
    paths = [rollout(tmp_path, day, each) for day, each in (("02", log), ("02", child), ("03", grandchild))]
    pieces = [only_run(path) for path in paths]
    assert len({piece.id for piece in pieces}) == 1
    run = merge(pieces[::-1])
    assert [call.thread for call in run.calls] == ["main", "explorer Ash 0020", "agent 0030"]
    assert run.title == "Fix the total"


def test_a_log_of_the_first_versions_has_calls_without_usage(log):
    log.calls("c1", "ls")
    log.output("c1", "cart.py")
    log.says("assistant", "Fixed.")
    items = [line["payload"] for line in log.lines if line["type"] == "response_item"]
    run = only_run([{"id": "s1", "timestamp": at(0), "instructions": None}, {"record_type": "state"}, *items])
    assert (run.name, [call.usage for call in run.calls]) == ("s1", [Usage(), Usage()])
    assert sent(run, 2) == ["Fix the total", "ls", "cart.py"]


def test_a_misshapen_line_is_reported_and_the_rest_loads(log):
    log.line("response_item", "not an item")
    log.answer("Fixed.", 100)
    (run,), (problem,) = read(log.lines)
    assert (len(run.calls), problem.line) == (1, 6)
