import pytest

from bloatscope.analysis.pipeline import analyse
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.dialects.assemble import rebuild
from ingest.model import Fidelity, Kind, Role, Usage
from tests.support.agent_logs import ClaudeLog, only_run, sent, write
from tests.support.runs import jsonl, read


@pytest.fixture
def log():
    log = ClaudeLog()
    log.user("Fix the cart total")
    return log


def test_a_reply_split_over_lines_is_one_call_with_its_cache_counted_once(log):
    log.reply("m1", "Looking.", tokens=9000, output=1)
    log.reply("m1", "Looking.", tokens=9000, output=1)
    log.calls("m1", "a", tokens=9000, output=40)
    run = only_run(log.lines)
    assert [call.usage for call in run.calls] == [Usage(input=9000, cached=8900, cache_write=96, output=40)]
    assert [block.kind for block in run.output(run.call(1))] == [Kind.TEXT, Kind.TOOL_CALL]


def test_results_beside_the_path_are_sent_together_before_what_the_user_adds(log):
    first = log.calls("m1", "a")
    second = log.calls("m1", "b")
    log.result("a", "text of a", parentUuid=first)
    log.result("b", "text of b", parentUuid=second)
    log.line("progress", data={"type": "hook_progress"})
    log.user("and the tax")
    log.reply("m2", "Done.")
    run = only_run(log.lines)
    messages = rebuild(run, run.call(2))["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "user"]
    assert [part.get("tool_use_id") for part in messages[2]["content"]] == ["a", "b", None]


def test_what_the_log_leaves_out_is_unrecorded_with_the_reason(log):
    log.reply("m1", "Done.", tokens=20_000)
    run = only_run(log.lines)
    assert analyse(run).ledger.count(1).by_source[Source.UNRECORDED] > 19_900
    assert not run.call(1).tools_known
    assert "system prompt" in run.call(1).gap and "OTEL_LOG_RAW_API_BODIES" in run.call(1).gap


def test_an_abandoned_branch_is_paid_for_but_not_sent_again(log):
    fork = log.reply("m1", "Which one?")
    log.user("The left")
    log.reply("m2", "Left it is.")
    log.user("The right", parentUuid=fork)
    log.reply("m3", "Right it is.")
    run = only_run(log.lines)
    assert sent(run, 2)[-1] == "The left"
    assert sent(run, 3) == ["Fix the cart total", "Which one?", "The right"]


def test_history_restarts_at_a_compaction(log):
    log.reply("m1", "Done.")
    log.line("system", subtype="compact_boundary", parentUuid=None)
    log.user("Summary: the total was fixed.", isCompactSummary=True)
    log.reply("m2", "What next?")
    assert sent(only_run(log.lines), 2) == ["Summary: the total was fixed."]


def test_messages_that_a_compaction_preserved_follow_its_summary(log):
    log.reply("m1", "Done.")
    head = log.user("Now the tax")
    tail = log.reply("m2", "Taxed.")
    kept = {"preservedSegment": {"headUuid": head, "tailUuid": tail, "anchorUuid": "u6"}}
    log.line("system", subtype="compact_boundary", parentUuid=None, compactMetadata=kept)
    log.user("Summary.", isCompactSummary=True)
    log.user("Ship it")
    log.reply("m3", "Shipped.")
    run = only_run(log.lines)
    assert sent(run, 2) == ["Fix the cart total", "Done.", "Now the tax"]
    assert sent(run, 3) == ["Summary.", "Now the tax", "Taxed.", "Ship it"]


def test_a_microcompaction_clears_the_named_results_from_then_on(log):
    log.calls("m1", "a")
    log.result("a", "a long file")
    log.calls("m2", "b")
    log.result("b", "another file")
    log.line("system", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIds": ["a"]})
    log.reply("m3", "Read.")
    log.user("Go on")
    log.reply("m4", "Going.")
    run = only_run(log.lines)
    assert ["a long file" in sent(run, number) for number in (2, 3, 4)] == [True, False, False]
    assert "another file" in sent(run, 4)


def test_a_sharp_fall_in_the_input_that_no_line_explains_is_owned_up_to(log):
    for number, tokens in enumerate((90_000, 89_000, 50_000, 51_000)):
        log.reply(f"m{number}", "Done.", tokens=tokens)
        log.user("Go on")
    notes = [count.note or "" for count in Ledger(only_run(log.lines)).counts]
    assert ["The count fell by 39,0" in note for note in notes] == [False, False, True, False]


def test_error_notices_are_neither_calls_nor_history(log):
    log.reply("e1", "API Error: overloaded", model="<synthetic>", isApiErrorMessage=True)
    log.user("Try again")
    log.reply("m1", "Done.")
    run = only_run(log.lines)
    assert len(run.calls) == 1
    assert sent(run, 1) == ["Fix the cart total", "Try again"]


def test_a_broken_line_is_reported_and_is_a_gap_not_a_loss(log):
    log.reply("m1", "Done.")
    log.user("Now the tax")
    log.reply("m2", "Taxed.")
    content = jsonl(log.lines[:2]) + b'{"type": "user", "mess\n' + jsonl(log.lines[3:])
    (run,), (problem,) = read(content)
    assert (problem.line, problem.refused) == (3, True)
    assert sent(run, 2) == ["Fix the cart total", "Done."]
    assert [call.fidelity for call in run.calls] == [Fidelity.REBUILT, Fidelity.PARTIAL]


def test_lines_that_are_their_own_ancestors_do_not_hang(log):
    log.lines[0]["parentUuid"] = "u2"
    log.user("again")
    log.reply("m1", "Done.")
    assert sent(only_run(log.lines), 1) == ["Fix the cart total", "again"]


def test_injected_instructions_count_as_system_and_stay_in_the_user_message(log):
    log.line("attachment", attachment={"type": "skill_listing", "content": "- deploy: ships the shop"})
    log.line("attachment", attachment={"type": "hook_success", "stdout": "never sent"})
    log.line("attachment", attachment={"type": "date"}, rendered=[{"content": "It is Monday."}])
    log.reply("m1", "Done.")
    run = only_run(log.lines)
    named = [(block.role, block.name) for block in run.input(run.call(1))]
    assert named == [(Role.USER, None), (Role.SYSTEM, "skill listing"), (Role.SYSTEM, "date")]
    assert [len(message["content"]) for message in rebuild(run, run.call(1))["messages"]] == [3]


def test_a_prompt_snapshot_gives_the_system_prompt_and_tools_of_every_call(log):
    snapshot = {"type": "prompt_snapshot", "systemPrompt": ["Be brief.", "__SYSTEM_PROMPT_DYNAMIC_BOUNDARY__"]}
    log.line("attachment", attachment=snapshot)
    log.reply("m1", "Done.")
    tools = [{"name": "Read", "description": "Reads.", "schema": {"type": "object"}}]
    log.line("attachment", attachment=snapshot | {"tools": tools})
    log.user("Thanks")
    log.reply("m2", "Welcome.")
    run = only_run(log.lines)
    for call in run.calls:
        request = rebuild(run, call)
        assert call.tools_known
        assert request["system"] == [{"type": "text", "text": "Be brief."}]
        assert request["tools"] == [{"name": "Read", "description": "Reads.", "input_schema": {"type": "object"}}]


TASK = {"description": "Find the tax", "prompt": "Where is tax computed?", "subagent_type": "Explore"}


def test_inline_sidechains_are_threads_that_do_not_see_their_parent(log):
    asked = log.calls("m1", "t", "Task", TASK)
    for number in (1, 2):
        log.user(TASK["prompt"], isSidechain=True, parentUuid=None)
        log.reply(f"s{number}", "In tax.py.", isSidechain=True)
    log.result("t", "In tax.py.", parentUuid=asked)
    log.reply("m2", "Found.")
    run = only_run(log.lines)
    assert [call.thread for call in run.calls] == ["main", "Find the tax (Explore)", "Find the tax (Explore) 2", "main"]
    assert sent(run, 2) == [TASK["prompt"]]
    assert len(sent(run, 4)) == 3


@pytest.mark.parametrize("own_log", [True, False])
def test_a_subagent_is_counted_once_from_its_own_log_or_else_from_progress(log, tmp_path, own_log):
    inner = ClaudeLog(start=2, prefix="a", isSidechain=True, agentId="ab12")
    inner.user(TASK["prompt"])
    inner.calls("s1", "g")
    inner.result("g", "tax.py")
    inner.reply("s2", "In tax.py.")
    log.calls("m1", "t", "Task", TASK)
    for line in inner.lines[:3]:
        nested = {key: line[key] for key in ("type", "message", "uuid", "timestamp")}
        log.line("progress", data={"type": "agent_progress", "agentId": "ab12", "message": nested})
    log.result("t", "In tax.py.")
    log.reply("m2", "Found.")
    if own_log:
        write(tmp_path / "session" / "subagents" / "agent-ab12.jsonl", inner.lines)
    run = only_run(write(tmp_path / "session.jsonl", log.lines))
    assert [call.id for call in run.calls] == (["m1", "s1", "s2", "m2"] if own_log else ["m1", "s1", "m2"])
    assert run.call(2).thread == "Find the tax (Explore)"
    assert run.call(2).fidelity is (Fidelity.REBUILT if own_log else Fidelity.PARTIAL)


def test_calls_copied_from_a_session_beside_this_one_are_history_only(log, tmp_path):
    log.reply("m1", "Done.")
    original = list(log.lines)
    log.user("More", sessionId="resumed")
    log.reply("m2", "More done.", sessionId="resumed")
    resumed = write(tmp_path / "resumed.jsonl", log.lines)
    assert len(only_run(resumed).calls) == 2
    write(tmp_path / f"{log.shared['sessionId']}.jsonl", original)
    run = only_run(resumed)
    assert (run.name, [call.id for call in run.calls]) == ("resumed", ["m2"])
    assert sent(run, 1) == ["Fix the cart total", "Done.", "More"]


def test_stream_json_output_is_read_though_it_lacks_the_prompt(log):
    log.calls("m1", "a")
    log.result("a", "text of a")
    log.reply("m2", "Done.")
    lines = [{"type": "system", "subtype": "init", "session_id": "s"}]
    lines += [
        {"type": line["type"], "message": line["message"], "parent_tool_use_id": None, "session_id": "s"}
        for line in log.lines[1:]
    ]
    run = only_run(lines)
    assert sent(run, 2)[-1] == "text of a"
    assert {call.fidelity for call in run.calls} == {Fidelity.PARTIAL}


@pytest.mark.parametrize(
    ("notes", "title"),
    [
        ([], "Fix the cart total"),
        ([{"type": "summary", "summary": "Another session", "leafUuid": "elsewhere"}], "Fix the cart total"),
        ([{"type": "ai-title", "aiTitle": "Cart total bug"}], "Cart total bug"),
        ([{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Cart"}], "Mine"),
    ],
)
def test_the_title_is_the_given_one_or_else_the_first_real_prompt(notes, title):
    log = ClaudeLog()
    log.user("<command-name>/clear</command-name>")
    log.user("## Fix the\ncart total")
    log.reply("m1", "Done.")
    assert only_run([*notes, *log.lines]).title == title


def test_a_session_without_calls_is_no_run_and_no_refusal(log):
    runs, (problem,) = read(log.lines)
    assert not runs and not problem.refused
