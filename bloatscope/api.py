"""The public functions. docs/python.md describes them, and `bloatscope` exports them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bloatscope.analysis import pipeline
from bloatscope.analysis.findings import KINDS
from bloatscope.analysis.findings.thresholds import change_thresholds
from bloatscope.analysis.settings import Settings
from bloatscope.loading import loader
from bloatscope.loading.in_memory import Source, list_files, open_json, read_source
from bloatscope.loading.refreshing import refresh_runs
from bloatscope.loading.storing import store_runs
from bloatscope.paths import expand_path
from bloatscope.store import Store, cohorts, reads, states, user
from bloatscope.store.gate import Row
from bloatscope.store.peers import read_peer_usage
from bloatscope.views.peer_findings import weigh_unused_tools
from bloatscope.views.report.baseline import BaselineComparison, compare_with_baseline
from bloatscope.views.report.budgets import TOLERANCE, Breach, Budgets, choose_runs, find_breaches
from bloatscope.views.results import RunAnalysis, Table, describe_run
from ingest.errors import Problem, Refusal
from ingest.model import Run
from ingest.options import Options, read_tools_file
from ingest.scratch import open_scratch

_LISTED_BREACHES = 20


class BudgetError(AssertionError):
    """Some run broke a budget. `breaches` lists each one, with its run, call, limit and value."""

    def __init__(self, breaches: list[Breach]) -> None:
        lines = [f"{breach.name}: {breach.budget}: {breach.detail}" for breach in breaches[:_LISTED_BREACHES]]
        more = [f"… and {len(breaches) - len(lines):,} more"] if len(breaches) > len(lines) else []
        super().__init__("\n".join([*lines, *more]))
        self.breaches = breaches


class CheckReport(NamedTuple):
    runs: int
    breaches: list[Breach]
    problems: list[Problem]
    baseline: BaselineComparison | None = None


def read(source: Source, *, tools: Source | None = None, model: str | None = None, redact: bool = False) -> Table[Run]:
    """Reads the runs in a path, a list of messages, a request, or records of any format. It needs no store.

    `tools` and `model` fill in what the source leaves out. Raises `Refusal` if any of it cannot be read.
    """
    return Table(read_source(source, _build_options(tools, model, redact)), describe_run)


def analyse(
    source: Source | Store,
    *,
    tools: Source | None = None,
    model: str | None = None,
    thresholds: Mapping[str, object] | None = None,
) -> Table[RunAnalysis]:
    """Counts each run's tokens, and finds its superseded facts and its findings.

    It takes what `read` takes, or returns. Given a `Store`, it returns the stored runs, under the store's settings.
    """
    if isinstance(source, Store):
        _refuse_options(tools, model, thresholds)
        refresh_runs(source)
        found = list(reads.read_analyses(source, list(reads.read_revisions(source))))
    else:
        settings = _change_settings(Settings(), thresholds)
        found = [pipeline.analyse(run, settings) for run in read(source, tools=tools, model=model)]
    return Table(map(RunAnalysis, found), RunAnalysis.describe)


def check(
    source: Source | Store,
    *,
    max_peak_tokens: int | None = None,
    max_window_share: float | None = None,
    max_waste_share: float | None = None,
    forbid: Collection[str] = (),
    baseline: Source | Store | None = None,
    tolerance: float = TOLERANCE,
    window: int | None = None,
    tools: Source | None = None,
    model: str | None = None,
    thresholds: Mapping[str, object] | None = None,
) -> None:
    """Holds runs to context budgets, for a test. Raises `BudgetError`, an `AssertionError`, if any breaks one.

    `forbid` lists kinds of finding. `window` stands in for a model's where that is unknown. `baseline` is a source of
    earlier runs, or K=V for stored ones: the runs may have grown against it by the share `tolerance`, and no more.
    """
    budgets = build_budgets(max_peak_tokens, max_window_share, max_waste_share, forbid, optional=baseline is not None)
    report = run_check(
        source,
        budgets,
        baseline=baseline,
        tolerance=tolerance,
        window=window,
        tools=tools,
        model=model,
        thresholds=thresholds,
    )
    if refused := [str(problem) for problem in report.problems if problem.refused]:
        raise Refusal("\n".join(refused))
    if report.breaches:
        raise BudgetError(report.breaches)


def build_budgets(
    peak: int | None, window: float | None, waste: float | None, forbid: Collection[str], *, optional: bool = False
) -> Budgets:
    listed = " ".join([forbid] if isinstance(forbid, str) else forbid)
    kinds = tuple(listed.lower().replace("_", "-").replace(",", " ").split())
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise Refusal(f"There is no finding called {unknown[0]!r}. The kinds are: {', '.join(KINDS)}.")
    if any(share is not None and not 0 <= share <= 1 for share in (window, waste)):
        raise Refusal("A share must lie between 0 and 1, such as 0.7.")
    if (budgets := Budgets(peak, window, waste, kinds)) == Budgets() and not optional:
        raise Refusal("Give a budget (peak tokens, window share, waste share, or findings to forbid) or a baseline.")
    return budgets


def run_check(
    source: Source | Store,
    budgets: Budgets,
    *,
    baseline: Source | Store | None = None,
    tolerance: float = TOLERANCE,
    runs: Sequence[str] = (),
    where: Sequence[str] = (),
    window: int | None = None,
    tools: Source | None = None,
    model: str | None = None,
    thresholds: Mapping[str, object] | None = None,
    home: Store | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> CheckReport:
    """Checks a store's runs, or else loads the source into a store of its own.

    `home` lends its settings to that store, and holds the runs that a baseline of K=V names.
    """
    if not 0 <= tolerance <= 1:
        raise Refusal("The tolerance must lie between 0 and 1, such as 0.1.")
    if isinstance(source, Store):
        _refuse_options(tools, model, thresholds)
        home = source
    settings = _change_settings(user.read_settings(home) if home and home.path.exists() else Settings(), thresholds)
    options, problems = _build_options(tools, model), list[Problem]()
    # Sizes alone need no language pass.
    has_budgets = budgets != Budgets()

    def open_source(given: Source | Store, path: Path, *, quick: bool) -> Store:
        if isinstance(given, Store):
            return given
        user.save_settings(store := Store(path), settings)
        if paths := list_files(given):
            problems.extend(loader.load(store, paths, options, progress, quick=quick).problems)
        else:
            store_runs(store, read_source(given, options))
        return store

    with open_scratch() as scratch:
        earlier, conditions = None, _list_conditions(baseline)
        if baseline is not None:
            _refuse_nesting(source, [] if conditions else baseline)
            # A store of its own keeps an earlier run from being taken for a copy of a checked one.
            earlier = open_source((home or Store()) if conditions else baseline, scratch / "old.duckdb", quick=True)
        store = open_source(source, scratch / "check.duckdb", quick=not has_budgets)
        if any(problem.refused for problem in problems) and not all(
            map(states.read_contents, [store, earlier or store])
        ):
            return CheckReport(0, [], problems)
        run_ids, comparison, breaches = choose_runs(store, runs, where), None, list[Breach]()
        if earlier:
            ours, theirs = _read_sides(store, run_ids, earlier, conditions)
            run_ids = {run["run_id"] for run in ours}
            comparison, breaches = compare_with_baseline(ours, theirs, tolerance)
        if has_budgets:
            # A check must never pass for want of an analysis.
            refresh_runs(store, run_ids, progress and (lambda done, total: progress(done / total, "")))
            breaches += find_breaches(store, run_ids, budgets, window)
            breaches += [
                Breach(run_id, name, origin, "partial-analysis", 0, None, None, shortfall)
                for run_id, name, origin, shortfall in states.read_shortfalls(store, run_ids)
            ]
        return CheckReport(len(run_ids), breaches, problems, comparison)


def _list_conditions(baseline: Source | Store | None) -> list[str]:
    """Lists the K=V filters that a baseline consists of. A path that exists is a path, even with = in it."""
    items = baseline if isinstance(baseline, list | tuple) else [baseline]
    conditions = [item for item in items if isinstance(item, str) and "=" in item and not expand_path(item).exists()]
    if 0 < len(conditions) < len(items):
        raise Refusal(f"A baseline is either traces or K=V for stored runs, and there is no file {conditions[0]}.")
    return conditions


def _refuse_nesting(*sides: Source | Store) -> None:
    ours, theirs = ([] if isinstance(side, Store) else [path.resolve() for path in list_files(side)] for side in sides)
    for inner, outer in [*product(ours, theirs), *product(theirs, ours)]:
        if outer in inner.parents:
            raise Refusal(f"{inner} lies inside {outer}, so its runs would count on both sides. Keep them apart.")


def _read_sides(store: Store, run_ids: set[str], earlier: Store, conditions: list[str]) -> tuple[list[Row], list[Row]]:
    """Reads the checked runs and the baseline's, so that no run stands on both sides and dilutes the change."""
    if not (earlier.path.exists() and states.read_contents(earlier)):
        raise Refusal(f"The baseline is empty: {'the store has no runs' if conditions else 'it holds no run'}.")
    earlier_ids = choose_runs(earlier, where=conditions)
    if earlier.path == store.path and not (run_ids := run_ids - earlier_ids):
        raise Refusal("Every run to check is in the baseline, so there is nothing to compare with it.")
    refresh_runs(store, run_ids, language=False)
    refresh_runs(earlier, earlier_ids, language=False)
    ours, theirs = cohorts.read_tasks(store, run_ids), cohorts.read_tasks(earlier, earlier_ids)
    # The baseline's files may have been loaded into the store that is checked.
    loaded = set() if conditions else {run["origin"] for run in theirs}
    return [run for run in ours if run["origin"] not in loaded] or ours, theirs


def read_stored(store: Store, run: str) -> pipeline.Analysis:
    """Reads the whole analysis of one stored run, given its id, its name, or a unique prefix of either."""

    refresh_runs(store, [run_id := reads.find_run(store, run)])
    return weigh_unused_tools(reads.read_analysis(store, run_id), read_peer_usage(store, run_id))


def _refuse_options(*options: object) -> None:
    if any(options):
        raise Refusal("Stored runs keep the tools, model and thresholds that they have. Give files to try others.")


def _build_options(tools: Source | None, model: str | None, redact: bool = False) -> Options:
    return Options(read_tools_file(open_json(tools)) if tools else (), model, redact=redact)


def _change_settings(settings: Settings, thresholds: Mapping[str, object] | None) -> Settings:
    changes = {name: str(value) for name, value in (thresholds or {}).items()}
    return replace(settings, thresholds=change_thresholds(settings.thresholds, changes))
