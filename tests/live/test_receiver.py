import gzip
import json
import zlib
from datetime import timedelta

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.applications import Starlette
from starlette.testclient import TestClient

from bloatscope.loading import inbox as inbox_module
from bloatscope.loading.inbox import Inbox
from bloatscope.store import Store, live, reads, writes
from bloatscope.ui.receiver import Receiver
from ingest import limits
from ingest.options import Options
from tests.support.otlp import agent, chat, log, logs, protobuf, session, span, traces, usage
from tests.support.runs import assistant, user

JSON, PROTOBUF = {"content-type": "application/json"}, {"content-type": "application/x-protobuf"}
HELLO = chat(user("Is the atlas in?"), assistant("It is on loan."))


class Server:
    """Reads what has arrived only when asked to, so that a test decides the order of things."""

    def __init__(self, store, options=None):
        self.store, receiver = store, Receiver()
        self.inbox = receiver.inbox = Inbox(store, options or Options())
        self.client = TestClient(Starlette(routes=receiver.routes))

    def post(self, body, headers=JSON, path="/v1/traces"):
        return self.client.post(path, content=body if isinstance(body, bytes) else json.dumps(body), headers=headers)

    def send(self, request):
        assert self.post(request, path="/v1/logs" if "resourceLogs" in request else "/v1/traces").json() == {}
        return self.calls()

    def calls(self):
        self.inbox.catch_up()
        return self.store.rows("SELECT name, calls.* FROM calls JOIN runs USING (run_id) ORDER BY name, call")

    def records(self):
        return self.store.rows("SELECT * FROM live_records")


@pytest.fixture
def server(store):
    return Server(store)


