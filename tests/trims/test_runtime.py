"""`trim` as an agent calls it: any provider's request in, a new one of the same shape out."""

import copy
import gzip
import json
import subprocess
import sys

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage

from bloatscope.analysis.pipeline import analyse
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.trims import parse_trim
from bloatscope.trims.context import CallContext
from bloatscope.trims.policy import format_policy
from bloatscope.trims.runtime import TrimState, trim
from ingest.errors import Refusal
from tests.support.conversations import MODELS
from tests.support.provider_rules import check_request
from tests.support.runs import assistant, run_of, shared, system, tool, tool_call, tool_result, tool_turn, user
from tests.trims.strategies import (
    LIST_KEYS,
    LOST_RULE,
    POLICY,
    RULES,
    SPELLINGS,
    conversations,
    drop_thinking,
    make_request,
)

PARSED = [parse_trim(spelling) for spelling in SPELLINGS]
STATELESS = [str(one) for one in PARSED if not (one.hindsight or one.NEEDS_MODEL or one.NEEDS_EARLIER_CALLS)]


@pytest.mark.parametrize("dialect", MODELS)
@settings(max_examples=40)
@given(turns=conversations, policy=st.lists(st.sampled_from(STATELESS), min_size=1, max_size=3))
def test_an_agent_sends_a_valid_request_and_the_one_that_replay_tested(dialect, turns, policy):
    request = drop_thinking(make_request(dialect, turns))
    untouched = copy.deepcopy(request)
    trimmed = trim(request, policy)
    assert json.dumps(request) == json.dumps(untouched)
    check_request(dialect, trimmed)
    context = CallContext(analyse(run_of({"model": MODELS[dialect], "request": request})), 1)
    tested = Plan(context, Recipe(tuple(policy))).trimmed.request
    # Replay adds settings of its own, such as not storing the reply.
    assert trimmed == {key: value for key, value in tested.items() if key in request or key in trimmed}


@pytest.mark.parametrize("dialect", MODELS)
def test_untouched_messages_keep_their_bytes_and_share_nothing(dialect):
    def reverse_keys(value):
        return {key: value[key] for key in reversed(value)}

    key = LIST_KEYS.get(dialect, "messages")
    request = reverse_keys(make_request(dialect))
    request[key] = [reverse_keys(message) for message in request[key]]
    trimmed = trim(request, "mask-results:keep=2")
    assert list(trimmed) == list(request)
    assert all(json.dumps(trimmed[name]) == json.dumps(request[name]) for name in request if name != key)
    pairs = list(zip(request[key], trimmed[key], strict=True))
    assert sum(json.dumps(old) != json.dumps(new) for old, new in pairs) == 1
    assert not any(old is new for old, new in pairs)
    expected = copy.deepcopy(trimmed)
    for message in trimmed[key]:
        message.clear()
    assert trim(request, "mask-results:keep=2") == expected


@pytest.mark.parametrize("dialect", MODELS)
def test_a_bare_list_of_messages_comes_back_as_a_list(dialect):
    request, key = drop_thinking(make_request(dialect)), LIST_KEYS.get(dialect, "messages")
    trimmed = trim(request[key], "mask-results:keep=1")
    assert trimmed == trim(request, "mask-results:keep=1")[key]
    assert json.dumps(trimmed).count(POLICY) == 1


@pytest.mark.parametrize("dialect", MODELS)
def test_real_requests_change_in_their_results_only(dialect):
    with gzip.open(shared(f"corpus/api-calls/{dialect}.jsonl.gz"), "rt") as lines:
        requests = [json.loads(line)["request"] for line in lines]
    key, changed = LIST_KEYS.get(dialect, "messages"), 0
    for request in requests:
        trimmed = trim(request, "mask-results:keep=0")
        assert json.dumps(trimmed | {key: None}) == json.dumps(request | {key: None})
        for old, new in zip(request.get(key) or (), trimmed.get(key) or (), strict=True):
            assert json.dumps(old) == json.dumps(new) or "[result cleared" in json.dumps(new)
        changed += trimmed != request
    assert changed


def test_the_sdks_own_objects_pass_through():
    reply = ChatCompletionMessage.model_validate(tool_call("get_order", {}))
    messages = (user("Hi"), reply, tool_result(POLICY), assistant("Here."), user("Thanks"))
    timeout = openai.Timeout(5)
    trimmed = trim({"messages": messages, "tools": openai.omit, "timeout": timeout}, "mask-results:keep=0")
    assert trimmed["messages"][1] is reply and trimmed["timeout"] is timeout and trimmed["tools"] is openai.omit
    assert POLICY not in trimmed["messages"][2]["content"]


