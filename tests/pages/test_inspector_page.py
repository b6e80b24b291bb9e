import json

import pytest

from bloatscope.store import listing
from tests.support.app import page_test
from tests.support.pages import drawn, labelled, text_of
from tests.support.runs import assistant, tool_turn, user
from tests.support.stories import cancellation, chat, stored


@pytest.fixture
def run_id(store):
    return stored(store, cancellation())


def part(page, name="Input"):
    return next(data for data in drawn(page) if data.get("name") == name)


def pieces(text, fields):
    return [*text, *(piece for *_, value, inner in fields for piece in pieces(value, inner))]


def struck(page):
    shown = [piece for row in part(page)["rows"] for piece in pieces(row["text"], row["fields"])]
    return [text for text, style, _ in shown if style == "old"]


def test_it_shows_the_call_in_the_url_with_its_findings_and_reply(run_id):
    page = page_test("inspector", run="cancel", call=4)
    shown, reply = part(page), part(page, "Reply")
    assert (len(shown["rows"]), shown["schemas"], struck(page)) == (11, "1 of 3 unused", ["pending"])
    assert reply["rows"][0]["text"][0][0] == "That booking is now cancelled."
    assert "(estimated)" in drawn(page)[1]["size"]
    assert "cancelled" in text_of(page)
    assert struck(page_test("inspector", run="cancel", call=3)) == []


def test_a_finding_jumps_to_its_evidence(run_id):
    page = page_test("inspector", run=run_id, call=1, view="Carried")
    page.button("show-superseded-fact").click().run()
    shown = part(page)
    (focused,) = [row for row in shown["rows"] if row["at"] == shown["focus"]]
    assert ["pending", "old", "→ cancelled, from call 4"] in pieces(focused["text"], focused["fields"])


def test_a_source_narrows_the_input(run_id):
    rows = part(page_test("inspector", run=run_id, call=5, source="tool_result"))["rows"]
    assert {row["label"] for row in rows} == {"Result"}


def test_a_search_covers_the_whole_run_and_opens_at_its_first_match(run_id):
    early = part(page_test("inspector", run=run_id, call=1, q="is now CANCELLED"), "Matches")
    assert [(hit["call"], hit["excerpt"][1]) for hit in early["lines"]] == [(4, "is now cancelled")]
    reply = part(page_test("inspector", run=run_id, q="is now CANCELLED"), "Reply")
    assert ["is now cancelled", "match", ""] in reply["rows"][0]["text"]
    assert reply["start"] == reply["rows"][0]["at"]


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


def test_facts_shows_where_two_long_values_differ(store):
    start = "Flat 4, The Old Granary Building, 112 Lower Canal Wharf Road, "
    turns = [
        tool_turn("get_order", {"order_id": "A-17"}, {"order_id": "A-17", "address": start + town}, town)
        for town in ("Leeds", "York")
    ]
    run_id = stored(store, {"id": "moved", "messages": [user("Check it."), *turns[0], *turns[1], assistant("Done.")]})
    labels = [button.label.replace("\\", "") for button in page_test("inspector", run=run_id, view="Facts").button]
    assert {"~~…Wharf Road, Leeds~~", "**…Wharf Road, York**"} <= set(labels)


def test_a_run_can_be_marked(store, run_id):
    page = page_test("inspector", run=run_id)
    labelled(page.segmented_control, "Mark").set_value("failure").run()
    assert listing.read_summary(store, run_id)["outcome"] == "failure"


def test_a_long_input_opens_at_what_is_new_and_every_block_can_be_reached(store):
    run_id = stored(store, chat("long", turns=150))
    shown = [part(page_test("inspector", run=run_id, call=150))]
    assert (shown[0]["start"], shown[0]["later"]) == (297, None)
    while earlier := shown[-1]["earlier"]:
        shown.append(part(page_test("inspector", run=run_id, call=150, at=earlier["nearest"])))
    assert {row["at"] for each in shown for row in each["rows"]} == set(range(299))


@pytest.mark.parametrize("query", [{"call": "0"}, {"call": "x"}, {"at": "999"}, {"view": "?"}, {"open": "x"}])
def test_a_mistyped_url_still_shows_an_input(run_id, query):
    assert part(page_test("inspector", run=run_id, **query))["rows"]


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
    assert drawn(page_test("inspector", run=run_id))[1]["legend"] == []
    assert "Uncached" in dict(drawn(page_test("inspector", run=run_id, chart="Cost"))[1]["legend"])
