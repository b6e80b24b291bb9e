"""What each coding agent's calls were sent, as its history is edited, and what a load of a growing log gives."""

import json
import sqlite3
from contextlib import closing

import pytest

from bloatscope.analysis.pipeline import analyse
from bloatscope.loading.loader import load
from bloatscope.providers.endpoints import Endpoint, Provider
from bloatscope.store import reads
from bloatscope.trims.context import CallContext
from ingest.model import Kind
from tests.replay.scenes import planned
from tests.support.agent_logs import write
from tests.support.provider_rules import check_request
from tests.support.runs import FIXTURES, read, run_of, shared

RESULT = "port = 8042"


def sample(name):
    text = (FIXTURES / name).read_text()
    return [json.loads(line) for line in text.splitlines()] if name.endswith(".jsonl") else json.loads(text)


def sent(run, number=0):
    return [block.text for block in run.input(run.call(number))]


def results(run, number=0):
    return [block.text for block in run.input(run.call(number)) if block.kind is Kind.TOOL_RESULT]


def text(words):
    return {"type": "text", "text": words}


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def only_run(path):
    (run,), problems = read(path)
    assert not problems
    return run


def stored_run(store):
    (row,) = store.rows("SELECT run_id FROM runs")
    with store.reading():
        return reads.read_analysis(store, row["run_id"]).run


@pytest.mark.parametrize(
    "name",
    [
        "gemini-cli/session.json",
        "gemini-cli/session.jsonl",
        "copilot-cli/events.jsonl",
        "cline/api_conversation_history.json",
        "opencode/export.json",
        "swe-agent/shop-7.traj",
        "openhands/output.jsonl",
        "openhands/sdk-events.json",
    ],
)
def test_the_second_call_is_sent_the_result_and_nothing_is_orphaned(name):
    run = only_run(FIXTURES / name)
    assert not results(run, 1)
    assert [RESULT in result for result in results(run, 2)] == [True]
    assert "orphan-tool-message" not in {finding.kind for finding in analyse(run).findings}
    endpoint = Endpoint(Provider.GEMINI, "gemini-3-pro") if "gemini" in name else None
    request = planned(CallContext(analyse(run), 2), endpoint=endpoint).original.request
    check_request(run.call(2).dialect, request)


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("gemini-cli/session.jsonl", 4),
        ("copilot-cli/events.jsonl", 6),
        ("cursor/transcript.jsonl", 2),
        ("cline/api_conversation_history.json", 2),
        ("openhands/sdk-events.json", 3),
    ],
)
def test_a_session_that_grows_stays_one_run_and_a_shorter_copy_changes_nothing(store, tmp_path, name, short):
    path, records = tmp_path / "5e551011-0000-4000-8000-000000000001.jsonl", sample(name)
    seen = []
    for count in (short, len(records), short):
        assert not load(store, [write(path, records[:count])]).problems
        seen += store.rows("SELECT calls, (SELECT sum(input_tokens) FROM calls) AS tokens FROM runs")
    assert [row["calls"] for row in seen] == [1, 2, 2]
    assert seen[1] == seen[2]


def gemini(key, content, tokens=None):
    return {"id": key, "type": "gemini" if key[0] == "g" else "user", "content": content, "tokens": tokens}


def test_gemini_counts_thinking_as_output():
    usage = only_run(FIXTURES / "gemini-cli/session.json").call(2).usage
    assert (usage.input, usage.cached, usage.output, usage.reasoning) == (7060, 4096, 32, 20)


@pytest.mark.parametrize(
    ("edit", "left"),
    [
        ({"$rewindTo": "u1"}, []),
        ({"$set": {"messages": [gemini("u8", "Summary"), gemini("g8", "Got it")]}}, ["Summary", "Got it"]),
        ({"$patch": {"removeIds": ["g1", "g2"], "updates": [{"id": "u1", "content": "Short"}]}}, ["Short"]),
    ],
)
def test_gemini_keeps_the_calls_that_an_edit_took_out_of_the_history(edit, left):
    run = run_of(*sample("gemini-cli/session.jsonl"), edit, gemini("u9", "Again"), gemini("g9", "Yes", {"input": 9}))
    assert [call.id for call in run.calls] == ["g1", "g2", "g9"]
    assert sent(run) == [*left, "Again"]


def test_gemini_sends_a_result_once_where_it_is_also_logged_as_a_user_message():
    *before, last = sample("gemini-cli/session.jsonl")
    assert len(results(run_of(*before, gemini("u2", before[-1]["toolCalls"][0]["result"]), last))) == 1


