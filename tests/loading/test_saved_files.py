"""Tables as people and spreadsheets save them give the right value, or a message that names the cause."""

import csv
import io
import json

import pytest

from bloatscope.cohorts.grouping import select, ungroup
from bloatscope.cohorts.population import Population
from bloatscope.cohorts.selection import CohortSelection
from bloatscope.cohorts.tables import export_runs
from bloatscope.loading.labelling import split_off_labels
from bloatscope.loading.loader import load
from bloatscope.store.adhoc import run_query
from bloatscope.text.spreadsheet import to_csv
from ingest import fields
from ingest.errors import Refusal
from ingest.files import Record, TraceFile
from ingest.labels import read_labels
from tests.support.logs import column, request_log, transcript, written
from tests.support.runs import assistant, jsonl, read, user


def table(content):
    return TraceFile.of("labels.csv", content if isinstance(content, bytes) else content.encode())


def langfuse_csv(*questions, encoding="utf-8", usage="12"):
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["ID", "Trace ID", "Parent Observation ID", "Type", "Model", "Input", "Output", "Input Usage"])
    for n, question in enumerate(questions):
        sent = json.dumps([user(question)], ensure_ascii=False)[:32_767]
        writer.writerow([f"o{n}", f"t{n}", "", "GENERATION", "gpt-4.1", sent, json.dumps(assistant("Yes.")), usage])
    return text.getvalue().encode(encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("word", ["Zürich", "Besançon", "São Paulo", "è", "it’s “£5” – naïve"])
def test_accented_text_survives_each_encoding(encoding, word):
    (row,) = read_labels(table(f"run;outcome;città\r\na;success;{word}\r\n".encode(encoding)))
    assert row.tags == {"città": word}
    (run,), problems = read(langfuse_csv(word, encoding=encoding))
    assert run.blocks[0].text == word and not any(problem.refused for problem in problems)


@pytest.mark.parametrize("rest", ["c,pass,fine\n", 'c,pass,"so, so"\n'])
def test_an_unclosed_quote_refuses_the_whole_table(rest):
    with pytest.raises(Refusal, match=r"labels.csv, line 3: a quote"):
        read_labels(table('run,outcome,note\na,pass,ok\nb,fail,"too slow\n' + rest))


@pytest.mark.parametrize("written", ["1201", "1,201", "1.201", "1 201", "1\u202f201", "1’201", "1201,0", "1,201.00"])
def test_usage_with_a_thousands_separator(written):
    (run,), _ = read(langfuse_csv("Hello", usage=written))
    assert run.calls[0].usage.input == 1201


@pytest.mark.parametrize(("count", "cause"), [(1.201, "not a whole"), ("12.000", "or thousands"), ("1.2k", "plain")])
def test_a_count_in_doubt_is_refused(count, cause):
    with pytest.raises(Refusal, match=cause):
        fields.count(count)


def test_a_cell_cut_by_a_spreadsheet_is_refused():
    runs, (problem,) = read(langfuse_csv("Hello", "word " * 9000))
    assert len(runs) == 1 and problem.line == 3 and "`Input` was cut" in problem.cause


def test_an_unknown_outcome_is_named_once():
    file = table("")
    for line, word in enumerate(["pass", "n/a", None, "sucess", "sucess"], 1):
        fields.notice_unknown_outcome(file, Record({"outcome": word}, line))
    assert [(problem.line, "'sucess'" in problem.cause) for problem in file.problems] == [(4, True)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{'messages': []}", "not valid JSON (a name in double quotes is missing at column 2)"),
        (b"\x1f\x8b\x08\x00 nonsense nonsense", "cannot be read (it is damaged or cut short)"),
        (b"PAR1 nonsense", "cannot be read (it is not valid Parquet, being damaged or cut short)"),
    ],
)
def test_a_damaged_file_is_described_in_our_own_words(content, cause):
    assert [problem.cause for problem in read(content)[1]] == [cause]


def test_labels_match_the_titles_that_the_app_shows(store, tmp_path):
    load(store, [written(tmp_path / "a.jsonl", [transcript(name) for name in ("a", "b", "-c")])])
    with store.writing() as connection:
        connection.execute("UPDATE stored_runs SET title = 'Mend the\n' || name || ' test now' WHERE name != '-c'")
    report = load(store, [], labels=table("run,outcome\nMend the a test now,pass\nMend the b te…,fail\n'-c,pass\n"))
    assert column(store, "SELECT outcome FROM runs ORDER BY name") == ["success", "success", "failure"]
    assert not report.problems


@pytest.mark.parametrize(
    "export",
    [
        lambda store: export_runs(ungroup(select(Population(store), CohortSelection())).runs),
        lambda store: to_csv(*run_query(store, "FROM runs")),
    ],
)
def test_our_own_table_of_runs_comes_back_with_only_what_was_added(store, tmp_path, export):
    load(store, [written(tmp_path / "a.jsonl", request_log("a"))])
    (row,) = csv.DictReader(io.StringIO(export(store)))
    row |= {"outcome": "failed", "Reviewer": "night shift"}
    load(store, [], labels=table(to_csv(list(row), [list(row.values())])))
    assert store.rows("SELECT outcome, tags FROM runs") == [{"outcome": "failure", "tags": {"reviewer": "night shift"}}]


def test_labels_are_told_from_traces(tmp_path):
    labels = [table("Run;Outcome\na;pass\n"), table(jsonl([{"id": "a", "passed": True, "tags": {"v": 1}}]))]
    traces = [table(jsonl([transcript("a", outcome="success")])), table(langfuse_csv("Hi")), table("id,text\n1,Hi\n")]
    traces += [tmp_path, tmp_path / "missing.csv"]
    kept, found = split_off_labels([*labels, *traces])
    assert kept == traces and [file.head for file in found] == [file.head for file in labels]
