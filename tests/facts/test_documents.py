import pytest

from bloatscope.text.marks import Mark
from tests.support.facts import changes, found, marked
from tests.support.runs import assistant, tool_turn, user

OLD = "Travel policy v3\nMeals are repaid up to $50 a day. Book 14 days ahead."
NEW = "Travel policy v4\nBook 14 days ahead. Meals are repaid up to $65 a day."


def fetched(*texts):
    return [message for at, text in enumerate(texts) for message in tool_turn("get_doc", {"n": at}, text)]


@pytest.mark.parametrize("texts", [(OLD, NEW), (NEW, OLD)], ids=["in order", "the old one last"])
def test_the_later_version_replaces_the_values_that_differ(texts):
    analysis = found(*fetched(*texts), assistant("You can claim $50."))
    (fact,) = analysis.facts
    assert (fact.old, fact.new, fact.call) == ("$50", "$65", 3)
    assert marked(analysis, [use.mark for use in fact.stale_uses]) == ["$50"]


def test_a_long_old_version_is_marked_whole():
    terms = " Receipts must be kept for the auditors." * 20
    assert (Mark(2),) in [fact.old_marks for fact in found(*fetched(OLD + terms, NEW + terms)).facts]


@pytest.mark.parametrize(
    "titles", [("Travel policy (UK)", "Travel policy (Spain)"), ("Travel policy", "Travel policy")]
)
def test_texts_that_do_not_say_which_is_later_are_left_alone(titles):
    assert changes(*fetched(f"{titles[0]}\nMeals: up to $50.", f"{titles[1]}\nMeals: up to $65.")) == []


def test_a_revised_plan():
    plans = (assistant("Plan:\n1. Freeze writes at 22:00."), assistant("Revised plan:\n1. Freeze writes at 23:30."))
    assert changes(plans[0], user("Later, please."), plans[1], user("Good.")) == [
        ("plan freeze writes", "22:00", "23:30")
    ]


def test_each_to_do_list_replaces_the_one_before():
    def todos(status):
        return tool_turn("TodoWrite", {"todos": [{"content": "Test", "status": status}]}, "Saved.")

    assert changes(*todos("pending"), *todos("completed")) == [("plan", "1 step, 0 done", "1 step, 1 done")]


def test_a_result_in_prose_is_replaced_by_a_newer_one_for_the_same_thing():
    def status(flight, text):
        return tool_turn("check_flight", {"flight": flight}, f"{flight} {text}")

    assert changes(
        *status("LH921", "is boarding, departs 14:05"),
        *status("LH930", "is landed, departs 19:00"),
        *status("LH921", "is delayed, departs 15:40"),
    ) == [("LH921 status", "boarding", "delayed"), ("LH921 departs", "14:05", "15:40")]