def test_gemini_joins_a_resumed_document_and_a_subagent_to_their_session(store, tmp_path):
    head, *records = sample("gemini-cli/session.jsonl")
    chats = tmp_path / "chats"
    save(chats / "session-1.json", sample("gemini-cli/session.json"))
    write(chats / "session-1.jsonl", [head, *records])
    helper = [head | {"sessionId": "b0b", "kind": "subagent"}, gemini("u5", "Look"), gemini("g5", "Seen", {"input": 9})]
    write(chats / head["sessionId"] / "b0b.jsonl", helper)
    load(store, [tmp_path])
    assert sorted(call.thread for call in stored_run(store).calls) == ["agent b0b", "main", "main"]


def event(kind, agent=None, **data):
    return {"type": kind, "data": data, "timestamp": "2026-03-02T09:01:00Z"} | ({"agentId": agent} if agent else {})


def shutdown(requests, tokens):
    metrics = {"requests": {"count": requests}, "usage": {"inputTokens": tokens}}
    return event("session.shutdown", modelMetrics={"claude-sonnet-4.5": metrics})


@pytest.mark.parametrize("total", [shutdown(1, 7200), shutdown(3, 21_260)])
def test_copilot_counts_a_resumed_session_once_whether_or_not_its_total_starts_afresh(total):
    more = [event("user.message", content="Thanks"), event("assistant.message", messageId="m3", content="Welcome")]
    run = run_of(*sample("copilot-cli/events.jsonl"), *more, total)
    assert sum(count.input for count in analyse(run).ledger.counts) == 21_260


@pytest.mark.parametrize("usage_first", [False, True])
def test_copilot_takes_each_calls_own_usage_where_it_is_logged(usage_first):
    events = []
    for number in (1, 2):
        usage = {"apiCallId": f"c{number}", "inputTokens": 100 * number, "cacheReadTokens": 50, "model": "gpt-5"}
        pieces = [event("assistant.message", messageId=f"{key}{number}", apiCallId=f"c{number}") for key in "ab"]
        events += [*pieces, event("session.usage_record", usage=usage)][:: -1 if usage_first else 1]
    found = [(call.response_id, call.model, call.usage.input) for call in run_of(*events).calls]
    assert found == [("c1", "gpt-5", 100), ("c2", "gpt-5", 200)]


def test_copilot_gives_a_subagent_a_thread_and_starts_from_a_summary():
    task = {"toolCallId": "t9", "name": "task", "arguments": {"description": "Find it", "prompt": "Search the shop"}}
    run = run_of(
        *sample("copilot-cli/events.jsonl")[:-1],
        event("assistant.message", messageId="m3", toolRequests=[task]),
        event("subagent.started", "a1", toolCallId="t9"),
        event("assistant.message", "a1", messageId="m4", content="Found"),
        event("tool.execution_complete", toolCallId="t9", result={"content": "Found"}),
        event("session.compaction_start"),
        event("user.message", content="Meanwhile"),
        event("session.compaction_complete", summaryContent="Summary"),
        event("assistant.message", messageId="m5", content="Done"),
    )
    assert (run.call(4).thread, sent(run, 4)) == ("Find it", ["Search the shop"])
    assert sent(run) == ["You look after the shop.", "Summary", "Meanwhile"]


def test_copilot_leaves_unrecorded_what_its_own_log_says_the_tools_take():
    counts = analyse(only_run(shared("corpus/copilot-cli/events.jsonl.gz"))).ledger.counts
    assert sum(count.input for count in counts) == 186_809
    assert counts[-1].by_source["unrecorded"] == pytest.approx(15_204, rel=0.1)


def aider(*lines):
    opening = "\n# aider chat started at 2026-03-02 09:00:00\n\n> Model: gpt-4.1 with diff edit format  \n"
    runs, problems = read((opening + "\n".join(lines)).encode())
    assert not problems
    return runs


def test_aider_tells_a_replys_markdown_from_its_own_lines():
    reply = "#### A heading\n> A quotation\nThe end"
    printed = ["> Tokens: 1.2k sent, 9 received.", "Cost: $0.01  ", "> make test", "", "make lint  ", "> Run them? n  "]
    (run,) = aider("#### /ask Why?  ", "", reply, "", *printed, "", "#### And?  ", "", "So.")
    assert sent(run) == ["Why?", reply, "And?"]
    assert [call.rough and call.rough.usage.input for call in run.calls] == [1200, None]


