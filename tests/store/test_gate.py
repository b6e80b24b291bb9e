import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import duckdb
import pytest

from bloatscope.loading.loader import load
from bloatscope.store import Store, gate, live, migrations, user
from bloatscope.store.writes import delete_runs
from ingest.errors import Refusal
from ingest.model import Outcome
from tests.support.logs import column, contents, request_log, written


def newer_store(path):
    with Store(path).writing() as connection:
        connection.execute("UPDATE meta SET value = ?", [migrations.FORMAT + 1])


def other_database(path):
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE meta AS SELECT 'bloatscope_format' AS key, 'x' AS value")


def sqlite_database(path):
    sqlite3.connect(path).execute("CREATE TABLE runs (id)").connection.close()


def cut_store(path):
    Store(path).rows("SELECT 1")
    os.truncate(path, 9000)


@pytest.mark.parametrize(
    ("make", "name", "cause"),
    [
        (newer_store, "store.duckdb", "newer Bloatscope"),
        (other_database, "store.duckdb", "not a Bloatscope store"),
        (sqlite_database, "store.db", "not a Bloatscope store"),
        (lambda path: path.write_text("run,outcome\na,success\n"), "labels.csv", "not a Bloatscope store"),
        (cut_store, "store.duckdb", "left as it is"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_untouched(tmp_path, make, name, cause):
    make(path := tmp_path / name)
    before = path.read_bytes(), path.stat().st_mtime_ns
    for use in (Store(path).reading, Store(path).writing):
        with pytest.raises(Refusal, match=cause), use():
            pass
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


@pytest.mark.parametrize(("name", "cause"), [("", "cannot be used"), ("why?.duckdb", "question mark")])
def test_a_path_that_cannot_hold_a_store_is_refused(tmp_path, name, cause):
    (tmp_path / "folder").mkdir()
    with pytest.raises(Refusal, match=cause):
        Store(tmp_path / "folder" / name).rows("SELECT 1")


@pytest.mark.parametrize("name", ["it's here.json", "runs", "new/folder/ü.db"])
def test_any_file_name_will_do(tmp_path, name):
    user.save(store := Store(tmp_path / name), "note", "1", "kept")
    store.order_rewrite()
    assert user.list_saved(store, "note")[0].body == "kept"


def test_a_write_that_fails_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.writing():
        user.save(store, "note", "1", "half")
        raise ZeroDivisionError
    assert user.list_saved(store, "note") == []


def test_threads_take_turns(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: (user.save(Store(store.path), "note", str(n), n), user.read_notes(store)), range(12)))
    assert len(user.list_saved(store, "note")) == 12


def test_a_program_that_holds_the_file_is_waited_for_and_then_named(store, monkeypatch):
    store.rows("SELECT 1")
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", hold, store.path], stdin=-1, stdout=-1) as notebook:
        notebook.stdout.readline()
        with monkeypatch.context() as patch, pytest.raises(Refusal, match="Another program keeps"):
            patch.setattr(gate, "_PATIENCE_SECONDS", 0.2)
            store.rows("SELECT 1")
        notebook.stdin.close()
        assert column(store, "SELECT count(*) FROM runs") == [0]


def test_deleting_a_run_leaves_no_trace_of_it_and_spares_the_others(store, tmp_path):
    load(store, [written(tmp_path / "a.jsonl", request_log("kept"))])
    before, blocks = contents(store), column(store, "SELECT count(*) FROM stored_blocks")
    schema = store.rows("SELECT sql FROM duckdb_tables() WHERE NOT internal ORDER BY table_name")
    (doomed,) = load(store, [written(tmp_path / "b.jsonl", request_log("confidential"))]).runs
    user.set_labels(store, {doomed: user.Label(Outcome.SUCCESS)})
    user.save(store, "note", "1", "text", doomed)
    store.path.chmod(0o600)
    assert b"confidential" in store.path.read_bytes()
    delete_runs(store, [doomed])
    assert contents(store) == before and column(store, "SELECT count(*) FROM stored_blocks") == blocks
    assert store.rows("FROM labels") == user.list_saved(store, "note") == []
    assert b"confidential" not in store.path.read_bytes() and store.path.stat().st_mode & 0o777 == 0o600
    assert store.rows("SELECT sql FROM duckdb_tables() WHERE NOT internal ORDER BY table_name") == schema
    compression = "SELECT DISTINCT compression FROM pragma_storage_info('stored_blocks') WHERE column_path = '[9]'"
    assert column(store, compression) == ["ZSTD"]


def test_threads_read_at_once(store):
    store.rows("SELECT 1")
    together = threading.Barrier(3, timeout=60)

    def read(_):
        with store.reading():
            together.wait()
            return column(store, "SELECT count(*) FROM runs")

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(read, range(3))) == [[0]] * 3
    assert sorted(path.suffix for path in store.path.parent.glob(f"{store.path.name}.*")) == [".lock", ".queue"]


def test_another_process_that_reads_holds_up_a_writer_and_no_reader(store):
    store.rows("SELECT 1")
    hold = "import sys, bloatscope\nwith bloatscope.Store(sys.argv[1]).reading(): print(flush=True); sys.stdin.read()"
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen([sys.executable, "-c", hold, store.path], stdin=-1, stdout=-1) as other,
    ):
        other.stdout.readline()
        assert pool.submit(user.list_saved, store, "note").result(60) == []
        writing = pool.submit(user.save, store, "note", "1", "late")
        assert not wait([writing], 0.3).done
        other.stdin.close()
        writing.result(60)
    assert user.list_saved(store, "note")[0].body == "late"


def test_small_writes_are_merged_in_lots(store):
    groups = []
    for number in range(40):
        live.add(store, [live.LiveRecord("trace", str(number), "{}")])
        groups += store.rows("SELECT count(DISTINCT row_group_id) AS n FROM pragma_storage_info('live_records')")
    counts = [row["n"] for row in groups]
    assert max(counts) == 16 and counts.count(1) == 3
    assert len(live.read_records(store, ["trace"], ())) == 40
