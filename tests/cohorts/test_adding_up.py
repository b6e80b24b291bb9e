"""Each figure that a reader is shown gives the claim beside it, and each mark and export says what it holds."""

import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some

from bloatscope.cohorts import chart_data, mix, sentences, tables
from bloatscope.cohorts.comparison import compare
from bloatscope.cohorts.measures import MEASURES
from bloatscope.cohorts.selection import CohortSelection, read_cohorts, save_cohort
from bloatscope.cohorts.statistics import Sample, estimate_effect
from bloatscope.ui.cohorts import charts
from bloatscope.ui.slides import encode_csv
from tests.support.app import page_test
from tests.support.cohorts import cohort_of, lookup, planted, sized, stored
from tests.support.pages import labelled, text_of


def unevenly_mixed():
    """Failed runs are 20% larger within each model, and smaller when pooled, since the small model fails more."""
    runs = []
    for model, size, failures in (("gpt-4.1", 2000, 30), ("gpt-4o", 9000, 10)):
        for number in range(40):
            failed = number < failures
            run = sized(f"{model}-{number}", int((size + number % 10) * (1.2 if failed else 1)), task=number)
            run["request"]["model"] = model
            runs.append(run | {"outcome": "failure" if failed else "success"})
    return runs


def test_within_each_model_the_sentence_the_table_and_the_chart_give_the_same_figures(store):
    cohort = cohort_of(stored(store, unevenly_mixed()), within=("model",))
    one = next(one for one in compare(cohort) if one.measure.name == "peak_tokens")
    pattern = r"input 20% higher .*\(typically ([\d,]+) against ([\d,]+), model held equal"
    failed, successful = re.search(pattern, sentences.state_finding(one)).groups()
    assert int(failed.replace(",", "")) / int(successful.replace(",", "")) == pytest.approx(1.2, abs=0.005)
    columns, (row,) = tables.tabulate_differences(cohort, [one])
    assert (columns[0], row[1:3]) == ("Measure, model held equal", [failed, successful])
    drawn = charts.draw_distribution(
        chart_data.chart_distribution(cohort, one.measure, one).marks, cohort.labels, one.measure
    )
    assert f"Failed (40 runs): median {failed}, model held equal" in drawn.to_json()


@given(some.lists(some.tuples(some.integers(1, 10**6), some.booleans(), some.integers(0, 3)), min_size=2, max_size=40))
def test_with_any_strata_the_two_figures_give_the_difference_and_the_ratio(runs):
    values, chosen, strata = map(np.array, zip(*runs, (5, True, 0), (7, False, 0), strict=True))
    effect = estimate_effect(Sample(values.astype(float), chosen, strata).comparable(), 0.01)
    assert effect.difference.estimate == pytest.approx(effect.value - effect.against, abs=1e-6)
    assert not effect.ratio or effect.ratio.estimate == pytest.approx(effect.value / effect.against)


def test_tasks_that_only_other_models_share_are_not_said_to_be_unshared(store):
    kinds = [(model, task) for model in range(6) for task in range(12)]
    runs = [
        lookup(f"run-{model}{task}", 5, "failure" if (task < 6) != (model == 0) else "success", f"m{model}", task=task)
        for model, task in kinds
    ]
    (warning,) = mix.find_imbalances(cohort_of(stored(store, runs), within=("model",)))
    assert not warning.comparable
    assert "no two groups share a task among runs with the same model." in text_of(page_test("cohorts", within="model"))


def test_a_tools_bars_list_the_runs_that_called_it_and_those_that_offered_it(store):
    idle = [
        run | {"id": f"idle-{n}", "messages": [*run["messages"][:2], run["messages"][-1]]}
        for n, run in enumerate(planted(2))
    ]
    data = chart_data.chart_tools(cohort_of(stored(store, [*idle, lookup("busy", 50, "success")])))
    listed = {mark["mark"]: len(data.runs_of(mark)) for _, mark in data.marks.iterrows()}
    assert listed == {
        "find_parcel: runs that called it": 1,
        "find_parcel: runs that offered it": 5,
        "open_claim: runs that offered it": 5,
    }


