import json
import re

import pytest
from typer.testing import CliRunner

from bloatscope.analysis.facts.model import Origin
from bloatscope.cli import app
from bloatscope.loading.dismissals import dismiss
from bloatscope.loading.loader import load
from bloatscope.loading.refreshing import reanalyse
from bloatscope.providers.sender import Sender
from bloatscope.scan import Scanner, load_scan, remove_scan
from bloatscope.store import reads
from ingest.errors import Refusal
from ingest.files import TraceFile
from tests.support.facts import marked
from tests.support.model_server import Raw, model_server
from tests.support.runs import assistant, jsonl, system, user

MESSAGES = [
    system("Always answer in one sentence."),
    user("Paint the hall in eggshell, on 4 May."),
    assistant("Eggshell it is."),
    # The language pass skips what stands in a code fence.
    user("Sorry, not 4 May, make it 6 May. Explain each step at length.\n```\nNo, satin wipes clean.\n```"),
    assistant("Understood."),
]


def result(old, new, kind="correction", about="finish"):
    return {"kind": kind, "about": about, "old": old, "new": new}


FINISH = result(
    {"message": 1, "quote": "the hall in eggshell", "value": "eggshell"},
    {"message": 3, "quote": "satin wipes clean", "value": "satin"},
)
CONFLICT = result(
    {"message": 3, "quote": "Explain each step at length."},
    {"message": 9, "quote": "Always answer in one sentence."},
    "conflict",
    "length of answers",
)


def loaded(store, messages=MESSAGES):
    record = {"id": "hall", "model": "gpt-4.1", "messages": messages}
    (run_id,) = load(store, [TraceFile.of("log.jsonl", jsonl([record]))]).runs
    return run_id


def scanned(store, run_id, script, model="gpt-4.1"):
    with model_server(script) as server:
        endpoint = server.endpoint(model)
        scan = Scanner(reads.read_analysis(store, run_id), endpoint).run(store, Sender(endpoint))
    return scan, server.requests


def saying(*results):
    return lambda seen: f"```json\n{json.dumps({'found': results})}\n```"


def model_found(store, run_id):
    return [(fact.key, fact.old, fact.new) for fact in reads.read_analysis(store, run_id).facts if fact.model_found]


def test_results_become_marked_facts_that_outlive_a_reload_and_can_be_dismissed_or_removed(store):
    run_id = loaded(store)
    scanned(store, run_id, saying(FINISH, CONFLICT))
    loaded(store)
    reanalyse(store)
    analysis = reads.read_analysis(store, run_id)
    finish, conflict = (fact for fact in analysis.facts if fact.model_found)
    assert (finish.key, finish.new, finish.call) == ("finish", "satin", 2)
    assert marked(analysis, finish.old_marks)[0] == "eggshell"
    assert (conflict.origin, conflict.old) == (Origin.INSTRUCTION, "Always answer in one sentence.")
    dismiss(store, run_id, conflict)
    assert model_found(store, run_id) == [("finish", "eggshell", "satin")]
    remove_scan(store, run_id)
    assert [fact.old for fact in reads.read_analysis(store, run_id).facts] == ["4 May"]


@pytest.mark.parametrize(
    "wrong",
    [
        result({"message": 1, "quote": "the hall in Eggshell"}, FINISH["new"]),
        result(FINISH["old"], {"message": 3, "quote": "gloss"}),
        result({"message": 1, "quote": "egg"}, FINISH["new"]),
        result(FINISH["new"], FINISH["old"]),
        result({"message": 3, "quote": "The kids"}, FINISH["new"]),
        result({"message": [1], "quote": 4}, None),
        "eggshell",
    ],
    ids=["other case", "invented", "part of a word", "backwards", "one message", "wrong types", "no object"],
)
def test_a_result_that_the_trace_does_not_bear_out_is_discarded(store, wrong):
    run_id = loaded(store)
    scan, _ = scanned(store, run_id, saying(wrong))
    assert (scan.discarded, model_found(store, run_id)) == (1, [])


def test_what_the_rules_found_is_not_listed_twice(store):
    run_id = loaded(store)
    scanned(store, run_id, saying(result({"message": 1, "quote": "on 4 May"}, {"message": 3, "quote": "6 May"})))
    assert [(fact.old, fact.model_found) for fact in reads.read_analysis(store, run_id).facts] == [("4 May", False)]


@pytest.mark.parametrize(("reply", "cause"), [(Raw(500), "HTTP 500"), ("I see nothing.", "not the JSON")])
def test_a_scan_that_fails_says_why_and_keeps_the_earlier_one(store, reply, cause):
    run_id = loaded(store)
    scanned(store, run_id, saying(FINISH))
    with pytest.raises(Refusal, match=cause):
        scanned(store, run_id, lambda seen: reply)
    assert model_found(store, run_id) == [("finish", "eggshell", "satin")]


def test_a_long_run_goes_in_parts_that_cover_it_and_repeat_its_instructions(store):
    filler = [say(f"Room {number}: " + "sand and prime " * 60) for number in range(20) for say in (user, assistant)]
    run_id = loaded(store, [*MESSAGES, *filler])
    scan, requests = scanned(
        store, run_id, lambda seen: Raw(500) if "[message 43," in seen.text else saying()(seen), "x"
    )
    numbers = {int(number) for seen in requests for number in re.findall(r"\[message (\d+),", seen.text)}
    assert numbers == set(range(44))
    assert len(requests) > 2
    assert all("Always answer in one sentence." in seen.text for seen in requests)
    assert scan.problems[0] == f"Only {len(requests) - 1} of {len(requests)} parts of the run could be read."


def test_the_command_sends_only_when_asked(store):
    run_id = loaded(store)
    with model_server(saying(FINISH)) as server:
        words = ["scan", "hall", "--endpoint", server.url]
        assert "1 request" in CliRunner().invoke(app, [*words, "--dry-run"]).stderr
        assert (server.requests, load_scan(store, run_id)) == ([], None)
        printed = CliRunner().invoke(app, [*words, "--json"]).stdout
    assert json.loads(printed) == [
        {"call": 2, "kind": "correction", "key": "finish", "old": "eggshell", "new": "satin"}
    ]


def test_a_cohort_is_scanned_within_one_cap_and_goes_on_where_it_stopped(store):
    records = [
        {"id": f"hall-{n}", "model": "gpt-4.1", "messages": [*MESSAGES, user(f"Hall {n}."), assistant("OK.")]}
        | {"metadata": {"team": "ab"[n > 3]}}
        for n in range(6)
    ]
    load(store, [TraceFile.of("log.jsonl", jsonl(records))])
    with model_server(saying(FINISH)) as server:
        words = ["scan", "--where", "team=a", "--endpoint", server.url, "--json"]
        assert "For 4 runs, 4 requests" in CliRunner().invoke(app, [*words, "--dry-run"]).stderr and not server.requests
        stopped = CliRunner().invoke(app, [*words, "--max-cost", "0.006"])
        assert (
            "spending cap" in str(stopped.exception) and 0 < len(server.requests) == len(json.loads(stopped.stdout)) < 4
        )
        assert CliRunner().invoke(app, words).exit_code == 0
    assert sorted(re.search(r"Hall (\d)", seen.text)[1] for seen in server.requests) == list("0123")
