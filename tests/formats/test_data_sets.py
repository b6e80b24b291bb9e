"""Stored completions, lists, Batch files, ShareGPT, Parquet and HAR, and what is said of files that do not load."""

import base64
import io
import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from bloatscope.loading.loader import load
from ingest.model import Kind, Role
from tests.support.runs import FIXTURES, assistant, jsonl, read, run_of, system, tool, tool_turn, user

ASKED = [system("You run the desk."), user("Is the atlas in?"), *tool_turn("find_book", {"title": "atlas"}, "on loan")]
REQUEST = {"model": "gpt-4.1", "messages": ASKED}


def completion(text="It is on loan.", tokens=95):
    choice = {"index": 0, "message": assistant(text), "finish_reason": "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 5}
    return {"object": "chat.completion", "model": "gpt-4.1", "choices": [choice], "usage": usage}


def list_ends(runs):
    return [(run.output(run.calls[-1])[-1].text, run.calls[-1].usage.input) for run in runs]


@pytest.mark.parametrize(
    "record",
    [
        completion() | {"messages": ASKED},
        completion() | {"messages": {"object": "list", "data": ASKED}},
        {"object": "list", "data": [completion() | {"messages": ASKED}]},
        {"messages": ASKED, "response": completion()},
        {"messages": [*ASKED, assistant("It is on loan.")], "response": completion()},
        {"messages": [*ASKED, assistant("It is on loan.") | {"usage": {"prompt_tokens": 95}}]},
    ],
)
def test_a_reply_and_usage_beside_the_messages_are_kept(record):
    run = run_of(record)
    assert [call.usage.input for call in run.calls] == [None, 95]
    assert list_ends([run]) == [("It is on loan.", 95)]


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({"messages": [*ASKED, assistant("No.")], "usage": {"prompt_tokens": 95}}, "usage"),
        ({"messages": ASKED, "output": "It is on loan."}, "output"),
        ({"messages": ASKED, "history": [user("Hello.")]}, "history"),
        ({"request": REQUEST, "response": {"status": 200, "body": completion()}}, "response"),
        ({"request": REQUEST, "completion": "It is on loan."}, "completion"),
    ],
)
def test_what_a_loose_reader_leaves_unread_is_named_once(record, field):
    runs, (problem,) = read([record, record])
    assert runs and problem.cause.startswith(f"`{field}` was not read") and problem.line == 1


def test_usage_beside_a_single_call_is_its_own():
    usage = {"usage": {"prompt_tokens": 95}}
    for record in ({"messages": [user("Hi."), assistant("Hello.")]}, {"request": REQUEST, "response": "Hello."}):
        assert list_ends([run_of(record | usage)]) == [("Hello.", 95)]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("with_tools", [True, False])
def test_a_list_of_items_reads_the_same_in_either_order_and_over_pages(step, with_tools):
    items = json.loads((FIXTURES / "transcript/items.json").read_text())
    items = items if with_tools else [items[0], items[-1]]
    listed = items[::step]
    pages = [{"object": "list", "data": listed[:1], "has_more": True}, {"object": "list", "data": listed[1:]}]
    assert run_of(*pages).blocks == run_of(*items).blocks


def write_batch(folder, name, answers):
    def ask(key):
        return {"custom_id": key, "url": "/v1/chat/completions", "body": REQUEST | {"messages": [user(name + key)]}}

    replies = [{"custom_id": key, "response": {"body": completion(name + key)}} for key in answers]
    (folder / f"{name}_input.jsonl").write_bytes(jsonl(map(ask, "12")))
    (folder / f"{name}_output.jsonl").write_bytes(jsonl(replies))