def test_a_bar_of_a_typical_call_lists_the_runs_that_it_averages(store):
    data = chart_data.chart_composition(cohort_of(stored(store, planted(8))))
    for _, mark in data.marks.iterrows():
        assert data.runs_of(mark)["figure"].mean() == pytest.approx(mark["tokens"])


def test_each_show_button_opens_a_chart_of_its_own_measure(store):
    runs = [lookup(f"a-{n}", 100 + n, "success", team="a") for n in range(30)]
    stored(store, runs + [lookup(f"b-{n}", 100 + n, "failure" if n % 3 else "success", team="b") for n in range(30)])
    page = page_test("cohorts", by="team", view="Tools").button("show-cost_per_success").click().run()
    assert page.subheader[0].value == "Cost per success"
    assert page.button("show-success").click().run().subheader[0].value == "How often runs succeed"


def test_a_findings_chart_opened_for_one_kind_starts_at_that_kind(store):
    repeated = [run | {"messages": run["messages"][:-1] + run["messages"][2:]} for run in planted(2)[2:]]
    cohort = cohort_of(stored(store, [*planted(2)[:2], *repeated]))
    kinds = chart_data.chart_findings(cohort).marks["kind"].unique()
    assert len(kinds) > 1
    data = chart_data.chart_findings(cohort, f"finding:{kinds[-1]}")
    assert data.measures == [f"finding:{kinds[-1]}"]
    assert data.marks.set_index("mark").at[data.opening, "kind"] == kinds[-1]


def test_runs_with_no_price_are_said_to_be_left_out_of_costs(store):
    cohort = cohort_of(stored(store, [*planted(2), lookup("own", 5, "failure", "home-made")]))
    assert "Costs leave out 1 run with no price (home-made)." in sentences.write_notes(cohort)
    assert chart_data.chart_distribution(cohort, MEASURES["cost_usd"]).note.endswith("Left out: 1 run with no price")


def test_exports_and_axes_name_their_measures_and_units(store):
    cohort = cohort_of(stored(store, [run | {"id": f"Zürich {run['id']}"} for run in planted(2)]))
    cost = MEASURES["cost_usd"]
    data = chart_data.chart_distribution(cohort, cost)
    assert "Cost per run (US dollars): from" in data.tabulate()
    assert '"title": "Cost per run (US dollars)"' in charts.draw_distribution(data.marks, cohort.labels, cost).to_json()
    first = next(csv.DictReader(io.StringIO(tables.export_differences(compare(cohort)))))
    assert (first["measure"], first["unit"]) == ("Cost per run", "US dollars")
    saved = encode_csv(lambda: tables.export_runs(cohort.runs))
    assert saved.startswith(b"\xef\xbb\xbf") and "Zürich" in saved.decode()
    assert b",system_tokens_per_call," in saved and b",system_tokens," not in saved


def test_replacing_or_deleting_a_saved_comparison_asks_first_and_a_name_is_needed(store):
    save_cohort(stored(store, planted(2)), "Mine", CohortSelection())
    page = page_test("cohorts", by="shift")

    def click(label):
        return text_of(labelled(page.button, label).click().run())

    assert "Give the comparison a name" in click("Save")
    for answer, by in (("Keep it", "outcome"), ("Replace it", "shift")):
        page.text_input("cohort-name").input("Mine")
        assert "Replace the saved comparison “Mine”?" in click("Save")
        assert "Replace the" not in click(answer) and read_cohorts(store)["Mine"].by == by
    assert "Delete the saved comparison" in click(":material/delete:") and read_cohorts(store)
    click("Delete it")
    assert not read_cohorts(store)


def test_the_default_date_is_in_the_address(store):
    stored(store, [sized(f"day-{day}", 900) | {"timestamp": f"2026-03-0{day}"} for day in range(1, 5)])
    page = labelled(page_test("cohorts").selectbox, "Compare by").select("date").run()
    assert page.query_params["by"] in ("date:2026-03-03", ["date:2026-03-03"])
