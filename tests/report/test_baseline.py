"""`check --baseline`, and the `baseline` keyword."""

import json

import pytest
from typer.testing import CliRunner

import bloatscope
from bloatscope.cli import app
from ingest.errors import Refusal
from tests.support.cohorts import sized
from tests.support.logs import written

BEFORE = {"refund": 1000, "rebook": 4000, "audit": 20_000}


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def runs(sizes, times=1.0, **tags):
    return [sized(task, int(tokens * times), **tags) for task, tokens in sizes.items()]


@pytest.fixture
def before(tmp_path):
    return written(tmp_path / "before.jsonl", runs(BEFORE))


@pytest.mark.parametrize(
    ("times", "flags", "code"),
    [
        (1, [], 0),
        (0.2, [], 0),
        (1.1, [], 0),
        (1.11, [], 1),
        (1.2, ["--tolerance", "25%"], 0),
        (1.01, ["--tolerance", 0], 1),
    ],
)
def test_growth_beyond_the_tolerance_fails_with_no_other_budget(store, tmp_path, before, times, flags, code):
    done = command("check", written(tmp_path / "now.jsonl", runs(BEFORE, times)), "--baseline", before, *flags)
    assert done.exit_code == code
    assert "paired by first user message (3 tasks)" in done.stderr and "the tolerance of" in done.stderr
    assert not store.path.exists()


def test_a_failure_gives_the_figures_and_the_run_to_open(store, tmp_path, before):
    now = written(tmp_path / "now.jsonl", runs(BEFORE | {"rebook": 9000}))
    done = command("check", now, "--baseline", before)
    assert done.stdout.startswith("FAIL rebook")
    assert "grew 20.0%, from 8,333 to 10,000 on average (up in 1 of 3 tasks); the tolerance is 10%" in done.stdout
    result = json.loads(command("check", now, "--baseline", before, "--json").stdout)
    assert [breach["budget"] for breach in result["breaches"]] == ["input-growth", "peak-growth"]
    assert (result["passed"], result["baseline"]["growth"][0]["change"]) == (False, pytest.approx(0.2))


def test_a_change_in_the_mix_of_tasks_neither_hides_growth_nor_fakes_it():
    with pytest.raises(bloatscope.BudgetError, match="from 1,000 to 2,000"):
        bloatscope.check(runs({"refund": 2000}), baseline=runs(BEFORE))
    bloatscope.check(runs(BEFORE | {"new": 90_000}), baseline=runs(BEFORE))


def test_task_tags_pair_runs_whose_words_and_names_differ():
    earlier = [sized(f"old-{task}", tokens, task=task) for task, tokens in BEFORE.items()]
    with pytest.raises(bloatscope.BudgetError, match="from 1,000 to 2,000"):
        bloatscope.check([sized("new", 2000, task="refund")], baseline=earlier)


def test_runs_that_lost_their_partner_are_still_compared():
    with pytest.raises(bloatscope.BudgetError, match="input-growth"):
        bloatscope.check(runs({"refund": 1000, "rebook": 4000, "audit, reworded": 40_000}), baseline=runs(BEFORE))
    with pytest.raises(bloatscope.BudgetError, match="from 8,333 to 10,000"):
        bloatscope.check(runs({"other": 10_000}), baseline=runs(BEFORE))


def test_stored_runs_are_a_baseline_for_files_and_for_the_other_stored_runs(store, tmp_path, before):
    now = written(tmp_path / "now.jsonl", runs(BEFORE, 1.15))
    command("load", before, "--tag", "version=1")
    with pytest.raises(Refusal, match="Every run to check is in the baseline"):
        command("check", "--baseline", "version=1")
    assert command("check", now, "--baseline", "version=1").exit_code == 1
    command("load", now, "--tag", "version=2")
    assert command("check", "--baseline", "version=1").exit_code == 1
    assert command("check", "--baseline", before).exit_code == 1
    assert command("check", "--baseline", "version=2", "--max-peak-tokens", 20_000).exit_code == 0
    with pytest.raises(bloatscope.BudgetError):
        bloatscope.check(store, baseline="version=1")


def test_a_baseline_inside_the_checked_folder_is_refused_since_it_would_dilute_the_growth(store, tmp_path, before):
    for checked, baseline in ((tmp_path, before), (before, tmp_path)):
        with pytest.raises(Refusal, match="would count on both sides"):
            command("check", checked, "--baseline", baseline)
    assert command("check", before, "--baseline", before).exit_code == 0


@pytest.mark.parametrize("baseline", ["gone.jsonl", "empty", "blank.jsonl", "broken.jsonl", "version=1", ""])
def test_a_check_never_passes_for_want_of_a_baseline(store, tmp_path, before, baseline, monkeypatch):
    (folder := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(folder)
    (folder / "empty").mkdir()
    (folder / "blank.jsonl").touch()
    (folder / "broken.jsonl").write_bytes(before.read_bytes() + b'{"messages": 5}\n')
    assert CliRunner().invoke(app, ["check", str(before), "--baseline", baseline]).exit_code != 0
    with pytest.raises(Refusal):
        bloatscope.check(before, baseline=baseline or [])


@pytest.mark.parametrize("words", ["--tolerance 5% --forbid stale-use", "--baseline a=b --tolerance 30"])
def test_a_tolerance_that_cannot_be_meant_is_wrong_usage(store, words):
    assert command("check", *words.split()).exit_code == 2
