"""Works out the figures behind each of a cohort's charts, and the runs behind each mark."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bloatscope.analysis.findings import KINDS
from bloatscope.cohorts import bins
from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.grouping import Cohort
from bloatscope.cohorts.measures import FINDING, MEASURES, Measure, Unit, is_yes_or_no
from bloatscope.store import cohorts
from bloatscope.text.wording import format_count
from bloatscope.tokens.sources import Source

_MOST_POINTS, _HISTOGRAM_BINS, _MOST_PERIODS = 40, 28, 30
_FEWEST_TO_TRIM = 8
_MOST_TOOLS = 250
# A curve ends where fewer than this share of its group's runs are still going.
_STILL_GOING = 0.1
_SHARE_OF_RUNS = {"runs": "Runs", "of": "Out of runs", "share": "Share of runs"}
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
    headings: Mapping[str, str]
    """The columns to export, each under a heading that names its measure and unit."""
    weight: str = "runs"
    """The column of `marks` whose largest value picks the mark to list first."""
    measures: Sequence[str] = ()
    """Those whose differences it shows."""
    table: pd.DataFrame | None = None
    """The figures to export, where they are not the marks."""
    is_adjusted: bool = False
    """Whether its figures hold equal what the comparison does."""

    def tabulate(self) -> pd.DataFrame:
        return (self.marks if self.table is None else self.table)[list(self.headings)].rename(columns=self.headings)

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
    title, headings = "How often runs succeed", {"group": "Group", "result": "Outcome", **_SHARE_OF_RUNS}
    return ChartData(title, note, marks, runs_of, Unit.TOKENS, "peak input", headings, "failing", ["success"])


def chart_composition(cohort: Cohort) -> ChartData:
    """Average the middle half of each group, since medians do not add up and one giant run swamps a mean."""
    columns = [f"{source}_tokens" for source in Source]
    runs = cohort.runs[["code", "input_tokens_per_call", *columns]]
    rows, middle = [], {}
    is_trimmed = max(group.runs for group in cohort.groups) >= _FEWEST_TO_TRIM
    for code, group in enumerate(cohort.groups):
        members = runs[runs["code"] == code].sort_values("input_tokens_per_call")
        cut = len(members) // 4 if len(members) >= _FEWEST_TO_TRIM else 0
        middle[group.label] = members.index[cut : len(members) - cut]
        means = members.loc[middle[group.label], columns].mean()
        rows += [
            (f"{group.label}: {source.label.lower()}", group.label, source.label, column, means[column])
            for source, column in zip(Source, columns, strict=True)
            if means[column] >= 0.5
        ]
    marks = pd.DataFrame(rows, columns=["mark", "group", "source", "column", "tokens"])
    marks["varying"] = marks["tokens"] - marks.groupby("source")["tokens"].transform("mean")
    return ChartData(
        "What a typical call is made of",
        "Mean input tokens per call" + ", over the middle half of each group's runs by size" * is_trimmed,
        marks,
        lambda mark: rank_runs(cohort.runs.loc[middle[mark["group"]]].query(f"{mark['column']} > 0"), mark["column"]),
        Unit.TOKENS,
        "this source's tokens per call",
        {"group": "Group", "source": "Source", "tokens": "Input tokens per call"},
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
    quartiles = {"low": "Lower quartile", "median": "Median", "high": "Upper quartile"}
    headings = {"group": "Group", "call": "Call", "runs": "Runs"}
    headings |= {column: f"{name} of input tokens" for column, name in quartiles.items()}
    figure = "input tokens at this call"
    return ChartData("How the input grows", note, marks, runs_of, Unit.TOKENS, figure, headings, "median")


def list_measures(cohort: Cohort) -> list[Measure]:
    """List the measures that some of these runs have."""
    runs = cohort.runs
    return [measure for name, measure in MEASURES.items() if name in runs and runs[name].any()]


def _note_left_out(cohort: Cohort, measure: Measure) -> str:
    lacking = int(cohort.runs[measure.name].isna().sum())
    reason = "with no price" if measure.unit is Unit.DOLLARS else "whose log lacks this"
    return f". Left out: {format_count(lacking, 'run')} {reason}" if lacking else ""


def chart_cost_per_success(cohort: Cohort, measure: Measure, stated: Difference | None = None) -> ChartData:
    """Chart each group's cost per success, or its figure in `stated`, so that the two agree."""
    known = cohort.runs.dropna(subset=["cost_usd", "success"])
    sums = known.groupby(["code", "group"])[["cost_usd", "success"]].sum().query("success > 0").reset_index()
    values = [stated.effect.against, stated.effect.value] if stated else sums["cost_usd"] / sums["success"]
    held = f", {stated.held_equal} held equal" if stated and stated.held_equal else ""
    return ChartData(
        measure.title,
        f"All runs' cost over the number that succeeded{held}{_note_left_out(cohort, MEASURES['cost_usd'])}",
        sums.assign(mark=sums["group"], value=values),
        lambda mark: rank_runs(known[known["group"] == mark["group"]], "cost_usd"),
        measure.unit,
        "the run's cost",
        {"group": "Group", "value": measure.heading + held},
        "value",
        [measure.name],
        is_adjusted=bool(stated),
    )


