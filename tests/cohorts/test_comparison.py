import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.cohorts import mix, next_steps, sentences, tables
from bloatscope.cohorts.comparison import compare
from bloatscope.demo import load_demo
from bloatscope.store import Store, user
from bloatscope.text.verdict import Verdict
from ingest.errors import Refusal
from ingest.model import Outcome
from tests.support.cohorts import by_metric, cohort_of, confounded, load_tau2, lookup, planted, stored


@pytest.fixture(scope="module")
def tau2(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("tau2") / "store.duckdb")
    return load_tau2(store, "gpt-4o-airline", "gpt-4.1-airline", "gpt-4.1-retail", "qwen2.5-7b-airline")


def command(*words):
    return CliRunner().invoke(app, ["compare", *words], catch_exceptions=False)


def test_a_planted_difference_is_found_and_leads(store):
    cohort = cohort_of(stored(store, planted()))
    found = by_metric(cohort)
    assert found["tool_result_tokens"]["verdict"] == "differs"
    assert found["tool_result_tokens"]["ratio_low"] < 3 < found["tool_result_tokens"]["ratio_high"]
    assert {found[name]["verdict"] for name in ("calls", "history_tokens", "system_tokens")} == {"no-difference-found"}
    assert not found.keys() & {"success", "cost_per_success", "seconds", "cache_hit_share"}
    leading = sentences.pick_leading(compare(cohort))
    assert sentences.state_claim(leading[0]).endswith("× more tool-result tokens per call than successful runs")
    assert sentences.state_evidence(leading[0]).endswith("25 against 25 runs")
    check = next_steps.suggest_replay(cohort, leading)
    assert (check.trim, check.call, check.where) == ("mask-results", 2, ("outcome=failure",))


def test_two_runs_against_two_are_too_few(store):
    cohort = cohort_of(stored(store, planted(2)))
    found = by_metric(cohort).values()
    assert {(one["verdict"], one["low"]) for one in found} == {("too-few-runs", None)}
    assert sentences.summarise(cohort, compare(cohort)).startswith(
        "Too few runs to rule out chance (2 against 2). About 20 in each"
    )


def test_gpt_4o_fails_with_a_larger_peak_and_gpt_4_1_does_not(tau2):
    peak = by_metric(cohort_of(tau2, where=("file=gpt-4o-airline.json.gz",)))["peak_tokens"]
    assert [peak[key] for key in ("value", "runs", "against_value", "against_runs")] == [6204, 27, 4436, 23]
    assert peak["verdict"] == "differs"
    peak = by_metric(cohort_of(tau2, where=("model=gpt-4.1", "domain=airline")))["peak_tokens"]
    assert (peak["value"], round(peak["against_value"]), peak["verdict"]) == (6148, 6112, "no-difference-found")


@pytest.mark.parametrize(("share", "within"), [(0.5, ()), (0.1, ()), (0.5, ("model",))])
def test_random_splits_of_real_runs_seldom_differ_in_anything(tau2, share, within):
    cohort, random = cohort_of(tau2, by="domain", within=within), np.random.default_rng(0)
    codes = (np.arange(len(cohort.runs)) < share * len(cohort.runs)).astype(int)
    splits = (replace(cohort, runs=cohort.runs.assign(code=random.permutation(codes))) for _ in range(200))
    assert sum(any(one.verdict is Verdict.DIFFERS for one in compare(split)) for split in splits) <= 10


def test_a_difference_in_model_mix_is_warned_of_and_goes_within_models(store):
    pooled = cohort_of(stored(store, confounded()))
    (warning,) = mix.find_imbalances(pooled)
    assert "gpt-4.1 makes up 15% of failed runs and 85% of successful runs" in warning.sentence
    assert by_metric(pooled)["tool_result_tokens"]["verdict"] == "differs"
    within = cohort_of(store, within=(warning.field,))
    assert not mix.find_imbalances(within)
    assert by_metric(within)["tool_result_tokens"]["verdict"] == "no-difference-found"


def test_among_several_groups_the_sentences_keep_to_the_one_that_fails(store):
    kinds = (("usual", 100, "success"), ("wordy", 900, "success"), ("weak", 200, "failure"))
    runs = [lookup(f"{team}-{n}", words + n, outcome, team=team) for team, words, outcome in kinds for n in range(20)]
    cohort = cohort_of(stored(store, [*runs[:-1], lookup("lucky-0", 200, "success", team="weak")]), by="team")
    leading = sentences.pick_leading(compare(cohort))
    assert sentences.state_claim(leading[0]) == "Runs with team weak succeed less often than runs with team usual"
    assert len(leading) > 1 and {one.group.value for one in leading} == {"weak"}
    assert next_steps.find_weakest(cohort)[1].where == ("team=weak",)


def test_like_with_like_leads_with_a_group_that_has_peers_and_names_those_without(store):
    kinds = (("a", "retail", 4), ("b", "airline", 3), ("c", "airline", 2))
    runs = [lookup(f"{team}-{n}", 5, team=team, domain=domain) for team, domain, size in kinds for n in range(size)]
    cohort = cohort_of(stored(store, runs), by="team", within=("domain",))
    assert cohort.labels == ["b", "a", "c"]
    assert "Not compared, since no runs with team b have the same domain: a." in sentences.write_notes(cohort)