def test_an_image_given_as_bytes_stays_bytes():
    request, image = make_request("bedrock-converse"), {"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}}
    request["messages"][2]["content"].append(image)
    result, kept = trim(request, "mask-results:keep=0")["messages"][2]["content"]
    assert kept == image and POLICY not in json.dumps(result)


def test_a_policy_is_a_spelling_a_list_or_a_file(tmp_path):
    request, trims = make_request("openai-chat"), ["tool-search:k=1", "mask-results:keep=0"]
    file = tmp_path / "policy.toml"
    file.write_text(format_policy(trims), "utf-8-sig")
    assert trim(request, file) == trim(request, str(file)) == trim(trim(request, trims[0]), trims[1]) != request
    assert trim(request, []) == request


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        (b"trims = [dedupe]", "not valid TOML.*line 1"),
        (b'trim = ["dedupe"]', "needs a list of trims"),
        (b'trims = ["dedup"]', "policy.toml: There is no trim.*Did you mean dedupe"),
        ('trims = ["dedupe"]'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_policy_file_is_explained(tmp_path, content, message):
    if content:
        (tmp_path / "policy.toml").write_bytes(content)
    with pytest.raises(Refusal, match=message):
        trim([user("Hi")], tmp_path / "policy.toml")


@pytest.mark.parametrize(
    ("request_", "policy", "message"),
    [
        ([user("Hi")], "drop-unused-tools", "hindsight.*tools=refund"),
        ([user("Hi")], "project-fields", "hindsight.*fields="),
        ([user("Hi")], "summarize", "needs a model"),
        ([user("Hi")], "restore-instructions", "needs the earlier calls"),
        ([user("Hi")], None, "A policy is"),
        ("Hi", "dedupe", "not a str"),
        ({"prompt": "Hi"}, "dedupe", "no `messages`"),
        ({"messages": [user("Hi")], "tools": ["search"]}, "dedupe", "shape of openai-chat"),
    ],
)
def test_what_cannot_run_in_an_agent_is_refused(request_, policy, message):
    with pytest.raises(Refusal, match=message):
        trim(request_, policy)


def test_listed_tools_are_dropped_without_hindsight():
    request = {"messages": [user("Hi")], "tools": [tool("refund"), tool("rebook")], "tool_choice": "auto"}
    assert trim(request, "drop-unused-tools:tools=refund")["tools"] == [tool("rebook")]
    assert trim(request, "drop-unused-tools:tools=refund+rebook") == {"messages": [user("Hi")]}


def test_a_state_asks_its_model_once_for_each_summary():
    prompts = []
    state = TrimState(lambda prompt: prompts.append(prompt) or "They asked about W7.")
    messages = [user("Where is W7?"), *tool_turn("get_order", {}, POLICY), assistant("Lost."), user("Why?")]
    first, second = (trim(messages, "summarize:keep=1", state) for _ in range(2))
    assert first == second == [user("[Summary of the conversation so far]\nThey asked about W7."), user("Why?")]
    assert len(prompts) == 1 and "Where is W7?" in prompts[0]


def test_a_state_remembers_a_rule_that_the_agent_has_dropped():
    state = TrimState()
    trim([system(f"{RULES} {LOST_RULE}"), user("Hi")], "restore-instructions", state)
    later = [system(RULES), user("Hi"), assistant("Hello."), user("Refund 900 euros.")]
    assert trim(later, "restore-instructions", state) == [later[0], system(LOST_RULE), *later[1:]]


@pytest.mark.parametrize(
    ("policy", "barred"),
    [
        (["auto"], ["bloatscope.analysis.facts", "bloatscope.tokens", "tiktoken", "numpy", "ingest.formats"]),
        (STATELESS, ["bloatscope.store", "bloatscope.replay"]),
    ],
)
def test_trimming_loads_neither_the_store_nor_the_app(policy, barred):
    script = (
        "import json, sys; from bloatscope import trim; request, policy = json.load(sys.stdin);"
        "changed = [trim(request, one) != request for one in policy]; print(json.dumps([changed, list(sys.modules)]))"
    )
    given = json.dumps([make_request("openai-chat"), policy])
    done = subprocess.run([sys.executable, "-c", script], input=given, capture_output=True, text=True, check=True)
    changed, modules = json.loads(done.stdout)
    assert any(changed)
    assert not {"duckdb", "pandas", "streamlit", *barred} & set(modules)
