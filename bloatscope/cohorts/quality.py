"""Charts whether runs do worse as their context fills, by success and by replies that keep to their format."""

from __future__ import annotations

from functools import cache

import pandas as pd

from bloatscope.cohorts import bins
from bloatscope.cohorts.chart_data import ChartData, name_bins, rank_runs
from bloatscope.cohorts.grouping import Cohort
from bloatscope.cohorts.measures import Unit
from bloatscope.cohorts.statistics import estimate_share
from bloatscope.store import cohorts
from bloatscope.text.output_schema import convert_to_json_schema, make_schema_check
from ingest.errors import Refusal
from ingest.jsonio import parse_embedded

SCALES = {"window": "Share of the window", "size": "Input tokens"}
_BINS, _FEWEST_BINS, _RUNS_A_POINT = 10, 4, 8
_FILLING = 0.25
_MOST_RUNS_CHECKED = 500


def choose_scale(cohort: Cohort) -> str:
    """Use the share of the window only if some run comes near filling it."""
    return "window" if cohort.runs["window_share"].max() >= _FILLING else "size"


def chart_success(cohort: Cohort, scale: str) -> ChartData | None:
    column = "window_share" if scale == "window" else "peak_tokens"
    rows = cohort.runs[["run_id", "code", "group", "success", column, "peak_call"]].dropna()
    rows = rows.rename(columns={"success": "good", column: "size", "peak_call": "call"})
    note = "Each run counts at its largest input. Upright lines show the likely range; larger points hold more runs"
    return _chart_by_size(cohort, rows, scale, "Success", note, "peak input")


def chart_compliance(cohort: Cohort, scale: str, schema: str = "") -> ChartData | None:
    """Chart how often replies fit `schema`, or else the output schema that each request sent."""
    given = make_schema_check(parse_embedded(schema)) if schema.strip() else None
    store = cohort.population.store
    answers = cohorts.read_answers(store, cohort.runs, only_with_schema=not given, most_runs=_MOST_RUNS_CHECKED)
    checks = cache(lambda own: make_schema_check(convert_to_json_schema(parse_embedded(own))))

    @cache
    def fits(reply: str, own: str) -> float | None:
        if given:
            return float(given(reply))
        try:
            return float(checks(own)(reply))
        except Refusal:
            # The request's own schema is invalid, so the result is unknown.
            return None

    answers["good"] = pd.array(list(map(fits, answers["reply"], answers["schema"])), float)
    answers["size"] = answers["window_share" if scale == "window" else "input_tokens"]
    rows = answers[["run_id", "call", "good", "size"]].dropna().merge(cohort.runs[["run_id", "code", "group"]])
    sampled = f", in a sample of {_MOST_RUNS_CHECKED} runs" if answers["run_id"].nunique() == _MOST_RUNS_CHECKED else ""
    note = f"Each run counts once in a band{sampled}. Upright lines show the likely range"
    return _chart_by_size(cohort, rows, scale, "Replies that fit the output schema", note, "share of replies that fit")


def _chart_by_size(
    cohort: Cohort, rows: pd.DataFrame, scale: str, subject: str, note: str, figure: str
) -> ChartData | None:
    if rows.empty:
        return None
    if cohort.selection.by == "outcome":
        rows = rows.assign(code=0, group="All runs")
    sizes, unit = rows["size"].to_numpy(float), Unit.SHARE if scale == "window" else Unit.TOKENS
    widening = scale == "size" and bins.has_long_tail(sizes)
    most = min(max(len(rows) // (_RUNS_A_POINT * rows["code"].nunique()), _FEWEST_BINS), _BINS)
    edges = (bins.cut_widening if widening else bins.cut_evenly)(sizes, most)
    rows = rows.assign(bin=bins.assign_bins(sizes, edges)).sort_values(["good", "call"])
    # The run is the unit: one with a hundred replies weighs no more than one with two.
    keys = ["code", "group", "bin"]
    runs = rows.groupby([*keys, "run_id"]).agg(good=("good", "mean"), call=("call", "first")).reset_index()
    marks = runs.groupby(keys)["good"].agg(share="mean", runs="size").reset_index().sort_values(["bin", "code"])
    marks["low"], marks["high"] = estimate_share(marks["share"].to_numpy(), marks["runs"].to_numpy())
    marks["failing"] = (1 - marks["share"]) * marks["runs"]
    marks["band"] = pd.Categorical.from_codes(marks["bin"], name_bins(edges, unit))
    marks["mark"] = (
        marks["group"] + ": " + marks["band"].astype(str) + (" of the window" if scale == "window" else " tokens")
    )
    of_runs = figure == "peak input"

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        inside = runs.loc[(runs["code"] == mark["code"]) & (runs["bin"] == mark["bin"]), ["run_id", "good", "call"]]
        listed = rank_runs(cohort.runs.merge(inside), "peak_tokens" if of_runs else "good")
        return listed.sort_values("good", kind="stable")

    title = f"{subject}, by {'how full the window is' if scale == 'window' else 'input size'}"
    headings = {"group": "Group", "band": SCALES[scale], "runs": "Runs", "share": f"{subject} (share)"}
    headings |= {"low": "Likely range: from", "high": "Likely range: to"}
    return ChartData(title, note, marks, runs_of, Unit.TOKENS if of_runs else Unit.SHARE, figure, headings, "failing")
