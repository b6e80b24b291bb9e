import json

import pytest

from bloatscope.loading.loader import load
from bloatscope.store import reads
from ingest.dialects.assemble import rebuild
from ingest.errors import Refusal
from ingest.options import Options
from ingest.redaction import Redactor
from tests.support.logs import contents, written
from tests.support.runs import assistant, tool, tool_turn, user

# Put together here, so that no scanner takes them for real ones.
TAIL = "Ab3" * 13
KEY = f"sk-proj-{TAIL}"


@pytest.mark.parametrize(
    "text",
    [
        f"use {KEY}.",
        f"sk-ant-api03-{TAIL}",
        json.dumps(f"keys:\n{KEY}"),
        f"https://example.com/?key=AIza{TAIL[:35]}&x=1",
        f"ghp_{TAIL}",
        f"Authorization: Bearer {TAIL}",
        f"export AZURE_OPENAI_API_KEY='{TAIL}'",
        json.dumps({"arguments": json.dumps({"client_secret": TAIL})}),
        f"postgres://app:{TAIL}@db/orders",
        f"-----BEGIN RSA PRIVATE KEY-----\n{TAIL}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_keys_are_masked(text):
    masked = Redactor().text(text)
    assert "Ab3" not in masked and masked.count("[redacted-") == 1
    assert Redactor().text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "task-0123456789abcdef0123456789",
        "pip install sk-learn-compatible-estimators",
        "api_key = os.environ.get_from_the_vault",
        "the password is required",
        "https://example.com:8080/a@b",
        "call_Ab3Ab3Ab3Ab3Ab3Ab3Ab3Ab3",
    ],
)
def test_ordinary_text_is_kept(text):
    assert Redactor().text(text) == text


def test_equal_values_get_equal_masks_and_overlaps_leave_nothing():
    one, two, three = Redactor([r"\w+@\w+\.com", r"com/\d+", "x*"]).text("a@b.com c@d.com/42 a@b.com").split()
    assert one == three != two and "42" not in two.split("]")[1]


def test_a_bad_pattern_is_refused():
    with pytest.raises(Refusal, match="not a regular expression"):
        Options(redact_patterns=("(",))


def leaky_log(path):
    messages = [user(f"My key is {KEY}"), *tool_turn("login", {"key": KEY}, {"card": 4111111111111111})]
    request = {"model": "gpt-4.1", "messages": messages, "tools": [tool("login", KEY)], "api_key": TAIL}
    response = {"choices": [{"message": assistant(f"Saved {KEY}")}], "error": {"message": f"Bad key {KEY}"}}
    return written(path, [{"run_id": KEY, "request": request, "response": response, "metadata": {"auth": KEY}}])


def test_nothing_secret_is_stored_and_the_request_is_still_whole(store, tmp_path):
    (run_id,) = load(store, [leaky_log(tmp_path / "a.jsonl")], Options(redact_patterns=(r"\b4\d{15}\b",))).runs
    stored = repr(contents(store))
    assert "Ab3" not in stored and "4111" not in stored
    run, _ = reads.read_run(store, run_id)
    request = rebuild(run, run.calls[0])
    assert request["messages"][0]["content"] == f"My key is {run.name}"
    assert json.loads(request["messages"][1]["tool_calls"][0]["function"]["arguments"]) == {"key": run.name}


def test_loading_again_with_redact_takes_the_secrets_out_of_the_file(store, tmp_path):
    (run_id,) = load(store, [path := leaky_log(tmp_path / "a.jsonl")]).runs
    assert b"Ab3" in store.path.read_bytes()
    assert load(store, [path], Options(redact=True)).runs == {run_id: "updated"}
    assert "Ab3" not in repr(store.rows("FROM stored_blocks"))
    assert not any(b"Ab3" in file.read_bytes() for file in tmp_path.glob("store*"))
