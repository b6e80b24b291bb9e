"""The public functions. docs/python.md describes them, and `bloatscope` exports them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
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
from bloatscope.store import Store, reads, states, user
from bloatscope.views.report.budgets import Breach, Budgets, choose_runs, find_breaches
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
        found = [reads.read_analysis(source, run_id) for run_id in reads.revisions(source)]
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
    window: int | None = None,
    tools: Source | None = None,
    model: str | None = None,
    thresholds: Mapping[str, object] | None = None,
) -> None:
    """Holds runs to context budgets, for a test. Raises `BudgetError`, an `AssertionError`, if any breaks one.

    `forbid` lists kinds of finding. `window` stands in for a model's where that is unknown.
    """
    budgets = build_budgets(max_peak_tokens, max_window_share, max_waste_share, forbid)
    report = run_check(source, budgets, window=window, tools=tools, model=model, thresholds=thresholds)
    if refused := [str(problem) for problem in report.problems if problem.refused]:
        raise Refusal("\n".join(refused))
    if report.breaches:
        raise BudgetError(report.breaches)


def build_budgets(peak: int | None, window: float | None, waste: float | None, forbid: Collection[str]) -> Budgets:

    listed = " ".join([forbid] if isinstance(forbid, str) else forbid)
    kinds = tuple(listed.lower().replace("_", "-").replace(",", " ").split())
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise Refusal(f"There is no finding called {unknown[0]!r}. The kinds are: {', '.join(KINDS)}.")
    if any(share is not None and not 0 <= share <= 1 for share in (window, waste)):
        raise Refusal("A share must lie between 0 and 1, such as 0.7.")
    if (budgets := Budgets(peak, window, waste, kinds)) == Budgets():
        raise Refusal("Give a budget: the most peak tokens, window share or waste share, or findings to forbid.")
    return budgets


def run_check(
    source: Source | Store,
    budgets: Budgets,
    *,
    runs: Sequence[str] = (),
    where: Sequence[str] = (),
    window: int | None = None,
    tools: Source | None = None,
    model: str | None = None,
    thresholds: Mapping[str, object] | None = None,
    settings: Settings | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> CheckReport:
    """Checks a store's runs, or else loads the source into a store of its own, with these `settings`."""

    with open_scratch() as scratch:
        problems = []
        if isinstance(source, Store):
            store = source
            _refuse_options(tools, model, thresholds)
        else:
            store, options = Store(scratch / "check.duckdb"), _build_options(tools, model)
            user.save_settings(store, _change_settings(settings or Settings(), thresholds))
            if paths := list_files(source):
                problems = loader.load(store, paths, options, progress).problems
            else:
                store_runs(store, read_source(source, options))
        if any(problem.refused for problem in problems) and not states.read_states(store):
            return CheckReport(0, [], problems)
        run_ids = choose_runs(store, runs, where)
        # A check must never pass for want of an analysis.
        refresh_runs(store, run_ids, progress and (lambda done, total: progress(done / total, "")))
        partial = [
            Breach(run_id, name, origin, "partial-analysis", 0, None, None, shortfall)
            for run_id, name, origin, shortfall in states.read_shortfalls(store, run_ids)
        ]
        return CheckReport(len(run_ids), [*find_breaches(store, run_ids, budgets, window), *partial], problems)


def read_stored(store: Store, run: str) -> pipeline.Analysis:
    """Reads the whole analysis of one stored run, given its id, its name, or a unique prefix of either."""

    refresh_runs(store, [run_id := reads.find_run(store, run)])
    return reads.read_analysis(store, run_id)


def _refuse_options(*options: object) -> None:
    if any(options):
        raise Refusal("Stored runs keep the tools, model and thresholds that they have. Give files to try others.")


def _build_options(tools: Source | None, model: str | None, redact: bool = False) -> Options:
    return Options(read_tools_file(open_json(tools)) if tools else (), model, redact=redact)


def _change_settings(settings: Settings, thresholds: Mapping[str, object] | None) -> Settings:
    changes = {name: str(value) for name, value in (thresholds or {}).items()}
    return replace(settings, thresholds=change_thresholds(settings.thresholds, changes))
