import threading

from bloatscope.experiments.plan import planning, search
from bloatscope.experiments.plan.records import SearchResult
from ingest.errors import Refusal
from tests.plan.agents import lean, overequipped, read_plan, spaced, work_out
from tests.support.app import page_test
from tests.support.pages import drawn, labelled, text_of
from tests.support.stories import stored


def wait_for_plan(store):
    if job := planning.ensure_job(store, read_plan(store)):
        assert job.ended.wait(120)


def test_the_page_shows_the_runs_while_the_plan_is_worked_out(store, monkeypatch):
    stored(store, *map(spaced, range(6)))
    allowed, real = threading.Event(), search.search_agent
    monkeypatch.setattr(search, "search_agent", lambda *given: allowed.wait(120) and real(*given))
    page = page_test("runs")
    assert "Working out the savings plan" in page.get("progress")[0].proto.text
    assert len(drawn(page)[0]["rows"]) == 6
    allowed.set()
    wait_for_plan(store)
    shown = text_of(page.run())
    assert shown.index("1 change would cut the input's cost by") < shown.index("6 runs made")
    assert not page.get("progress")


def test_the_url_holds_the_agent_and_the_volume(store):
    stored(store, *map(spaced, range(6)), *(lean(number, agent="pinger") for number in range(6)))
    work_out(store)
    assert "at 5,000 runs a month" in text_of(page_test("runs", volume=10_000))
    assert "Nothing is worth doing" in text_of(page_test("runs", agent="pinger"))
    assert "Write tool results compactly" in text_of(page_test("runs", agent="gone", volume="0"))


def test_a_few_new_runs_wait_for_a_click(store):
    stored(store, *map(lean, range(20)))
    work_out(store)
    stored(store, lean(20))
    page = page_test("runs")
    assert read_plan(store).stale
    labelled(page.button, ":primary[Update the plan").click().run()
    wait_for_plan(store)
    assert not read_plan(store).stale


def test_a_search_that_fails_says_why_and_is_not_repeated_unasked(store, monkeypatch):
    stored(store, lean(0))
    tries = []

    def fail_once(*_):
        tries.append(1)
        if len(tries) == 1:
            raise Refusal("The disk is full.")
        return SearchResult()

    monkeypatch.setattr(search, "search_agent", fail_once)
    wait_for_plan(store)
    page = page_test("runs")
    assert ("The disk is full." in text_of(page), len(tries)) == (True, 1)
    labelled(page.button, ":primary[Try again").click().run()
    wait_for_plan(store)
    assert (len(tries), read_plan(store).stale) == (2, [])


def test_one_click_opens_the_whole_policy_in_experiments(store):
    stored(store, *(spaced(number, tools=overequipped(0)["tools"]) for number in range(12)))
    work_out(store)
    page = labelled(page_test("runs").button, "Test it in Experiments").click().run()
    assert not page.exception
    query = {"trim": page.query_params["trim"], "set": page.query_params["set"]}
    assert "Drop unused tools + Shrink results" in text_of(page_test("experiments", **query))
