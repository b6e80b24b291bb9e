import pytest

from bloatscope.cohorts.grouping import find_runs_where
from bloatscope.loading.loader import load
from bloatscope.views.report.budgets import choose_runs
from ingest.errors import Refusal
from tests.support.logs import transcript, written


@pytest.fixture
def names(store, tmp_path):
    tags = {"a": ("1", "red"), "b": ("2", "red"), "c": ("3", "red"), "d": ("1", "blue")}
    records = [transcript(name) | {"metadata": {"v": v, "team": team}} for name, (v, team) in tags.items()]
    del records[1]["messages"][2:]  # A run that made no call must match too.
    load(store, [written(tmp_path / "a.jsonl", records)])
    return {row["run_id"]: row["name"] for row in store.rows("FROM runs")}


@pytest.mark.parametrize("find", [find_runs_where, lambda store, where: choose_runs(store, [], where)])
def test_a_repeated_key_means_any_of_its_values_and_an_unknown_one_is_refused(store, names, find):
    assert sorted(map(names.get, find(store, ["v=1", "team=red", "v=2", "v=9"]))) == ["a", "b"]
    for where, cause in [("typo=2", "a tag called"), ("v=9", "There are: 1, 2, 3"), ("v", "not K=V")]:
        with pytest.raises(Refusal, match=cause):
            find(store, [where])
