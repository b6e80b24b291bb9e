import os
import pty
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from ingest.errors import Refusal
from tests.support.app import COMMAND, bloatscope
from tests.support.logs import column, transcript, written
from tests.support.runs import ROOT


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.fixture
def log(tmp_path):
    runs = [transcript("alpha", reward=1), transcript("alps", reward=0), transcript("beta", metadata={"v": 2})]
    return written(tmp_path / "log.jsonl", runs)


def test_messages_go_to_stderr_and_a_refusal_exits_1(store, log):
    done = command("load", log, "--tag", "team=x", "--retrieval-tool", "other, get_order")
    assert (done.exit_code, done.stdout, done.stderr) == (0, "", "Read 3 runs: 3 added.\n")
    assert column(store, "SELECT bool_and(tags.team = 'x') FROM runs") == [True]
    assert column(store, "SELECT max(retrieval_tokens) > 0 FROM calls") == [True]
    log.write_bytes(log.read_bytes() + b"{\x1b[2J\n")
    done = command("load", log)
    assert done.exit_code == 1 and "log.jsonl, line 4: not valid JSON" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["load"],
        ["load", "x", "--tag", "y"],
        ["load", "--tag", "v=1"],
        ["load", "x", "--where", "v=1"],
        ["delete"],
        ["delete", "a", "--all"],
    ],
)
def test_wrong_usage_exits_2(store, words):
    assert command(*words).exit_code == 2


def test_many_skipped_files_are_summed_up(store, log):
    for number in range(25):
        (log.parent / "logs").mkdir(exist_ok=True)
        (log.parent / "logs" / f"{number}.txt").write_text("notes")
    assert "and 5 more notices" in command("load", log.parent / "logs", log).stderr


@pytest.mark.parametrize(
    ("words", "left"),
    [
        (["alpha", "beta"], ["alps"]),
        (["--where", "outcome=failure"], ["alpha", "beta"]),
        (["--where", "v=2", "--where", "model=gpt-4.1"], ["alpha", "alps"]),
        (["--where", "outcome=failure", "--where", "outcome=success"], ["beta"]),
        (["--all"], []),
    ],
)
def test_delete(store, log, words, left):
    command("load", log)
    assert command("delete", *words).exit_code == 0
    assert column(store, "SELECT name FROM runs ORDER BY name") == left


@pytest.mark.parametrize("words", [["beta", "alph"], [""], [" "], ["--where", "v=3"], ["--where", "typo=2"]])
def test_less_than_a_whole_name_or_a_match_deletes_nothing(store, log, words):
    command("load", log)
    assert isinstance(command("delete", *words).exception, Refusal)
    assert column(store, "SELECT count(*) FROM runs") == [3]


def test_a_terminal_gets_a_progress_bar(store, log):
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, "load", log], stderr=terminal, cwd=ROOT, env=os.environ | {"TERM": "xterm"}, check=True)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert b"100%" in shown.read(100_000)


def test_load_imports_no_heavy_library(store, log):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import bloatscope.cli as c; c.main()"
    done = subprocess.run([sys.executable, "-c", script, "load", log], capture_output=True, text=True, cwd=ROOT)
    assert "3 added" in done.stderr and not {"streamlit", "pandas", "scipy"} & set(done.stdout.split())


@pytest.mark.parametrize("flag", ["--tools", "--labels"])
def test_a_missing_side_file_is_named(store, log, tmp_path, flag):
    refusal = command("load", log, flag, tmp_path / "absent.json").exception
    assert isinstance(refusal, Refusal)
    assert "absent.json: cannot be read (No such file" in str(refusal)


def test_output_survives_an_encoding_that_lacks_its_characters(store):
    done = bloatscope("sql", "SELECT 'a → b' AS change", env={"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stdout.split()) == (0, ["change", "a", "?", "b"])
