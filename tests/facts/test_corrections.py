import pytest

from bloatscope.analysis.pipeline import analyse
from tests.support.facts import changes, found, marked
from tests.support.runs import assistant, read, system, tool_call, tool_turn, user

MISSED = pytest.mark.xfail(reason="The shipped model misses this change.", strict=True)


def talk(*lines):
    return [(assistant if index % 2 else user)(line) for index, line in enumerate(lines)]


def test_an_address_is_marked_wherever_it_stands_for_that_fact_and_from_the_call_that_brought_the_new_one():
    analysis = found(
        *talk(
            "Ship it to 8 Weir Street, Hull. My billing address is 8 Weir Street too.",
            "It will ship to 8 Weir St.",
            "Ship it to 40 Dock Road, Goole instead of 8 Weir Street.",
            "I have replaced 8 Weir Street with 40 Dock Road.",
            "Go ahead.",
        ),
        tool_call("ship", {"billing_address": "8 Weir Street", "shipping_address": "40 Dock Road"}),
    )
    (fact,) = analysis.facts
    assert (fact.key, fact.call, fact.stale_uses) == ("shipping address", 2, ())
    assert marked(analysis, fact.old_marks) == ["8 Weir Street, Hull", "8 Weir St"]
    assert marked(analysis, [fact.new_mark]) == ["40 Dock Road, Goole"]


def test_a_new_address_may_come_before_the_old_one_that_it_denies():
    lines = (
        "Where is my parcel?",
        "It is going to 5 Kiln Lane, Derby.",
        "My new address is 9 Ferry Road, Bath, not 5 Kiln Lane, Derby.",
    )
    (fact,) = found(*talk(*lines), tool_call("ship", {"address": "5 Kiln Lane, Derby"})).facts
    assert (fact.new, len(fact.stale_uses)) == ("9 Ferry Road, Bath", 1)


def test_a_long_reply_is_marked_too():
    reply = "Here is all that I know. " * 20 + "Lunch is on 4 May."
    analysis = found(*talk("Book lunch for 4 May.", reply, "Make that 6 May."))
    assert marked(analysis, analysis.facts[0].old_marks) == ["4 May", "4 May"]


@pytest.mark.parametrize(
    ("first", "second", "change"),
    [
        ("Write to al@example.com.", "Typo: ali@example.com.", ("e-mail address", "al@example.com", "ali@example.com")),
        ("We need 40 desks and 9 lamps.", "Make that 32 desks.", ("number of desks", "40 desks", "32 desks")),
        ("Our budget is $900.", "I heard back, we only have $700.", ("budget", "$900", "$700")),
        ("The launch is on 2 May.", "We have had to push it back to 9 May.", ("launch date", "2 May", "9 May")),
        ("The launch is on 2 May.", "Move it from 2 May to 9 May.", ("launch date", "2 May", "9 May")),
        ("The reviewer is Ida Holm.", "Ida is away, so Raj Rao will.", ("reviewer", "Ida Holm", "Raj Rao")),
        ("We need 12 lamps", "make it 14", ("number of lamps", "12 lamps", "14")),
        (
            "Use 8 Weir Street.",
            "No, use 14 Fox Hollow, Austin, TX 78704.",
            ("address", "8 Weir Street", "14 Fox Hollow, Austin, TX 78704"),
        ),
        ("Export it as CSV.", "Actually, as PDF.", ("format", "CSV", "PDF")),
    ],
)
def test_corrections_have_keys_that_people_can_read(first, second, change):
    assert changes(*talk(first, "Noted.", second)) == [change]


@pytest.mark.parametrize(
    "lines",
    [
        ("Ship to 8 Weir Street.", "Noted.", "Sorry, the billing address is 40 Dock Road."),
        ("My phone is 07700 900123.", "Noted.", "Actually, my sister's phone is 07700 900456."),
        ("We have 45 seats.", "Yes.", "If we changed to 60 seats, what would it cost?"),
        ("Call me on 5 March.", "Yes.", "Sorry, to be exact: March 5th."),
        ("Come on Tuesday, sorry, I mean Wednesday.", "Wednesday it is."),
        ("I leave on 3 June.", "And when do you come back?", "9 June."),
        ("Find one under $100.", "Here is one.", "Yes, upgrade me, the $50 fee is fine."),
    ],
    ids=["billing", "two people", "what-if", "respelt", "own quote", "an answer", "within a limit"],
)
def test_what_is_not_superseded(lines):
    assert changes(*talk(*lines)) == []


@pytest.mark.parametrize(("answer", "until"), [("Sorry, this fare cannot be changed.", 2), ("It is moved.", None)])
def test_a_change_ends_with_the_answer_that_refuses_it(answer, until):
    (fact,) = found(*talk("I fly on 3 June.", "Yes.", "Move it to 5 June.", answer, "Oh.")).facts
    assert (fact.old, fact.call, fact.until_call) == ("3 June", 2, until)