def test_aider_starts_afresh_after_a_clear_and_has_a_run_for_each_chat():
    turn = ["#### Hello  ", "", "Hi.", ""]
    first, second = aider(
        *turn, "#### /clear  ", "> Cleared.  ", "", *turn, "# aider chat started at 2026-03-03 09:00:00", *turn
    )
    assert (len(first.calls), sent(first), len(second.calls)) == (2, ["Hello"], 1)


def test_aider_sends_the_architects_reply_alone_to_the_editor():
    models = ["> Main model: o3 with architect edit format  ", "> Editor model: gpt-4.1 with editor-diff edit format  "]
    (run,) = aider(*models, "", "#### Fix it  ", "", "A plan.", "", "> Edit the files? y  ", "", "A diff.")
    assert [(call.thread, call.model) for call in run.calls] == [("main", "o3"), ("editor", "gpt-4.1")]
    assert sent(run) == ["A plan."]


def cline_turns(count, **extra):
    messages = [{"role": "user", "content": [text("<task>Go</task>"), text("<environment_details>")], **extra}]
    for step in range(1, count + 1):
        messages.append({"role": "assistant", "content": [text(f"<read_file>{step}</read_file>")]})
        messages.append({"role": "user", "content": [text("[read_file for 'a'] Result:"), text(f"file {step}")]})
    return messages


def request(time, **rest):
    figures = json.dumps({"tokensIn": time, "tokensOut": 5, "cacheReads": 0})
    return {"ts": time, "type": "say", "say": "api_req_started", "text": figures, **rest}


def test_cline_takes_usage_cuts_and_rewrites_from_the_files_beside_it(tmp_path):
    events = [request(1000 * step, conversationHistoryIndex=2 * step - 3) for step in range(1, 6)]
    events.append({"ts": 5001, "conversationHistoryIndex": 8, "conversationHistoryDeletedRange": [2, 5]})
    save(tmp_path / "ui_messages.json", events)
    save(tmp_path / "task_metadata.json", {"model_usage": [{"ts": 1, "model_id": "gpt-4.1"}]})
    save(tmp_path / "context_history.json", [[6, [2, [[1, [[4000, "text", ["Removed"], []]]]]]]])
    run = only_run(save(tmp_path / "api_conversation_history.json", cline_turns(5)))
    assert [(call.model, call.usage.input) for call in run.calls] == [("gpt-4.1", 1000 * n) for n in range(1, 6)]
    assert [result.splitlines()[1] for result in results(run, 4)] == ["file 1", "file 2", "file 3"]
    assert [result.splitlines()[1] for result in results(run, 5)] == ["Removed", "file 4"]


def test_cline_answers_a_call_that_the_user_replied_to_in_words():
    first, asking, _, last = sample("cline/api_conversation_history.json")
    run = run_of(first, asking, {"role": "user", "content": [text("Never mind")]}, last, *cline_turns(1)[2:], last)
    assert "orphan-tool-message" not in {finding.kind for finding in analyse(run).findings}


def test_cline_does_not_take_what_follows_an_empty_result_for_that_result():
    messages = cline_turns(2)
    messages[2]["content"][1] = text("<environment_details>")
    assert results(run_of(*messages)) == ["[read_file for 'a'] Result:"]


@pytest.mark.parametrize(("prompt", "inputs"), [(5, [7000, 7100]), (8000, [8000, 8000])])
def test_cline_adds_the_cache_only_where_the_input_cannot_include_it(prompt, inputs):
    messages = sample("cline/api_conversation_history.json")
    for reply in messages[1::2]:
        reply["metrics"]["tokens"]["prompt"] = prompt
    run = run_of(*messages)
    assert [call.usage.input for call in run.calls] == inputs
    assert [(call.usage.cached, call.usage.cache_write) for call in run.calls] == [(0, 6995), (6995, 100)]


def test_roo_starts_from_a_summary_only_once_it_was_made(tmp_path):
    messages = [message | {"ts": 1000 + 10 * at} for at, message in enumerate(cline_turns(3))]
    messages[0]["content"][1] = text("<environment_details>\n<model>gpt-4.1</model>")
    messages.insert(3, {"role": "assistant", "content": "Summary", "isSummary": True, "condenseId": "c", "ts": 1029})
    events = [request(1005), request(1025), {"ts": 1044, "contextCondense": {"condenseId": "c"}}, request(1045)]
    save(tmp_path / "ui_messages.json", events)
    run = only_run(save(tmp_path / "api_conversation_history.json", messages))
    assert [(call.model, call.usage.input) for call in run.calls] == [("gpt-4.1", n) for n in (1005, 1025, 1045)]
    assert "Summary" not in sent(run, 2)
    assert sent(run, 3)[2:4] == ["Summary", "<read_file>2</read_file>"]


