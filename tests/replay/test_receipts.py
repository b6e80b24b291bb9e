"""What really goes out, counted at the server."""

import itertools
import json
import threading
import time

import pytest

from bloatscope.providers.endpoints import Provider, connect, connect_from_options
from bloatscope.providers.sender import TOKENS_PER_DOLLAR
from bloatscope.providers.wire import build_prompt, find_route
from bloatscope.replay import summary
from bloatscope.text.verdict import Verdict
from ingest.errors import Refusal
from tests.replay.scenes import incident, last_call, make_runner, planned, send, ships_to_the_first_address
from tests.replay.test_warnings import in_dialect
from tests.support.conversations import MODELS
from tests.support.model_server import Calls, Ends, Raw, model_server
from tests.support.runs import user

PROVIDERS = {
    "openai-chat": Provider.OPENAI,
    "openai-responses": Provider.OPENAI,
    "anthropic-messages": Provider.ANTHROPIC,
    "gemini": Provider.GEMINI,
}


def test_the_receipt_counts_every_retry_and_bills_none_of_them():
    count = itertools.count()
    with model_server(lambda seen: Raw(429) if next(count) % 3 < 2 else "Fine.") as server:
        (runner := make_runner(last_call([user("Hi")]), server, retries=2, workers=1)).replay(1)
    receipt = runner.trial.receipt
    assert (receipt.requests, len(server.requests), receipt.estimated) == (6, 6, 0)
    assert receipt.dollars == pytest.approx(sum(answer.cost for answer in runner.trial.replies))


def test_a_timed_out_request_is_booked_at_its_estimate_and_not_sent_again():
    release = threading.Event()
    with model_server(lambda seen: str(release.wait(60))) as server:
        (runner := make_runner(incident("old-address"), server, cap=0.05, timeout=0.3, retries=2)).replay(5)
        release.set()
    receipt, each = runner.trial.receipt, runner.sender.price(runner.plan.original.usage)
    assert len(server.requests) == receipt.requests == receipt.estimated == len(runner.trial.replies) < 10
    assert receipt.dollars == pytest.approx(receipt.requests * each) and receipt.dollars <= 0.05
    assert "spending cap" in runner.trial.stopped and "about $" in str(receipt)


def test_nothing_goes_out_after_cancel_not_even_a_retry():
    def script(seen):
        if len(server.requests) == 2:
            runner.sender.cancel()
        return Raw(500)

    with model_server(script) as server:
        (runner := make_runner(last_call([user("Hi")]), server, retries=2, workers=1)).replay(5)
        time.sleep(1.2)
    assert len(server.requests) == runner.trial.receipt.requests == 2


def test_cancel_does_not_wait_for_a_hung_model_and_books_what_it_abandons():
    release = threading.Event()

    def hang(seen):
        if len(server.requests) == 4:
            runner.sender.cancel()
        return str(release.wait(120))

    with model_server(hang) as server:
        (runner := make_runner(last_call([user("Hi")]), server)).replay(5)
        assert not runner.trial.replies
        release.set()
    assert (runner.trial.receipt.requests, runner.trial.receipt.estimated, len(server.requests)) == (4, 4, 4)


