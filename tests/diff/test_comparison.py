import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.store import reads
from bloatscope.store import user as notes
from bloatscope.store.counterparts import find_counterpart
from bloatscope.tokens.ledger import Ledger
from bloatscope.views.diff import steps
from bloatscope.views.diff.partings import find_partings
from bloatscope.views.diff.setup import compare_setups
from bloatscope.views.diff.steps import align_steps
from ingest.errors import Refusal
from ingest.model import Outcome
from tests.support.app import page_test
from tests.support.pages import drawn, text_of
from tests.support.runs import assistant, run_of, system, tool, tool_turn, user
from tests.support.stories import stored

ASKS = "Please cancel booking B-1001."
LOOK = ("get_booking", {"id": "B-1001"}, "pending")
CHECK = ("get_policy", {"topic": "refunds"}, "within 24 hours")
CANCEL = ("cancel_booking", {"id": "B-1001", "refund": True}, "done")


def attempt(*actions, name="try", asks=ASKS, rules="Be brief.", **fields):
    turns = [message for at, action in enumerate(actions) for message in tool_turn(*action, f"c{at}")]
    return {"id": name, "messages": [system(rules), user(asks), *turns, assistant("Done.")]} | fields


def align(a, b):
    return align_steps(Ledger(run_of(a)), Ledger(run_of(b)))


def part(a, b):
    return [(parting.about, parting.step, parting.sentence) for parting in find_partings(align(a, b))]


def test_an_extra_call_shifts_nothing_after_it():
    respelt = ("cancel_booking", {"refund": True, "id": "B-1001"}, "done")
    pairs = align(attempt(LOOK, CANCEL), attempt(LOOK, CHECK, respelt))
    assert [pair.relation for pair in pairs] == ["same", "same", "only-b", "same", "same"]
    assert (pairs[3].a.call, pairs[3].b.call) == (2, 3)


def test_other_words_and_another_order_do_not_hide_the_action_that_differs():
    kept = ("cancel_booking", {"id": "B-1001", "refund": False}, "done")
    assert part(attempt(LOOK, CHECK, kept), attempt(CHECK, LOOK, CANCEL, asks="Cancel B-1001.")) == [
        ("words", 1, "The user says something else."),
        ("tools", 2, "A calls get_booking(B-1001), which B does at step 4."),
        ("changes", 5, "Both call cancel_booking, but refund is false in A and true in B."),
    ]


def test_the_same_call_with_another_result_is_where_they_part():
    failing = (*LOOK[:2], "Error: the service is down")
    assert part(attempt(failing), attempt(LOOK)) == [
        ("tools", 2, "Both call get_booking(B-1001), and it fails only in A.")
    ]
    assert part(attempt(LOOK), attempt(LOOK)) == []


ACTIONS = st.lists(st.tuples(st.sampled_from(["get", "set"]), st.integers(0, 3), st.just("ok")), max_size=12)


@pytest.mark.parametrize("most_weighed", [0, 100_000])
@given(a=ACTIONS, b=ACTIONS)
def test_each_step_is_listed_once_and_in_order(most_weighed, a, b):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps, "_MOST_WEIGHED", most_weighed)
        pairs = align(attempt(*a), attempt(*b))
    for side, actions in (("a", a), ("b", b)):
        listed = [step for pair in pairs if (step := getattr(pair, side)) and step.tool]
        assert [(step.tool, int(step.text), step.result) for step in listed] == actions
    assert all(pair.relation == "same" for pair in pairs) == (a == b)


def test_only_the_lines_and_schemas_that_changed_are_listed():
    a = attempt(
        rules="Be brief.\n\nRefund within 30 days.\nBe kind.", tools=[tool("get"), tool("old")], model="gpt-4.1"
    )
    b = attempt(rules="Be brief.\nRefund within 14 days.\nBe kind.", tools=[tool("get"), tool("new")], model="gpt-4o")
    changes = compare_setups(run_of(a), run_of(b)).changes
    assert [(change.name, bool(change.a), bool(change.b)) for change in changes] == [
        ("model", True, True),
        ("Instructions, line 3 of A", True, True),
        ("old", True, False),
        ("new", False, True),
    ]
    assert changes[1].b == [("Refund within ", False), ("14", True), (" days.", False)]