def test_where_nothing_differs_the_closest_gap_is_named_as_perhaps_chance(store):
    ends = (("success", 100), ("failure", 160))
    runs = [lookup(f"{end}-{n}", words + 20 * n, end) for end, words in ends for n in range(12)]
    differences = compare(cohort_of(stored(store, runs)))
    assert not sentences.pick_leading(differences)
    nearest = sentences.find_nearest(differences)
    assert nearest.effect.difference.estimate > 0 and nearest.runs_needed > 12
    assert "That may be chance" in sentences.describe_nearest(nearest)


def test_no_trim_is_offered_for_what_successful_runs_have_more_of(store):
    runs = [run | {"outcome": "success" if run["outcome"] == "failure" else "failure"} for run in planted()]
    cohort = cohort_of(stored(store, runs))
    leading = sentences.pick_leading(compare(cohort))
    assert "fewer tool-result tokens per call" in " ".join(map(sentences.state_claim, leading))
    assert next_steps.suggest_replay(cohort, leading) is None


def test_runs_that_are_only_longer_are_said_to_be(store):
    def long_run(name, turns, outcome):
        request = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "Go on."}]}
        return [
            {"run_id": name, "timestamp": turn + 1, "request": request, "outcome": outcome} for turn in range(turns)
        ]

    runs = [
        long_run(f"{end}{n}", turns + n % 5, end) for end, turns in (("success", 2), ("failure", 9)) for n in range(20)
    ]
    cohort = cohort_of(stored(store, [record for run in runs for record in run]))
    assert "call for call, no difference was found" in sentences.summarise(cohort, compare(cohort))


def test_groups_come_from_tags_scores_dates_and_findings(store):
    def request(day, version):
        body = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "Hi"}]}
        labels = {"reward": day / 10, "metadata": {"Version": version, "model": "own"}}
        return {"run_id": f"day-{day}", "timestamp": f"2026-03-0{day}", "request": body, **labels}

    stored(store, [request(day, "v9" if day < 3 else "v10") for day in range(1, 7)])
    stored(store, [lookup("idle-tool", 5)])

    def sizes(**selection):
        return [(group.label, group.runs) for group in cohort_of(store, **selection).groups]

    assert sizes(by="version") == [("v9", 2), ("v10", 4)]
    assert sizes(by="Version", groups=("V10", "v9")) == [("v10", 4), ("v9", 2)]
    assert sizes(by="tag:model") == [("own", 6)]
    assert sizes(by="date") == [("Before 4 Mar 2026", 3), ("From 4 Mar 2026", 3)]
    assert sizes(by="date:2 March 2026", where=("before=2026-03-05",))[1] == ("From 2 Mar 2026", 3)
    assert sizes(by="score:0.6") == [("Scoring below 0.6", 5), ("Scoring 0.6 or more", 1)]
    assert [runs for _, runs in sizes(by="finding:unused-tool")] == [6, 1]
    assert sizes(by="model", where=("finding=unused-tool",)) == [("gpt-4.1", 1)]
    assert sizes(where=("Version=v9", "Version=v10", "outcome=Failed")) == [("Failed", 6)]


@pytest.mark.parametrize(
    ("selection", "cause"),
    [
        ({"by": "colour"}, "There are: outcome, model, format, shift"),
        ({"where": ("model=gpt-9",)}, "There are: gpt-4.1"),
        ({"where": ("model",)}, "is not K=V"),
        ({"by": "date"}, "None of these runs has a date"),
        ({"by": "date:03/04/2026"}, "day-first or month-first"),
        ({"by": "score:high"}, "is not a score"),
        ({"by": "finding:nonsense"}, "There is no finding called"),
    ],
)
def test_a_selection_that_makes_no_sense_is_refused_with_its_cause(store, selection, cause):
    with pytest.raises(Refusal, match=cause):
        cohort_of(stored(store, planted(1)), **selection)


def test_demo_runs_stay_apart_from_the_users_own(store):
    load_demo(store, only=["old-address"])
    assert "These are the demo's invented runs." in sentences.write_notes(cohort_of(store))
    own = cohort_of(stored(store, planted(2)))
    assert (len(own.runs), own.demo_left_out) == (4, 2)
    assert list(cohort_of(store, where=("demo=invented",)).runs["demo"]) == [True, True]


def test_outcomes_that_the_user_marks_make_groups(store):
    stored(store, [lookup("a", 5), lookup("b", 5)])
    assert sentences.explain_no_comparison(cohort_of(store)) == sentences.HOW_TO_ADD_OUTCOMES
    run_ids = [row["run_id"] for row in store.rows("SELECT run_id FROM runs")]
    user.set_labels(store, dict(zip(run_ids, map(user.Label, Outcome), strict=True)))
    assert cohort_of(store).labels == ["Successful", "Failed"]


def test_no_cell_of_an_export_is_a_formula(store):
    cohort = cohort_of(stored(store, [lookup("=cmd()", 5, team="=1+1"), lookup("@b", 9, team="+2")]), by="team")
    for text in (tables.export_runs(cohort.runs), tables.export_differences(compare(cohort))):
        cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
        assert "'=1+1" in cells
        assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


def test_the_command_prints_the_contracts_json_and_saves_cohorts(store):
    stored(store, planted())
    result = command("--by", "outcome", "--where", "shift=a", "--save", "Shift A", "--json")
    row = next(row for row in json.loads(result.stdout) if row["metric"] == "tool_result_tokens")
    assert 0 < row["low"] <= row["difference"] <= row["high"]
    assert (row["verdict"], row["runs"]) == ("differs", 13)
    assert command("--cohort", "Shift A", "--json").stdout == result.stdout
    assert command().stdout.startswith("Failed runs carry")
    assert command("--where", "shift").exit_code == 2
    with pytest.raises(Refusal, match="only one group"):
        command("--by", "model")
