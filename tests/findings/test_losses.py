"""Findings about a window that fills, what is then lost, and what the agent does without it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from bloatscope.analysis.findings.model import Harm
from bloatscope.analysis.pipeline import analyse
from ingest.model import Fidelity
from tests.support.findings import diagnosed, kinds, logged, of_kind, prose
from tests.support.runs import assistant, run_of, system, tool_call, tool_result, tool_turn, user

RULES = "You book travel. Never book first class. Be brief."
TRIP = [
    system(RULES),
    user("Plan my trip to Lisbon in May. Do not spend more than 900 euros."),
    *tool_turn("book_flight", {"flight_id": "TP1351"}, {"booked": True}),
    assistant("Booked."),
    user("Now a hotel."),
    assistant("Looking."),
    user("Go on."),
    assistant("Still looking."),
]
LOSSES = {"lost-instructions", "lost-history", "orphan-tool-message"}


def last_sends(messages):
    """The trip, with other messages as its last call's input."""
    return logged(TRIP, lambda history, number: messages if number == 4 else history)


def test_a_dropped_rule_is_quoted_and_a_reworded_one_is_not_lost():
    (finding,) = diagnosed(last_sends([system("You book travel. Be brief."), *TRIP[1:8]])).findings
    assert (finding.kind, finding.call) == ("lost-instructions", 4)
    assert "Never book first class." in finding.detail
    assert not diagnosed(last_sends([system(RULES.replace("Never book", "Do not book")), *TRIP[1:8]])).findings
    assert not diagnosed(last_sends([user(RULES), *TRIP[1:8]])).findings


def test_a_handover_to_another_agent_loses_no_instructions():
    messages = [system(RULES), user("My bill is wrong."), *tool_turn("transfer_to_billing", {}, "ok"), assistant("Hi.")]
    records = logged(messages, lambda history, n: [system("You fix bills."), *history[1:]] if n == 2 else history)
    assert not diagnosed(records).findings


@pytest.mark.parametrize(("counted", "cut"), [(2048, True), (5500, False), (0, False)])
def test_a_provider_that_counts_far_less_than_was_sent_has_cut_the_input(counted, cut):
    (line,) = logged([system(RULES), user(prose(1, 2000)), assistant("Yes.")])
    line["response"]["usage"] = {"prompt_tokens": counted}
    assert ("lost-instructions" in kinds(diagnosed([line]))) is cut


def test_truncation_lists_what_went():
    (finding,) = diagnosed(last_sends([TRIP[0], *TRIP[5:8]])).findings
    assert (finding.kind, finding.harm) == ("lost-history", Harm.INCIDENT)
    for lost in ("Plan my trip to Lisbon", "Lost constraint: “Do not spend", "book_flight(TP1351)"):
        assert lost in finding.detail


def test_a_summary_keeps_what_it_restates():
    summary = "Summary of the conversation: plan a trip to Lisbon in May, spend at most 900 euros."
    (finding,) = diagnosed(last_sends([TRIP[0], user(summary)])).findings
    assert (finding.subject, finding.harm) == ("1 completed action", Harm.RISK)
    (finding,) = diagnosed(last_sends([TRIP[0], user(f"{summary} TP1351 is booked.")])).findings
    assert "Lost" not in finding.detail
    (finding,) = diagnosed(last_sends([TRIP[0], user("Summary of the conversation: we talked.")])).findings
    assert finding.harm is Harm.INCIDENT


def test_a_sliding_window_is_one_finding():
    messages = [message for n in range(12) for message in (user(prose(n, 5)), assistant(prose(-n - 1, 5)))]
    (finding,) = diagnosed(logged(messages, lambda history, _: history[-5:])).findings
    assert (finding.kind, finding.call) == ("lost-history", 4)


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param([system("Write a title."), user("A trip to Lisbon")], id="an unrelated request"),
        pytest.param([*TRIP[:3], tool_result("[cleared]"), *TRIP[4:8]], id="a masked result"),
        pytest.param([*TRIP[:5], user("Now a car.")], id="the user rewrites the last message"),
        pytest.param([TRIP[0], user(TRIP[1]["content"] + " Today is Monday."), *TRIP[2:8]], id="an edit in place"),
    ],
)
def test_not_every_change_is_a_loss(sent):
    assert not LOSSES & kinds(diagnosed(last_sends(sent)))


@pytest.mark.parametrize("fidelity", [Fidelity.PARTIAL, Fidelity.USAGE_ONLY])
def test_a_gap_in_the_log_is_not_a_loss_from_the_context(fidelity):
    run = run_of(*last_sends(TRIP[3:8]))
    assert kinds(analyse(run)) >= LOSSES
    gapped = replace(run.calls[-1], fidelity=fidelity, gap="The log was cut short.")
    assert not LOSSES & kinds(analyse(replace(run, calls=(*run.calls[:-1], gapped))))


