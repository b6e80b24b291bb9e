"""A long live run is stored at every call, and analysed whole only now and then."""

from contextlib import closing
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.loading import analysing, refreshing, upkeep
from bloatscope.loading.storing import store_runs
from bloatscope.loading.upkeep import Upkeep, hurry_run
from bloatscope.proxy.recorder import Recorder
from bloatscope.proxy.spool import Spool
from bloatscope.store import Store, reads, states
from ingest.builder import RunBuilder
from ingest.options import Options
from ingest.ordering import build_run, list_calls
from tests.support.logs import column, contents, interleaved, request_log
from tests.support.runs import jsonl, run_of

LOG = request_log("long", turns=40)
LAST_FINDING = "SELECT max(last_call) FROM findings"


@pytest.fixture
def analysed(monkeypatch):
    """The number of calls of each run that gets a whole analysis."""
    sizes, analyse = [], analysing.analyse

    def spy(run, *arguments, language):
        sizes.append(len(run.calls))
        return analyse(run, *arguments, language=False)

    monkeypatch.setattr(analysing, "analyse", spy)
    upkeep._opened.clear()
    return sizes


@pytest.fixture
def grown(store, analysed):
    store_runs(store, [run_of(*LOG[:56])], live=True)
    (run_id,) = store_runs(store, [run_of(LOG[56])], live=True)
    return run_id


def test_each_call_is_stored_at_once_and_analysis_comes_with_each_tenth(store, analysed):
    store_runs(store, [run_of(*LOG[:58])], live=True)
    for count in range(59, 62):
        store_runs(store, [run_of(LOG[count - 1])], live=True)
        assert column(store, "SELECT calls FROM runs") == column(store, "SELECT count(*) FROM calls") == [count]
    assert analysed == [58, 61]


def test_a_short_run_is_analysed_at_every_call(store, analysed):
    store_runs(store, [run_of(*LOG[:42])], live=True)
    store_runs(store, [run_of(LOG[42])], live=True)
    assert analysed == [42, 43]


def test_its_findings_stay_meanwhile_and_it_is_due_only_for_commands(store, grown):
    assert column(store, LAST_FINDING) == [56]
    assert max(finding.last_call for finding in reads.read_analysis(store, grown).findings) == 56
    Upkeep(store).catch_up()
    assert (states.count_due(store), states.list_due(store, language=False)) == (0, [grown])


@pytest.mark.parametrize("cause", ["quiet", "opened", "command"])
def test_it_ends_as_a_plain_load_would(store, grown, cause, monkeypatch, tmp_path):
    if cause == "command":
        assert CliRunner().invoke(app, ["sql", "SELECT 1"]).exit_code == 0
    else:
        hurry_run(grown) if cause == "opened" else monkeypatch.setattr(states, "QUIET", timedelta(0))
        Upkeep(store).catch_up()
    store_runs(plain := Store(tmp_path / "plain.duckdb"), [run_of(*LOG[:57])])
    assert contents(store) == contents(plain)
    assert column(store, LAST_FINDING) == [57]


def test_a_call_out_of_order_or_a_new_mask_does_not_wait(store, analysed):
    store_runs(store, [run_of(*LOG[:20], *LOG[21:57])], live=True)
    store_runs(store, [run_of(LOG[20])], live=True)
    masks = Options(redact_patterns=("cancel_order",))
    store_runs(store, [masks.apply(run_of(LOG[57]))], masks, live=True)
    assert analysed == [56, 57, 58]


@pytest.mark.parametrize("kept", [slice(None), slice(None, None, 3), slice(None, None, -1)])
def test_joining_by_ranges_gives_what_joining_by_content_does(kept):
    window = {**LOG[9], "request": {**LOG[9]["request"], "messages": LOG[9]["request"]["messages"][-3:]}}
    run = run_of(*LOG[:5], {**LOG[5], "thread": "aside"}, *LOG[6:9], window, *LOG[10:14])
    builder, calls = RunBuilder(), list_calls(run)[kept]
    for _, call in calls:
        builder.request(call, run.input(call), run.output(call))
    assert build_run(run, calls) == builder.build(run)


def test_analysing_again_on_workers_and_in_batches_changes_nothing(store, load_as, monkeypatch):
    load_as("log.jsonl", interleaved(7))
    before = contents(store)
    monkeypatch.setattr(refreshing, "_FEWEST_CALLS", 10)
    done = CliRunner().invoke(app, ["analyse", "--quick", "--workers", "2"])
    assert "Analysed 7 runs: 0 changed." in done.output
    assert contents(store) == before
    assert states.count_due(store) == 7


def test_the_proxy_leaves_no_run_due(store, analysed):
    with closing(Spool.create(store.path, Options())) as spool:
        recorder = Recorder(store, spool)
        for calls in (LOG[:56], LOG[56:57]):
            spool.add(jsonl(calls))
            assert recorder.catch_up()
        assert analysed == [56]
        recorder.finish()
    assert (column(store, LAST_FINDING), states.list_due(store, language=True)) == ([57], [])
