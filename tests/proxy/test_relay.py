"""What passes between the agent and the upstream, and what the store says of it."""

import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import brotli
import httpx2
import pytest

from ingest.compression import zstd
from tests.support.proxy import (
    REPLY,
    WORDS,
    ScriptedUpstream,
    answer_as_provider,
    ask,
    chat,
    post,
    read_runs,
    wait_until,
)


def send_raw(proxy, target, headers=()):
    connection = HTTPConnection("127.0.0.1", int(proxy.port), timeout=60)
    connection.request("GET", target, headers=dict(headers))
    with connection.getresponse() as reply:
        return reply.status, reply.headers


def open_stream(proxy, question):
    body = ask(question, stream=True)
    return httpx2.stream("POST", f"{proxy.url}/v1/chat/completions", json=body, trust_env=False, timeout=120)


def test_bytes_headers_and_errors_pass_unchanged(start_proxy, upstream, store):
    error = b'{"error":  {"message": "Slow down."}}'
    replied = [("Retry-After", "7"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    upstream.script = lambda handler, _: handler.send(error, 429, replied)
    proxy = start_proxy(url=f"{upstream.url}/gateway/?api-version=1")
    body = json.dumps(ask("Où est l'atlas ?"), indent=3).encode()
    sent = {"Anthropic-Beta": "a,b", "X-Bloatscope-Run": "desk-8"}

    reply = post(proxy, body, "/v1/chat/completions?q=a%2Fb+c", sent)
    httpx2.put(f"{proxy.url}/v1/files/a%2Fb", content=b"\0\xff" * 2_000_000, trust_env=False, timeout=120)
    post(proxy, ask("Count me."), "/v1/messages/count_tokens")
    post(proxy, ask("Add me."), "/v1/threads/thread_1/messages")

    assert (reply.status_code, reply.content, reply.headers["retry-after"]) == (429, error, "7")
    assert reply.headers.get_list("set-cookie") == ["a=1", "b=2"]
    call, upload, *_ = upstream.received
    assert (call.target, call.body) == ("/gateway/v1/chat/completions?api-version=1&q=a%2Fb+c", body)
    expected = dict(reply.request.headers) | {"host": upstream.url.removeprefix("http://")}
    del expected["connection"], expected["x-bloatscope-run"]
    assert {name.lower(): value for name, value in call.headers.items()} == expected
    assert (upload.target, upload.body) == ("/gateway/v1/files/a%2Fb?api-version=1", b"\0\xff" * 2_000_000)
    assert "cookie" not in upload.headers
    assert proxy.stop() == 0
    [run] = read_runs(store).values()
    assert (run.name, run.calls[0].error) == ("desk-8", "HTTP 429: Slow down.")
    assert "A POST to …/count_tokens was relayed" in proxy.output


def test_compressed_bodies_pass_as_they_are_and_are_recorded(start_proxy, upstream, store):
    packers = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstd.compress}

    def answer(handler, request):
        encoding = request.headers["content-encoding"]
        handler.send(packers[encoding](json.dumps(chat()[0]).encode()), headers=[("Content-Encoding", encoding)])

    upstream.script = answer
    proxy = start_proxy()
    for name, pack in packers.items():
        body = pack(json.dumps(ask(name)).encode())
        reply = post(proxy, body, headers={"Content-Encoding": name})
        assert (upstream.received[-1].body, reply.headers["content-encoding"]) == (body, name)
        assert reply.json()["choices"][0]["message"]["content"] == REPLY
    proxy.stop()
    assert {name: run.blocks[-1].text for name, run in read_runs(store).items()} == dict.fromkeys(packers, REPLY)


def test_a_stream_is_relayed_as_it_arrives_and_so_is_its_cancellation_or_breakdown(start_proxy, upstream, store):
    hung_up = []

    def answer(handler, request):
        question = request.json["messages"][0]["content"]
        handler.open_stream()
        for event in {"finished": chat()[1], "pinged": [{"type": "ping"}]}.get(question, chat()[1][:1]):
            handler.send_event(event)
        if question != "broken":
            hung_up.append(handler.rfile.read(1) == b"")
        handler.close_connection = True

    upstream.script = answer
    proxy = start_proxy()
    for question, awaited in {"cancelled": WORDS[0], "finished": "[DONE]", "pinged": "ping"}.items():
        with open_stream(proxy, question) as reply:
            assert any(awaited in line for line in reply.iter_lines())
    wait_until(lambda: hung_up == [True] * 3)
    with open_stream(proxy, "broken") as reply, pytest.raises(httpx2.RemoteProtocolError):
        reply.read()

    assert proxy.stop() == 0
    assert {name: (run.blocks[-1].text, run.calls[0].error) for name, run in read_runs(store).items()} == {
        "cancelled": (WORDS[0], "The call was cancelled before its reply ended."),
        "finished": (REPLY, None),
        "pinged": ("pinged", "The call was cancelled before its reply ended."),
        "broken": (WORDS[0], "The upstream broke off its reply."),
    }


def test_sigterm_lets_a_call_finish_and_cancels_one_that_does_not(start_proxy, upstream, store):
    stopping = threading.Event()

    def answer(handler, request):
        if b"endless" in request.body:
            handler.rfile.read(1)
        else:
            stopping.wait()
            answer_as_provider(handler, request)

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(proxy.port))) != 0

    upstream.script = answer
    proxy = start_proxy()
    with ThreadPoolExecutor() as pool:
        slow, endless = (pool.submit(post, proxy, ask(question)) for question in ("slow", "endless"))
        wait_until(lambda: len(upstream.received) == 2)
        proxy.process.terminate()
        wait_until(is_closed)
        stopping.set()
        assert slow.result().status_code == 200
        assert isinstance(endless.exception(), httpx2.TransportError)
    assert proxy.stop() == 0
    assert {name: bool(run.calls[0].error) for name, run in read_runs(store).items()} == {
        "slow": False,
        "endless": True,
    }


