from datetime import date

import pytest

from bloatscope.store import Store, search, writes
from bloatscope.store.browsing import RunFilter, RunList
from bloatscope.store.run_index import ORDERS, read_index
from bloatscope.store.search import start_search
from bloatscope.tokens.sources import Source
from tests.support.app import page_test
from tests.support.pages import drawn, labelled, text_of
from tests.support.runs import assistant, system, tool_turn, user
from tests.support.stories import cancellation, chat, stored

RULES = system("If a customer says that they’ve changed their plan, ask why. Never swear.")


def said(name, *messages, **fields):
    return {"id": name, "messages": [RULES, user("Hi"), *messages, assistant("Noted.")]} | fields


def dated(name, time, **tags):
    request = {"model": "gpt-4.1", "messages": [user(f"This is {name}.")]}
    return {"run_id": name, "timestamp": time, "request": request, "metadata": tags}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("browsing") / "store.duckdb")
    stored(
        store,
        cancellation(outcome="failure", metadata={"team": "Travel"}),
        chat("greeting", turns=2, outcome="success", model="home-made"),
        chat("invented", text="They've changed their plan", metadata={"demo": "invented"}),
        said("in-a-result", *tool_turn("get_note", {}, {"note": "They’ve changed their plan"})),
        said(
            "spoken", *tool_turn("get_note", {}, "they've changed their plan"), user("So they’ve changed\ntheir plan.")
        ),
        said("scattered", assistant("Their plan? They've changed nothing.")),
        said("They've changed their planet"),
        said("They've changed their plan today"),
    )
    return store


def browse(store, **selection):
    if found := start_search(store, selection.get("phrase", "")):
        found.advance(60)
    return RunList(read_index(store), RunFilter(**selection), found)


def names(found, order=None):
    return [row["name"] for row in found.read_page(order, slice(50))]


@pytest.mark.parametrize(
    ("selection", "listed"),
    [
        ({"demo": True}, ["invented"]),
        ({"outcome": "success"}, ["greeting"]),
        ({"kind": "superseded-fact"}, ["cancellation"]),
        ({"kind": "cache-break"}, []),
        ({"phrase": "GREET"}, ["greeting"]),
        ({"phrase": "travel gpt-4.1"}, ["cancellation"]),
        ({"phrase": "team=Travel"}, ["cancellation"]),
        ({"phrase": "travel 1"}, []),
        ({"phrase": "b-2002"}, ["cancellation"]),
        ({"phrase": "cancel_booking"}, ["cancellation"]),
        ({"phrase": "b-2002", "outcome": "success"}, []),
        ({"phrase": "%' OR 1=1 --"}, []),
    ],
)
def test_selection(runs, selection, listed):
    found = browse(runs, **selection)
    assert names(found) == listed
    assert len(found.list_ids()) == len(found) == len(listed)


def test_titles_come_first_then_what_was_said_and_instructions_count_only_alone(runs):
    rows = browse(runs, phrase="they've changed their plan").read_page(None, slice(50))
    assert [row["name"][-11:] for row in rows] == [" plan today", "heir planet", "spoken", "in-a-result"]
    assert (rows[2]["hit"]["position"], rows[2]["hit"]["role"]) == (4, "user")
    assert len(browse(runs, phrase="never swear")) == 5


def test_totals_add_up_and_say_what_has_no_price(runs):
    found = browse(runs)
    totals = found.sum_runs()
    (stored_totals,) = runs.rows(
        """SELECT count(*) AS runs, sum(calls) AS calls, sum(cost_usd) AS cost, count(*) - count(cost_usd) AS unpriced
        FROM runs WHERE name <> 'invented'"""
    )
    assert {name: totals[name] for name in stored_totals} == pytest.approx(stored_totals)
    assert sum(totals[source] for source in Source) == totals["tokens"]
    assert sum(kind["tokens"] for kind in found.sum_kinds()) == totals["wasted_tokens"] > 0
    assert browse(runs, outcome="success").sum_runs()["cost"] is None


@pytest.mark.parametrize("order", ORDERS)
def test_pages_of_any_order_hold_each_run_once(runs, order):
    found = browse(runs)
    pages = [found.read_page(order, rows, descending=False) for rows in (slice(3), slice(3, 9))]
    assert sorted(row["run_id"] for page in pages for row in page) == found.list_ids()


def test_a_search_reads_the_newest_first_and_follows_loads_and_deletes(store, monkeypatch):
    monkeypatch.setattr(search, "_LARGEST_SLICE_BLOCKS", 2)
    stored(store, chat("old", text="A needle, then"))
    newest = stored(store, {"id": "new", "messages": [user("A needle"), assistant("Sharp.")]})
    (found := start_search(store, "needle")).advance(0)
    assert found.share_read < 1
    assert names(RunList(read_index(store), RunFilter(), found)) == ["new"]
    assert len(browse(store, phrase="needle")) == 2
    assert found.share_read == 1

    writes.delete_runs(store, [newest])
    stored(store, {"id": "same-ids", "messages": [user("Hay"), assistant("Soft.")]})
    assert names(browse(store, phrase="needle")) == ["old"]
    stored(store, chat("later", text="Another needle"))
    assert names(browse(store, phrase="needle"), "name") == ["old", "later"]


def test_days_include_both_ends_and_the_table_shows_service_and_version(store, load_as):
    times = {"eve": "2026-03-01T23:59:59Z", "first": "2026-03-02T00:00:00Z", "last": "2026-03-03T23:59:59Z"}
    load_as("calls.jsonl", [dated(name, time, service="checkout", version="2.4") for name, time in times.items()])
    stored(store, chat("timeless"))
    page = page_test("runs", sort="name", order="ascending", **{"from": "2026-03-02", "to": "2026-03-03"})
    rows = drawn(page)[-1]["rows"]
    assert [(row["name"], row["service"]) for row in rows] == [("first", "checkout 2.4"), ("last", "checkout 2.4")]
    assert "leave out 1 run with no time" in text_of(page)
    labelled(page.date_input, "Started").set_value((date(2026, 3, 1), date(2026, 3, 1))).run()
    assert [row["name"] for row in drawn(page)[-1]["rows"]] == ["eve"]
    assert len(drawn(page_test("runs", **{"from": "yesterday", "to": "9999-01-01"}))[-1]["rows"]) == 3