@given(st.lists(st.sampled_from(["logged", "missing", "no response"]), min_size=7, max_size=7), st.booleans())
def test_lines_that_a_log_lacks_are_never_a_loss_or_a_repeat(fates, reversed_order):
    more = [user("My booking code is QZ7K21."), *tool_turn("book_hotel", {"id": "H-2"}, "ok", "c2"), assistant("Done.")]
    lines = zip(logged([*TRIP, *more, user("Thanks."), assistant("Enjoy it.")]), fates, strict=True)
    records = [line if fate == "logged" else line | {"response": None} for line, fate in lines if fate != "missing"]
    assert not (records and diagnosed(records[:: -1 if reversed_order else 1]).findings)


@pytest.mark.parametrize(("without", "subject"), [(2, "without its call"), (3, "without its result")])
def test_either_half_of_a_tool_exchange_can_be_the_orphan(without, subject):
    analysis = diagnosed(last_sends(TRIP[:without] + TRIP[without + 1 : 8]))
    (finding,) = of_kind(analysis, "orphan-tool-message")
    assert (finding.call, finding.subject.endswith(subject)) == (4, True)


def test_a_call_in_the_last_reply_is_no_orphan():
    assert not diagnosed(logged([*TRIP[:6], tool_call("book_hotel", {}, "c2")])).findings


def test_a_refusal_for_length_is_window_pressure_even_without_a_known_window():
    records = logged(TRIP)
    records[-1]["response"] = {"error": {"message": "This model's maximum context length is 100 tokens."}}
    (finding,) = analyse(run_of(*records)).findings
    assert (finding.kind, finding.call, finding.harm) == ("window-pressure", 4, Harm.INCIDENT)


def test_window_pressure_follows_its_threshold_and_holds_past_the_users_own_window():
    (line,) = logged([user("Hi"), assistant("Hello")])
    line["response"]["usage"] = {"prompt_tokens": 750}
    assert kinds(diagnosed([line], window=1000)) == {"window-pressure"}
    assert not diagnosed([line], window=1000, window_share=0.8).findings
    assert [finding.subject for finding in diagnosed([line], window=500).findings] == ["150% of the window"]


def test_a_listed_window_is_wrong_for_the_whole_run_once_a_later_call_passes_it():
    records = logged(TRIP, model="gpt-4")
    for last, pressed in ((8100, True), (9000, False)):
        for line, size in zip(records, (6000, 7000, 8000, last), strict=True):
            line["response"]["usage"] = {"prompt_tokens": size}
        assert ("window-pressure" in kinds(diagnosed(records))) is pressed


def repeats(*steps):
    messages = [user("Go.")]
    for at, step in enumerate(steps):
        messages += [assistant("Done."), user(step)] if isinstance(step, str) else tool_turn(*step, f"c{at}")
    return [f.harm for f in of_kind(diagnosed(logged([*messages, assistant("Done.")])), "repeated-action")]


SEND, READ = ("send_invoice", {"id": "I-1"}, "sent"), ("get_invoice", {"id": "I-1"}, "open")
BOOK = ("book_room", {"guest": "Roe"}, {"id": "R-7781"})


def test_a_repeated_change_is_worse_than_a_repeated_read():
    assert (repeats(SEND, SEND, SEND), repeats(READ, READ)) == ([Harm.RISK], [Harm.COST])
    assert repeats(SEND, "Thanks again. One more thing: is I-1 out?", SEND) == [Harm.RISK]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([(*SEND[:2], "Error: busy"), SEND], id="a retry"),
        pytest.param([SEND, "It did not arrive, send it again.", SEND], id="asked for"),
        pytest.param([("toggle_wifi", {}, "off"), ("toggle_wifi", {}, "on")], id="off and on again"),
        pytest.param([BOOK, ("cancel_room", {"id": "R-7781"}, "ok"), BOOK], id="undone in between"),
        pytest.param([READ, SEND, READ], id="a check after a change"),
        pytest.param([READ, (*READ[:2], "paid")], id="a new answer"),
        pytest.param([(*READ[:2], "still running")] * 2, id="polling"),
        pytest.param([("set_plan", {"id": "U-1", "plan": plan}, "ok") for plan in "aba"], id="changed back"),
    ],
)
def test_there_are_good_reasons_to_repeat_a_call(steps):
    assert not repeats(*steps)


@pytest.mark.parametrize(
    ("given", "question", "repeated"),
    [
        ("My policy number is HX-20417.", "Could you tell me your policy number?", True),
        ("It's about policy HX-20417.", "Please provide the number of your policy.", True),
        ("Write to ann@example.com.", "What’s your e-mail address?", True),
        ("My date of birth is 3 May 1980.", "May I have your date of birth?", True),
        ("Pay from account 55-1029-7.", "Which account should I use?", True),
        ("HX-20417 is my policy number.", "To go on, which policy number should I use?", True),
        ("Policy no. — HX-20417", "Next, can you remind me what your policy number is?", True),
        ("The account to debit is 12 345 678.", "I don't have the account number. Could you share it?", True),
        ("Our account: DE89 3704 0044 0532 0130 00", "From which account should it be paid?", True),
        ("My phone number is +44 7700 900431.", "If you could give me your phone number, I will call.", True),
        ("My member ID is M77120.", "And your member ID, please?", True),
        ("My member ID is M77120.", "I'll need a member ID to continue.", True),
        ("My member ID is M77120.", "I have your member ID. Anything else?", False),
        ("My member ID is M77120.", "I do not need your member ID. Anything else?", False),
        ("My order for a 4-foot shelf is late.", "What is your order ID?", False),
        ("I opened the account in 2019.", "What is your account number?", False),
        ("My policy number is HX-20417.", "Could you confirm your policy number, HX-20417?", False),
        ("My policy number is HX-20417.", "What is your new policy number?", False),
        ("My policy number is HX-20417.", "What is your claim number?", False),
        ("I don't know my policy number.", "What is your policy number?", False),
    ],
)
def test_a_question_is_repeated_only_if_the_user_gave_that_very_thing(given, question, repeated):
    messages = [user(given), assistant("Thank you."), user("Go on."), assistant(question)]
    assert [f.call for f in of_kind(diagnosed(logged(messages)), "repeated-question")] == [2] * repeated


