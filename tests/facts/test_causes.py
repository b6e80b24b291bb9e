import msgspec
import pytest

from bloatscope.analysis.facts import find_facts
from bloatscope.analysis.facts.model import Cause, Fact
from tests.support.facts import found
from tests.support.runs import assistant, tool_turn, user


def order(status):
    return tool_turn("get_order", {"order_id": "A-1001"}, {"order_id": "A-1001", "status": status})


def cancel(which, result="Done."):
    return tool_turn("cancel_order", {"order_id": which}, result)


@pytest.mark.parametrize(
    ("between", "cause"),
    [
        ([], Cause.OUTSIDE),
        (cancel("A-1001"), Cause.AGENT),
        (cancel("A-1001", "Error: too late."), Cause.OUTSIDE),
        (cancel("scan-A-1001-7"), Cause.OUTSIDE),
    ],
    ids=["by itself", "by the agent", "the action failed", "another record"],
)
def test_a_change_is_the_agents_only_after_its_own_successful_action(between, cause):
    (fact,) = found(*order("pending"), *between, *order("cancelled")).facts
    assert fact.cause is cause


def test_a_correction_is_the_users_and_needs_the_language_pass():
    analysis = found(user("Deliver to 8 Weir Street."), assistant("OK."), user("No, deliver to 40 Dock Road instead."))
    assert [(fact.cause, fact.known_at) for fact in analysis.facts] == [(Cause.USER, 2)]
    assert find_facts(analysis.ledger, language=False) == []


def test_a_fact_stored_without_a_cause_still_loads():
    stored = {"id": "a", "key": "k", "old": "1", "new": "2", "old_marks": [[0]], "new_mark": [1], "call": 3}
    assert msgspec.convert(stored, Fact).known_at == 3


def test_a_very_large_result_has_facts():
    def orders(status):
        rows = [{"id": f"O-{n}", "status": "pending" if n % 500 else status, "note": "x" * 400} for n in range(1500)]
        return tool_turn("list_orders", {}, rows)

    assert len(found(*orders("pending"), *orders("cancelled")).facts) == 3


@pytest.mark.parametrize(("reply", "uses"), [("Your code is A-1001.", 1), ("Your code is scan-A-1001-7.", 0)])
def test_an_id_inside_a_longer_value_is_no_use_of_it(reply, uses):
    def locker(code):
        return tool_turn("get_locker", {"locker_id": 4}, {"locker_id": 4, "code": code})

    (fact,) = found(*locker("A-1001"), *locker("B-2002"), assistant(reply)).facts
    assert len(fact.stale_uses) == uses
