"""The real server, fed by the real OpenTelemetry exporter."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from playwright.sync_api import expect

from bloatscope.cli import serve
from tests.support.app import bloatscope, running_app
from tests.support.otlp import genai_message, session, usage
from tests.support.runs import assistant, jsonl, user

TOKEN = "a-token-for-this-test"


def converse(name, turns):
    """An agent that is set up by the environment alone, and logs each call's content apart from its span."""
    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
    tracer, logger, history = spans.get_tracer("desk"), logs.get_logger("desk"), []
    for turn in range(turns):
        history += map(genai_message, [user(f"Is volume {turn} in?"), assistant(f"Volume {turn} is on loan.")])
        content = {"gen_ai.input.messages": history[:-1], "gen_ai.output.messages": history[-1:]}
        with (
            tracer.start_as_current_span("turn", attributes=session(name)),
            tracer.start_as_current_span("chat", attributes=usage()),
        ):
            logger.emit(event_name="gen_ai.client.inference.operation.details", attributes=usage() | content)
    spans.shutdown()
    logs.shutdown()


def settles_at(store, expected):
    query = "SELECT name, count(*) FILTER (history_tokens > 0) AS n FROM runs JOIN calls USING (run_id) GROUP BY name"
    deadline = time.monotonic() + 120
    while (found := {row["name"]: row["n"] for row in store.rows(query)}) != expected and time.monotonic() < deadline:
        time.sleep(0.3)
    assert found == expected


@pytest.fixture
def exporter_settings(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "120")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def test_the_app_three_loads_and_live_traces_at_once(store, page, tmp_path, monkeypatch, exporter_settings):
    expected = {"live-a": 4, "live-b": 4}
    for number in range(3):
        names = [f"file-{number}-{run}" for run in range(40)]
        records = [{"id": name, "messages": [user(f"Renew {name}."), assistant("Renewed.")]} for name in names]
        (tmp_path / f"{number}.jsonl").write_bytes(jsonl(records))
        expected |= dict.fromkeys(names, 1)
    with running_app(store.path) as url, ThreadPoolExecutor(5) as pool:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        loads = [pool.submit(bloatscope, "load", tmp_path / f"{number}.jsonl") for number in range(3)]
        agents = [pool.submit(converse, name, 4) for name in ("live-a", "live-b")]
        while True:
            page.goto(url)
            expect(page.get_by_role("heading").first).to_be_visible()
            expect(page.locator("[data-testid=stException], [data-testid=stAlertContentError]")).to_have_count(0)
            if all(job.done() for job in (*loads, *agents)):
                break
        assert [(job.result().returncode, "lock" in job.result().stderr) for job in loads] == [(0, False)] * 3
        assert [job.exception() for job in agents] == [None, None]
        settles_at(store, expected)


def test_a_shared_server_takes_its_token_from_agents_and_browsers(store, page, monkeypatch, exporter_settings):
    with running_app(store.path, env={"BLOATSCOPE_TOKEN": TOKEN}) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        converse("without-token", 1)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{TOKEN}")
        converse("with-token", 1)
        settles_at(store, {"with-token": 1})
        page.goto(f"{url}/load")
        page.get_by_label("Access token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page).to_have_title("Load · Bloatscope")


def test_a_port_in_use_is_named(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = bloatscope("serve", "--port", port := taken.getsockname()[1])
    assert done.returncode == 1
    assert f"Port {port} is in use" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_short_token_is_refused(store):
    done = bloatscope("serve", env={"BLOATSCOPE_TOKEN": "secret"})
    assert (done.returncode, "too easy to guess" in done.stderr) == (1, True)


@pytest.mark.parametrize(("host", "asks"), [("127.0.0.1", False), ("0.0.0.0", True), ("team.example", True)])
def test_any_other_address_gets_a_token(store, monkeypatch, capsys, host, asks):
    monkeypatch.setenv("BLOATSCOPE_TOKEN", "")
    monkeypatch.setattr("bloatscope.ui.server.find_free_port", lambda host, port: 8501)
    monkeypatch.setattr("bloatscope.ui.server.run_app", lambda host, port, options, on_start: on_start())
    serve.serve(host=host)
    token = serve.os.environ["BLOATSCOPE_TOKEN"]
    assert (len(token) >= 32, f"/?token={token}" in capsys.readouterr().err) == (asks, asks)
