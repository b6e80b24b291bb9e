import io
import json
from datetime import datetime

import pyarrow as pa
import pytest
from pyarrow import parquet

from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.model import Fidelity, Kind, Outcome, Usage
from tests.support.runs import assistant, read, run_of, shared, tool, user

PASSAGE = "Parcels that arrive damaged are replaced free of charge within thirty days."


def serialised(kind, **kwargs):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", kind], "kwargs": kwargs}


def span(number, run_type, trace="r0", **fields):
    own, root = f"r{number}", f"20260301T100000000000Z{trace}"
    place = {"parent_run_id": trace, "dotted_order": f"{root}.20260301T1000{number:02}000000Z{own}"}
    times = {"start_time": f"2026-03-01T10:00:{number:02}", "end_time": f"2026-03-01T10:00:{number:02}.900000"}
    known = {"id": own, "trace_id": trace, "name": run_type, "run_type": run_type}
    return known | ({"dotted_order": root} if own == trace else place) | times | fields


def model_run(number, messages, reply, **fields):
    extra = {"invocation_params": {"model": "gpt-4.1", "tools": [tool("track", parcel="integer")]}}
    outputs = {"generations": [[{"message": reply}]]}
    return span(number, "llm", inputs={"messages": [messages]}, outputs=outputs, extra=extra) | fields


def conversation():
    question = serialised("HumanMessage", content="Where is parcel 7?")
    calls = [{"name": "track", "args": {"parcel": 7}, "id": "c1"}]
    asked = serialised("AIMessage", content="", tool_calls=calls, usage_metadata={"input_tokens": 64})
    result = serialised("ToolMessage", content="At the Leeds depot.", tool_call_id="c1")
    usage = {"input_tokens": 84, "output_tokens": 4, "input_token_details": {"cache_read": 64}}
    return [
        span(0, "chain", prompt_tokens=148),
        model_run(1, [question], asked),
        model_run(2, [question, asked, result], serialised("AIMessage", content="In Leeds.", usage_metadata=usage)),
    ]


def halves(runs):
    late = ("outputs", "end_time")
    posts = [{key: value for key, value in run.items() if key not in late} for run in runs]
    return posts, [{key: run.get(key) for key in (*late, "dotted_order", "inputs")} | {"inputs": None} for run in runs]


def upload_lines(runs):
    posts, patches = halves(runs)
    return [*(run | {"operation": "patch"} for run in patches), *(run | {"operation": "post"} for run in posts)]


def without(runs, *keys):
    return [{key: value for key, value in run.items() if key not in keys} for run in runs]


def as_parquet(runs):
    columns = {key: [run.get(key) for run in runs] for run in runs for key in run}
    columns |= {key: list(map(json.dumps, columns[key])) for key in ("inputs", "outputs", "extra")}
    columns |= {key: list(map(datetime.fromisoformat, columns[key])) for key in ("start_time", "end_time")}
    file = io.BytesIO()
    parquet.write_table(pa.table(columns), file)
    return file.getvalue()


