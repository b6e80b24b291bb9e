import csv
import io
import json
import signal
import subprocess
import threading

import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.cohorts.selection import CohortSelection, save_cohort
from tests.experiments.shop import HARMFUL, HARMLESS, reads_its_input, refund, stock
from tests.support.app import COMMAND
from tests.support.model_server import model_server
from tests.support.runs import ROOT
from tests.support.stories import stored

PICKS = [word for run in range(3) for word in ("--call", f"refund-{run}:4")]


@pytest.fixture(autouse=True)
def _runs(store):
    stock(store, 3)


def run(*words):
    return CliRunner().invoke(app, ["experiment", *words])


def test_with_no_options_it_leads_with_a_sentence_and_asks_no_model(monkeypatch):
    with model_server() as server:
        monkeypatch.setenv("BLOATSCOPE_ENDPOINT", server.url)
        done = run()
    assert done.exit_code == 0 and not server.requests
    assert "would cut input cost" in done.stdout.splitlines()[0]
    assert "every call of all 3 runs" in done.stderr


def test_a_saved_cohort_is_sampled_saved_and_listed(store):
    save_cohort(store, "team a", CohortSelection(where=("team=a",)))
    first = run("--cohort", "team a", "--trim", HARMFUL, "--save-set", "nightly", "--json")
    again = json.loads(run("--set", "nightly", "--trim", HARMFUL, "--json").stdout)
    assert json.loads(first.stdout) == again
    assert (again["set"]["name"], again["savings"][0]["runs"], again["replies"]) == ("nightly@1", 2, None)
    assert "nightly@1" in run("--list").stdout


def test_with_a_model_broken_calls_come_first_and_can_be_shown_again():
    with model_server(reads_its_input) as server:
        words = [*PICKS, "--trim", HARMFUL, "--trim", HARMLESS, "--endpoint", server.url]
        assert "18 requests to send" in run(*words, "--dry-run").stderr and not server.requests
        capped = run(*words, "--max-cost", "0")
        assert capped.exit_code == 1 and "spending cap" in capped.stderr and not server.requests
        done = run(*words)
        replies = json.loads(run(*words, "--json").stdout)["replies"]
    assert done.exit_code == 0 and len(server.requests) == 18
    assert done.stdout.index("/replay?saved=") < done.stdout.index("Same action")
    assert "whole tasks" in done.stderr
    assert [call["broken"] for call in replies["calls"]] == [True] * 3 + [False] * 3
    assert run("--show", replies["id"]).stdout == done.stdout
    rows = list(csv.DictReader(io.StringIO(run("--show", replies["id"], "--csv").stdout)))
    assert {row["trim"]: row["asked_agreement"] for row in rows} == {HARMFUL: "0.0", HARMLESS: "1.0"}


def test_trace_text_stays_text_in_a_spreadsheet(store):
    stored(store, refund(5, id="=SUM(A1)"))
    rows = csv.DictReader(io.StringIO(run("--trim", HARMFUL, "--csv", "--rows", "runs").stdout))
    assert "'=SUM(A1)" in [row["name"] for row in rows]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--trim", "mask"], "no trim called"),
        (["--runs", "0"], "neither a number"),
        (["--set", "a", "--runs", "3"], "in one way"),
        (["--rows", "calls"], "with a model"),
        (["--show", "a", "--ask"], "takes no trim or model"),
    ],
)
def test_wrong_usage_is_named(words, cause):
    done = run(*words)
    assert done.exit_code == 2 and cause in done.stderr


def test_what_cannot_work_is_refused_before_anything_is_sent(store):
    assert "Nothing is connected" in str(run("--ask").exception)
    with model_server() as server:
        assert "no judge called" in str(run("--endpoint", server.url, "--judge", "nice").exception)
        stored(store, refund(8, model="gpt-4o"))
        assert "several models" in str(run("--endpoint", server.url).exception)
    assert not server.requests


@pytest.fixture
def interruptible():
    """A shell starts a background job with Ctrl-C ignored, and the job's children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_carries_on_where_it_was(ending):
    midway, release = threading.Event(), threading.Event()

    def script(seen):
        if len(server.requests) == 4:
            midway.set()
            release.wait()
        return reads_its_input(seen)

    with model_server(script) as server:
        words = [*PICKS, "--trim", HARMFUL, "--endpoint", server.url, "--workers", "1"]
        with subprocess.Popen([*COMMAND, "experiment", *words], cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
            assert midway.wait(180)
            process.send_signal(ending)
            said = process.communicate(timeout=120)[1]
            release.set()
        assert ("4 requests" in said) == (ending == signal.SIGINT)
        assert len(server.requests) == 4
        assert run(*words).exit_code == 0
    assert len(server.requests) == 12 + 1, "only the request that was under way is sent again"
