"""The same spans, as each exporter and backend saves them."""

import json

import pandas as pd
import pytest
from opentelemetry.sdk.trace import TracerProvider

from ingest.files import TraceFile
from ingest.model import Kind, Outcome
from ingest.reading import read_runs
from tests.support.otlp import START_NS, chat, log, logs, protobuf, session, span, traces, with_base64_ids
from tests.support.runs import FIXTURES, assistant, jsonl, read, run_of, user

HELLO = chat(user("Is the atlas in?"), assistant("It is on loan."))
REQUEST = traces(span(2, HELLO, parent=1), span(1, session("desk-7"), seconds=5))
TEXT = json.dumps(REQUEST)


def jaeger_trace():
    def jaeger_span(number, attributes, parents=()):
        return {
            "traceID": f"{1:032x}",
            "spanID": f"{number:016x}",
            "references": [{"refType": "CHILD_OF", "spanID": f"{parent:016x}"} for parent in parents],
            "startTime": START_NS // 1000 + number * 10**6,
            "duration": 500_000,
            "tags": [{"key": key, "value": value} for key, value in attributes.items()],
            "processID": "p1",
        }

    spans = [jaeger_span(2, HELLO, [1]), jaeger_span(1, session("desk-7"))]
    return {"traceID": f"{1:032x}", "spans": spans, "processes": {"p1": {"serviceName": "library-desk"}}}


SAVED = {
    "indented": json.dumps(REQUEST, indent=2),
    "array": f"[{TEXT}]",
    "retried": f"{TEXT}\n{TEXT}\n",
    "base64 ids": json.dumps(with_base64_ids(REQUEST)),
    "tempo": TEXT.replace("resourceSpans", "batches").replace("scopeSpans", "instrumentationLibrarySpans"),
    "tempo api": json.dumps({"trace": REQUEST}),
    "protobuf": protobuf(REQUEST),
    "collector protobuf": (len(protobuf(REQUEST)).to_bytes(4) + protobuf(REQUEST)) * 2,
    "jaeger download": json.dumps({"data": [jaeger_trace()]}),
    "jaeger trace": json.dumps(jaeger_trace()),
}


def summary(run):
    return run.id, run.blocks, run.calls, run.tags


@pytest.mark.parametrize("form", SAVED)
def test_every_container_gives_the_same_run(form):
    (run,), problems = read(SAVED[form] if isinstance(SAVED[form], bytes) else SAVED[form].encode())
    assert not problems
    assert summary(run) == summary(run_of(REQUEST))


def test_log_records_in_protobuf_are_told_from_spans():
    (run,), _ = read(protobuf(logs(log(1, "gen_ai.client.inference.operation.details", attributes=HELLO))))
    assert [block.text for block in run.blocks] == ["Is the atlas in?", "It is on loan."]


def test_protobuf_that_is_cut_short_is_refused():
    runs, (problem,) = read(protobuf(REQUEST)[:-9])
    assert (runs, "cut short" in str(problem)) == ([], True)


def test_the_console_exporter():
    tracer = TracerProvider().get_tracer("desk")
    with (
        tracer.start_as_current_span("turn", attributes=session("desk-7")) as root,
        tracer.start_as_current_span("chat", attributes=HELLO) as call,
    ):
        pass
    (run,), problems = read(f"{call.to_json()}\n{root.to_json()}\n".encode())
    assert (problems, run.name, run.format, run.blocks) == ([], "desk-7", "otlp", run_of(REQUEST).blocks)


def phoenix_rows():
    return [json.loads(line) for line in (FIXTURES / "phoenix/dataframe.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("save", ["to_csv", "to_parquet", "to_json"])
def test_a_phoenix_dataframe_however_pandas_saves_it(save, tmp_path):
    frame = pd.DataFrame(phoenix_rows()).set_index("context.span_id", drop=False)
    frame[["start_time", "end_time"]] = frame[["start_time", "end_time"]].apply(pd.to_datetime)
    getattr(frame, save)(tmp_path / "spans", **{"date_format": "iso"} if save == "to_json" else {})
    (run,), problems = read(tmp_path / "spans")
    assert not problems
    assert summary(run) == summary(run_of(*phoenix_rows()))
    assert [block.kind for block in run.input(run.call(1))] == [Kind.TOOL_SCHEMA, Kind.TEXT, Kind.DOCUMENT, Kind.TEXT]


def test_a_page_of_the_phoenix_api_with_an_annotation():
    attributes = HELLO | {"annotations.0.annotation.name": "correctness", "annotations.0.annotation.score": 0}
    spans = [{"id": "U3Bhbjox", "context": {"trace_id": "ab", "span_id": "cd"}, "attributes": attributes}]
    run = run_of({"data": spans, "next_cursor": None})
    assert (run.format, run.outcome, run.blocks) == ("phoenix", Outcome.FAILURE, run_of(REQUEST).blocks)


def mlflow_trace():
    return json.loads((FIXTURES / "mlflow/trace.json").read_text())


def test_mlflow_sessions_tags_and_only_valid_feedback():
    trace = mlflow_trace()
    trace["info"]["assessments"] += [
        {"assessment_name": "correct", "feedback": {"value": False}, "valid": False},
        {"assessment_name": "expected_answer", "expectation": {"value": "No"}},
    ]
    run = run_of(trace)
    assert (run.name, run.outcome) == ("desk-7", Outcome.SUCCESS)
    assert run.tags == {"version": "2", "score.correct": "true"}


def test_mlflows_older_schema_and_saved_searches():
    trace, expected = mlflow_trace(), run_of(mlflow_trace())
    assert summary(run_of({"traces": [trace]})) == summary(run_of({"trace": json.dumps(trace)})) == summary(expected)
    info, spans = trace["info"], trace["data"]["spans"]
    info["request_id"], info["request_metadata"] = info.pop("trace_id"), info.pop("trace_metadata")
    for old in spans:
        old |= {"context": {"span_id": old.pop("span_id")}, "parent_id": old.pop("parent_span_id")}
        old |= {"start_time": old.pop("start_time_unix_nano"), "end_time": old.pop("end_time_unix_nano")}
    assert summary(read(jsonl([trace]))[0][0]) == summary(expected)


def test_a_binary_file_that_opens_with_zeros_is_only_skipped():
    file = TraceFile.of("photo.mp4", b"\0\0\0\x18ftypmp42" + bytes(range(256)))
    assert list(read_runs(file, named=False)) == []
    assert [problem.refused for problem in file.problems] == [False]
