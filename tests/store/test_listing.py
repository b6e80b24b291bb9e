import pytest

from bloatscope.store import listing
from bloatscope.store.listing import RunFilter
from bloatscope.tokens.sources import Source
from tests.support.stories import cancellation, chat, stored


@pytest.fixture(autouse=True)
def runs(store):
    stored(
        store,
        cancellation(outcome="failure", metadata={"team": "Travel"}),
        chat("greeting", turns=2, outcome="success", model="home-made"),
        chat("invented", metadata={"demo": "invented"}),
    )


def browse(store, order="findings", **selection):
    return listing.browse(store, RunFilter(**selection), order, descending=True, start=0, rows=10)


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        ({}, ["cancellation", "greeting"]),
        ({"demo": True}, ["invented"]),
        ({"outcome": "success"}, ["greeting"]),
        ({"kind": "superseded-fact"}, ["cancellation"]),
        ({"words": "GREET"}, ["greeting"]),
        ({"words": "travel b-2002"}, ["cancellation"]),
        ({"words": "travel hello"}, []),
        ({"words": "%' OR 1=1 --"}, []),
    ],
)
def test_selection(store, selection, names):
    assert [row["name"] for row in browse(store, **selection).rows] == names
    assert len(listing.list_run_ids(store, RunFilter(**selection))) == len(names)


def test_totals_add_up_and_say_what_has_no_price(store):
    found = browse(store)
    assert (found.totals["runs"], found.totals["calls"], found.totals["unpriced"]) == (2, 7, 1)
    assert sum(found.totals[source] for source in Source) == found.totals["tokens"]
    assert sum(kind["tokens"] for kind in found.kinds) == found.totals["wasted_tokens"] > 0


@pytest.mark.parametrize("order", listing.ORDERS)
def test_pages_of_any_order_hold_each_run_once(store, order):
    pages = [listing.browse(store, RunFilter(), order, descending=False, start=start, rows=1) for start in (0, 1)]
    assert sorted(page.rows[0]["name"] for page in pages) == ["cancellation", "greeting"]


def test_the_stamp_follows_only_what_it_is_asked_about(store):
    run_id = listing.find_first_run(store)
    before = listing.read_stamp(store), listing.read_stamp(store, run_id)
    stored(store, chat("later"))
    assert listing.read_stamp(store) != before[0]
    assert listing.read_stamp(store, run_id) == before[1]
