import json
import shlex
import threading
import time

import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.demo import load_demo
from bloatscope.providers import jobs
from bloatscope.replay import trials
from tests.replay.scenes import NEW_ADDRESS, OLD_ADDRESS, ships_to_the_first_address
from tests.support.app import page_test
from tests.support.model_server import Raw, model_server
from tests.support.pages import drawn, labelled, text_of


@pytest.fixture(autouse=True)
def _demo(store):
    load_demo(store, only=["old-address"])


@pytest.fixture
def server(monkeypatch):
    with model_server(ships_to_the_first_address) as scripted:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", scripted.url)
        yield scripted


def incident(**query):
    return page_test("replay", **{"run": "old-address", "call": 31, "trim": "drop-superseded"} | query)


def finished(page, button):
    page.button(key=button).click().run()
    return once_idle(page)


def once_idle(page):
    while jobs.RUNNING:
        time.sleep(0.05)
    return page.run()


def reopened(store, **query):
    return page_test("replay", saved=trials.list_trials(store)[0].id, **query)


def test_with_no_model_both_inputs_and_the_recorded_reply_are_shown():
    page = incident()
    assert "No model is connected" in text_of(page) and "used a stale value" in text_of(page)
    assert page.button(key="run-replay").disabled and page.button(key="find-cause").disabled
    (inputs,) = drawn(page)
    changed = [row["texts"][0] for row in inputs["rows"] if row["state"] == "changed"]
    assert [OLD_ADDRESS, True] in changed[0]
    assert inputs["sides"][1]["tokens"] < inputs["sides"][0]["tokens"]


def test_choosing_a_trim_changes_the_link_and_the_trimmed_side():
    page = incident()
    page.pills[0].set_value(["drop-superseded", "drop-unused-tools"]).run()
    assert page.query_params["trim"] == ["drop-superseded", "drop-unused-tools"]
    assert sum(row["state"] == "removed" for row in drawn(page)[0]["rows"]) == 17
    assert "uses hindsight" in text_of(page)


def test_a_guard_warns_before_anything_is_sent(server):
    page = incident(trim="sliding-window:messages=2")
    assert "removes the goal" in page.warning[0].value
    assert "about $" in page.button(key="run-replay").label.replace("\\", "")
    assert not server.requests


def test_a_verdict_is_saved_and_judged_again_at_no_cost(server, store):
    assert "The trim helps" in text_of(finished(incident(), "run-replay"))
    assert "The trim helps" in text_of(reopened(store))
    assert "The trim does harm" in text_of(reopened(store, judge=f"avoids:{NEW_ADDRESS}"))
    assert len(server.requests) == 10


def test_a_cause_is_saved_with_its_block_switched_off(server, store):
    finished(incident(), "find-cause")
    page = reopened(store)
    assert f"The cause is in 1 place. User: “My delivery address is {OLD_ADDRESS}.”" in text_of(page)
    assert [row["by"] for row in drawn(page)[0]["rows"] if row["state"] == "removed"] == ["by the search"]


def test_the_link_to_a_stress_test_opens_on_its_chart(server, store):
    page = incident(view="Stress")
    labelled(page.text_area, "Reworded").input("That is all: ship it.").run()
    finished(page, "run-stress")
    page = reopened(store)
    assert "As it is, 5 of 5 replies were good" in text_of(page)
    assert page.get("vega_lite_chart")


def test_saved_replays_say_how_they_came_out_and_can_be_deleted(server, store):
    finished(incident(), "run-replay")
    page = reopened(store, view="Saved")
    assert text_of(page).count("The trim helps") == 2
    labelled(page.button, "Delete").click().run()
    assert "Replay call 31" in text_of(page) and not trials.list_trials(store)


def test_a_failure_is_explained_beside_the_replies_that_finished(monkeypatch):
    with model_server(lambda seen: "Sent." if OLD_ADDRESS in seen.text else Raw(500)) as server:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", server.url)
        shown = text_of(finished(incident(), "run-replay"))
    assert "5 requests failed" in shown and "HTTP 500" in shown and "5 replies finished" in shown
    assert "The trim" not in shown.replace("The trimmed side", "")


def test_a_running_replay_can_be_cancelled(monkeypatch):
    released = threading.Event()
    with model_server(lambda seen: str(released.wait(120))) as server:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", server.url)
        page = incident().button(key="run-replay").click().run()
        labelled(page.button, "Cancel").click().run()
        assert "Cancelled." in text_of(once_idle(page))
        released.set()


def test_the_command_on_the_page_gives_the_request_on_the_page():
    request, _, command = (code.value for code in incident(view="Take it home", without="25").code)
    done = CliRunner().invoke(app, [*shlex.split(command)[1:], "--export", "json"])
    assert json.loads(done.stdout) == json.loads(request)


def test_a_typed_address_connects_and_a_link_cannot():
    with model_server() as server:
        page = incident(endpoint=server.url, url=server.url)
        assert page.button(key="run-replay").disabled
        labelled(page.radio, "Send to").set_value("Your own server").run()
        labelled(page.text_input, "Address").input(server.url)
        labelled(page.text_input, "Model").input("llama")
        labelled(page.text_input, "API key").input("typed-key").run()
        assert "typed-key" not in text_of(finished(page, "run-replay")) + str(page.query_params)
    assert {(seen.body["model"], seen.headers["authorization"]) for seen in server.requests} == {
        ("llama", "Bearer typed-key")
    }


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"saved": "nothing"}, "no saved replay"),
        ({"run": "nowhere"}, "nowhere"),
        ({"trim": "mask-result"}, "Did you mean mask-results?"),
        ({"trim": "drop-unused-tools:scope=nonsense"}, "nonsense"),
        ({"judge": "vibes"}, "no judge called"),
        ({"without": "x,99999", "edits": "gone", "view": "?"}, "shorter"),
    ],
)
def test_a_broken_link_is_explained(query, words):
    assert words in text_of(incident(**query))
