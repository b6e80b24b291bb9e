"""A store that was written in format 1 must open in every later release."""

import lzma
import shutil
from pathlib import Path

import duckdb
import pytest

from bloatscope.cohorts.selection import read_cohorts
from bloatscope.experiments.records import list_experiments, load_call_results
from bloatscope.experiments.sets import list_sets
from bloatscope.loading.loader import load
from bloatscope.loading.refreshing import refresh_runs
from bloatscope.replay.trials import list_trials
from bloatscope.store import Store, migrations, reads, user
from ingest.dialects.assemble import rebuild
from ingest.files import TraceFile
from tests.support.app import page_test
from tests.support.logs import column, on_disk, request_log, table
from tests.support.runs import jsonl
from tests.support.stories import cancellation, chat

_COLUMNS = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"


@pytest.fixture
def old(tmp_path):
    """Release 0.1.0 wrote it, with labels, a dismissal, a replay, a cohort, a set, an experiment, a price and masks."""
    path = tmp_path / "old.duckdb"
    path.write_bytes(lzma.decompress(Path(__file__).with_name("format-1.duckdb.xz").read_bytes()))
    return Store(path)


@pytest.fixture
def next_format(tmp_path, monkeypatch):
    """The script of a format that is yet to come."""
    for script in Path(migrations.__file__).parent.glob("format_*.sql"):
        shutil.copy(script, tmp_path)
    monkeypatch.setattr(migrations, "files", lambda _: tmp_path)
    monkeypatch.setattr(migrations, "FORMAT", migrations.FORMAT + 1)
    return tmp_path / f"format_{migrations.FORMAT}.sql"


def test_it_has_the_tables_of_a_new_store(old, store):
    assert old.rows(_COLUMNS) == store.rows(_COLUMNS)
    assert old.path.stat().st_mode & 0o077 == 0


def test_its_runs_and_what_the_user_added_are_there(old):
    assert reads.read_analysis(old, reads.find_run(old, "cancellation")).findings
    assert len(refresh_runs(old)) == 5
    run, _ = reads.read_run(old, reads.find_run(old, "b"))
    assert [rebuild(run, call) for call in run.calls] == [line["request"] for line in request_log("b")]
    assert table(old, "SELECT outcome, tags FROM runs WHERE name = 'cancellation'") == [
        ("failure", {"team": "bookings"})
    ]
    assert column(old, """SELECT name FROM facts JOIN runs USING (run_id) WHERE "old" = 'pending'""") == [
        "cancellation"
    ]
    assert column(old, "SELECT count(*) FROM findings WHERE harm IS NULL") == [0]
    assert read_cohorts(old)["bookings"].where == ("team=bookings",)
    assert user.read_settings(old).thresholds.spent_after_calls == 2
    assert column(old, "SELECT cost_usd > input_tokens * 100e-6 FROM runs WHERE name = 'b'") == [True]
    (trial,), (calls,), (experiment,) = list_trials(old), list_sets(old), list_experiments(old)
    assert trial.run_id == reads.find_run(old, "cancellation") and list(calls.calls) == [trial.run_id]
    assert len(load_call_results(old, experiment)) == 2


def test_its_replay_opens_on_the_page(old, monkeypatch):
    monkeypatch.setenv("BLOATSCOPE_DB", str(old.path))
    page = page_test("replay", saved=list_trials(old)[0].id)
    assert not page.exception and not page.error
    assert any("Hello" in str(element.proto) for element in page.main if hasattr(element, "proto"))


def test_loading_its_files_again_doubles_nothing_and_keeps_their_options(old):
    files = {
        "a.jsonl": [cancellation(), cancellation("dismissed")],
        "b.jsonl": request_log("b"),
        "loose.jsonl": request_log("c", 4, run_id=None),
        "masked.jsonl": [chat("masked", 3, "My card is 4111111111111111, turn")],
    }
    load(old, [TraceFile.of(name, jsonl(records)) for name, records in files.items()])
    assert column(old, "SELECT calls FROM runs ORDER BY name") == [6, 5, 5, 8, 3]
    query = "SELECT tags, min(tools_tokens) > 0 FROM runs JOIN calls USING (run_id) WHERE name = 'masked' GROUP BY 1"
    assert table(old, query) == [({"v": "1"}, True)] and not on_disk(old, "4111111111111111")


def test_a_later_format_is_applied_on_first_use(old, next_format):
    next_format.write_text("ALTER TABLE labels ADD COLUMN author VARCHAR DEFAULT 'unknown';")
    assert column(old, "SELECT author FROM labels") == ["unknown"]
    assert column(old, "SELECT value FROM meta WHERE key = 'bloatscope_format'") == [str(migrations.FORMAT)]


def test_a_migration_that_fails_changes_nothing(old, next_format):
    next_format.write_text("DELETE FROM labels; SELECT error('no');")
    with pytest.raises(duckdb.Error):
        old.rows("SELECT 1")
    next_format.write_text("SELECT 1")
    assert column(old, "SELECT outcome FROM labels") == ["failure"]
