import csv
import io
import json
import re

import pytest

from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.model import Fidelity, Kind, Outcome, Role, Usage
from tests.support.runs import assistant, read, run_of, shared, system, tool, tool_call, tool_result, user

PASSAGE = "Parcels that arrive damaged are replaced free of charge within thirty days."
OPENING = [system("You answer questions about parcels."), user("Where is parcel 7?")]
ASKED = tool_call("track", {"parcel": 7})


def observation(number, kind="GENERATION", trace="t1", **fields):
    times = {"startTime": f"2026-03-01T10:00:{number:02}.000Z", "endTime": f"2026-03-01T10:00:{number:02}.900Z"}
    model = {"model": "gpt-4.1", "input": OPENING, "output": assistant("In Leeds.")} if kind == "GENERATION" else {}
    known = {"id": f"o{number}", "traceId": trace, "type": kind, "name": kind.lower(), "parentObservationId": None}
    return known | times | model | fields


def conversation():
    tools = [tool("track", parcel="integer")]
    later = {"messages": [*OPENING, ASKED, tool_result("At the Leeds depot.")], "tools": tools}
    return [
        observation(3, input=later, usageDetails={"input": 20, "input_cached_tokens": 64, "output": 4, "total": 88}),
        observation(2, "TOOL", name="track"),
        observation(1, input={"messages": OPENING, "tools": tools}, output=ASKED, usageDetails={"input": 64}),
    ]


def trace(observations, **fields):
    return {"id": "t1", "timestamp": "2026-03-01T10:00:00Z", "observations": observations, **fields}


def as_text(row):
    return row | {key: json.dumps(row[key]) for key in ("input", "output") if key in row}


def snake_case(row):
    return {re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key): value for key, value in row.items()}


def as_csv(rows, cell=json.dumps):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}), quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue().encode()


def event_row(row):
    return {("providedModelName" if key == "model" else key): value for key, value in row.items()}