def test_no_request_reaches_another_host_and_no_web_page_is_served(start_proxy, upstream):
    with ScriptedUpstream() as other:
        upstream.script = lambda handler, _: handler.send({}, 307, [("Location", other.url)])
        other.script = lambda handler, _: handler.send({})
        proxy, address = start_proxy(), other.url.removeprefix("http://")
        status, headers = send_raw(proxy, "/v1/models", {"Host": address})
        assert (status, headers["location"]) == (307, other.url)
        assert [send_raw(proxy, target)[0] for target in (f"//{address}/", f"/@{address}/")] == [307, 307]
        for target in (f"{other.url}/", f"@{address}/", "/v1/../admin", "/v1/%2e%2e/admin"):
            assert send_raw(proxy, target)[0] == 400
        for header in ({"Host": "page.test"}, {"Origin": "http://localhost:3000"}, {"Sec-Fetch-Site": "cross-site"}):
            assert send_raw(proxy, "/v1/models", header)[0] == 403
        assert send_raw(proxy, "/v1/responses", {"Upgrade": "websocket", "Connection": "Upgrade"})[0] == 426
        # Node's fetch sends this header, and is no browser.
        assert send_raw(proxy, "/v1/models", {"Host": f"localhost:{proxy.port}", "Sec-Fetch-Mode": "cors"})[0] == 307
        assert (len(upstream.received), other.received) == (4, [])


def test_an_upstream_that_is_down_gives_a_502_that_quotes_no_key(start_proxy, store):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        proxy = start_proxy(url=f"http://127.0.0.1:{unheard.getsockname()[1]}?key=hunter2")
        reply = post(proxy, ask("Anyone?"))
    assert (reply.status_code, proxy.stop()) == (502, 0)
    assert reply.json()["error"]["message"] == read_runs(store)["Anyone?"].calls[0].error
    assert "took no connection" in proxy.output
    assert "hunter2" not in proxy.output + reply.text
