"""What is made to be passed on holds no credentials, though the store does."""

import json

from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.loading.loader import load
from bloatscope.text.spreadsheet import to_csv
from tests.support.logs import written
from tests.support.runs import assistant, tool_turn, user

KEY = "sk-proj-" + "Zq81LmNoPqRsTuVwXy7654321AbC" * 4
OLD, NEW = "Tq4zR7bN2kW", "Hy6pD3cV8xM"


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_no_form_of_report_holds_a_secret_or_a_cut_piece_of_one(store, tmp_path):
    reads = [tool_turn("get_account", {"id": "A-1"}, {"id": "A-1", "password": p}, p[0]) for p in (OLD, NEW)]
    failures = [tool_turn("login", {"with": KEY}, f"Error: {'no ' * 95}{KEY}", f"c{n}") for n in range(3)]
    messages = [user(f"{'Please log in. ' * 4}Use {KEY}"), *(m for turn in reads + failures for m in turn)]
    load(store, [written(tmp_path / "a.jsonl", [{"id": "r", "messages": [*messages, assistant(f"It is {OLD}.")]}])])
    run("report", "r", "--html", tmp_path / "r.html")
    reports = [run("report", "r", "--all"), run("report", "r", "--json"), (tmp_path / "r.html").read_text()]
    for report in reports:
        assert "[redacted-" in report and not any(part in report for part in ("Zq81Lm", "7654321", OLD, NEW))
    (fact,) = json.loads(reports[1])["facts"]
    assert fact["old"] != fact["new"]


def test_exported_tables_are_masked_but_a_query_gives_what_is_stored(store):
    assert "Zq81" not in to_csv(["name"], [[f"Use {KEY}"]])
    assert KEY in run("sql", f"SELECT '{KEY}' AS a", "--csv")


def test_sql_json_escapes_what_a_terminal_would_obey(store):
    text = run("sql", "SELECT chr(155) || '2Jé' || chr(127) AS a", "--json")
    assert text.strip() == '[{"a":"\\u009b2Jé\\u007f"}]' and json.loads(text) == [{"a": "\x9b2Jé\x7f"}]
