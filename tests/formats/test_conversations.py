"""How a request log without run ids is cut into runs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.model import Fidelity
from tests.support.agent_logs import at, only_run, sent
from tests.support.runs import assistant, read, system, tool_call, tool_result, user

RULES = system("Answer briefly.")


def exchange(messages, reply, **fields):
    reply = assistant(reply) if isinstance(reply, str) else reply
    response = {"response": {"choices": [{"message": reply}]}} if reply else {}
    return {"request": {"model": "gpt-4.1", "messages": messages}, **response, **fields}


def chat(topic, turns, window=None, prompt=lambda turn: RULES):
    history, records = [], []
    for turn in range(turns):
        history.append(user(f"{topic} question {turn}"))
        records.append(exchange([prompt(turn), *history[-(window or len(history)) :]], f"{topic} answer {turn}"))
        history.append(assistant(f"{topic} answer {turn}"))
    return records


def sizes(records):
    runs, problems = read(records)
    assert not problems
    return [len(run.calls) for run in runs]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=14), st.sampled_from([None, 2, 3, 5]), st.booleans())
def test_interleaved_conversations_come_apart_even_if_cut_or_their_prompt_changes(order, window, clock):
    prompt = (lambda turn: system(f"It is {turn} o'clock.")) if clock else (lambda turn: RULES)
    chats = {topic: iter(chat(f"topic {topic}", order.count(topic), window, prompt)) for topic in order}
    assert sizes([next(chats[topic]) for topic in order]) == [order.count(topic) for topic in chats]


def test_a_request_that_lost_its_prompt_and_starts_at_a_tool_result_still_joins():
    call = tool_call("pay", {"amount": 5})
    records = [exchange([RULES, user("Pay")], call), exchange([call, tool_result("paid")], "Paid.")]
    records.append(exchange([tool_result("paid"), assistant("Paid."), user("Thanks")], "Welcome."))
    assert sizes(records) == [3]


def test_a_summary_in_place_of_old_turns_still_joins():
    answer = "The parcel left our warehouse on Tuesday and should reach you by Friday. " * 2
    later = [user("Summary: a parcel is late."), assistant(answer), user("And then?")]
    before = [user("Hi"), assistant("Hello"), user("Where is it?")]
    assert sizes([exchange(before, answer), exchange(later, "It arrives.")]) == [2]


def test_conversations_that_open_alike_are_told_apart_by_their_instructions():
    opening = [user("Hi"), assistant("Hello")]
    first, second = system("The customer has plan A."), system("The customer has plan B.")
    records = [exchange([prompt, opening[0]], "Hello") for prompt in (first, second)]
    records += [exchange([prompt, *opening, user("My plan?")], "That one.") for prompt in (second, first)]
    runs, _ = read(records)
    assert [[sent(run, number)[0] for number in (1, 2)] for run in runs] == [
        [p["content"]] * 2 for p in (first, second)
    ]


def test_a_common_phrase_does_not_join_strangers():
    stranger = [user("Cancel it"), assistant("Anything else?"), user("No")]
    assert sizes([exchange([user("Book it")], "Anything else?"), exchange(stranger, "Bye.")]) == [1, 1]


def test_the_same_question_asked_twice_is_two_runs_unless_the_first_failed():
    asked = exchange([user("Hi")], "Hello")
    failed = exchange([user("Hi")], None, response={"error": {"message": "Rate limit"}})
    assert sizes([asked, asked]) == [1, 1]
    assert [call.error for call in only_run([failed, asked]).calls] == ["Rate limit", None]


def test_a_rejected_request_and_its_shortened_retry_stay_in_their_run():
    records = chat("tax", 3)
    rejected = exchange(records[2]["request"]["messages"], None, error="Too long")
    retry = exchange(records[2]["request"]["messages"][-3:], "At last.")
    assert sizes([*records[:2], rejected, retry]) == [4]


def test_requests_join_without_any_responses():
    assert sizes([{"request": record["request"]} for record in chat("tax", 3) + chat("rent", 2)]) == [3, 2]


@pytest.mark.parametrize(
    ("written", "repeated"),
    [
        (assistant("<think>Hm.</think>It is 4.\n"), assistant("It is 4.")),
        (tool_call("add", {"a": 1, "b": 3}), tool_call("add", {"b": 3, "a": 1})),
        (tool_call("add", {"a": 1}, "from-provider"), tool_call("add", {"a": 1}, "from-framework")),
    ],
)
def test_a_reply_that_the_application_rewrote_still_joins(written, repeated):
    assert sizes([exchange([user("Add")], written), exchange([user("Add"), repeated, user("Sure?")], "Yes.")]) == [2]


def test_another_reply_to_the_same_opening_is_another_conversation():
    other = [user("Hi"), assistant("Good evening"), user("A table for two")]
    assert sizes([exchange([user("Hi")], "Hello"), exchange(other, "Booked.")]) == [1, 1]


def test_a_log_with_the_newest_first_gives_the_same_run():
    records = [record | {"timestamp": at(turn // 2)} for turn, record in enumerate(chat("tax", 4))]
    assert only_run(records[::-1]).calls == only_run(records).calls


def test_a_run_keeps_its_id_as_its_log_grows():
    records = chat("tax", 3)
    timed = [record | {"timestamp": at(turn)} for turn, record in enumerate(records)]
    assert only_run(timed[:2]).id == only_run(timed).id


def test_a_mock_response_id_does_not_give_two_different_runs_one_id():
    first, second = chat("tax", 2), chat("tax", 2)
    second[1]["response"]["choices"][0]["message"]["content"] = "Another ending"
    for record in first + second:
        record["response"]["id"] = "chatcmpl-1"
    assert only_run(first).id != only_run(second).id


def test_a_previous_response_in_the_log_supplies_the_turns_that_the_provider_kept():
    def record(number, text, **request):
        output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": f"A{number}"}]}]
        body = {"model": "gpt-5", "instructions": f"Rule {number}", "input": text, **request}
        return {"request": body, "response": {"id": f"resp_{number}", "output": output}}

    chained = [record(1, "Q1"), *(record(n, f"Q{n}", previous_response_id=f"resp_{n - 1}") for n in (2, 3))]
    assert sent(only_run(chained), 3) == ["Rule 3", "Q1", "A1", "Q2", "A2", "Q3"]
    assert [call.fidelity for call in only_run(chained[1:]).calls] == [Fidelity.PARTIAL] * 2
