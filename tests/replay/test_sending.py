import itertools
import threading
import time

import pytest

from bloatscope.providers import endpoints
from bloatscope.providers.endpoints import Provider, connect, connect_from_options
from bloatscope.providers.wire import build_prompt
from bloatscope.replay import summary, trials
from bloatscope.replay.judges import Judge
from ingest.errors import Refusal
from tests.replay.scenes import incident, last_call, make_runner, planned, send, text_of
from tests.replay.test_warnings import in_dialect
from tests.support.app import free_port
from tests.support.model_server import Calls, Raw, model_server
from tests.support.runs import user

KEY = "sk-test-not-a-real-key"


@pytest.fixture
def context():
    return last_call([user("Hello?")])


def ask(endpoint):
    return send(endpoint, build_prompt(endpoint, "Hello?"))


@pytest.mark.parametrize(
    ("dialect", "route"),
    [
        ("openai-chat", "/v1/chat/completions"),
        ("openai-responses", "/v1/responses"),
        ("anthropic-messages", "/v1/messages"),
    ],
)
def test_each_provider_gets_its_own_shape_and_its_own_key(dialect, route, monkeypatch):
    with model_server(lambda seen: Calls("cancel_order", {"id": "a"})) as server:
        for name, base in (("OPENAI", server.url), ("ANTHROPIC", server.origin)):
            monkeypatch.setenv(f"{name}_API_KEY", f"{KEY}-{name}-{server.origin}")
            monkeypatch.setenv(f"{name}_BASE_URL", base)
        context = in_dialect(dialect)
        plan = planned(context, endpoint=connect_from_options(None, None, context.call.model))
        answer = send(plan.endpoint, plan.original.request)
    (seen,) = server.requests
    assert (seen.path, seen.body) == (route, plan.original.request)
    assert [f"{KEY}-{name}" in str(seen.headers) for name in ("OPENAI", "ANTHROPIC")] == [
        dialect != "anthropic-messages",
        dialect == "anthropic-messages",
    ]
    assert answer.tool_calls[0].name == "cancel_order"
    assert answer.cost > 0


def test_a_compatible_server_gets_nothing_that_is_meant_for_openai(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}")
    with model_server() as server:
        assert ask(connect_from_options(server.url, None, "gpt-4.1")).text == "Hello."
    assert KEY not in str(server.requests[0].headers)
    assert "authorization" not in server.requests[0].headers


def test_the_configured_key_goes_only_to_the_configured_server(monkeypatch):
    with model_server() as configured, model_server() as other:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", configured.url)
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT_KEY", KEY)
        for server in (configured, other):
            ask(connect(Provider.COMPATIBLE, "m", server.url))
        with pytest.raises(Refusal, match="shared"):
            connect(Provider.COMPATIBLE, "m", other.url, remote=True)
        assert connect(Provider.COMPATIBLE, "m", configured.origin, remote=True).key == KEY
    assert [KEY in str(server.requests[0].headers) for server in (configured, other)] == [True, False]


def test_a_redirect_is_not_followed():
    with model_server() as other, model_server(lambda seen: Raw(307, headers={"Location": other.url})) as server:
        assert "307" in ask(server.endpoint(key=KEY)).error
    assert not other.requests


@pytest.mark.parametrize("typed", ["host:8000", "http://host:8000/", " http://host:8000/v1/chat/completions "])
def test_an_address_is_read_as_people_paste_it(typed):
    assert connect(Provider.COMPATIBLE, "m", typed).url == "http://host:8000/v1"


