import pytest

from bloatscope.cohorts import chart_data, quality
from bloatscope.cohorts.comparison import compare
from bloatscope.cohorts.measures import MEASURES
from bloatscope.demo import load_demo
from bloatscope.store import Store
from bloatscope.text.verdict import Verdict
from ingest.errors import Refusal
from tests.support.cohorts import by_metric, cohort_of, planted, stored


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("demo") / "store.duckdb")
    load_demo(store, only=["cohorts", "vendor-payloads"])
    return store


def test_the_demo_differs_by_workflow_as_planted_and_not_by_model(demo):
    found = by_metric(cohort_of(demo, by="workflow"))
    assert {found[name]["verdict"] for name in ("tool_result_tokens", "success", "cost_per_success")} == {"differs"}
    alike = ("calls", "history_tokens", "tools_tokens", "tool_errors", "retries", "seconds")
    assert {found[name]["verdict"] for name in alike} == {"no-difference-found"}
    by_model = compare(cohort_of(demo, by="model", where=("app=support",)))
    assert {one.verdict for one in by_model} == {Verdict.NO_DIFFERENCE}


def test_format_compliance_falls_as_the_window_fills(demo):
    picture = quality.chart_compliance(cohort_of(demo), "window")
    shares = picture.marks.set_index("band")["share"]
    assert shares["50% to 60%"] == 1
    assert shares["80% to 90%"] < 0.6
    worst = picture.runs_of(picture.marks.set_index("mark").loc["All runs: 80% to 90% of the window"]).iloc[0]
    query = "SELECT input_tokens / context_window AS share FROM calls WHERE run_id = ? AND call = ?"
    assert 0.8 <= demo.rows(query, [worst["run_id"], int(worst["call"])])[0]["share"] < 0.9


def test_replies_are_checked_against_the_users_schema(demo):
    tenders = cohort_of(demo, where=("app=purchasing",))
    assert set(quality.chart_compliance(tenders, "size", '{"required": ["vendor"]}').marks["share"]) == {1}
    assert set(quality.chart_compliance(tenders, "size", '{"required": ["colour"]}').marks["share"]) == {0}
    assert quality.chart_compliance(cohort_of(demo, where=("app=support",)), "size") is None
    with pytest.raises(Refusal, match="not a JSON schema"):
        quality.chart_compliance(tenders, "size", '{"required": 5}')


def test_each_mark_leads_to_as_many_runs_as_it_stands_for(demo):
    cohort, peak = cohort_of(demo, by="workflow"), MEASURES["peak_tokens"]
    drawn = [chart_data.chart_outcomes(cohort), chart_data.chart_growth(cohort), chart_data.chart_findings(cohort)]
    drawn += [
        chart_data.chart_distribution(cohort, peak),
        chart_data.chart_trend(cohort, peak),
        quality.chart_success(cohort, "size"),
    ]
    for picture in drawn:
        assert picture.marks["mark"].is_unique
        for _, mark in picture.marks.iloc[:: max(1, len(picture.marks) // 4)].iterrows():
            runs = picture.runs_of(mark)
            assert len(runs) == mark["runs"] and set(runs["group"]) == {mark["group"]}
            assert runs["call"].between(1, runs["calls"]).all()


def test_composition_and_the_tool_table_agree_with_the_calls_view(store):
    cohort = cohort_of(stored(store, planted(3)))
    (calls,) = store.rows(
        "SELECT avg(calls.input_tokens) FILTER (outcome = 'failure') AS failed, sum(tool_result_tokens) AS results "
        "FROM calls JOIN runs USING (run_id)"
    )
    assert chart_data.chart_composition(cohort).marks.groupby("group")["tokens"].sum()["Failed"] == pytest.approx(
        calls["failed"]
    )
    tools = chart_data.chart_tools(cohort).table.set_index("tool")
    assert tools.loc["open_claim", ["offered_in", "called_in"]].tolist() == [6, 0]
    assert tools.loc["find_parcel", ["called_in", "result_tokens"]].tolist() == [6, calls["results"]]