def test_clines_newer_sessions_share_a_turns_figures_among_its_calls():
    messages = [
        {key: item[key] for key in ("role", "content")} for item in sample("cline/api_conversation_history.json")
    ]
    for reply in messages[1::2]:
        reply["modelInfo"] = {"id": "gpt-4.1"}
    messages[3]["metrics"] = {"inputTokens": 9000, "outputTokens": 40, "cacheReadTokens": 0, "cacheWriteTokens": 0}
    run = run_of(
        {"version": 1, "updated_at": "", "sessionId": "s1", "system_prompt": "Be brief.", "messages": messages}
    )
    counts = analyse(run).ledger.counts
    assert (sent(run)[0], sum(count.input for count in counts)) == ("Be brief.", 9000)
    assert counts[0].input > 4000


def opencode_message(key, role, time, *parts, **info):
    return {"info": {"id": key, "role": role, "time": {"created": 1772442000000 + time}, **info}, "parts": list(parts)}


def test_opencode_clears_a_result_from_the_time_of_its_pruning_and_starts_from_a_summary():
    export = sample("opencode/export.json")
    export["messages"][1]["parts"][1]["state"]["time"]["compacted"] = 1772442004000
    export["messages"] += [
        opencode_message("msg_4", "user", 5000, {"type": "compaction"}),
        opencode_message("msg_5", "assistant", 6000, text("Summary"), summary=True, finish="stop", parentID="msg_4"),
        opencode_message(
            "msg_6", "assistant", 7000, text("Half"), error={"name": "APIError", "data": {"message": "No"}}
        ),
        opencode_message("msg_7", "assistant", 8000, text("Done")),
    ]
    run = run_of(export)
    assert (results(run, 2), results(run, 3)) == ([RESULT], ["[Old tool result content cleared]"])
    assert (run.call(4).error, sent(run)) == ("No", ["What did we do so far?", "Summary"])


def opencode_database(path):
    """Write the sample as version 1 does, and a sub-agent's session as version 2 does."""
    export = sample("opencode/export.json")
    database = sqlite3.connect(path)
    database.executescript("""
        PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, parent_id, title); CREATE TABLE session_v2 (id, parent_id, title);
        CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, session_id, data);
        CREATE TABLE session_message (id, session_id, type, seq, time_created, data);
        INSERT INTO session VALUES ('ses_shop1', NULL, 'Port');
        INSERT INTO session_v2 VALUES ('ses_sub1', 'ses_shop1', 'Look');
    """)
    for time, message in enumerate(export["messages"]):
        key = message["info"].pop("id")
        database.execute("INSERT INTO message VALUES (?, 'ses_shop1', ?, ?)", [key, time, json.dumps(message["info"])])
        rows = [(f"{key}{at}", key, json.dumps(part)) for at, part in enumerate(message["parts"])]
        database.executemany("INSERT INTO part VALUES (?, ?, 'ses_shop1', ?)", rows)
    tool = {"type": "tool", "id": "t1", "name": "read", "state": {"input": {}, "content": [text("tins: 4")]}}
    newer = [("user", {"text": "Look"}), ("assistant", {"content": [tool]}), ("assistant", {"content": [text("Four")]})]
    for at, (kind, data) in enumerate([*newer, ("idle", {})]):
        row = [f"msg_v{at}", kind, at, at, json.dumps(data | {"time": {"created": 1772442009000 + at}})]
        database.execute("INSERT INTO session_message VALUES (?, 'ses_sub1', ?, ?, ?, ?)", row)
    database.commit()
    return database


@pytest.mark.parametrize("is_running", [False, True])
def test_opencodes_database_is_read_in_both_layouts_and_left_as_it_was(store, tmp_path, is_running):
    (home := tmp_path / "share" / "opencode").mkdir(parents=True)
    with closing(opencode_database(home / "opencode.db")) as database:
        if not is_running:
            database.close()
        before = sorted(home.iterdir())
        assert not load(store, [home]).problems
        assert sorted(home.iterdir()) == before
    run = stored_run(store)
    assert [(call.thread, call.usage.input) for call in run.calls][1:3] == [("main", 7060), ("Look sub1", None)]
    assert (run.title, results(run, 2), results(run, 4)) == ("Port", [RESULT], ["tins: 4"])