def chart_distribution(cohort: Cohort, measure: Measure, stated: Difference | None = None) -> ChartData:
    """Chart each group's spread. Its line marks its median, or its figure in `stated`, so that the two agree."""
    known = cohort.runs[["code", "group", measure.name]].dropna()
    centres, summary, held = known.groupby("code")[measure.name].median(), "median", ""
    if stated:
        centres, summary = pd.Series([stated.effect.against, stated.effect.value]), stated.effect.summary
        held = f", {stated.held_equal} held equal" if stated.held_equal else ""
    values = known[measure.name].to_numpy(float)
    widening, most = bins.has_long_tail(values), min(6 + math.isqrt(2 * len(values)), _HISTOGRAM_BINS)
    edges = (bins.cut_widening if widening else bins.cut_evenly)(values, most)
    known = known.assign(bin=bins.assign_bins(values, edges))
    marks = known.groupby(["code", "group", "bin"]).size().reset_index(name="runs")
    marks = marks.assign(
        start=edges[marks["bin"]],
        end=edges[marks["bin"] + 1],
        of=marks.groupby("code")["runs"].transform("sum"),
        centre=marks["code"].map(centres),
        summary=summary,
        held=held,
        widening=widening,
        bulk=marks["runs"] * edges[marks["bin"] + 1],
    )
    marks["mark"] = marks["group"] + ": " + name_bins(edges, measure.unit)[marks["bin"]]

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        inside = known.index[(known["code"] == mark["code"]) & (known["bin"] == mark["bin"])]
        return rank_runs(cohort.runs.loc[inside], measure.name)

    note = f"How each group's runs are spread. The line marks the {summary}{held}"
    note += "; the scale is not even" * widening + _note_left_out(cohort, measure)
    headings = {"group": "Group", "start": f"{measure.heading}: from", "end": f"{measure.heading}: below"}
    headings |= {"runs": "Runs", "of": "Out of runs", "centre": f"{measure.heading}: the group's {summary}{held}"}
    figure = measure.title.lower()
    return ChartData(
        measure.title,
        note,
        marks,
        runs_of,
        measure.unit,
        figure,
        headings,
        "bulk",
        [measure.name],
        is_adjusted=bool(stated),
    )


def name_bins(edges: np.ndarray, unit: Unit) -> np.ndarray:
    names = [unit.text(edge) for edge in edges]
    if len(set(names)) < len(names):
        names = [f"{edge * 100:g}%" if unit is Unit.SHARE else f"{edge:,.10g}" for edge in edges]
    single = unit in (Unit.COUNT, Unit.TOKENS) and (np.diff(edges) == 1).all()
    return np.array(names[:-1] if single else [f"{names[at]} to {names[at + 1]}" for at in range(len(names) - 1)])


