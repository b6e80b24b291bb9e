import pytest

from tests.support.app import page_test
from tests.support.pages import drawn, labelled, text_of
from tests.support.stories import cancellation, chat, stored


def names(page):
    return [row["name"] for table in drawn(page) for row in table["rows"]]


@pytest.mark.parametrize("name", ["runs", "inspector"])
def test_an_empty_store_offers_the_demo(store, name):
    assert labelled(page_test(name).button, "Try the demo")


def test_totals_are_shown_and_a_finding_filters_the_table(store):
    stored(store, cancellation(), chat("greeting"))
    page = page_test("runs")
    assert "2 runs made 6 calls and sent an estimated" in text_of(page)
    assert names(page) == ["cancellation", "greeting"]
    labelled(page.selectbox, "Finding").select("unused-tool").run()
    assert names(page) == ["cancellation"]
    assert drawn(page)[0]["rows"][0]["url"].endswith("finding=unused-tool")


def test_search_and_order_come_from_the_url_and_go_back_to_it(store):
    stored(store, cancellation(), chat("greeting"))
    page = page_test("runs", sort="calls", order="ascending")
    assert names(page) == ["greeting", "cancellation"]
    labelled(page.text_input, "Search").input("no such words").run()
    assert "no such words" in page.query_params["q"]
    assert "No run fits" in text_of(page)


def test_demo_runs_are_marked_and_kept_out_of_the_users_totals(store):
    stored(store, chat("mine"), chat("invented", metadata={"demo": "invented"}))
    assert names(page_test("runs")) == ["mine"]
    assert "Invented demo data" in text_of(page_test("runs", runs="demo"))


@pytest.mark.parametrize(
    "query", [{"sort": "x; DROP"}, {"page": "-1"}, {"page": "99"}, {"finding": "?"}, {"outcome": "?"}]
)
def test_a_mistyped_url_still_lists_the_runs(store, query):
    stored(store, chat("mine"))
    assert names(page_test("runs", **query)) == ["mine"]


def test_the_dialog_names_the_ticked_runs(store):
    stored(store, chat("apple-1"), chat("apple-2"), chat("pear"))
    page = page_test("runs", q="apple")
    assert labelled(page.button, "Delete…").disabled
    labelled(page.button, "Tick all 2").click().run()
    labelled(page.button, "Delete…").click().run()
    assert [line.split()[0] for line in page.code[0].value.splitlines()] == ["apple-1", "apple-2"]


def test_another_filter_drops_the_ticks(store):
    stored(store, chat("apple"), chat("pear"))
    page = labelled(page_test("runs").button, "Tick all").click().run()
    assert labelled(labelled(page.text_input, "Search").input("pear").run().button, "Delete…").disabled
