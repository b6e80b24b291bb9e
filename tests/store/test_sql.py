import csv
import io
import json

import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.loading.loader import load
from bloatscope.store.adhoc import run_query
from ingest.errors import Refusal
from tests.support.logs import transcript, written


def sql(*words):
    return CliRunner().invoke(app, ["sql", *words])


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM stored_runs",
        "SELECT 1; DROP TABLE labels",
        "CREATE TEMP TABLE t AS SELECT 1",
        "EXPLAIN ANALYZE DELETE FROM stored_runs",
        "FROM query('DELETE FROM labels')",
        "COPY runs TO '{folder}/out.csv'",
        "EXPLAIN ANALYZE COPY runs TO '{folder}/out.csv'",
        "EXPORT DATABASE '{folder}/out'",
        "ATTACH '{folder}/other.duckdb'",
        "FROM enable_logging(storage = 'file', storage_path = '{folder}/out.csv')",
        "SET enable_external_access = true",
        "FROM read_text('{folder}/log.jsonl')",
        "FROM '{folder}/log.jsonl'",
        "FROM glob('{folder}/*')",
        "FROM statements",
        "",
    ],
)
def test_a_query_can_neither_write_nor_read_other_files(store, tmp_path, query):
    store.rows("SELECT 1")
    written(tmp_path / "log.jsonl", [transcript("a")])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(Refusal):
        run_query(store, query.format(folder=tmp_path))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("query", ["DESCRIBE runs", "explain analyze FROM calls", "WITH a AS (SELECT 1) FROM a;"])
def test_queries_that_only_read_work(store, query):
    assert run_query(store, query)[1]


def test_json_has_every_column_of_every_type(store):
    query = "SELECT 1 AS a, 2 AS a, 1.5::DECIMAL AS d, 'nan'::DOUBLE AS n, DATE '2026-01-02' AS t, MAP {'k': [1]} AS m"
    assert json.loads(sql(query, "--json").stdout) == [
        {"a": 1, "a_1": 2, "d": 1.5, "n": None, "t": "2026-01-02", "m": {"k": [1]}}
    ]


def test_trace_text_stays_text_in_a_spreadsheet_and_a_terminal(store, tmp_path):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", 'a,"b"\nc', "\x1b[2J[bold]x"]
    load(store, [written(tmp_path / "a.jsonl", [transcript(name) for name in names])])
    _, *rows = csv.reader(io.StringIO(sql("SELECT name, -calls FROM runs", "--csv").stdout, newline=""))
    assert {name for name, _ in rows} == {*(f"'{name}" for name in names[:6]), names[6], "\ufffd[2J[bold]x"}
    assert {number for _, number in rows} == {"-2"}
    table = sql("SELECT name FROM runs").stdout
    assert "\x1b" not in table and "[bold]x" in table