def test_a_model_with_no_price_is_capped_in_tokens():
    with model_server() as server:
        (runner := make_runner(incident("old-address"), server, cap=0.2, model="qwen3:8b")).replay(50)
    counted = sum(len(seen.text) // 4 + 20 for seen in server.requests)
    assert 0.1 * TOKENS_PER_DOLLAR < runner.trial.receipt.tokens == counted <= 0.2 * TOKENS_PER_DOLLAR
    assert "40,000 tokens" in runner.trial.stopped and runner.trial.spent is None


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize(("limit", "streams"), [(1000, False), (64_000, True)])
def test_a_long_reply_is_streamed_and_read_whole(dialect, limit, streams):
    with model_server(lambda seen: Calls("get_order", {"id": "a"})) as server:
        endpoint = server.stand_in(PROVIDERS[dialect], MODELS[dialect], max_tokens=limit)
        answer = send(endpoint, planned(in_dialect(dialect), endpoint=endpoint).original.request)
    assert server.requests[0].streams == streams
    assert (json.loads(answer.tool_calls[0].arguments), answer.output_tokens, answer.defect) == ({"id": "a"}, 20, None)


def test_a_stream_that_breaks_off_is_an_error():
    half = 'data: {"choices": [{"delta": {"content": "Shipping to"}}]}\n\n'
    with model_server(lambda seen: Raw(200, half)) as server:
        assert "hung up" in send(server.endpoint(), build_prompt(server.endpoint(), "Hi")).error


@pytest.mark.parametrize(
    ("name", "model"), [("OPENAI", "gpt-4.1"), ("ANTHROPIC", "claude-sonnet-4-5"), ("GOOGLE_GEMINI", "gemini-2.5-pro")]
)
def test_the_host_that_is_shown_is_the_one_that_is_called(name, model, monkeypatch):
    monkeypatch.setenv(f"{name.removeprefix('GOOGLE_')}_API_KEY", "test-key")
    assert connect_from_options(None, None, model).url is None
    with model_server() as server:
        monkeypatch.setenv(f"{name}_BASE_URL", server.url if name == "OPENAI" else server.origin)
        endpoint = connect_from_options(None, None, model)
        assert send(endpoint, build_prompt(endpoint, "Hi")).text == "Hello."
    assert endpoint.label == f"{model} at {server.origin.removeprefix('http://')}"


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("shop.openai.azure.com", "https://shop.openai.azure.com/openai/v1/chat/completions"),
        (
            "https://shop.cognitiveservices.azure.com/openai/responses?api-version=2025-04-01-preview",
            "https://shop.cognitiveservices.azure.com/openai/v1/chat/completions",
        ),
        ("https://shop.openai.azure.com/openai/deployments/prod/chat/completions?api-version=2024-10-21",) * 2,
    ],
)
def test_azures_addresses_are_read_as_its_portal_gives_them(typed, url, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "test-key")
    endpoint = connect(Provider.COMPATIBLE, "prod", typed)
    route = find_route(endpoint, "openai-chat", body := build_prompt(endpoint, "Hi"))
    assert (route.url, route.key_header, endpoint.key) == (url, "api-key", "test-key")
    assert "max_completion_tokens" in body


def test_claude_on_azure_keeps_its_own_address_and_shape(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://shop.services.ai.azure.com/anthropic/")
    endpoint = connect(Provider.ANTHROPIC, "claude-sonnet-4-5", key="test-key")
    body = build_prompt(endpoint, "Hi")
    assert find_route(endpoint, "anthropic-messages", body).url.endswith(".azure.com/anthropic/v1/messages")
    assert body.keys() == {"model", "max_tokens", "messages"}


def test_a_gateway_to_azure_gets_the_version_but_not_azures_own_key(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "for-azure-alone")
    route = "/openai/deployments/prod/chat/completions?api-version=2024-10-21"
    with model_server() as server:
        for key in ("", "typed"):
            endpoint = connect(Provider.COMPATIBLE, "prod", server.origin + route, key)
            send(endpoint, build_prompt(endpoint, "Hi"))
        with pytest.raises(Refusal, match="no key"):
            connect(Provider.COMPATIBLE, "prod", f"{server.origin}{route}&api-key=secret")
    assert [(seen.path, seen.headers.get("api-key")) for seen in server.requests] == [(route, None), (route, "typed")]


@pytest.mark.parametrize(("counted", "cut"), [(2048, True), (4096, True), (3000, True), (5000, False), (None, False)])
def test_a_server_that_cuts_the_input_gets_a_warning_and_no_verdict(counted, cut):
    with model_server(lambda seen: Ends(ships_to_the_first_address(seen), counted=counted)) as server:
        runner = make_runner(incident("old-address"), server, "drop-superseded", judge="no-stale-value", model="m")
        runner.replay(4)
    document = summary.format_json(runner.plan, runner.trial, runner.make_judge())
    assert document["verdict"]["result"] == (Verdict.SERVER_TRUNCATED if cut else Verdict.BETTER)
    assert any(warning["kind"] == "server-truncated" for warning in document["warnings"]) == cut