EXPORTS = {
    "api": lambda rows: [trace(rows)],
    "ui": lambda rows: [{"trace": trace(rows), "observations": list(map(as_text, rows))}],
    "sdk dump": lambda rows: [trace(list(map(snake_case, rows)))],
    "v2 page": lambda rows: [{"data": [as_text(event_row(row)) for row in rows], "meta": {"cursor": None}}],
    "batch json": lambda rows: json.dumps(rows, indent=1).encode(),
    "batch jsonl": lambda rows: rows,
    "batch csv": as_csv,
    "blob storage": lambda rows: [snake_case(as_text(event_row(row))) for row in rows],
    "blob storage csv": lambda rows: as_csv(
        list(map(snake_case, rows)), lambda value: value if isinstance(value, str) else json.dumps(value)
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_run(export):
    (run,), problems = read(EXPORTS[export](conversation()))
    assert (run.format, run.name, problems) == ("langfuse", "t1", [])
    assert [call.usage for call in run.calls] == [Usage(64), Usage(84, cached=64, output=4)]
    assert [(call.model, call.complete) for call in run.calls] == [("gpt-4.1", True)] * 2
    kinds = [Kind.TOOL_SCHEMA, Kind.TEXT, Kind.TEXT, Kind.TOOL_CALL, Kind.TOOL_RESULT, Kind.TEXT]
    assert [block.kind for block in run.blocks] == kinds


@pytest.mark.parametrize(
    ("fields", "usage"),
    [
        ({"usageDetails": {"input": 5, "cache_read_input_tokens": 90, "input_cache_creation": 10}}, Usage(105, 90, 10)),
        ({"usageDetails": {"input": 100, "prompt_details.cache_read": 64}}, Usage(100, 64)),
        ({"usageDetails": {"prompt_tokens": 30, "completion_tokens": 2}}, Usage(30, output=2)),
        ({"usage": {"input": 30, "output": 2, "unit": "TOKENS"}}, Usage(30, output=2)),
        ({"usage": {"input": 30, "unit": "CHARACTERS"}}, Usage()),
        ({"usageDetails": {}, "inputUsage": 0, "outputUsage": 0}, Usage()),
    ],
)
def test_cached_tokens_count_once_and_nothing_is_not_zero(fields, usage):
    assert run_of(observation(1, **fields)).call(1).usage == usage


def test_nested_generations_are_one_call_and_an_embedding_is_none():
    outer = observation(1, input="Where is parcel 7?", endTime="2026-03-01T10:00:09Z", usageDetails={"input": 999})
    inner = observation(2, parentObservationId="o1", usageDetails={"input": 25})
    (call,) = run_of(outer, inner, observation(3, model="text-embedding-3-small")).calls
    assert (call.usage.input, call.gap) == (25, None)


def test_a_session_joins_traces_and_a_frameworks_thread_id_does_not():
    def names(**fields):
        return [run.name for run in read([observation(n, trace=f"t{n}", **fields) for n in (1, 2)])[0]]

    assert names(sessionId="chat-9") == ["chat-9"]
    assert names(metadata={"thread_id": "1"}) == ["t1", "t2"]


def test_only_a_score_with_a_clear_direction_is_the_outcome():
    def scored(name, value):
        return run_of(trace([observation(1)], scores=[{"name": name, "value": value}]))

    assert scored("correctness", 1).outcome is Outcome.SUCCESS
    assert (scored("toxicity", 1).outcome, scored("toxicity", 1).tags["score.toxicity"]) == (None, "1")
    (row,), _ = read(as_csv([observation(1, resolved=[0], tags=["beta"])]))
    assert (row.outcome, row.tags["tags"]) == (Outcome.FAILURE, "beta")


def test_labels_become_tags_and_keys_do_not():
    metadata = {"plan": "pro", "api_key": "sk-1", "scope": {"attributes": {"public_key": "pk-1"}}}
    run = run_of(trace([observation(1, promptVersion=3)], release="r2", metadata=metadata))
    assert run.tags == {"plan": "pro", "release": "r2", "prompt_version": "3"}


@pytest.mark.parametrize(
    "retriever",
    [
        {"type": "RETRIEVER", "output": {"query": "damaged", "hits": [{"score": 0.9, "text": PASSAGE}]}},
        {"type": "SPAN", "name": "VectorStoreRetriever", "output": json.dumps([{"page_content": PASSAGE}])},
    ],
)
def test_a_retrievers_text_is_retrieval_inside_the_system_prompt(retriever):
    asked = observation(2, input=[system(f"Answer from this:\n{PASSAGE}\nBe brief."), user("Mine broke.")])
    ledger = Ledger(run_of(observation(1, "SPAN") | retriever, asked))
    assert ledger.sources[:4] == [Source.SYSTEM, Source.RETRIEVAL, Source.SYSTEM, Source.HISTORY]


def test_schemas_that_pose_as_tool_messages_are_tools():
    run = run_of(observation(1, input=[*OPENING, {"role": "tool", "content": tool("track")}]))
    assert [block.kind for block in run.input(run.call(1))] == [Kind.TOOL_SCHEMA, Kind.TEXT, Kind.TEXT]


def test_tools_and_instructions_are_found_beside_the_input():
    metadata = {"attributes.gen_ai.tool.definitions": json.dumps([tool("track")])}
    run = run_of(observation(1, input=OPENING[1:], metadata=metadata, modelParameters={"instructions": "Be kind."}))
    assert [(block.role, block.name or block.text) for block in run.blocks[:2]] == [
        (Role.SYSTEM, "track"),
        (Role.SYSTEM, "Be kind."),
    ]


@pytest.mark.parametrize(
    ("fields", "fidelity", "advice"),
    [
        ({"input": None}, Fidelity.USAGE_ONLY, "capture_input"),
        ({"input": "<truncated due to size exceeding limit>"}, Fidelity.USAGE_ONLY, "size limit"),
        ({"input": "Where is parcel 7?"}, Fidelity.PARTIAL, "Log the request's messages"),
        ({"input": [tool_result("At the depot.")]}, Fidelity.PARTIAL, "the provider keeps"),
        ({"output": ASKED}, Fidelity.REBUILT, "--tools"),
    ],
)
def test_what_is_left_out_is_unrecorded_and_explained(fields, fidelity, advice):
    run = run_of(observation(1, usageDetails={"input": 500}, **fields))
    assert run.call(1).fidelity is fidelity
    assert advice in run.call(1).gap
    assert Ledger(run).count(1).by_source[Source.UNRECORDED] > 450


def test_a_failed_call_keeps_its_message():
    assert run_of(observation(1, level="ERROR", statusMessage="Rate limit", output=None)).call(1).error == "Rate limit"


def test_a_bad_observation_is_named_and_the_others_load():
    (run,), (problem,) = read([trace([observation(1), observation(2, startTime="soon")])])
    assert (len(run.calls), problem.line, problem.cause) == (1, 1, "observation 2: 'soon' is not a date")


def test_an_export_of_the_traces_table_says_what_to_export():
    runs, (problem,) = read([trace(["o1"], bookmarked=False)])
    assert not runs
    assert "Observations table" in problem.cause


def test_real_exports_have_the_expected_calls_and_tokens():
    folder = shared("corpus/langfuse")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        runs, problems = read(folder / name)
        sizes = [call.usage.input for run in runs for call in run.calls]
        assert (len(sizes), sum(sizes), problems) == (expected["calls"], expected["reported_input_tokens"], []), name