@pytest.mark.parametrize(("encoding", "pack"), [("", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_both_encodings_of_a_batch_are_the_same_batch(server, encoding, pack):
    request, packed = traces(span(1, HELLO)), {"content-encoding": encoding}
    binary = server.post(pack(protobuf(request)), PROTOBUF | packed)
    text = server.post(pack(json.dumps(request).encode()), JSON | packed)
    assert (binary.status_code, binary.headers["content-type"], binary.content) == (200, PROTOBUF["content-type"], b"")
    assert (text.status_code, text.headers["content-type"], text.json()) == (200, JSON["content-type"], {})
    assert len(server.records()) == len(server.calls()) == 1


def test_what_was_acknowledged_is_read_by_the_next_server(server, store):
    assert server.post(traces(span(1, HELLO))).status_code == 200
    assert not store.rows("SELECT * FROM runs")
    assert len(Server(Store(store.path)).calls()) == 1


def test_a_store_that_cannot_be_written_asks_for_a_retry(server, store):
    store.path.write_text("no store")
    answer = server.post(traces(span(1, HELLO)))
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "2")


def test_a_run_grows_and_finds_its_session_late(server):
    assert [call["name"] for call in server.send(traces(span(2, HELLO, parent=1)))] == [f"{1:032x}"]
    server.send(traces(span(12, HELLO, parent=11, trace=2)))
    server.send(traces(span(1, session("desk-7"), seconds=5)))
    calls = server.send(traces(span(11, session("desk-7"), trace=2, seconds=5)))
    assert [(call["name"], call["call"]) for call in calls] == [("desk-7", 1), ("desk-7", 2)]


def test_a_call_stays_one_when_its_inner_span_comes_second(server):
    server.send(traces(span(1, usage(), seconds=5)))
    (call,) = server.send(traces(span(2, HELLO, parent=1)))
    assert call["fidelity"] == "rebuilt"


def test_threads_appear_once_the_agents_spans_end(server):
    server.send(traces(span(2, usage(), parent=1), span(4, HELLO, parent=3)))
    calls = server.send(traces(span(3, agent("scout"), parent=1), span(1, agent("desk"))))
    assert [call["thread"] for call in calls] == ["main", "scout #000003"]


@pytest.mark.parametrize("order", [1, -1])
def test_log_records_join_their_span_from_another_batch_once(server, order):
    said = [log(2, "gen_ai.user.message", {"content": "Yes"})] * 2
    spans = traces(span(2, usage(), parent=1), span(1, session("desk-7")))
    for request in [spans, logs(*said), logs(log(2, "gen_ai.choice", {"message": {"content": "Done"}}))][::order] * 2:
        calls = server.send(request)
    assert [(call["name"], call["reported_tokens"]) for call in calls] == [("desk-7", 100)]
    run = reads.read_run(server.store, calls[0]["run_id"])[0]
    assert [block.text for block in run.blocks] == ["Yes", "Yes", "Done"]


def test_ordinary_logs_are_not_kept(server):
    assert server.send(logs(log(1, "", "user logged in"))) == server.records() == []


def test_one_bad_span_is_a_partial_success(server):
    answer = server.post(protobuf(traces(span(1, HELLO), span(2, HELLO, trace=0))), PROTOBUF)
    partial = ExportTraceServiceResponse.FromString(answer.content).partial_success
    assert (answer.status_code, partial.rejected_spans, partial.error_message) == (200, 1, "a span has no trace id")
    assert len(server.calls()) == 1


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"{", JSON, 400, "not valid JSON"),
        (b"[]", JSON, 400, "must be a JSON object"),
        (b'{"resourceSpans": 3}', JSON, 400, "must be a list"),
        (b'{"resourceSpans": [3]}', JSON, 400, "wrong type"),
        (b"[" * 100_000, JSON, 400, "nested"),
        (b"\x0a\x7fcut", PROTOBUF, 400, "not valid OTLP protobuf"),
        (b"plain", PROTOBUF | {"content-encoding": "gzip"}, 400, "not valid gzip"),
        (b"{}", {"content-type": "text/plain"}, 415, "Content-Type"),
        (b"{}", JSON | {"content-encoding": "br"}, 415, "Content-Encoding"),
        (b" " * 200_001, JSON, 413, "limit"),
        (gzip.compress(b" " * 10**7, mtime=0), JSON | {"content-encoding": "gzip"}, 413, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_its_status_and_cause(server, monkeypatch, body, headers, status, cause):
    monkeypatch.setattr(limits, "OTLP_BODY_BYTES", 200_000)
    answer = server.post(body, headers)
    is_binary = headers["content-type"] == PROTOBUF["content-type"]
    assert answer.status_code == status
    assert cause in (Status.FromString(answer.content).message if is_binary else answer.json()["message"])
    assert not server.records()


def test_a_body_of_unstated_length_is_limited_too(server, monkeypatch):
    monkeypatch.setattr(limits, "OTLP_BODY_BYTES", 10)
    assert server.client.post("/v1/traces", content=iter([b" " * 8] * 2), headers=JSON).status_code == 413


def test_empty_requests_succeed_and_other_methods_do_not(server):
    assert server.post(b"", PROTOBUF).status_code == server.post(b"{}").status_code == 200
    assert server.client.get("/v1/traces").status_code == 405
    assert server.post(b"", PROTOBUF, "/v1/metrics").status_code == 404


def test_half_an_emoji_and_nan_are_ordinary(server):
    odd = {"llm.input_messages.0.message.content": "cut \ud83d", "session.id": "s\ud83d", "ratio": float("nan")}
    assert len(server.send(traces(span(1, usage() | odd, name="\ud83d")))) == 1


def test_a_trace_that_breaks_analysis_holds_up_no_other(server, monkeypatch):
    def fussy(store, runs, options, **named):
        if any(run.name == "bad" for run in runs):
            raise ZeroDivisionError
        return store_runs(store, runs, options, **named)

    store_runs = inbox_module.store_runs
    monkeypatch.setattr(inbox_module, "store_runs", fussy)
    calls = server.send(traces(span(1, HELLO | session("bad")), span(2, HELLO | session("good"), trace=2)))
    assert [call["name"] for call in calls] == ["good"]


def test_keys_are_masked_before_anything_is_stored(store):
    server, key = Server(store, Options(redact=True)), "sk-" + "A1b2" * 8
    server.send(traces(span(1, chat(user(f"Use {key} please"), assistant("No.")))))
    stored = str([server.records(), store.rows("SELECT * FROM stored_blocks")])
    assert "please" in stored
    assert key not in stored


def test_raw_records_go_with_their_run_or_when_it_is_quiet(server, store):
    first, _ = server.send(traces(span(1, HELLO), span(2, HELLO, trace=2)))
    writes.delete_runs(store, [first["run_id"]])
    assert len(server.records()) == 1
    live.forget_quiet(store, timedelta(0))
    assert not server.records()
    assert len(server.send(traces(span(3, HELLO, trace=2)))) == 2
