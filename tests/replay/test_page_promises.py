"""What the page shows is what was, or will be, sent."""

import json
import threading

import pytest

from bloatscope.demo import load_demo
from bloatscope.loading.dismissals import dismiss
from bloatscope.providers.answers import Answer
from bloatscope.replay import trials
from bloatscope.replay.plan import BY_HAND
from bloatscope.replay.runner import begin_trial
from bloatscope.replay.ticket import write_ticket
from bloatscope.store import reads
from bloatscope.store import user as documents
from ingest.model import Kind
from tests.replay import scenes
from tests.replay.scenes import NEW_ADDRESS, OLD_ADDRESS, last_call, planned, ships_and_confirms
from tests.replay.test_page import finished, incident, once_idle, reopened
from tests.support.app import page_test
from tests.support.model_server import model_server
from tests.support.pages import drawn, labelled, text_of
from tests.support.provider_rules import check_request
from tests.support.runs import assistant, user


@pytest.fixture(autouse=True)
def _demo(store):
    load_demo(store, only=["old-address"])


@pytest.fixture
def server(monkeypatch):
    def script(seen):
        return "YES" if "Answer this question" in seen.text else ships_and_confirms(seen)

    with model_server(script) as scripted:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", scripted.url)
        yield scripted


@pytest.mark.parametrize("trim", ["mask-results:keep=0", "sliding-window:messages=2", "working-state:keep=2"])
def test_a_hand_edit_is_sent_whatever_a_trim_does_to_its_block(trim):
    context = scenes.incident("old-address")
    position = next(part.position for part in context.parts if part.block.kind is Kind.TOOL_RESULT)
    typed = "Typed by hand, at some length. " * 20
    plan = planned(context, trim, edits=((position, typed),))
    assert typed in json.dumps(plan.trimmed.request) and plan.changed_by[position] == BY_HAND
    check_request("openai-chat", plan.trimmed.request)


def test_a_saved_link_shows_what_was_sent_whatever_is_connected_or_changes_later(server, store, monkeypatch):
    page = incident()
    labelled(page.text_input, "Model").input("claude-sonnet-4-5").run()
    sides = drawn(finished(page, "run-replay"))[0]["sides"]
    sent = next(seen.body for seen in server.requests if OLD_ADDRESS not in seen.text)
    monkeypatch.delenv("BLOATSCOPE_ENDPOINT")
    assert drawn(reopened(store))[0]["sides"] == sides != drawn(incident())[0]["sides"]
    assert "changed since" not in text_of(reopened(store))

    run_id = reads.find_run(store, "old-address")
    for fact in reads.read_analysis(store, run_id).facts:
        dismiss(store, run_id, fact)
    later = reopened(store, view="Take it home")
    assert sent in [json.loads(code.value) for code in later.code if code.value.startswith("{")]
    assert "changed since" in text_of(later)


def test_a_trial_of_the_first_release_still_opens(store):
    context = scenes.incident("old-address")
    answer = {"text": "Sent.", "tool_calls": [], "error": None, "fatal": False, "cut_short": False, "seconds": 1.0}
    body = {
        "id": "0ld",
        "kind": "replay",
        "call_id": context.call.id,
        "subject": "call 31",
        "endpoint": "m at host",
        "started_at": "2026-12-01T09:00:00Z",
        "judge": "contains:sent",
        "recipe": {"trims": ["dedupe"]},
        "keys": {},
        "answers": {"original": [answer], "trimmed": [answer]},
        "written": {},
        "stopped": None,
        "spent": 0.02,
    }
    run_id = reads.find_run(store, "old-address")
    documents.save(store, "replay", "0ld", body | {"run_id": run_id}, run_id)
    shown = text_of(page_test("replay", saved="0ld"))
    assert "1 of 1 good" in shown and "2 requests" in shown and "not finished" not in shown


def test_a_ticket_ends_with_the_result_on_screen_and_masks_credentials():
    key = "sk-proj-" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6kM9n"
    context = last_call([user("Which key?")], assistant(f"{'Well. ' * 46}It is {key}."))
    saved = [begin_trial(planned(context), f"model {number // 2}", "avoids:sk-") for number in range(20)]
    shown = saved[-1]
    shown.answers = {"original": [Answer(text="Yes.")] * 5, "trimmed": [Answer(text="No.")] * 5}
    ticket = write_ticket(context, shown, "contains:yes", saved, "replay")
    assert ticket.endswith(f"replay?saved={shown.id}&judge=contains%3Ayes") and "lacked “yes”" in ticket
    assert key[:14] not in ticket


def test_a_search_that_a_restart_cut_off_says_so(store, monkeypatch):
    arrived, release = threading.Event(), threading.Event()
    with model_server(lambda seen: arrived.set() or str(release.wait(120))) as server:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", server.url)
        page = incident().button(key="find-cause").click().run()
        assert arrived.wait(60)
        (as_left,) = trials.list_trials(store)
        labelled(page.button, "Cancel").click().run()
        once_idle(page)
        release.set()
    trials.save_trial(store, as_left)
    assert text_of(reopened(store, view="Saved")).count("It is not finished") == 2


def test_a_running_replay_stays_in_sight_when_the_trim_changes(monkeypatch):
    release = threading.Event()
    with model_server(lambda seen: str(release.wait(120))) as server:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", server.url)
        page = incident().button(key="run-replay").click().run()
        page.pills[0].set_value([]).run()
        assert "saved" not in page.query_params and "Replay with drop-superseded" in text_of(page)
        labelled(page.button, "Cancel").click().run()
        assert "Still running" not in text_of(once_idle(page))
        release.set()


def test_the_cause_is_named_only_under_a_judge_that_bears_it_out(server, store):
    assert "The cause is" in text_of(finished(incident(), "find-cause"))
    other = text_of(reopened(store, judge="says-anything"))
    assert "No difference found" in other and "The cause is" not in other and "did not confirm" in other


def test_saved_replies_can_be_put_to_a_judging_model(server, store):
    finished(incident(), "run-replay")
    page = reopened(store, judge="model:Does it ship?")
    assert "has not given its yes or no" in text_of(page) and len(server.requests) == 10
    shown = text_of(finished(page, "ask-judge"))
    assert "No difference found" in shown and "12 requests" in shown and len(server.requests) == 12


def test_carrying_on_waits_for_a_typed_result_and_pays_only_for_the_rest(server, store):
    page = finished(incident(), "carry-on")
    assert "the recording cannot answer" in text_of(page) and len(server.requests) == 15
    assert NEW_ADDRESS in page.text[0].value
    labelled(page.text_area, "Result of").input('{"shipment_id": "SH-2"}')
    shown = text_of(finished(page, "go-on"))
    assert shown.count("Reached the end of the run") >= 2 and "The trim helps" in shown
    assert len(server.requests) == trials.list_trials(store)[0].sent.requests == 20
