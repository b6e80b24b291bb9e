"""Every call ends up in the store or is kept and reported, and no credential does either."""

import json
import os
import signal
import stat
from base64 import b64encode

import psutil
import pytest

from bloatscope.loading import loader
from bloatscope.store import Store, reads
from ingest.options import Options
from tests.support.proxy import (
    REPLY,
    answer_as_provider,
    ask,
    chat,
    gemini,
    post,
    read_everything,
    read_runs,
    wait_until,
)


def count_calls(store):
    return store.rows("SELECT count(*) AS n FROM calls")[0]["n"]


def test_headers_label_a_run_and_calls_join_their_run_across_batches(start_proxy, store):
    proxy = start_proxy("--tag", "team=desk", "--tag", "shift=day")
    named = {"X-Bloatscope-Run": "caf%C3%A9-1", "X-Bloatscope-Tags": "shift=night, task=a%2Cb, stray"}
    post(proxy, ask("Named?"), headers=named | {"X-Bloatscope-Outcome": "so-so"})
    post(proxy, ask("Nameless?"))
    first = post(proxy, {"model": "gpt-4.1", "input": "Held?"}, "/v1/responses").json()
    wait_until(lambda: count_calls(store) == 3)
    post(proxy, ask("Something else."), headers=named | {"X-Bloatscope-Outcome": "success"})
    post(proxy, ask("Nameless?", REPLY, "Thanks."), headers={"X-Bloatscope-Outcome": "0.25"})
    post(proxy, {"model": "gpt-4.1", "input": "More?", "previous_response_id": first["id"]}, "/v1/responses")

    assert proxy.stop() == 0
    runs = read_runs(store)
    assert {name: (len(run.calls), run.outcome, run.score) for name, run in runs.items()} == {
        "Named?": (2, "success", None),
        "Nameless?": (2, "failure", 0.25),
        "Held?": (2, None, None),
    }
    assert (runs["Named?"].name, runs["Named?"].tags) == ("café-1", {"team": "desk", "shift": "night", "task": "a,b"})
    assert [block.text for block in runs["Held?"].input(runs["Held?"].calls[1])] == ["Held?", REPLY, "More?"]
    assert "X-Bloatscope-Outcome was left out" in proxy.output
    assert "A tag in X-Bloatscope-Tags was left out" in proxy.output


def test_no_credential_is_stored_or_shown_even_where_the_upstream_repeats_it(start_proxy, upstream, store):
    secrets = {name: f"{name}-plum-orchard-ladder" for name in ("bearer", "header", "query", "path", "login", "mcp")}

    def answer(handler, request):
        if b"Echo" in request.body:
            handler.send({"error": {"message": f"Denied: {request.target} {request.headers}"}}, 401)
        elif b"mcp" in request.body:
            handler.open_stream()
            handler.send_event({"type": "response.completed", "response": request.json | {"output": []}})
            handler.send_chunk(b"")
        else:
            handler.send(gemini()[1])

    upstream.script = answer
    proxy = start_proxy(url=f"{upstream.url.replace('//', '//me:{login}@')}/{{path}}".format(**secrets))
    post(proxy, ask("Echo"), headers={"Authorization": f"Bearer {secrets['bearer']}", "X-Api-Key": secrets["header"]})
    path = f"/v1beta/models/gemini-2.5-pro:streamGenerateContent?key={secrets['query']}"
    for text in ("Echo again", f"My key is {secrets['query']}"):
        post(proxy, {"contents": [{"role": "user", "parts": [{"text": text}]}]}, path)
    schema = {"type": "function", "name": "fetch", "parameters": {"properties": {"headers": {"type": "object"}}}}
    server = {"type": "mcp", "server_label": "a", "authorization": secrets["mcp"], "headers": {"A": secrets["mcp"]}}
    post(proxy, {"model": "gpt-4.1", "input": "Tools?", "tools": [schema, server]}, "/v1/responses")

    assert proxy.stop() == 0
    login = b64encode(f"me:{secrets['login']}".encode()).decode()
    assert upstream.received[0].headers["authorization"] == f"Bearer {secrets['bearer']}"
    assert upstream.received[1].headers["authorization"] == f"Basic {login}"
    assert upstream.received[3].json["tools"][1] == server
    kept, runs = read_everything(store) + proxy.output, read_runs(store)
    assert (len(runs), kept.count("plum-orchard"), kept.count(login)) == (4, 0, 0)
    assert "HTTP 401: Denied" in kept
    assert REPLY in kept
    assert json.loads(runs["Tools?"].blocks[0].text)["parameters"] == schema["parameters"]


