"""Works out the figures behind each of a cohort's charts, and the runs behind each mark."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bloatscope.analysis.findings import KINDS
from bloatscope.cohorts import bins
from bloatscope.cohorts.grouping import Cohort
from bloatscope.cohorts.measures import FINDING, MEASURES, Measure, Unit, is_yes_or_no
from bloatscope.store import cohorts
from bloatscope.tokens.sources import Source

_MOST_POINTS, _HISTOGRAM_BINS, _MOST_PERIODS = 40, 28, 30
_FEWEST_TO_TRIM = 8
# A curve ends where fewer than this share of its group's runs are still going.
_STILL_GOING = 0.1
_PERIODS = {"h": "hour", "D": "day", "W": "week", "M": "month", "Y": "year"}


@dataclass(frozen=True, eq=False)
class ChartData:
    title: str
    note: str
    marks: pd.DataFrame
    """A row a mark, named in `mark`."""
    runs_of: Callable[[pd.Series], pd.DataFrame]
    """Given a row of `marks`, its runs with a `figure` to show and the `call` to open, the most telling first."""
    unit: Unit
    """Of that figure."""
    figure: str
    """What that figure is."""
    weight: str = "runs"
    """The column of `marks` whose largest value picks the mark to list first."""
    measures: Sequence[str] = ()
    """Those whose differences it shows."""

    @property
    def opening(self) -> str:
        return str(self.marks.at[self.marks[self.weight].idxmax(), "mark"])


def rank_runs(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    runs = runs.sort_values(column, ascending=False, kind="stable")
    return runs.assign(figure=runs[column], call=runs["call"] if "call" in runs else runs["peak_call"])


def _select_group(cohort: Cohort, mark: pd.Series) -> pd.DataFrame:
    return cohort.runs[cohort.runs["group"] == mark["group"]]


def chart_outcomes(cohort: Cohort) -> ChartData | None:
    runs = cohort.runs
    if cohort.selection.by == "outcome" or runs["outcome"].isna().all():
        return None
    marks = runs.groupby(["code", "group", "outcome"]).size().reset_index(name="runs")
    marks["of"] = marks.groupby("code")["runs"].transform("sum")
    marks["share"] = marks["runs"] / marks["of"]
    marks["result"] = marks["outcome"].map({"success": "Succeeded", "failure": "Failed"})
    marks["failing"] = (marks["share"] ** 2 * marks["runs"]).where(marks["outcome"] == "failure", 0)
    marks["mark"] = marks["group"] + ": " + marks["result"].str.lower()

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        members = _select_group(cohort, mark)
        return rank_runs(members[members["outcome"] == mark["outcome"]], "peak_tokens")

    note = "Share of the runs that have an outcome"
    return ChartData("How often runs succeed", note, marks, runs_of, Unit.TOKENS, "peak input", "failing", ["success"])


def chart_composition(cohort: Cohort) -> ChartData:
    """Average the middle half of each group, since medians do not add up and one giant run swamps a mean."""
    columns = [f"{source}_tokens" for source in Source]
    runs = cohort.runs[["code", "input_tokens_per_call", *columns]]
    rows = []
    for code, group in enumerate(cohort.groups):
        members = runs[runs["code"] == code].sort_values("input_tokens_per_call")
        cut = len(members) // 4 if len(members) >= _FEWEST_TO_TRIM else 0
        means = members[columns].iloc[cut : len(members) - cut].mean()
        rows += [
            (f"{group.label}: {source.label.lower()}", group.label, source.label, column, means[column])
            for source, column in zip(Source, columns, strict=True)
            if means[column] >= 0.5
        ]
    marks = pd.DataFrame(rows, columns=["mark", "group", "source", "column", "tokens"])
    marks["varying"] = marks["tokens"] - marks.groupby("source")["tokens"].transform("mean")
    return ChartData(
        "What a typical call is made of",
        "Input tokens per call, over the middle half of each group's runs by size",
        marks,
        lambda mark: rank_runs(_select_group(cohort, mark), mark["column"]),
        Unit.TOKENS,
        "this source's tokens per call",
        "varying",
        [*columns, "input_tokens_per_call"],
    )


def chart_growth(cohort: Cohort) -> ChartData:
    step = math.ceil(cohort.runs.groupby("code")["calls"].quantile(1 - _STILL_GOING).max() / _MOST_POINTS)
    marks = cohorts.read_growth(cohort.population.store, cohort.runs, step)
    sizes = marks["group"].map({group.label: group.runs for group in cohort.groups})
    marks = marks[marks["runs"] >= np.maximum(_STILL_GOING * sizes, np.minimum(sizes // 2, 3))]
    marks = marks.assign(mark=marks["group"] + ": call " + marks["call"].astype(str))

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        members = _select_group(cohort, mark)
        found = cohorts.read_sizes_at(cohort.population.store, members, int(mark["call"]))
        return rank_runs(members.merge(found), "tokens")

    note = "Median input tokens at each call. The band holds the middle half of the runs that got that far"
    return ChartData("How the input grows", note, marks, runs_of, Unit.TOKENS, "input tokens at this call", "median")


def list_measures(cohort: Cohort) -> list[Measure]:
    """List the measures that some of these runs have."""
    runs = cohort.runs
    return [measure for name, measure in MEASURES.items() if name in runs and runs[name].any()]


def chart_distribution(cohort: Cohort, measure: Measure) -> ChartData:
    known = cohort.runs[["code", "group", measure.name]].dropna()
    values = known[measure.name].to_numpy(float)
    widening, most = bins.has_long_tail(values), min(6 + math.isqrt(2 * len(values)), _HISTOGRAM_BINS)
    edges = (bins.cut_widening if widening else bins.cut_evenly)(values, most)
    known = known.assign(bin=bins.assign_bins(values, edges))
    marks = known.groupby(["code", "group", "bin"]).size().reset_index(name="runs")
    marks = marks.assign(
        start=edges[marks["bin"]],
        end=edges[marks["bin"] + 1],
        of=marks.groupby("code")["runs"].transform("sum"),
        median=marks["code"].map(known.groupby("code")[measure.name].median()),
        widening=widening,
        bulk=marks["runs"] * edges[marks["bin"] + 1],
    )
    marks["mark"] = marks["group"] + ": " + name_bins(edges, measure.unit)[marks["bin"]]

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        inside = known.index[(known["code"] == mark["code"]) & (known["bin"] == mark["bin"])]
        return rank_runs(cohort.runs.loc[inside], measure.name)

    note = "How each group's runs are spread. The line marks the median" + ("; the scale is not even" * widening)
    return ChartData(measure.title, note, marks, runs_of, measure.unit, measure.title.lower(), "bulk", [measure.name])


def name_bins(edges: np.ndarray, unit: Unit) -> np.ndarray:
    names = [unit.text(edge) for edge in edges]
    if len(set(names)) < len(names):
        names = [f"{edge * 100:g}%" if unit is Unit.SHARE else f"{edge:,.10g}" for edge in edges]
    single = unit in (Unit.COUNT, Unit.TOKENS) and (np.diff(edges) == 1).all()
    return np.array(names[:-1] if single else [f"{names[at]} to {names[at + 1]}" for at in range(len(names) - 1)])


def chart_findings(cohort: Cohort) -> ChartData | None:
    columns = [FINDING + kind for kind in KINDS]
    by_group = cohort.runs.groupby("code")[columns]
    found, known = by_group.sum(), by_group.count()
    rows = [
        (f"{group.label}: {KINDS[kind].title}", group.label, kind, KINDS[kind].title, int(runs), known.at[code, column])
        for column in found.sum().sort_values(ascending=False, kind="stable").index
        for kind in [column.removeprefix(FINDING)]
        for code, group in enumerate(cohort.groups)
        if (runs := found.at[code, column])
    ]
    marks = pd.DataFrame(rows, columns=["mark", "group", "kind", "finding", "runs", "of"])

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        members = _select_group(cohort, mark)
        found = cohorts.read_first_finding(cohort.population.store, members, mark["kind"])
        return rank_runs(members.merge(found), "tokens")

    title, note = "How often each finding occurs", "Share of each group's runs with at least one"
    marks["share"] = marks["runs"] / marks["of"]
    marks["varying"] = marks["share"] - marks.groupby("kind")["share"].transform("sum") / len(cohort.groups)
    return ChartData(title, note, marks, runs_of, Unit.TOKENS, "tokens it wasted", "varying", columns) if rows else None


def chart_trend(cohort: Cohort, measure: Measure) -> ChartData | None:
    known = cohort.runs[["code", "group", "started_at", measure.name]].dropna()
    if known.empty:
        return None
    if cohort.selection.by == "outcome" and measure.name == "success":
        known = known.assign(code=0, group="All runs")
    first, last = known["started_at"].min(), known["started_at"].max()
    period = next((key for key in _PERIODS if (last.to_period(key) - first.to_period(key)).n < _MOST_PERIODS), "Y")
    known = known.assign(start=known["started_at"].dt.to_period(period).dt.start_time)
    summary = "mean" if is_yes_or_no(measure) or not known[measure.name].median() else "median"
    marks = known.groupby(["code", "group", "start"])[measure.name].agg(value=summary, runs="size").reset_index()
    spelling = {"h": "%d %b %Y %H:00", "D": "%d %b %Y", "W": "week of %d %b %Y", "M": "%B %Y", "Y": "%Y"}[period]
    marks["mark"] = marks["group"] + ": " + marks["start"].dt.strftime(spelling)
    column = "peak_tokens" if is_yes_or_no(measure) else measure.name

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        inside = known.index[(known["code"] == mark["code"]) & (known["start"] == mark["start"])]
        return rank_runs(cohort.runs.loc[inside], column)

    kind = "Share" if is_yes_or_no(measure) else summary.capitalize()
    note = f"{kind} of the runs that began in each {_PERIODS[period]} (UTC). Larger points hold more runs"
    return ChartData(
        f"{measure.title} over time", note, marks, runs_of, MEASURES[column].unit, MEASURES[column].title.lower()
    )


def chart_tools(cohort: Cohort) -> ChartData | None:
    marks = cohorts.read_tool_totals(cohort.population.store, cohort.runs)

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        using = cohorts.read_runs_with_tool(cohort.population.store, cohort.runs, mark["tool"])
        return rank_runs(cohort.runs.merge(using), "tokens")

    if marks.empty:
        return None
    title, note = "What the costliest tools add", "Input tokens paid over all calls of these runs"
    marks = marks.assign(mark=marks["tool"], bulk=marks["schema_tokens"] + marks["result_tokens"])
    return ChartData(title, note, marks, runs_of, Unit.TOKENS, "tokens paid for this tool", "bulk")