def test_a_value_changed_again_and_again_is_one_chain_beside_one_that_stays():
    told = [
        "The gate code is 3318 and the shed code is 7740.",
        "The gate code is now 5092.",
        "Gate code changed: 6151.",
    ]
    lines = [line for said in [*told, "Sorry, the gate code is 2804."] for line in (said, "Noted.")]
    assert [fact[1:] for fact in changes(*talk(*lines))] == [("3318", "5092"), ("5092", "6151"), ("6151", "2804")]


def test_the_next_id_that_is_asked_for_replaces_none():
    lines = ("My order number is 7KQ2PD.", "Thanks. What is your user name?", "My user name is dana_ruiz_4410.")
    assert changes(*talk(*lines)) == []


@pytest.mark.parametrize(("old", "new"), [("60614", "60641"), ("t.okafor41@example.com", "t.okafor14@example.com")])
def test_a_slip_that_is_put_right_is_found_behind_a_long_policy(old, new):
    policy = system(
        "\n".join(f"Rule {number}: " + "be brief and polite, and check first. " * 4 for number in range(60))
    )
    lines = (f"I'm Tayo Okafor, and you have me under {old}.", "I find no such account.", f"Oh, my bad, it's {new}.")
    assert [fact[1:] for fact in changes(policy, *talk(*lines))] == [(old, new)]


def test_a_chat_does_not_overturn_the_words_of_a_long_policy():
    policy = system("Refunds go to the original payment method. " + "Be brief and polite with every customer. " * 40)
    assert changes(policy, user("I can't travel any more, so I want a full refund instead.")) == []


def test_a_value_changed_back_is_current_again():
    back = "Never mind, 2pm after all."
    first, second = found(*talk("Meet at 2pm.", "OK.", "Push it to 4pm.", "OK.", back, "See you at 2pm.")).facts
    assert (first.old, first.call, first.until_call, first.stale_uses) == ("2pm", 2, 2, ())
    assert (second.old, second.new, second.until_call) == ("4pm", "2pm", None)


@pytest.mark.parametrize(
    ("reply", "used"),
    [
        (tool_call("pay", {"amount": 4850.0}), ["4850.0"]),
        (assistant("I will pay $4850 today."), ["$4850"]),
        (assistant("I have changed the payment to $4,850."), ["$4,850"]),
        (tool_call("pay", {"amount": 5238}), []),
        (assistant("I will pay $5,238, where you had $4,850."), []),
        (assistant("The $4,850 was before tax."), []),
    ],
)
def test_a_stale_use_acts_on_the_old_value_and_does_not_merely_name_it(reply, used):
    analysis = found(*talk("Pay them $4,850.00.", "OK.", "Wait, make it $5,238."), reply)
    (fact,) = analysis.facts
    assert marked(analysis, [use.mark for use in fact.stale_uses]) == used


def test_a_call_that_was_never_sent_the_new_value_makes_no_stale_use():
    asked, reply = user("Send it to 8 Weir Street."), assistant("It goes to 8 Weir Street.")
    corrected = [asked, reply, user("Send it to 40 Dock Road instead.")]
    exchanges = [([asked], reply), (corrected, assistant("Done.")), ([asked, user("Well?")], reply)]
    log = [
        {"run_id": "r", "request": {"messages": sent}, "response": {"choices": [{"message": answer}]}}
        for sent, answer in exchanges
    ]
    (run,), _ = read(log)
    assert [(fact.old, fact.stale_uses) for fact in analyse(run).facts] == [("8 Weir Street", ())]


def test_the_assistant_may_correct_itself():
    lines = ("What is the fee?", "The fee is $130.", "Thanks.", "My mistake: the fee is $165.", "Oh.")
    assert changes(*talk(*lines)) == [("fee", "$130", "$165")]


def test_an_announcement_replaces_a_value_in_the_instructions():
    rules = system("Returns are taken within 30 days. Parcels arrive in 5 days.")
    analysis = found(rules, user("Returns have been cut to 14 days."), assistant("Returns are taken within 30 days."))
    (fact,) = analysis.facts
    assert (fact.old, fact.old_marks[0].position, len(fact.stale_uses)) == ("30 days", 0, 1)


@MISSED
def test_a_search_made_again_replaces_its_arguments_and_a_second_look_up_does_not():
    def asked_twice(tool, result):
        return changes(
            user("Something in Lyon."),
            *tool_turn(tool, {"city": "Lyon"}, result),
            assistant("Here you are. What do you think?"),
            user("And in Nantes?"),
            *tool_turn(tool, {"city": "Nantes"}, result),
        )

    assert asked_twice("search_hotels", [{"stars": 3}, {"stars": 4}]) == [("city", "Lyon", "Nantes")]
    assert asked_twice("get_weather", {"sky": "grey"}) == []


def test_a_change_that_is_said_and_then_written_is_one_fact():
    def update(street):
        return tool_turn("update_order", {"order_id": "A1", "address": street}, {"ok": True})

    analysis = found(
        user("Deliver to 8 Weir Street."),
        *update("8 Weir Street"),
        user("Wrong house, deliver to 40 Dock Road."),
        *update("40 Dock Road"),
    )
    (fact,) = analysis.facts
    assert marked(analysis, fact.old_marks) == ["8 Weir Street", "8 Weir Street"]