def test_calls_that_the_store_refuses_are_kept_masked_and_stored_later(start_proxy, upstream, store, tmp_path):
    def answer(handler, _):
        handler.open_stream()
        for event in chat(["Card 41", "11 is fine."])[1]:
            handler.send_event(event)
        handler.send_chunk(b"")

    upstream.script = answer
    store.path.write_text("This is no store.")
    proxy = start_proxy("--redact-pattern", r"Card \d{4}", "--tag", "day=monday")
    assert "11 is fine." in post(proxy, ask("Card 4111?", stream=True)).text
    assert proxy.stop() == 1
    [kept] = tmp_path.glob("*.proxy/*/*.jsonl")
    assert f"1 call could not be stored. To store them: bloatscope load {kept.parent}" in proxy.output
    assert [stat.S_IMODE(path.stat().st_mode) for path in (kept, kept.parent)] == [0o600, 0o700]
    assert "Card 41" not in kept.read_text()
    other = Store(tmp_path / "other.duckdb")
    assert not any(problem.refused for problem in loader.load(other, [kept.parent], Options()).problems)
    assert len(reads.read_revisions(other)) == 1

    store.path.unlink()
    assert start_proxy().stop() == 0
    [run] = read_runs(store).values()
    assert (run.tags, run.blocks[-1].text.endswith("] is fine.")) == ({"day": "monday"}, True)
    assert not list(tmp_path.glob("*.proxy/*"))


def test_redaction_masks_the_store_and_not_the_call(start_proxy, upstream, store):
    proxy = start_proxy("--redact-pattern", "Ada Quill")
    post(proxy, ask("I am Ada Quill, and my key is sk-Ab3dEf6hIj9kLm2nOp5qRs8t."))
    proxy.stop()
    assert b"Ada Quill" in upstream.received[0].body
    kept = read_everything(store)
    assert ("I am [redacted-" in kept, "Ada Quill" in kept, "sk-Ab3d" in kept) == (True, False, False)


def test_a_call_that_cannot_be_read_goes_through_is_kept_and_holds_up_no_other(start_proxy, upstream, store, tmp_path):
    upstream.script = lambda handler, request: (
        answer_as_provider(handler, request) if b"Fine" in request.body else handler.send({"choices": 7})
    )
    proxy = start_proxy("--trim", "auto")
    for body in (ask("Fine"), b"{no JSON", ask("Odd reply"), ask("Fine too")):
        assert post(proxy, body).status_code == 200
    proxy.stop()
    assert upstream.received[1].body == b"{no JSON"
    errors = {name: bool(run.calls[0].error) for name, run in read_runs(store).items()}
    assert errors == {"Fine": False, "Odd reply": True, "Fine too": False}
    [kept] = tmp_path.glob("*.proxy/*/*.unreadable")
    assert "{no JSON" in kept.read_text()
    for report in (f"It is kept as {kept}", "sent untouched", "stored without its reply", "Stored 3 of 4 calls"):
        assert report in proxy.output


@pytest.mark.parametrize("victim", ["recorder", "relay", "both"])
def test_no_call_is_lost_when_a_process_is_killed(start_proxy, store, tmp_path, victim):
    proxy = start_proxy()
    children = psutil.Process(proxy.process.pid).children()
    with store.reading():
        post(proxy, ask("Still there?"))
        wait_until(lambda: list(tmp_path.glob("*.proxy/*/*.jsonl")))
        if victim == "recorder":
            max(children, key=lambda child: child.memory_info().rss).kill()
        else:
            (os.killpg if victim == "both" else os.kill)(proxy.process.pid, signal.SIGKILL)
    proxy.stop()
    if victim == "both":
        start_proxy().stop()
    wait_until(lambda: not list(tmp_path.glob("*.proxy/*/*.jsonl")))
    assert list(read_runs(store)) == ["Still there?"]
