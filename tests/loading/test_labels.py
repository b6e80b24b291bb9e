import pytest

from bloatscope.loading.loader import load
from bloatscope.store import Store
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.labels import read_labels
from ingest.model import Outcome
from tests.support.logs import transcript, written

CLEAN = "run,outcome,score,prompt version\na,success,0.5,v1\nb,failure,1,é\n"


def table(text):
    return TraceFile.of("labels.csv", text if isinstance(text, bytes) else text.encode())


def meaning(text):
    file = table(text)
    return [(*row.keys.values(), row.outcome, row.score, row.tags) for row in read_labels(file)], file.problems


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\r\n" + CLEAN.replace(",", ";").replace("0.5", "0,5").replace("\n", "\r\n"),
        "Review, week 12\n,,,\n\n" + CLEAN.replace("\nb", "\n,,,\nb"),
        'Run ID, Passed, Score, Prompt Version,\n a, TRUE, 50%, v1,\n"b", No, 1.0, é,\n',
        '{"name": "a", "outcome": true, "score": 0.5, "tags": {"prompt_version": "v1"}}\n'
        '{"name": "b", "outcome": 0, "score": 1, "prompt_version": "é"}',
    ],
)
def test_labels_read_the_same_however_they_are_saved(text):
    expected = [
        ("a", Outcome.SUCCESS, 0.5, {"prompt_version": "v1"}),
        ("b", Outcome.FAILURE, 1, {"prompt_version": "é"}),
    ]
    assert meaning(CLEAN) == meaning(text) == (expected, [])


@pytest.mark.parametrize(
    ("text", "outcomes"),
    [
        ("run,reward\na,1\nb,0.5\n", ["success", "failure"]),
        ("run,score\na,1\nb,0\n", ["success", "failure"]),
        ("run,score\na,1\nb,4\n", [None, None]),
        ("run,status\na,passed\nb,failed\n", ["success", "failure"]),
        ("run,status\na,ok\nb,archived\n", [None, None]),
        ("run,outcome\na,n/a\nb,\n", [None, None]),
    ],
)
def test_which_column_gives_the_outcome(text, outcomes):
    assert [row.outcome for row in read_labels(table(text))] == outcomes


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"b,sucess,1", "'sucess' under `outcome` is no outcome"),
        (b"b,4,1", "'4' under `outcome` is no outcome"),
        (b'b,pass,"1,234"', "decimals or thousands"),
        (b"b,pass,high", "not a number"),
        (b"b,pass,1,surplus", "more cells than the header"),
        (b",pass,1", "names no run"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(row, cause):
    rows, (problem,) = meaning(b"run,outcome,score\na,pass,1\n" + row)
    assert len(rows) == 1 and problem.line == 3 and cause in problem.cause and problem.refused


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,success\n", "no column says which run"), ("run,outcome\n", "holds no labels"), (b"PK\x03\x04", "as CSV")],
)
def test_a_bad_table_is_refused_before_anything_loads(store, tmp_path, text, cause):
    with pytest.raises(Refusal, match=cause):
        load(store, [written(tmp_path / "a.jsonl", [transcript("a")])], labels=table(text))
    assert store.rows("FROM runs") == []


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """Two experiments that both have a run named 7."""
    folder = tmp_path_factory.mktemp("labels")
    written(folder / "logs/old/tasks.jsonl", [transcript("x") | {"id": "7"}, transcript("Ann")])
    written(folder / "logs/new/tasks.jsonl", [transcript("y") | {"id": "7"}])
    written(folder / "logs/solo.traj.json", [transcript("z")])
    load(store := Store(folder / "store.duckdb"), [folder / "logs"])
    return store, folder / "logs"


def labelled(loaded, text, sources=()):
    store, logs = loaded
    with store.writing() as connection:
        connection.execute("DELETE FROM labels")
    report = load(store, [logs / source for source in sources], labels=table(text))
    rows = store.rows("SELECT parse_path(origin)[-2] AS folder, name FROM runs WHERE outcome = 'success' ORDER BY ALL")
    return [f"{row['folder']}/{row['name']}" for row in rows], report


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("run,outcome\nann,pass\n", ["old/Ann"]),
        ("run,outcome\n7.0,pass\n", ["new/7", "old/7"]),
        ("file,outcome\nold\\tasks.jsonl,pass\n", ["old/7", "old/Ann"]),
        ("file,outcome\n./solo.traj.json.gz,pass\n", ["logs/z"]),
        ("instance_id,resolved\nsolo,true\n", ["logs/z"]),
        ("file,id,outcome\nnew/tasks.jsonl,7,pass\nold/tasks.jsonl,7,fail\n", ["new/7"]),
        ("id,run,outcome\n7,z,pass\n8,Ann,fail\n", ["logs/z"]),
    ],
)
def test_labels_alone_join_stored_runs_by_name_or_file(loaded, text, runs):
    found, report = labelled(loaded, text)
    assert found == runs and not report.refused


def test_labels_of_a_load_stay_off_other_runs_with_the_same_name(loaded):
    found, report = labelled(loaded, "run,outcome\n7,pass\nAnn,pass\n", ["new"])
    assert found == ["new/7"] and report.summary() == "Read 1 run: 1 unchanged. Labelled 1 run."
    assert list(map(str, report.problems)) == ["labels.csv, line 3: 'Ann' matches no run of this load"]
    assert not report.refused


def test_labels_that_match_nothing_or_contradict_themselves_are_refused(loaded):
    assert "such as '7'" in labelled(loaded, "run,outcome\nq,pass\n")[1].problems[0].cause
    found, report = labelled(loaded, "run,outcome\nz,pass\nz,fail\n")
    assert found == ["logs/z"] and report.refused and "line 2 gives the same run" in report.problems[0].cause


def test_other_columns_become_tags(loaded):
    labelled(loaded, "run,task_id,Team\nz,41,billing\n")
    assert loaded[0].rows("SELECT tags FROM runs WHERE name = 'z'") == [{"tags": {"task_id": "41", "team": "billing"}}]
