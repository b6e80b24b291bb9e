import json

import pytest

from bloatscope.store import listing
from tests.support.app import page_test
from tests.support.pages import drawn, labelled, text_of
from tests.support.runs import assistant, user
from tests.support.stories import cancellation, chat, stored


@pytest.fixture
def run_id(store):
    return stored(store, cancellation())


def struck(page):
    return [text for row in drawn(page)[0]["rows"] for text, style, _ in row["full"] if style == "old"]


def test_it_shows_the_call_in_the_url_with_its_findings_and_reply(run_id):
    page = page_test("inspector", run="cancel", call=4)
    shown, reply = drawn(page)
    assert (len(shown["rows"]), shown["schemas"], struck(page)) == (11, "1 of 3 unused", ["pending"])
    assert reply["rows"][0]["full"][0][0] == "That booking is now cancelled."
    assert "(estimated)" in text_of(page)
    assert "cancelled" in text_of(page)
    labelled(page.button, "Previous").click().run()
    assert struck(page) == []


def test_a_finding_jumps_to_its_evidence(run_id):
    page = page_test("inspector", run=run_id, call=1, view="Carried")
    page.button("show-superseded-fact").click().run()
    shown = drawn(page)[0]
    (focused,) = [row for row in shown["rows"] if row["at"] == shown["focus"]]
    assert ["pending", "old", "→ cancelled, from call 4"] in focused["full"]


def test_search_and_source_narrow_the_input(run_id):
    rows = drawn(page_test("inspector", run=run_id, call=5, q="b-2002", source="tool_result"))[0]["rows"]
    assert [(row["label"], row["name"]) for row in rows] == [("Result", "get_booking")]


def test_changes_and_the_raw_request(run_id):
    assert "Since call 1, 2 blocks came in" in text_of(page_test("inspector", run=run_id, call=2, view="Changes"))
    request = json.loads(page_test("inspector", run=run_id, call=1, view="Raw request").code[0].value)
    assert (request["messages"], request["tools"]) == (cancellation()["messages"][:2], cancellation()["tools"])


def test_a_wrong_highlight_can_be_dismissed_and_restored(run_id):
    page = page_test("inspector", run=run_id, view="Facts")
    labelled(page.button, "Dismiss: pending").click().run()
    assert struck(page_test("inspector", run=run_id)) == []
    labelled(page.button, "Restore").click().run()
    assert struck(page_test("inspector", run=run_id)) == ["pending"]


def test_a_run_can_be_marked_and_deleted(store, run_id):
    page = page_test("inspector", run=run_id)
    labelled(page.segmented_control, "Mark").set_value("failure").run()
    assert listing.read_summary(store, run_id)["outcome"] == "failure"
    labelled(page.checkbox, "I want to delete").check().run()
    labelled(page.button, "Delete").click().run()
    assert listing.count_runs(store) == (0, 0)


def test_every_block_of_a_long_input_is_on_some_page(store):
    run_id = stored(store, chat("long", turns=300))
    pages = [drawn(page_test("inspector", run=run_id, call=300, page=page))[0] for page in (1, 2, 3)]
    assert [row["at"] for page in pages for row in page["rows"]] == list(range(599))
    assert drawn(page_test("inspector", run=run_id, call=300, at=400))[0]["earlier"] == 250


@pytest.mark.parametrize("query", [{"call": "0"}, {"call": "x"}, {"at": "999"}, {"view": "?"}, {"page": "7"}])
def test_a_mistyped_url_still_shows_an_input(run_id, query):
    assert drawn(page_test("inspector", run=run_id, **query))[0]["rows"]


def test_an_unknown_run_is_explained(run_id):
    assert "No run has an id or a name that starts with 'nope'" in text_of(page_test("inspector", run="nope"))


def test_a_missed_change_can_be_marked(store):
    talk = [user("The password is heron."), assistant("Noted."), user("Egret."), assistant("Fine.")]
    run_id = stored(store, {"id": "missed", "messages": talk})
    page = page_test("inspector", run=run_id, view="Facts")
    for old, problems in (("stork", 1), ("heron", 0)):
        labelled(page.text_input, "Old value").set_value(old)
        labelled(page.text_input, "New value").set_value("Egret")
        labelled(page.button, "Mark").click().run()
        assert len(page.error) == problems
    assert struck(page_test("inspector", run=run_id)) == ["heron"]


def test_the_chart_can_show_what_each_call_cost(run_id):
    assert "Uncached" not in text_of(page_test("inspector", run=run_id))
    assert "Uncached" in text_of(page_test("inspector", run=run_id, chart="Cost"))
