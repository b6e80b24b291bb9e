import json

import pytest

from bloatscope.store import reads
from tests.support.runs import FIXTURES, read, shared

WRONG_DATABASE = "The database did not end as it should."


def graded(grade):
    results = json.loads((FIXTURES / "tau2-bench/results.json").read_text())
    results["simulations"][0]["reward_info"] = grade
    return [results]


GRADE = {
    "reward": 0.0,
    "db_check": {"db_match": False},
    "action_checks": [
        {"action": {"name": "find_user", "arguments": {"email": "ann@example.com"}}, "action_match": False},
        {"action": {"name": "get_order", "arguments": {}}, "action_match": True},
    ],
    "communicate_checks": [{"info": "$40", "met": False}],
    "reward_breakdown": {"DB": 0.0, "COMMUNICATE": 0.0},
}


def test_the_checks_that_cost_the_reward_come_first():
    (run,), _ = read(graded(GRADE))
    assert run.failed_checks == (
        WRONG_DATABASE,
        "The agent did not say “$40”.",
        'The agent did not call find_user {"email":"ann@example.com"} (not scored)',
    )


@pytest.mark.parametrize(
    "grade", [GRADE | {"reward": 1.0}, {"reward": 0, "db_check": 3, "action_checks": [1], "info": "x"}]
)
def test_a_success_or_an_odd_grade_lists_none(grade):
    (run,), problems = read(graded(grade))
    assert (run.failed_checks, problems) == ((), [])


def test_they_are_stored_and_masked(store, load_as):
    load_as("results.json", graded(GRADE), redact_patterns=(r"\w+@example\.com",))
    (stored,) = reads.read_runs(store, reads.read_revisions(store))
    assert len(stored.run.failed_checks) == 3
    assert "ann@" not in stored.run.failed_checks[2]


@pytest.mark.parametrize("file", ["tau2-bench/gpt-4.1-telecom-solo.json.gz", "tau2-bench/qwen2.5-7b-airline.json.gz"])
def test_each_real_failure_says_why(file):
    runs, _ = read(shared(f"corpus/{file}"))
    assert {(run.outcome, bool(run.failed_checks)) for run in runs} == {("failure", True), ("success", False)}
