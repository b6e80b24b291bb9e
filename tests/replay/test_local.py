"""The one test that asks a real model."""

import time

import pytest

from bloatscope.providers import jobs, local
from bloatscope.providers.local import LocalServer
from bloatscope.replay import trials
from ingest.errors import Refusal
from tests.support.app import bloatscope, page_test
from tests.support.pages import labelled, text_of
from tests.support.runs import assistant, jsonl, tool_turn, user

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
needs_the_extra = pytest.mark.skipif(not local.is_installed(), reason=f"needs the local extra: {local.HOW_TO_INSTALL}")


def wait_until(is_done):
    deadline = time.monotonic() + 900
    while not is_done():
        assert time.monotonic() < deadline, "the local model never got there"
        time.sleep(0.5)


@needs_the_extra
def test_a_local_model_is_started_answers_both_sides_and_is_stopped(store, tmp_path, request):
    messages = [
        user("Where is order W1?"),
        *tool_turn("get_order", {"order_id": "W1"}, {"order_id": "W1", "status": "pending"}, "a"),
        *tool_turn("get_order", {"order_id": "W1"}, {"order_id": "W1", "status": "shipped"}, "b"),
        user("Thanks. Please write me one sentence about my order."),
    ]
    asked = {"request": {"model": "gpt-4.1", "max_tokens": 8, "messages": messages}}
    log = tmp_path / "log.jsonl"
    log.write_bytes(jsonl([asked | {"run_id": "r", "response": {"choices": [{"message": assistant("Shipped.")}]}}]))
    assert bloatscope("load", log).returncode == 0
    request.addfinalizer(local.SERVER.stop)

    page = page_test("replay", run="r", trim="drop-superseded", judge="says-anything")
    labelled(page.radio, "Send to").set_value("Local model").run()
    labelled(page.text_input, "Hub name").input(MODEL)
    labelled(page.button, "Start the local model").click().run()
    wait_until(local.SERVER.endpoint)
    page.run().number_input(key="limit-repeats").set_value(1).run()
    page.button(key="run-replay").click().run()
    wait_until(lambda: not jobs.RUNNING)

    (trial,) = trials.list_trials(store)
    (original,), (trimmed,) = trial.answers.values()
    assert (original.error, trimmed.error) == (None, None)
    assert original.output_tokens and trimmed.output_tokens and (original.text or trimmed.text)
    assert trimmed.input_tokens < original.input_tokens
    assert "Too few to tell" in text_of(page.run())
    labelled(page.button, "Stop the local model").click().run()
    assert not local.SERVER.started and page.button(key="run-replay").disabled


@needs_the_extra
def test_a_name_that_is_no_model_starts_nothing():
    with pytest.raises(Refusal, match="neither a folder nor a hub name"):
        LocalServer().start("--help")
