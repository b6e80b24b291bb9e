from bloatscope.store import listing
from tests.support.stories import cancellation, chat, stored


def test_the_stamp_follows_only_what_it_is_asked_about(store):
    stored(store, cancellation())
    run_id = listing.find_first_run(store)
    before = listing.read_stamp(store), listing.read_stamp(store, run_id)
    stored(store, chat("later"))
    assert listing.read_stamp(store) != before[0]
    assert listing.read_stamp(store, run_id) == before[1]
