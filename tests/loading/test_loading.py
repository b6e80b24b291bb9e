import gzip
import os
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from bloatscope.loading import pools
from bloatscope.loading.loader import load
from bloatscope.loading.refreshing import reanalyse
from bloatscope.loading.storing import store_runs
from bloatscope.store import Store, reads, user
from bloatscope.store.writes import delete_runs
from ingest.files import TraceFile
from ingest.model import Outcome
from ingest.options import Options, read_tools_file
from tests.support.logs import column, contents, request_log, transcript, written
from tests.support.runs import jsonl, run_of, tool


@pytest.fixture
def files_read(monkeypatch):
    names, work = [], pools.work
    monkeypatch.setattr(pools, "work", lambda task: names.extend(i.file.path.name for i in task.items) or work(task))
    return names


def upload(records, name="log.jsonl"):
    return TraceFile.of(name, jsonl(records))


def test_loading_twice_changes_nothing(store):
    sources = [upload([transcript("a"), transcript("a")]), upload(request_log("b"))]
    assert load(store, sources).summary() == "Read 3 runs: 3 added."
    first = contents(store), store.rows("FROM runs")
    assert load(store, sources).summary() == "Read 3 runs: 3 unchanged."
    assert (contents(store), store.rows("FROM runs")) == first


def test_runs_that_share_an_id_stay_apart(store):
    load(store, [upload([transcript("a") | {"id": "7"}]), upload([transcript("b") | {"id": "7"}])])
    assert column(store, "SELECT name FROM runs") == ["7", "7"]


def test_a_bad_record_is_reported_while_the_others_load(store):
    content = jsonl([transcript("a")]) + b"{oops\n" + jsonl([{"messages": 3}, transcript("b")])
    report = load(store, [TraceFile.of("log.jsonl", content)])
    assert [(problem.file, problem.line) for problem in report.problems] == [("log.jsonl", 2), ("log.jsonl", 3)]
    assert report.refused and len(report.runs) == 2


def test_other_files_are_skipped_in_a_folder_but_refused_by_name(store, tmp_path):
    written(tmp_path / "logs" / "deep" / "a.jsonl", [transcript("a")])
    (notes := tmp_path / "logs" / "notes.txt").write_text("Monday's runs")
    report = load(store, [tmp_path / "logs"])
    assert len(report.runs) == 1 and len(report.problems) == 1 and not report.refused
    assert load(store, [notes]).refused


def test_a_missing_file_and_an_empty_folder_are_refused(store, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "No such file" in str(load(store, [tmp_path / "nothing.jsonl"]).problems[0])
    assert load(store, [tmp_path / "empty"]).refused


def test_other_options_update_the_same_runs(store, tmp_path):
    path = written(tmp_path / "a.jsonl", [transcript("a") | {"model": None}])
    (run_id,) = load(store, [path], Options(tags={"old": "1"})).runs
    tools = read_tools_file(upload([tool("get_order"), tool("refund")]))
    report = load(store, [path], Options(tools, "gpt-4o", {"new": "2"}, retrieval_tools=("get_order",)))
    assert report.runs == {run_id: "updated"}
    assert store.rows("SELECT model, tags FROM runs") == [{"model": "gpt-4o", "tags": {"new": "2", "old": "1"}}]
    assert column(store, "SELECT subject FROM findings WHERE kind = 'unused-tool'") == ["refund"]
    assert column(store, "SELECT max(retrieval_tokens) > 0 FROM calls") == [True]
    assert load(store, [path]).runs == {run_id: "unchanged"}


def test_what_the_user_added_survives_growth_options_and_analysis(store):
    lines = request_log("a")
    (run_id,) = load(store, [upload(lines[:2])]).runs
    call_ids = column(store, "SELECT call_id FROM calls ORDER BY call")
    user.set_labels(store, {run_id: user.Label(Outcome.FAILURE, tags={"team": "x"})})
    user.save(store, "note", "1", "look here", run_id)
    load(store, [upload(lines[2:])], Options(tags={"day": "2"}))
    reanalyse(store)
    assert store.rows("SELECT calls, outcome, tags FROM runs") == [
        {"calls": 6, "outcome": "failure", "tags": {"day": "2", "team": "x"}}
    ]
    assert column(store, "SELECT call_id FROM calls ORDER BY call")[:2] == call_ids
    assert user.list_saved(store, "note", run_id=run_id)[0].body == "look here"


def test_a_log_without_ids_that_was_written_on_replaces_its_shorter_run(store, tmp_path):
    lines = [{"request": line["request"], "response": line["response"]} for line in request_log("a")]
    (short,) = load(store, [written(tmp_path / "a.jsonl", lines[:3])]).runs
    user.set_labels(store, {short: user.Label(Outcome.SUCCESS)})
    load(store, [written(tmp_path / "a.jsonl", lines)])
    assert store.rows("SELECT calls, outcome FROM runs") == [{"calls": 6, "outcome": "success"}]


@given(st.lists(st.sets(st.integers(0, 5), min_size=1), min_size=1, max_size=3), st.booleans())
@settings(max_examples=8)
def test_a_run_in_any_pieces_ends_up_with_each_request_once(tmp_path_factory, pieces, together):
    lines, store = request_log("a"), Store(tmp_path_factory.mktemp("pieces") / "store.duckdb")
    files = [upload([lines[at] for at in sorted(piece)]) for piece in pieces]
    for sources in [files] if together else [[file] for file in files]:
        (run_id,) = load(store, sources).runs
    run, whole = reads.read_run(store, run_id)[0], run_of(*(lines[at] for at in sorted(set.union(*pieces))))
    assert [run.input(call) for call in run.calls] == [whole.input(call) for call in whole.calls]
    assert load(store, files).runs == {run_id: "unchanged"}


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 0)])
@pytest.mark.parametrize("together", [True, False])
def test_a_piece_joins_its_session_whichever_comes_first(store, order, together):
    lines = request_log("a")
    trace = replace(run_of(*lines[:2]), id="trace", name="trace")
    session = replace(run_of(*lines[2:]), id="session", name="session", absorbs=("trace",))
    arrivals = [(trace, session)[at] for at in order]
    for runs in [arrivals] if together else [[run] for run in arrivals]:
        store_runs(store, runs)
    assert store.rows("SELECT run_id, name, calls FROM runs") == [{"run_id": "session", "name": "session", "calls": 6}]


