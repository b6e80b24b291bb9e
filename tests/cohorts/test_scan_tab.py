"""The tab that asks a model about every run of a cohort."""

import json

import pytest

from bloatscope.providers.jobs import RUNNING
from tests.support import stories
from tests.support.app import page_test
from tests.support.model_server import model_server, no_real_model  # noqa: F401
from tests.support.pages import labelled, text_of
from tests.support.runs import assistant, user

VIEW = "Scan with a model"
FOUND = {
    "kind": "correction",
    "about": "finish",
    "old": {"message": 0, "quote": "the hall in eggshell", "value": "eggshell"},
    "new": {"message": 2, "quote": "satin wipes clean", "value": "satin"},
}


@pytest.fixture(autouse=True)
def runs(store):
    def painting(name, second, team):
        messages = [user(f"Paint the hall in eggshell, {name}."), assistant("Yes."), user(second), assistant("Noted.")]
        return {"id": name, "model": "gpt-4.1", "messages": messages, "metadata": {"team": team}}

    # The language pass skips what stands in a code fence.
    changed, kept = "```\nThe kids would wreck that, satin wipes clean.\n```", "Start on Monday."
    stories.stored(store, painting("one", changed, "a"), painting("two", kept, "a"), painting("three", changed, "b"))


def test_without_a_model_nothing_can_be_sent():
    assert labelled(page_test("cohorts", view=VIEW).button, "Scan 3 runs").disabled


def test_only_the_cohorts_runs_are_sent_and_only_once(store, monkeypatch):
    with model_server(lambda seen: json.dumps({"found": [FOUND] * ("satin" in seen.text)})) as server:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", server.url)
        page = page_test("cohorts", view=VIEW, where="team=a")
        assert "2 requests" in text_of(page) and not server.requests
        labelled(page.button, "Scan 2 runs").click().run()
        assert all(job.ended.wait(60) for job in list(RUNNING.values()))
        assert "Scanned 2 of 2 runs, and the model found a change or a conflict in 1." in text_of(page.run())
        assert len(server.requests) == 2 and not any("eggshell, three" in seen.text for seen in server.requests)
        assert "nothing left to scan" in text_of(page) and labelled(page.button, "Scan 2 runs").disabled
    assert store.rows("SELECT name, new FROM facts JOIN runs USING (run_id)") == [{"name": "one", "new": "satin"}]