def test_batches_that_number_their_requests_alike_keep_their_own_replies(tmp_path):
    write_batch(tmp_path, "monday", "21")
    write_batch(tmp_path, "tuesday", "1")
    error = {"custom_id": "2", "response": None, "error": {"code": "batch_expired", "message": "Too late."}}
    (tmp_path / "tuesday_errors.jsonl").write_bytes(jsonl([error]))
    runs, problems = read(tmp_path / "monday_input.jsonl")
    assert not problems and list_ends(runs) == [("monday1", 95), ("monday2", 95)]
    assert runs[0].calls[0].usage.tier == "batch"
    runs, problems = read(tmp_path / "tuesday_input.jsonl")
    assert not problems and [run.calls[0].error for run in runs] == [None, "Too late."]


def test_a_batch_output_that_two_inputs_could_own_is_refused(store, tmp_path):
    (folder := tmp_path / "batches").mkdir()
    write_batch(folder, "monday", "12")
    write_batch(folder, "tuesday", "12")
    (folder / "monday_output.jsonl").rename(folder / "batch_7f3.jsonl")
    causes = {(p.file.rpartition("/")[2], p.refused): p.cause for p in load(store, [folder], quick=True).problems}
    assert "no one input file matches" in causes["batch_7f3.jsonl", True]
    assert "no reply" in causes["monday_input.jsonl", False]


def turns(*pairs):
    return [{"from": speaker, "value": said} for speaker, said in pairs]


CALLS = [{"name": "find_book", "arguments": {"title": title}} for title in ("atlas", "globe")]
HERMES_CALLS = "".join(f"<tool_call>\n{json.dumps(call)}\n</tool_call>\n" for call in CALLS)


@pytest.mark.parametrize(
    "middle",
    [
        [("function_call", json.dumps(CALLS)), ("observation", '["out", "in"]')],
        [("gpt", HERMES_CALLS), ("tool", "<tool_response>out</tool_response>\n<tool_response>in</tool_response>")],
        [("gpt", HERMES_CALLS), ("tool", "out"), ("tool", "in")],
    ],
)
def test_sharegpt_results_answer_their_calls_in_order(middle):
    run = run_of({"system": "Desk.", "conversations": turns(("human", "Which is in?"), *middle, ("gpt", "The globe."))})
    titles = {block.call_id: json.loads(block.text)["title"] for block in run.blocks if block.kind is Kind.TOOL_CALL}
    results = {titles[block.call_id]: block.text for block in run.blocks if block.kind is Kind.TOOL_RESULT}
    assert results == {"atlas": "out", "globe": "in"}
    assert len(run.calls) == 2 and run.blocks[0].role is Role.SYSTEM


def as_parquet(rows):
    parquet.write_table(pa.Table.from_pylist(rows), written := io.BytesIO())
    return written.getvalue()


@pytest.mark.parametrize("cell", [lambda value: value, json.dumps])
def test_a_parquet_row_is_the_transcript_that_it_was_made_from(cell):
    tools = [tool("find_book", title="string"), tool("renew", card="integer")]
    record = {"messages": [*ASKED, assistant("It is on loan.")], "tools": tools}
    (run,), problems = read(as_parquet([{key: cell(value) for key, value in record.items()}]))
    assert not problems and [block.key for block in run.blocks] == [block.key for block in run_of(record).blocks]


def entry(url, request, text, status=200, **content):
    secrets = {key: [{"name": "x", "value": "hush"}] for key in ("headers", "cookies", "queryString")}
    return {
        "startedDateTime": "2026-03-01T09:00:00.000Z",
        "time": 900,
        "request": {"method": "POST", "url": url, "postData": {"text": json.dumps(request)}, **secrets},
        "response": {"status": status, "content": {"text": text, **content}, **secrets},
    }


CHUNKS = [{"choices": [{"delta": {"content": word}}]} for word in ("On ", "loan.")]
STREAM = "".join(f"data: {json.dumps(one)}\r\n\r\n" for one in (*CHUNKS, {"usage": {"prompt_tokens": 95}}))
GEMINI = [{"candidates": [{"content": {"parts": [{"text": word}]}}]} for word in ("On ", "loan.")]
MCP = {"type": "mcp", "server_url": "https://me:hush@desk.test/mcp?key=hush", "headers": {"X-Key": "hush"}}
CHAT = "https://me:hush@models.test/hush/v1/chat/completions?key=hush"