@pytest.mark.parametrize("typed", ["ftp://host", "http://", "host:port", "http://me:secret@host", "a b"])
def test_a_bad_address_is_refused_without_repeating_it(typed):
    with pytest.raises(Refusal, match="address") as refusal:
        connect(Provider.COMPATIBLE, "m", typed)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("logged", "home"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", (Provider.ANTHROPIC, "claude-sonnet-4-5-20250929")),
        ("openai/gpt-4.1", (Provider.OPENAI, "gpt-4.1")),
        ("openai/gpt-oss-20b", None),
        ("models/gemini-2.5-pro", (Provider.GEMINI, "gemini-2.5-pro")),
        ("anthropic/claude-sonnet-4.5", (Provider.ANTHROPIC, "claude-sonnet-4-5")),
        ("anthropic/claude-4.5-haiku:thinking", (Provider.ANTHROPIC, "claude-haiku-4-5")),
        ("anthropic/claude-sonnet-4", (Provider.ANTHROPIC, "claude-sonnet-4-0")),
    ],
)
def test_a_model_is_traced_to_its_provider(logged, home):
    assert endpoints.find_provider(logged) == home


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (
            Raw(401, f'{{"error": {{"message": "bad key {KEY}"}}}}'),
            "did not accept the key (HTTP 401). It said: bad key [key]",
        ),
        (Raw(429), "is limiting requests"),
        (Raw(500), "failed on its side (HTTP 500)"),
        (None, "did not answer within 2 seconds"),
        (Raw(200, "<html>Welcome</html>"), "not a model's reply"),
        (Raw(200, '{"choices": []}'), "not a model's reply"),
        (Raw(200, '{"choices": [{"message": 7}]}'), "not a model's reply"),
    ],
)
def test_a_failure_is_explained_and_loses_no_finished_reply(context, store, failure, message):
    count = itertools.count()

    def script(seen):
        return "Fine." if next(count) < 3 else failure or time.sleep(4) or "Late."

    with model_server(script) as server:
        runner = make_runner(context, server, store=store, workers=1, timeout=2, key=KEY)
        runner.replay(2)
    saved = trials.load_trial(store, runner.trial.id)
    (problem,) = summary.list_problems(saved)
    assert message in problem
    found = summary.judge_trial(saved, Judge("contains:fine", context))
    assert (found.original.good, found.trimmed.good, found.trimmed.bad, found.trimmed.errors) == (2, 1, 0, 1)
    assert KEY not in str(store.rows("SELECT * FROM saved")) + repr(runner.plan.endpoint)


def test_a_server_that_is_down_is_named():
    endpoint = endpoints.Endpoint(Provider.COMPATIBLE, "m", f"http://127.0.0.1:{free_port()}/v1", retries=0)
    assert "could not be reached" in ask(endpoint).error


def test_a_rate_limit_is_retried():
    replies = iter([Raw(429), Raw(500), "At last."])
    with model_server(lambda seen: next(replies)) as server:
        assert ask(server.endpoint(retries=2)).text == "At last."


def test_a_wrong_key_is_not_tried_again_and_again(context):
    with model_server(lambda seen: Raw(401)) as server:
        make_runner(context, server, workers=2).replay(20)
    assert len(server.requests) == 2


def test_requests_run_side_by_side(context):
    meeting = threading.Barrier(4, timeout=30)
    with model_server(lambda seen: str(meeting.wait())) as server:
        (runner := make_runner(context, server)).replay(2)
    assert sorted(answer.text for side in runner.trial.answers.values() for answer in side) == list("0123")


def test_the_spending_cap_holds():
    with model_server() as server:
        (runner := make_runner(incident("old-address"), server, cap=0.06)).replay(20)
    assert 0.03 < runner.trial.spent <= 0.06
    assert "spending cap" in runner.trial.stopped


def test_cancelling_keeps_what_has_finished(context, store):
    def script(seen):
        if len(server.requests) == 3:
            runner.sender.cancel()
            time.sleep(3)
        return "Fine."

    with model_server(script) as server:
        (runner := make_runner(context, server, store=store, workers=1)).replay(5)
    saved = trials.load_trial(store, runner.trial.id)
    assert (saved.stopped, sum(map(len, saved.answers.values())), len(server.requests)) == ("Cancelled.", 2, 3)


def test_a_summary_is_written_once_and_its_cost_counts():
    with model_server(lambda seen: "They want a lamp." if "Summarise it" in seen.text else "Fine.") as server:
        runner = make_runner(incident("old-address"), server, "summarize")
        assert not server.requests
        runner.replay(2)
    assert "They want a lamp." in text_of(runner.plan.trimmed)
    assert sum("They want a lamp." in seen.text for seen in server.requests) == 2
    answers = [*runner.trial.written.values(), *itertools.chain(*runner.trial.answers.values())]
    assert len(answers) == 5
    assert runner.trial.spent == pytest.approx(sum(answer.cost for answer in answers))


def test_nothing_is_replayed_if_the_summary_fails():
    with model_server(lambda seen: Raw(500)) as server:
        (runner := make_runner(incident("old-address"), server, "summarize")).replay(2)
    assert len(server.requests) == 1
    assert "could not write" in runner.trial.stopped
