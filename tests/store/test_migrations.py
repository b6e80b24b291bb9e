"""A store that was written in format 1 must open in every later release."""

import lzma
import shutil
from pathlib import Path

import duckdb
import pytest

from bloatscope.loading.refreshing import reanalyse
from bloatscope.store import Store, migrations, reads, user
from ingest.dialects.assemble import rebuild
from tests.support.logs import column, request_log

_COLUMNS = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"


@pytest.fixture
def old(tmp_path):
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
    advice = "add a migration or, while format 1 is unreleased, run: python -m scripts.store_fixture"
    assert old.rows(_COLUMNS) == store.rows(_COLUMNS), advice


def test_its_runs_and_what_the_user_added_are_there(old):
    assert reads.read_analysis(old, reads.find_run(old, "cancellation")).findings
    reanalyse(old)
    run, _ = reads.read_run(old, reads.find_run(old, "b"))
    assert [rebuild(run, call) for call in run.calls] == [line["request"] for line in request_log("b")]
    assert old.rows("SELECT outcome, tags FROM runs WHERE name = 'cancellation'") == [
        {"outcome": "failure", "tags": {"team": "bookings"}}
    ]
    assert column(old, 'SELECT "old" FROM facts') == ["pending"] and user.saved(old, "note")[0].body == "kept"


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
