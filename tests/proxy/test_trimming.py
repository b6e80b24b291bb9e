"""`--trim` and `--share`."""

import json

import pytest
from typer.testing import CliRunner

import bloatscope
from bloatscope.cli import app
from bloatscope.proxy.arms import Arms
from ingest.errors import Refusal
from tests.support.proxy import REPLY, ask, post, read_runs

ROOMY = json.dumps([{"id": number, "title": "Atlas"} for number in range(20)], indent=4)


def follow_with_result(question):
    call = {"id": f"call {question}", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    request = ask(question, REPLY, "Search again.")
    request["messages"] += [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": ROOMY},
    ]
    return request


def test_a_share_of_the_conversations_is_trimmed_tagged_and_recorded_as_sent(start_proxy, upstream, store, tmp_path):
    (tmp_path / "policy.toml").write_text('trims = ["auto"]')
    proxy = start_proxy("--trim", str(tmp_path / "policy.toml"), "--share", "0.5")
    questions = [f"Is book {number} in?" for number in range(12)]
    for request in (*map(ask, questions), *map(follow_with_result, questions)):
        post(proxy, request)
    proxy.stop()

    runs = read_runs(store)
    assert {(run.tags["policy"], run.tags["arm"]) for run in runs.values()} == {
        ("auto", "trimmed"),
        ("auto", "control"),
    }
    for question, received in zip(questions, upstream.received[12:], strict=True):
        run, whole = runs[question], follow_with_result(question)
        if run.tags["arm"] == "trimmed":
            assert received.json == bloatscope.trim(whole, "auto") != whole
        else:
            assert received.body == json.dumps(whole).encode()
        assert run.input(run.calls[1])[-1].text == received.json["messages"][-1]["content"]
    compared = CliRunner().invoke(app, ["compare", "--by", "arm"]).output
    assert ("trimmed" in compared, "control" in compared, "groups differ" in compared) == (True, True, False)


def test_a_conversation_that_the_provider_holds_stays_in_its_arm(start_proxy, upstream, store):
    proxy = start_proxy("--trim", "auto", "--share", "0.5")
    result = {"type": "function_call_output", "call_id": "call_1", "output": ROOMY}
    for number in range(12):
        first = post(proxy, {"model": "gpt-4.1", "input": f"Book {number}?"}, "/v1/responses").json()
        post(proxy, {"model": "gpt-4.1", "input": [result], "previous_response_id": first["id"]}, "/v1/responses")
    proxy.stop()
    expected = [Arms(0.5).is_trimmed(request.json, None) for request in upstream.received[::2]]
    assert [request.json["input"] != [result] for request in upstream.received[1::2]] == expected
    assert [read_runs(store)[f"Book {number}?"].tags["arm"] == "trimmed" for number in range(12)] == expected
    assert set(expected) == {True, False}


def converse(number, *, greeting=(), window=99):
    """Yield each request of a conversation with Claude, whose system prompt and cache marker change on every call."""
    turns = [{"role": "assistant", "content": text} for text in greeting]
    for step in range(6):
        text = f"Step {step} of loan {number}."
        marked = {"role": "user", "content": [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]}
        yield {"model": "claude-haiku-4-5", "system": f"It is {step}:00.", "messages": [*turns, marked][-window:]}
        turns += [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}]


@pytest.mark.parametrize("style", [{}, {"greeting": ["How can I help?"]}, {"window": 5}])
def test_a_conversation_stays_in_its_arm_and_the_share_is_met(style):
    arms = Arms(0.3)
    drawn = [{arms.is_trimmed(request, None) for request in converse(number, **style)} for number in range(300)]
    assert {True, False} not in drawn
    assert drawn.count({True}) == pytest.approx(90, abs=25)


def test_a_restart_keeps_the_arms_and_a_name_parts_runs_that_open_alike():
    assert all(len({Arms(0.5).is_trimmed(request, None) for request in converse(n)}) == 1 for n in range(20))
    assert {Arms(0.5).is_trimmed(ask("Hi"), f"trial-{number}") for number in range(20)} == {True, False}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--share", "0.5"], "needs a policy"),
        (["--trim", "auto", "--share", "50"], "from 0 to 1"),
        (["--trim", "auto", "--share", "0.5", "--tag", "arm=b"], "another name"),
        (["--trim", "drop-unused-tools"], "hindsight"),
        (["--trim", "summarize"], "more than the request"),
        (["--trim", "absent.toml"], "cannot be read"),
        (["--upstream", "localhost:1"], "http or https URL"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(store, upstream, arguments, message):
    with pytest.raises(Refusal, match=message):
        CliRunner().invoke(app, ["proxy", "--upstream", upstream.url, *arguments], catch_exceptions=False)