def test_unchanged_files_are_not_read_again_and_their_problems_still_are_told(store, tmp_path, files_read):
    folder = tmp_path / "logs"
    written(folder / "a.jsonl", [transcript("a"), {"messages": 3}])
    written(folder / "b.jsonl", request_log("b", 1))
    first = load(store, [folder])
    files_read.clear()
    again = load(store, [folder])
    assert files_read == [] and again.problems == first.problems and again.runs.keys() == first.runs.keys()
    written(folder / "b.jsonl", request_log("b", 2))
    assert load(store, [folder]).summary() == "Read 2 runs: 1 updated, 1 unchanged."
    assert files_read == ["b.jsonl"]


def test_a_file_is_read_again_if_its_run_was_deleted_and_takes_nothing_from_it(store, tmp_path):
    one, copy = (written(tmp_path / name, [transcript("a")]) for name in ("one.jsonl", "copy.jsonl"))
    delete_runs(store, load(store, [one]).runs)
    assert list(load(store, [one]).runs.values()) == ["added"]
    load(store, [copy], Options(tags={"from": "copy"}))
    load(store, [one])
    assert column(store, "SELECT tags FROM runs") == [{"from": "copy"}]


def test_a_file_is_read_again_if_one_beside_it_that_it_needs_changes(store, tmp_path, files_read, monkeypatch):
    from ingest.formats import transcript as reader

    read = reader.read
    monkeypatch.setattr(reader, "read", lambda file: (file.companions("parts/*.json"), read(file))[1])
    path = written(tmp_path / "a.jsonl", [transcript("a")])
    for change in (None, None, "one.json", None, "two.json"):
        if change:
            written(tmp_path / "parts" / change, [{}])
        load(store, [path])
    assert len(files_read) == 3


def test_a_pipe_loads(store, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    feeder = threading.Thread(target=pipe.write_bytes, args=(gzip.compress(jsonl([transcript("a")])),))
    feeder.start()
    assert len(load(store, [pipe]).runs) == 1
    feeder.join()


def test_progress_runs_from_nothing_to_all(store, tmp_path):
    seen = []
    paths = [written(tmp_path / f"{number}.jsonl", [transcript(str(number))]) for number in range(70)]
    load(store, paths, progress=lambda share, name: seen.append(share))
    assert seen == sorted(seen) and seen[0] == 0 and seen[-1] == 1 and len(set(seen)) > 2


def test_a_run_that_trips_the_analysis_does_not_stop_the_others(store, monkeypatch):
    from bloatscope.loading import analysing

    analyse = analysing.analyse
    monkeypatch.setattr(analysing, "analyse", lambda run, *a, **k: 1 / 0 if run.name == "a" else analyse(run, *a, **k))
    report = load(store, [upload([transcript("a"), transcript("b")])])
    assert column(store, "SELECT name FROM runs") == ["b"]
    assert "run a could not be analysed" in str(report.problems[0])


def test_a_note_that_names_a_traces_columns_is_no_trace(store, tmp_path):
    written(tmp_path / "logs" / "a.jsonl", [transcript("a")])
    notes = "Spans have `context.trace_id`, `context.span_id`, and more.\n| Trace | context.trace_id |\n| Id | x |\n"
    (tmp_path / "logs" / "README.md").write_text(notes)
    assert [problem.cause for problem in load(store, [tmp_path / "logs"]).problems] == ["skipped: not a trace"]