def chart_findings(cohort: Cohort, about: str = "") -> ChartData | None:
    """Chart each kind of finding. The one whose measure is `about` comes first, and is what the chart reports."""
    columns = [FINDING + kind for kind in KINDS]
    by_group = cohort.runs.groupby("code")[columns]
    found, known = by_group.sum(), by_group.count()
    commonest = found.sum().sort_values(ascending=False, kind="stable").index
    rows = [
        (f"{group.label}: {KINDS[kind].title}", group.label, kind, KINDS[kind].title, int(runs), known.at[code, column])
        for column in sorted(commonest, key=lambda column: column != about)
        for kind in [column.removeprefix(FINDING)]
        for code, group in enumerate(cohort.groups)
        if (runs := found.at[code, column])
    ]
    if not rows:
        return None
    marks = pd.DataFrame(rows, columns=["mark", "group", "kind", "finding", "runs", "of"])

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        members = _select_group(cohort, mark)
        found = cohorts.read_first_finding(cohort.population.store, members, mark["kind"])
        return rank_runs(members.merge(found), "tokens")

    title, note = "How often each finding occurs", "Share of each group's runs with at least one"
    marks["share"] = marks["runs"] / marks["of"]
    marks["varying"] = marks["share"] - marks.groupby("kind")["share"].transform("sum") / len(cohort.groups)
    if about in columns:
        columns, marks["varying"] = [about], marks["share"].where(FINDING + marks["kind"] == about, 0)
    headings = {"group": "Group", "finding": "Finding", **_SHARE_OF_RUNS}
    return ChartData(title, note, marks, runs_of, Unit.TOKENS, "tokens it wasted", headings, "varying", columns)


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
    note += _note_left_out(cohort, measure)
    headings = {"group": "Group", "start": f"{_PERIODS[period].capitalize()} from (UTC)", "runs": "Runs"}
    headings["value"] = f"{measure.heading}: {kind.lower()}"
    listed = MEASURES[column]
    return ChartData(f"{measure.title} over time", note, marks, runs_of, listed.unit, listed.title.lower(), headings)


def chart_tools(cohort: Cohort) -> ChartData | None:
    """Chart two marks a tool: its results, in the runs that called it, and its schema, in those that offered it."""
    tools = cohorts.read_tool_totals(cohort.population.store, cohort.runs)
    rows = [
        (f"{tool.tool}: runs that {verb} it", tool.tool, tool.called_in, part, tokens, runs)
        for tool in tools.head(_MOST_TOOLS).itertuples()
        for part, verb, tokens, runs in (
            ("Schema", "offered", tool.schema_tokens, tool.offered_in),
            ("Results", "called", tool.result_tokens, tool.called_in),
        )
        if runs
    ]
    if not rows:
        return None
    marks = pd.DataFrame(rows, columns=["mark", "tool", "called_in", "part", "tokens", "runs"])

    def runs_of(mark: pd.Series) -> pd.DataFrame:
        store, called = cohort.population.store, mark["part"] == "Results"
        using = cohorts.read_runs_with_tool(store, cohort.runs, mark["tool"], called=called)
        return rank_runs(cohort.runs.merge(using), "tokens")

    title, note = "What the costliest tools add", "Input tokens paid over all calls of these runs"
    headings = {
        "tool": "Tool",
        "offered_in": "Runs that offered it",
        "called_in": "Runs that called it",
        "calls": "Calls",
        "errors": "Errors",
        "schema_tokens": "Schema tokens paid",
        "result_tokens": "Result tokens paid",
    }
    return ChartData(
        title,
        note,
        marks,
        runs_of,
        Unit.TOKENS,
        "tokens paid for its schema or results",
        headings,
        "tokens",
        table=tools,
    )