def test_what_a_log_lacks_is_no_change():
    found = compare_setups(run_of(attempt(LOOK, tools=[tool("get_booking")], model="gpt-4.1")), run_of(attempt(LOOK)))
    assert (found.changes, found.unknown) == ([], ["The log of B lacks the schemas."])


def name_counterpart(store, name="failed"):
    found = find_counterpart(store, reads.read_run(store, reads.find_run(store, name))[0])
    return found and reads.read_run(store, found)[0].name


def test_the_counterpart_succeeded_at_the_same_task_with_the_same_model_if_possible(store, load_as):
    def graded(name, outcome, task, **fields):
        return attempt(LOOK, name=name, outcome=outcome, metadata={"task": task}, **{"model": "gpt-4.1"} | fields)

    load_as("a.jsonl", [graded("failed", "failure", 7), graded("too", "failure", 7), graded("eighth", "success", 8)])
    load_as("b.jsonl", [graded("unrelated", "success", 7, rules="You sell shoes of every size and colour.")])
    assert name_counterpart(store) is None
    load_as("c.jsonl", [graded("other-model", "success", 7, model="gpt-4o")])
    assert name_counterpart(store) == "other-model"
    notes.set_labels(store, {reads.find_run(store, "too"): notes.Label(Outcome.SUCCESS)})
    assert name_counterpart(store) == "too"
    assert name_counterpart(store, "too") is None


def test_without_tags_a_task_is_known_by_its_request_and_not_by_a_greeting(store):
    def greeted(name, outcome, asks):
        return {
            "id": name,
            "outcome": outcome,
            "messages": [user("Hello"), assistant("Yes?"), user(asks), assistant(name)],
        }

    stored(store, greeted("failed", "failure", ASKS), greeted("other", "success", "Please cancel booking B-2002."))
    assert name_counterpart(store) is None
    stored(store, attempt(CANCEL, name="good", outcome="success"))
    assert name_counterpart(store) == "good"


def run_diff(*words):
    return CliRunner().invoke(app, ["diff", *words], catch_exceptions=False).stdout


def test_the_command_prints_text_or_json_and_masks_credentials(store):
    keys = [f"sk-proj-{letter}7Hq2LmZr9TtWvB4xKp8NcY3dFg6JsE1uAo5RiX0" for letter in "AB"]
    stored(
        store,
        attempt(LOOK, name="failed", outcome="failure", rules=f"\x1b[2JUse the key {keys[0]}"),
        attempt(LOOK, CANCEL, name="good", outcome="success", rules=f"Use the key {keys[1]}"),
    )
    text, printed = run_diff("failed"), run_diff("failed", "good", "--json")
    assert "They first part at step 3. Only B calls cancel_booking(B-1001, True)." in text
    assert "Only B uses cancel_booking. The setups differ: instructions." in text
    assert not any(secret in text + printed for secret in ("Hq2LmZr9TtWvB4", "\x1b"))
    found = json.loads(printed)
    assert (found["tools_only_in_a"], found["tools_only_in_b"]) == ([], ["cancel_booking"])
    assert sum(found["b"]["tokens_by_source"].values()) == found["b"]["input_tokens"]
    with pytest.raises(Refusal, match="Name a second run"):
        run_diff("good")


def test_the_page_opens_any_step_and_tab_by_its_address(store):
    stored(store, attempt(LOOK, name="one", rules="Be kind."), attempt(LOOK, ("<b>set", {}, "ok"), name="two"))
    rows = drawn(page_test("diff", a="one", b="two", step=2))[-1]["rows"]
    assert [row["cells"][1].get("result") for row in rows] == [None, [["pending", False]], None, None]
    assert any(
        "&lt;b&gt;set" in html.proto.body for html in page_test("diff", a="one", b="two", view="Tools").get("html")
    )
    assert drawn(page_test("diff", a="one", b="two", view="Setup"))[-1]["rows"][0]["relation"] == "Changed"
    assert "No run has" in text_of(page_test("diff", a="one", b="gone"))
    assert "Tick two runs" in text_of(page_test("diff"))