EXPORTS = {
    "lines": lambda runs: runs[::-1],
    "page": lambda runs: [{"runs": runs, "cursors": {}}],
    "tree": lambda runs: [runs[0] | {"child_runs": runs[1:]}],
    "tree and lines": lambda runs: [runs[0] | {"child_runs": runs[1:]}, *runs[1:]],
    "without trace ids": lambda runs: without(runs, "trace_id", "dotted_order"),
    "upload batch": lambda runs: [dict(zip(("post", "patch"), halves(runs), strict=True))],
    "upload lines": upload_lines,
    "bulk export": as_parquet,
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_run(export):
    (run,), problems = read(EXPORTS[export](conversation()))
    assert (run.format, run.name, problems) == ("langsmith", "r0", [])
    assert [call.usage for call in run.calls] == [Usage(64), Usage(84, cached=64, output=4)]
    assert [(call.model, call.complete, call.seconds) for call in run.calls] == [("gpt-4.1", True, 0.9)] * 2
    kinds = [Kind.TOOL_SCHEMA, Kind.TEXT, Kind.TOOL_CALL, Kind.TOOL_RESULT, Kind.TEXT]
    assert [block.kind for block in run.blocks] == kinds


def wrapped(number=1, **fields):
    inputs = {"model": "gpt-4.1", "messages": [user("Hello")], "extra_headers": {"x-api-key": "sk-1"}}
    return span(number, "llm", inputs=inputs, outputs={"choices": [{"message": assistant("Hi")}]}) | fields


def test_a_wrapped_clients_request_is_exact_and_loses_its_headers():
    call = run_of(wrapped()).call(1)
    assert (call.fidelity, call.params, call.usage) == (Fidelity.EXACT, {"model": "gpt-4.1"}, Usage())


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt_tokens": 30, "prompt_token_details": {"cache_read": 10}},
        {"extra": {"metadata": {"usage_metadata": {"input_tokens": 30, "input_token_details": {"cache_read": 10}}}}},
        {"outputs": {"output": {"usage": {"prompt_tokens": 30, "cached_tokens": 10}}}, "prompt_tokens": 7},
    ],
)
def test_usage_is_found_wherever_it_stands(fields):
    assert run_of(wrapped(**fields)).call(1).usage == Usage(30, 10)


def test_a_thread_joins_traces_and_a_project_does_not():
    def names(**fields):
        return [run.name for run in read([wrapped(n, trace_id=f"t{n}", **fields) for n in (1, 2)])[0]]

    assert names(extra={"metadata": {"thread_id": "chat-9"}}) == ["chat-9"]
    assert names(session_id="project-1", session_name="support") == ["t1", "t2"]


def test_feedback_gives_the_outcome_and_tags():
    feedback = {"correctness": {"n": 1, "avg": 1.0}, "tone": {"n": 3, "avg": None, "values": {"curt": 2, "kind": 1}}}
    run = run_of(span(0, "chain", feedback_stats=feedback), wrapped())
    assert (run.outcome, run.tags["score.tone"]) == (Outcome.SUCCESS, "curt")


def test_a_retrievers_documents_are_retrieval_in_a_prompt_and_in_a_tool_result():
    found = {"documents": [serialised("Document", page_content=PASSAGE, metadata={"source": "help"})]}
    asked = serialised("AIMessage", content="", tool_calls=[{"name": "ask", "args": {}, "id": "c1"}])
    result = serialised("ToolMessage", content=json.dumps([PASSAGE]), tool_call_id="c1")
    messages = [serialised("HumanMessage", content=f"Given:\n{PASSAGE}\nMine broke."), asked, result]
    ledger = Ledger(run_of(span(1, "retriever", outputs=found), model_run(2, messages, assistant("Sorry."))))
    retrieved = [
        block.kind
        for block, source in zip(ledger.run.blocks, ledger.sources, strict=True)
        if source is Source.RETRIEVAL
    ]
    assert retrieved == [Kind.DOCUMENT, Kind.TOOL_RESULT]


def test_hidden_inputs_are_unrecorded_and_explained():
    call = run_of(wrapped(inputs={}, outputs={}, prompt_tokens=500)).call(1)
    assert (call.fidelity, call.usage.input) == (Fidelity.USAGE_ONLY, 500)
    assert "LANGSMITH_HIDE_INPUTS" in call.gap


def test_an_error_loses_its_traceback():
    assert (
        run_of(wrapped(error="RateLimitError('429')\nTraceback (most recent…")).call(1).error == "RateLimitError('429')"
    )


def test_a_bad_run_is_named_and_the_others_load():
    (run,), (problem,) = read([wrapped(), {"run_type": "llm"}])
    assert (len(run.calls), problem.line, problem.cause) == (1, 2, "a run has no `id`")


def test_a_real_upload_shows_what_the_server_was_sent():
    def inputs(path):
        runs, _ = read(shared(f"corpus/langsmith/{path}"))
        return [[block.key for block in run.input(call)] for run in runs for call in run.calls]

    assert inputs("support_ingest_batch.json") == inputs("ground_truth/support.jsonl") != []
