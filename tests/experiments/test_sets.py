import pytest

from bloatscope.experiments import sets
from bloatscope.experiments.design import Design
from bloatscope.experiments.sentences import list_notes
from bloatscope.experiments.survey import survey_trims
from bloatscope.store import writes
from ingest.errors import Refusal
from tests.experiments.shop import HARMLESS, refund, sampled, stock
from tests.support.stories import stored


def test_a_seed_fixes_the_sample_and_a_larger_one_holds_it(store):
    stock(store)
    small = sampled(store, runs=4, calls=1)
    assert (len(small.calls), small.size, small.origin) == (4, 4, "a random 4 of the 10 runs")
    assert small == sampled(store, runs=4, calls=1)
    assert small.members != sampled(store, runs=4, calls=1, seed=2).members
    assert small.members < sampled(store, runs=7, calls=3).members


def test_a_sample_keeps_to_its_cohort_and_leaves_out_the_demo(store):
    stock(store, 4)
    stored(store, refund(99, metadata={"demo": "invented", "team": "a"}))
    assert sampled(store, where=("team=a",)).origin == "all 2 runs with team=a"
    with pytest.raises(Refusal, match="No run passes"):
        sampled(store, where=("team=b", "demo=invented"))


def test_a_set_never_changes_and_other_calls_make_its_next_version(store):
    stock(store, 4)
    first = sets.save_set(store, "Nightly", sampled(store))
    assert sets.save_set(store, "nightly ", sampled(store)) == first
    stored(store, refund(50))
    second = sets.save_set(store, "nightly", sampled(store))
    assert (first.label, second.label) == ("Nightly@1", "Nightly@2")
    assert sampled(store, saved_set="nightly@1") == first
    assert sampled(store, saved_set="NIGHTLY") == second
    with pytest.raises(Refusal, match="Its latest is 2"):
        sets.load_set(store, "nightly@3")
    with pytest.raises(Refusal, match="Saved: Nightly"):
        sets.load_set(store, "weekly")
    with pytest.raises(Refusal, match="without @"):
        sets.save_set(store, "a@b", first)


def test_a_set_says_which_of_its_runs_were_deleted(store):
    stock(store, 3)
    saved = sets.save_set(store, "kept", sampled(store))
    first, *others = saved.calls
    writes.delete_runs(store, [first])
    assert "No longer in the store: 1 run of the set." in list_notes(survey_trims(store, saved, [HARMLESS]))
    writes.delete_runs(store, others)
    with pytest.raises(Refusal, match="None of these runs"):
        survey_trims(store, saved, [HARMLESS])


@pytest.mark.parametrize(("pick", "cause"), [("refund-0", "not RUN:N"), ("refund-0:9", "it has 4 calls")])
def test_a_bad_pick_names_its_cause(store, pick, cause):
    stock(store, 1)
    with pytest.raises(Refusal, match=cause):
        sets.pick_calls(store, [pick])


def test_a_design_survives_its_url():
    design = Design(("mask-results:keep=1", "mask-results"), "", ("team=a",), runs=7, calls=3, seed=0)
    query = {key: value if isinstance(value, list) else [value] for key, value in design.query().items() if value}
    assert Design.from_query(lambda name: query.get(name, [])) == design