@pytest.mark.parametrize(
    ("captured", "model"),
    [
        (entry(CHAT, REQUEST, STREAM + "data: [DONE]\n\n"), "gpt-4.1"),
        (entry(CHAT, REQUEST | {"tools": [MCP]}, STREAM), "gpt-4.1"),
        (entry(CHAT, REQUEST, base64.b64encode(STREAM.encode()).decode(), encoding="base64"), "gpt-4.1"),
        (
            entry(
                "https://models.test/v1beta/models/gemini-2.5-pro:streamGenerateContent?key=hush",
                {"contents": [{"role": "user", "parts": [{"text": "Is the atlas in?"}]}]},
                json.dumps([*GEMINI, {"usageMetadata": {"promptTokenCount": 95}}]),
            ),
            "gemini-2.5-pro",
        ),
    ],
)
def test_a_capture_gives_its_model_calls_and_nothing_else(captured, model):
    others = [
        entry("https://models.test/v1/embeddings", {"model": "embedder", "input": "atlas"}, "{}"),
        entry("https://models.test/v1/messages/count_tokens", REQUEST, '{"input_tokens": 95}'),
        entry("https://app.test/login", {"password": "hush"}, "<html>"),
    ]
    run = run_of({"log": {"entries": [*others, captured]}})
    assert list_ends([run]) == [("On loan.", 95)] and [(c.model, c.seconds) for c in run.calls] == [(model, 0.9)]
    assert "hush" not in repr((run.name, run.tags, run.calls, run.blocks))


def test_a_capture_keeps_failed_calls_without_the_key_that_the_error_quotes():
    run = run_of({"log": {"entries": [entry(CHAT, REQUEST, '{"error": {"message": "Bad key hush"}}', 401)]}})
    assert run.calls[0].error == "HTTP 401" and not run.output(run.calls[0])
    _, (problem,) = read([{"log": {"entries": [entry(CHAT, REQUEST, None)]}}])
    assert "no reply and no usage" in problem.cause


@pytest.mark.parametrize("indent", [None, 2])
def test_a_document_cut_anywhere_keeps_its_whole_records(indent):
    results = json.loads((FIXTURES / "tau2-bench/results.json").read_text())
    simulation = results.pop("simulations")[0]
    text = json.dumps(results | {"simulations": [simulation | {"id": name} for name in ("one", "two")]}, indent=indent)
    whole = read(text.encode())[0][0]
    for end in range(text.index('"two"'), len(text) - 20, 37):
        runs, (problem,) = read(text[:end].encode())
        assert runs == [whole] and problem.refused and "cut short" in problem.cause


def test_half_a_request_is_not_taken_for_a_call():
    runs, (problem,) = read(json.dumps({"request": REQUEST}).encode()[:-30])
    assert not runs and problem.refused


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff", "a PNG image"),
        (as_parquet([{"title": "atlas"}]), "a Parquet table with columns such as `title`. A table of conv"),
        (b"<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (b'```json\n{\n"messages": []}\n```', "a Markdown fence"),
        (b"Dear diary,\n", "plain text"),
        (jsonl([completion()]), "responses without their requests"),
        (b'{"name": "desk", "version": 2}', "JSON with fields such as `name`, `version`"),
    ],
    ids=range(7),
)
def test_a_refusal_names_what_the_file_seems_to_be(content, words):
    runs, (problem,) = read(content)
    assert not runs and problem.refused and words in problem.cause


def test_a_load_that_finds_no_trace_is_refused(store, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "notes.txt").write_text("Nothing here.")
    for _ in range(2):
        report = load(store, [folder], quick=True)
        assert report.refused and "no trace was found" in report.problems[-1].cause