def test_an_uploaded_database_is_read_and_a_damaged_one_is_refused(tmp_path):
    opencode_database(tmp_path / "opencode.db").close()
    content = (tmp_path / "opencode.db").read_bytes()
    assert len(read(content)[0]) == 2
    assert "damaged" in read(content[:5000])[1][0].cause


def swe_history(steps):
    history = [{"role": "system", "content": "Work."}, {"role": "user", "content": "Task"}]
    for step in range(steps):
        history += [{"role": "assistant", "content": f"ls {step}"}, {"role": "user", "content": f"{step}\n" * 400}]
    return history


@pytest.mark.parametrize(("tokens_sent", "omitted"), [(5700, 4), (10_000, 0)])
def test_swe_agents_total_tells_whether_old_output_was_left_out(tokens_sent, omitted):
    history = [*swe_history(10), {"role": "assistant", "content": "Exit due to cost limit"}]
    run = run_of({"trajectory": [], "history": history, "info": {"model_stats": {"tokens_sent": tokens_sent}}})
    assert len(run.calls) == 10
    assert results(run).count("Old output omitted (400 lines)") == omitted


def test_swe_agent_applies_its_configured_window():
    config = {"agent": {"history_processors": [{"type": "last_n_observations", "n": 1}]}}
    run = run_of({"trajectory": [], "history": swe_history(3), "info": {}, "replay_config": json.dumps(config)})
    assert results(run) == ["Old environment output: (400 lines omitted)", "1\n" * 400]


def test_swe_agent_prefers_the_input_that_a_step_logs():
    history = swe_history(2)
    steps = [{"response": "ls 0", "query": history[:2]}, {"response": "ls 1", "query": history[1:3]}]
    assert sent(run_of({"trajectory": steps, "history": history, "info": {}})) == ["Task", "ls 0"]


def test_openhands_counts_a_malformed_reply_and_starts_from_a_summary():
    (line,) = sample("openhands/output.jsonl")
    span = {"forgotten_events_start_id": 2, "forgotten_events_end_id": 4, "summary": "Summary", "summary_offset": 2}
    line["history"] += [
        {"id": 5, "source": "agent", "observation": "error", "content": "No such tool"},
        {"id": 6, "source": "agent", "action": "condensation", "args": span},
        {"id": 7, "source": "agent", "action": "message", "args": {"content": "Done"}},
    ]
    usages = [{"prompt_tokens": size, "response_id": f"r{size}"} for size in (130, 90, 60)]
    line["metrics"]["token_usages"] += usages
    run = run_of(line)
    assert [(call.thread, call.usage.input) for call in run.calls][2:] == [
        ("main", 130),
        ("condenser", 90),
        ("main", 60),
    ]
    assert [words[:12] for words in sent(run)[2:]] == ["Which port d", "Summary", "No such tool"]
    assert run.outcome == "success"


def test_openhands_sdk_forgets_what_a_condensation_lists_and_adds_the_cache_writes():
    *events, update = sample("openhands/sdk-events.json")
    usages = update["value"]["usage_to_metrics"]["agent"]["token_usages"]
    usages[0] |= {"prompt_tokens": 10, "cache_write_tokens": 690}
    gone = {"forgotten_event_ids": [item["id"] for item in events[2:4]], "summary": "Summary", "summary_offset": 2}
    run = run_of(*events[:4], {"id": "c", "source": "environment", "kind": "Condensation", **gone}, events[4], update)
    assert sent(run)[2:] == ["Summary"]
    assert [call.usage.input for call in run.calls] == [700, 750]


def test_openhands_completions_join_into_a_run_without_their_key(store, tmp_path):
    first = sample("openhands/completion.json")
    first["kwargs"]["api_key"] = "sk-decoy"
    reply = first["response"]["choices"][0]["message"]
    second = first | {"timestamp": first["timestamp"] + 2, "response": {"choices": [{"message": {"content": "8042"}}]}}
    second["messages"] = [*first["messages"], reply, {"role": "tool", "tool_call_id": "c1", "content": RESULT}]
    for record in (first, second):
        save(tmp_path / "shop-7" / f"gpt-4.1-{record['timestamp']}.json", record)
    assert not load(store, [tmp_path / "shop-7"]).problems
    run = stored_run(store)
    assert (run.name, results(run), run.call(1).params, run.call(1).complete) == ("shop-7", [RESULT], {}, True)