def test_a_bare_answer_counts_unless_it_did_not_work():
    start = [user("Hi"), assistant("What is your booking code?"), user("QZ7K21")]
    for result, repeated in (("found", True), ("Error: no such booking", False)):
        messages = [*start, *tool_turn("get_booking", {"code": "QZ7K21"}, result), start[1]]
        assert ("repeated-question" in kinds(diagnosed(logged(messages)))) is repeated


@pytest.mark.parametrize(
    "rule",
    [
        "Refunds above 500 go to a supervisor.",
        "Get the treasurer's OK for any wire.",
        "For doses over 40 mg, check with the pharmacist.",
        "Zahlungen über 5.000 € sind vorher mit dem Kunden abzustimmen.",
    ],
)
def test_a_rule_in_any_wording_is_quoted_whether_it_goes_alone_or_with_the_prompt(rule):
    for kept in ([], [system("You book travel.")]):
        history = [system(f"You book travel. {rule}"), *TRIP[1:]]
        records = logged(history, lambda sent, number, kept=kept: [*kept, *sent[1:]] if number == 4 else sent)
        (finding,) = diagnosed(records).findings
        assert f"No longer sent: “{rule}”" in finding.detail


def test_a_lost_prompt_without_a_rule_is_quoted_itself():
    records = logged([system("Tu es un agent de voyage."), *TRIP[1:]], lambda sent, number: sent[number == 4 :])
    assert "Tu es un agent de voyage." in diagnosed(records).findings[0].detail


def test_a_permission_that_the_summary_quotes_is_kept():
    talk = [*TRIP[:2], assistant("Shall I take the dearer flight?"), user("yeah go for it"), *TRIP[4:]]

    def lost(summary):
        summarised = [TRIP[0], user(f"Summary of the conversation: {summary}")]
        (finding,) = of_kind(diagnosed(logged(talk, lambda past, n: summarised if n == 4 else past)), "lost-history")
        return "Lost permission" in finding.detail

    assert (lost('The user said "Yeah go for it".'), lost("Flights were discussed.")) == (False, True)


@pytest.mark.parametrize("dropped_at", [2, 3])
def test_turns_that_the_providers_own_summary_covers_are_no_incident(dropped_at):
    summary = {"type": "compaction", "content": "Plan a trip to Lisbon in May, spend at most 900 euros."}
    replies = [[summary, {"type": "text", "text": "Noted."}], [{"type": "text", "text": "More."}], []]
    lines, messages = [], [TRIP[1]]
    for number, content in enumerate(replies, 1):
        request = {"model": "claude-sonnet-4-6", "system": RULES, "messages": messages[number >= dropped_at :]}
        response = {"type": "message", "role": "assistant", "content": content}
        lines.append({"run_id": "r", "timestamp": 1e9 + number, "request": request, "response": response})
        messages = [*messages, {"role": "assistant", "content": content}, user(f"Step {number}.")]
    assert {finding.harm for finding in diagnosed(lines).findings} <= {Harm.NOTE}


def test_reasoning_in_tags_that_the_server_leaves_out_is_no_silent_cut():
    _, line = logged([user("Why?"), assistant(f"<think>{prose(1, 900)}</think>So."), user("Oh."), assistant("Yes.")])
    line["response"]["usage"] = {"prompt_tokens": 30}
    assert not diagnosed([line]).findings


def test_a_summary_need_not_list_an_edit():
    talk = [*TRIP[:2], *tool_turn("edit_file", {"path": "plan.md"}, "ok"), *TRIP[4:]]
    summary = [TRIP[0], user("Summary of the conversation: plan a trip to Lisbon in May, spend at most 900 euros.")]
    (finding,) = diagnosed(logged(talk, lambda past, number: summary if number == 4 else past)).findings
    assert finding.harm is Harm.NOTE


def test_two_conversations_of_one_session_may_each_do_the_same():
    def talk(opening):
        return logged([user(opening), *tool_turn("send_invoice", {"id": "I-1"}, "ok", opening), assistant("Sent.")])

    records = [line | {"timestamp": 1e9 + at} for at, line in enumerate([*talk("Send it."), *talk("Bill them.")])]
    assert not of_kind(diagnosed(records), "repeated-action")
