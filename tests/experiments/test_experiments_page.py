import pytest

from bloatscope.experiments import sets
from bloatscope.providers.jobs import RUNNING
from bloatscope.replay.trials import forget_trial, list_trials
from tests.experiments.shop import HARMFUL, HARMLESS, ask, reads_its_input, refund, refunds, stock
from tests.support.app import page_test
from tests.support.model_server import model_server
from tests.support.pages import labelled, text_of
from tests.support.stories import chat, stored


def replay_links(page):
    return [link.proto.query_string for link in page.get("page_link")]


def test_an_empty_store_offers_the_demo(store):
    assert labelled(page_test("experiments").button, "Try the demo")


def test_it_opens_on_a_sentence_and_the_chart(store):
    stock(store, 3)
    page = page_test("experiments")
    assert "would cut input cost by" in page.markdown[0].value
    assert len(page.get("vega_lite_chart")) == 1
    assert "Invented" not in text_of(page)


def test_a_link_from_cohorts_picks_the_runs_and_the_trim(store):
    stock(store, 3)
    page = page_test("experiments", where="team=b", trim=HARMFUL)
    assert "the one run with team=b" in text_of(page)
    assert "in 25% of calls (1 of 4)" in text_of(page)
    (link,) = replay_links(page)
    assert "call=4&trim=mask-results" in link


def test_demo_runs_are_marked(store):
    stored(store, refund(1, metadata={"demo": "invented"}))
    assert "Invented demo data" in page_test("experiments").header[0].value


@pytest.mark.parametrize("view", ["Savings against risk", "Check with a model", "All figures", "Saved"])
def test_no_view_is_blank_when_there_is_nothing_to_trim(store, view):
    stored(store, chat("greeting"))
    assert "no saving to show" in text_of(page_test("experiments", view=view))


@pytest.mark.parametrize("query", [{"trim": "nope"}, {"runs": "-1"}, {"set": "x"}, {"saved": "x"}, {"where": "a=b"}])
def test_a_bad_link_says_why_and_offers_a_way_on(store, query):
    stock(store, 1)
    page = page_test("experiments", **query)
    assert page.error and not page.exception
    assert not labelled(page.button, "Start again").click().run().error


def test_saving_the_sample_switches_to_the_set(store):
    stock(store, 2)
    page = page_test("experiments", view="Saved", trim=HARMFUL)
    page.text_input("save-set-name").input("nightly")
    page.button("save-set-button").click().run()
    assert "nightly@1" in page.query_params["set"]
    assert "the saved set nightly@1" in text_of(page)


def test_the_price_stands_on_the_button_and_nothing_is_sent_before_it(store, monkeypatch):
    stock(store, 2)
    sets.save_set(store, "refunds", refunds(store, 2))
    with model_server(reads_its_input) as server:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", server.url)
        page = page_test("experiments", set="refunds", trim=HARMFUL, view="Check with a model")
        assert "8 requests · about" in page.button("ask").label and not server.requests
        page.button("ask").click().run()
        for job in list(RUNNING.values()):
            job.ended.wait()
        assert "2 broken calls" in text_of(page.run())
    assert len(server.requests) == 8 and "saved" in page.query_params


def test_a_saved_experiment_needs_no_model_and_its_links_outlive_the_replays(store):
    stock(store, 8)
    with model_server(reads_its_input) as server:
        results = ask(store, server.endpoint(), refunds(store, 8), HARMFUL, HARMLESS)
    page = page_test("experiments", saved=results.experiment.id)
    assert "makes replies worse" in text_of(page) and "whole tasks" in text_of(page)
    assert all(link.startswith("saved=") for link in replay_links(page))
    assert "100% → 0%" in list(page.dataframe[0].value["Same action"])
    for trial in list_trials(store):
        forget_trial(store, trial)
    assert {link.partition("&")[2] for link in replay_links(page.run())} == {"call=4&trim=mask-results%3Akeep%3D1"}
    savings = text_of(page_test("experiments", saved=results.experiment.id, view="Savings against risk"))
    assert "“Mask old results (keep 1)” would cut" not in savings
