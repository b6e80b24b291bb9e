"""Small copies, reasoning and encoded data go, and what stands around them stays."""

import base64
import json
import random

import pytest

from bloatscope.analysis.facts.model import Fact
from bloatscope.text.marks import Mark
from bloatscope.trims import parse_trim
from bloatscope.trims.context import CallContext
from bloatscope.trims.history import History
from bloatscope.trims.runtime import trim
from tests.support.conversations import request_in
from tests.support.provider_rules import check_request
from tests.support.runs import analysed, assistant, system, tool, tool_call, tool_result, tool_turn, user
from tests.trims.strategies import POLICY, RULES, TOOLS

TALK = [
    user("Which day is the bin collected?"),
    assistant("Household waste goes on Tuesday."),
    user("And what about the glass?"),
    assistant("Glass is taken every other Friday."),
]
PICTURE = base64.b64encode(b"\x89PNG" + random.Random(1).randbytes(3000)).decode()


def test_doubled_turns_go_without_a_stub():
    assert trim([*TALK, *TALK, user("And paint?")], "dedupe") == [*TALK, user("And paint?")]


def test_a_doubled_tool_turn_keeps_one_call_with_its_result():
    once = [user("Find it."), *tool_turn("get_order", {"id": "W1"}, "lost"), assistant("It is lost.")]
    assert trim([*once, *once, user("Why?")], "dedupe") == [*once, user("Why?")]


def test_a_sentence_appended_on_each_turn_stays_once():
    note = " Explain the matter, and do not change any record."
    assert trim([system(RULES + note * 6), user("Hi")], "dedupe") == [system(RULES + note), user("Hi")]


def test_history_pasted_into_a_message_goes_and_the_question_stays():
    pasted = "\n".join(f"{turn['role'].title()}: {turn['content']}" for turn in TALK)
    *earlier, last = trim([*TALK, user(f"So far:\n{pasted}\n\nDo you take paint tins?")], "dedupe")
    assert earlier == TALK
    assert "Tuesday" not in last["content"] and last["content"].endswith("\nDo you take paint tins?")


def test_a_user_who_says_yes_twice_is_heard_twice():
    messages = [*TALK, user("Yes."), assistant("Shall I book it?"), user("Yes.")]
    assert trim(messages, "dedupe") == messages


@pytest.mark.parametrize(
    ("result", "left"),
    [
        (
            {"title": "Bills", "png": PICTURE},
            {"title": "Bills", "png": "[base64 PNG image, 4,008 characters, left out]"},
        ),
        (
            {"id": 7, "vector": [0.123456] * 200},
            {"id": 7, "vector": ["[embedding numbers, 1,998 characters, left out]"]},
        ),
        ({"key": PICTURE[:200], "note": POLICY * 4}, None),
    ],
)
def test_encoded_data_becomes_a_note_and_json_stays_json(result, left):
    trimmed = trim([user("Look."), *tool_turn("look", {}, result)], "strip-encoded")
    assert json.loads(trimmed[-1]["content"]) == (left or result)


def test_an_image_sent_as_an_image_stays():
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}}
    (message,) = trim([user([image, {"type": "text", "text": f"Is this it? {PICTURE}"}])], "strip-encoded")
    assert message["content"][0] == image and PICTURE not in message["content"][1]["text"]


@pytest.mark.parametrize(
    ("dialect", "sign"), [("openai-responses", "encrypted_content"), ("anthropic-messages", "signature")]
)
def test_signed_reasoning_goes_from_finished_turns_only(dialect, sign):
    step = ("tools", "", [("get_order", {"id": "W1"}, {"status": "lost"})])
    finished = request_in(
        dialect, RULES, TOOLS, [("user", "Go."), step, step, ("assistant", "Lost."), ("user", "Why?")]
    )
    turns = [("user", "Go."), step, ("assistant", "Lost."), ("user", "Again."), step, step]
    for request, left in ((finished, 0), (request_in(dialect, RULES, TOOLS, turns), 2)):
        trimmed = trim(request, "drop-reasoning")
        check_request(dialect, trimmed)
        assert json.dumps(trimmed).count(f'"{sign}"') == left


@pytest.mark.parametrize(("model", "earlier"), [("qwen3-235b", None), ("deepseek-v4-pro", "[left out]")])
def test_plain_reasoning_stays_for_the_latest_step_and_as_a_stub_where_the_field_is_required(model, earlier):
    messages = [user("Audit it.")]
    for step in "abc":
        messages += [tool_call("look", {}, step) | {"reasoning_content": POLICY}, tool_result("Sound.", step)]
    trimmed = trim({"model": model, "messages": messages, "tools": [tool("look")]}, "drop-reasoning")
    assert [reply.get("reasoning_content") for reply in trimmed["messages"][1::2]] == [earlier, earlier, POLICY]
    check_request("openai-chat", trimmed)


def test_reasoning_in_tags_is_cut_from_earlier_replies():
    thought = f"<think>{POLICY}</think>\n"
    messages = [user("Hi"), assistant(f"{thought}Hello."), user("Bye"), assistant(f"{thought}Bye."), user("Wait")]
    assert [reply["content"] for reply in trim(messages, "drop-reasoning")[1::2]] == ["Hello.", f"{thought}Bye."]


@pytest.mark.parametrize("policy", ["sliding-window:messages=1", "working-state:keep=1", "dedupe"])
def test_the_providers_own_summary_goes_back_as_it_came(policy):
    summary = {"role": "assistant", "content": [{"type": "compaction", "content": POLICY}]}
    messages = [user(POLICY * 3), summary, user(POLICY), *TALK[1:], user("And paint?")]
    request = {"model": "claude-opus-4-6", "max_tokens": 9, "messages": messages}
    assert summary in trim(request, policy)["messages"]


def test_an_old_value_goes_wherever_a_mark_says_that_it_stands():
    old = "12 Mill Lane, Leeds"
    messages = [
        system(f"The customer lives at {old}."),
        user(f"Is {old} right?"),
        *tool_turn("get_orders", {"near": old}, {"home": old, "orders": [{"to": old}, {"to": f"c/o Al, {old}"}]}),
        user("I have moved to 8 Canal Wharf, York."),
    ]
    context = CallContext(analysed([*messages, assistant("Noted.")]), 2)
    texts = enumerate(block.text for block in context.history.run.blocks)
    marks = [
        Mark(at, start, start + len(old))
        for at, text in texts
        for start in range(len(text))
        if text.startswith(old, start)
    ]
    fact = Fact(id="f", key="address", old=old, new="York", old_marks=tuple(marks), new_mark=Mark(4), call=2)
    parts = [context.parts[0].with_text(f"Be brief. They are at {old}."), *context.parts[1:]]
    left = parse_trim("drop-superseded").apply(parts, History(context.history.run, known_facts=lambda: [fact]))
    assert [part.block.text for part in left[:3]] == [
        "Be brief. They are at [outdated].",
        "Is [outdated] right?",
        '{"near": "[outdated]"}',
    ]
    assert json.loads(left[3].block.text) == {"orders": [{}, {"to": "c/o Al, [outdated]"}]}
