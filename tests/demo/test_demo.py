import json
from functools import cache

import pytest

from bloatscope.analysis.pipeline import analyse
from bloatscope.demo import INCIDENTS, build_incident_file, load_demo, remove_demo
from bloatscope.loading.loader import load
from bloatscope.store.demo import is_demo
from ingest.files import TraceFile
from ingest.model import Kind, Role
from ingest.reading import read_runs
from tests.support.runs import assistant, jsonl, user

WRONG_CALL = {incident.name: incident.call for incident in INCIDENTS}


@cache
def story(name, healthy=False):
    file = build_incident_file(name, healthy=healthy)
    (run,) = read_runs(file)
    assert not file.problems
    return analyse(run)


def blocks(name, kind):
    return [block for block in story(name).run.blocks if block.kind is kind]


def wrong_reply(name):
    run = story(name).run
    return run.output(run.call(WRONG_CALL[name]))[0].text


@pytest.mark.parametrize("name", WRONG_CALL)
def test_each_incident_and_its_twin_is_one_run_marked_as_invented(name):
    incident, twin = story(name).run, story(name, healthy=True).run
    assert (incident.name, twin.name) == (name, f"{name}-healthy")
    assert is_demo(incident.tags) and is_demo(twin.tags)


def test_old_address_has_the_stated_shape():
    results = blocks("old-address", Kind.TOOL_RESULT)
    assert sum(block.role is Role.USER for block in blocks("old-address", Kind.TEXT)) == 20
    assert len(results) == 12
    assert max(len(json.loads(result.text)) for result in results) == 120
    assert len(blocks("old-address", Kind.DOCUMENT)) == 2
    assert len(blocks("old-address", Kind.TOOL_SCHEMA)) == 20
    assert len({block.name for block in blocks("old-address", Kind.TOOL_CALL)}) == 3
    assert "14 Alder Road" in wrong_reply("old-address")


def test_the_billing_agent_pays_without_its_rule():
    run = story("forgotten-rule").run
    assert json.loads(wrong_reply("forgotten-rule"))["amount_eur"] == 8000
    assert any("€5,000" in block.text for block in run.input(run.call(1)))
    assert not any("€5,000" in block.text for block in run.input(run.call(WRONG_CALL["forgotten-rule"])))


def test_vendor_answers_lose_keys_only_once_the_window_is_nearly_full():
    vendor = story("vendor-payloads")
    answers = [
        (count.input / count.window, len(json.loads(vendor.run.output(call)[0].text)))
        for call, count in list(zip(vendor.run.calls, vendor.ledger.counts, strict=True))[1::2]
    ]
    assert {keys for share, keys in answers if share <= 0.62} == {4}
    assert sum(keys < 4 for share, keys in answers if share >= 0.8) >= 3
    assert len(json.loads(wrong_reply("vendor-payloads"))) == 3


def test_the_coding_agents_text_is_as_large_as_its_log_says():
    counts = [story("filling-window").ledger.count(step + 1) for step in (0, 10, 30, 44)]
    assert [count.input for count in counts] == [6_000, 50_000, 138_000, 199_600]
    assert [count.estimated for count in counts] == pytest.approx([count.input for count in counts], rel=0.05)
    assert "too long" in story("filling-window").run.call(WRONG_CALL["filling-window"]).error


def test_the_conversation_that_matters_is_in_the_middle():
    conversations = blocks("everything-up-front", Kind.DOCUMENT)
    assert len(conversations) == len(blocks("everything-up-front", Kind.TOOL_SCHEMA)) == 200
    assert len(blocks("everything-up-front", Kind.TOOL_CALL)) == 4
    assert [at for at, block in enumerate(conversations, 1) if "140 seats" in block.text] == [100]


def test_the_demo_loads_once_and_leaves_without_the_users_runs(store):
    load(store, [TraceFile.of("mine.jsonl", jsonl([{"id": "mine", "messages": [user("Hi"), assistant("Hello")]}]))])
    assert set(load_demo(store, only=["old-address"]).runs.values()) == {"added"}
    assert set(load_demo(store, only=["old-address"]).runs.values()) == {"unchanged"}
    assert remove_demo(store) == 2
    assert store.rows("SELECT name FROM runs") == [{"name": "mine"}]
