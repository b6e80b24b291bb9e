"""Few runs, and runs of the same task."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.cohorts import sentences
from bloatscope.cohorts.comparison import compare
from bloatscope.text.verdict import Verdict
from tests.support.app import page_test
from tests.support.cohorts import by_metric, cohort_of, sized, stored
from tests.support.pages import labelled, text_of

SPREAD = [1000, 3000, 9000, 27_000, 81_000, 243_000]


def arms(store, before, after):
    sides = (("before", before), ("after", after))
    runs = [sized(f"{arm}-{n}", tokens, arm=arm, task=n) for arm, sizes in sides for n, tokens in enumerate(sizes)]
    return stored(store, runs)


def command(*words):
    return CliRunner().invoke(app, ["compare", "--by", "arm", *words], catch_exceptions=False).stdout


def test_six_runs_a_side_that_all_fell_say_so_plainly(store):
    arms(store, [28_128] * 6, [5962] * 6)
    claim = "Runs with arm after send 79% fewer input tokens in all than runs with arm before"
    printed = command()
    assert printed.startswith(f"{claim} (on average 5,962 against 28,128, task held equal;")
    assert "lower in all 6 tasks" in printed and printed.lower().count("too few") <= 1
    assert f"**{claim}**" in text_of(page_test("cohorts", by="arm"))


def test_a_fall_in_every_task_leads_even_where_no_test_could_confirm_it(store):
    cohort = cohort_of(arms(store, SPREAD, [tokens // 2 for tokens in SPREAD]), by="arm")
    first = sentences.pick_opening(compare(cohort))[0]
    assert first.verdict is Verdict.TOO_FEW_RUNS and sentences.is_clear(first)
    assert sentences.state_finding(first).endswith(
        "50% fewer input tokens in all than runs with arm before "
        "(typically 9,000 against 18,000, task held equal; lower in all 6 tasks)."
    )
    assert command().count("Too few runs") == 1 and "The same in every task" in command()


def test_a_mixed_change_in_few_runs_is_reported_as_perhaps_chance(store):
    cohort = cohort_of(arms(store, SPREAD, [1100, 3300, 5000, 15_000, 40_000, 250_000]), by="arm")
    opening = sentences.pick_opening(compare(cohort))
    assert not any(map(sentences.is_clear, opening))
    assert sentences.state_evidence(opening[0]).endswith("lower in 3 of 6 tasks; may be chance")


def test_pairing_shows_what_the_spread_of_tasks_hides_and_can_be_turned_off(store):
    before = [int(1000 * 1.3**n) for n in range(20)]
    arms(store, before, [int(tokens * 0.9) for tokens in before])
    paired = by_metric(cohort_of(store, by="arm"))["input_tokens"]
    assert (paired["verdict"], paired["held_equal"], round(paired["ratio"], 2)) == ("differs", "task", 0.9)
    assert {row["verdict"] for row in json.loads(command("--unpaired", "--json"))} == {"no-difference-found"}
    page = labelled(page_test("cohorts", by="arm").button, ":primary[Compare all runs").click().run()
    assert "No difference found" in text_of(page) and not labelled(page.checkbox, "Pair runs").value


@pytest.mark.parametrize(
    ("after", "paired_by", "note"), [("abc", "first user message", "2 runs whose"), ("abxyz", "", "")]
)
def test_runs_pair_by_their_opening_only_if_most_of_one_side_has_a_partner(store, after, paired_by, note):
    sides = (("before", "abcde"), ("after", after))
    stored(store, [sized(task, 900, arm=arm) | {"run_id": arm + task} for arm, tasks in sides for task in tasks])
    cohort = cohort_of(store, by="arm")
    assert cohort.paired_by == paired_by and note in " ".join(sentences.write_notes(cohort))


def test_tasks_of_two_domains_that_share_a_number_are_not_paired(store):
    stored(store, [sized(f"{arm}{n}", 900, arm=arm, domain=arm, task=n) for arm in "ab" for n in range(5)])
    assert not cohort_of(store, by="arm").paired_by


@pytest.mark.parametrize("tasks", [6, 12, 30])
def test_pairs_dealt_at_random_seldom_differ(store, tasks):
    random = np.random.default_rng(0)
    before, after = (random.lognormal(8, 1, tasks) * random.lognormal(0, 0.3, (2, tasks))).astype(int).tolist()
    cohort = cohort_of(arms(store, before, after), by="arm")
    runs = cohort.runs
    dealt = (runs.assign(code=runs["code"] ^ random.integers(0, 2, tasks)[runs["task"]]) for _ in range(100))
    alarms = [any(one.verdict is Verdict.DIFFERS for one in compare(replace(cohort, runs=runs))) for runs in dealt]
    assert sum(alarms) <= 5
