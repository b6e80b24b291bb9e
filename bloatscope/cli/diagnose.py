"""`bloatscope report`, `check` and `analyse`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.common import (
    AsJson,
    Db,
    RunName,
    count_progress,
    open_store,
    parse_pairs,
    print_json,
    print_lines,
    print_table,
    say,
    show_progress,
    write_file,
)
from bloatscope.cli.load import Cluster, Quick, Workers, tell_problems
from bloatscope.text.wording import format_count
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.analysis.findings.thresholds import Thresholds
    from bloatscope.views.report.budgets import Breach, Budgets

commands = typer.Typer()
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="K=V", help="A threshold. `analyse --list` names them.")
]


@commands.command()
def report(
    run: RunName,
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one self-contained HTML file.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every finding in full.")] = False,
    db: Db = None,
) -> None:
    """Diagnose one run: its findings, their evidence, and what to change."""
    if as_json and html:
        raise typer.BadParameter("choose --json or --html, not both")
    from bloatscope.api import read_stored
    from bloatscope.store import listing
    from bloatscope.views.report.diagnosis import build_diagnosis
    from bloatscope.views.report.text import write_report_lines

    store = open_store(db)
    analysis = read_stored(store, run)
    outcome = listing.read_summary(store, analysis.run.id)["outcome"]
    if html:
        from bloatscope.views.report.html import render_report

        write_file(html, render_report(analysis, outcome), store)
        say(f"Wrote {html}.")
    elif as_json:
        print_json(build_diagnosis(analysis, outcome))
    else:
        print_lines(write_report_lines(build_diagnosis(analysis, outcome), everything=everything))


@commands.command()
def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", help="Traces to check without storing them. Default: the stored runs."),
    ] = None,
    max_peak_tokens: Annotated[str | None, typer.Option(metavar="N", help="The largest input of any call.")] = None,
    max_window_share: Annotated[
        str | None, typer.Option(metavar="SHARE", help="How full a window may get, as 0.7 or 70%.")
    ] = None,
    max_waste_share: Annotated[
        str | None, typer.Option(metavar="SHARE", help="How much of a run's input may be waste.")
    ] = None,
    forbid: Annotated[
        list[str] | None, typer.Option(metavar="KIND", help="Kinds of finding that fail a run, such as stale-use.")
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH|K=V", help="Earlier runs, as traces or stored. Fails if these grew against them."),
    ] = None,
    tolerance: Annotated[
        str | None, typer.Option(metavar="SHARE", help="How much growth against the baseline passes. Default: 10%.")
    ] = None,
    run: Annotated[list[str] | None, typer.Option("--run", metavar="RUN", help="Only this run.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="Only runs with this outcome, model, format or tag.")
    ] = None,
    window: Annotated[int | None, typer.Option(metavar="N", min=1, help="The window, where it is unknown.")] = None,
    tools: Annotated[Path | None, typer.Option(metavar="FILE", help="Tool schemas that PATH leaves out.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model, where PATH names none.")] = None,
    changes: Changes = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Hold runs to context budgets, or to a baseline, for CI. Exits with 1 if they break one."""
    budgets = _read_budgets(max_peak_tokens, max_window_share, max_waste_share, forbid or [], optional=bool(baseline))
    allowed = _read_share(tolerance, "--tolerance")
    if tolerance and not baseline:
        raise typer.BadParameter("it needs --baseline", param_hint="--tolerance")
    if not all(map(str.strip, baseline or ())):
        raise typer.BadParameter("it is empty", param_hint="--baseline")
    if not paths and (tools or model or changes):
        raise typer.BadParameter("--tools, --model and --set need files to check", param_hint="PATH")
    from bloatscope.api import run_check
    from bloatscope.views.report.baseline import GROWTH_BUDGETS
    from bloatscope.views.report.budgets import TOLERANCE, Budgets

    store = open_store(db, refresh=not paths)
    _change_thresholds(None, changes)
    with show_progress() as progress:
        runs, found, problems, compared = run_check(
            paths or store,
            budgets,
            baseline=baseline or None,
            tolerance=TOLERANCE if allowed is None else allowed,
            runs=run or [],
            where=where or [],
            window=window,
            tools=tools,
            model=model,
            thresholds=parse_pairs(changes, "--set"),
            home=store,
            progress=progress,
        )
    tell_problems(problems)
    refused = any(problem.refused for problem in problems)
    if as_json:
        result = {"passed": not (found or refused), "runs": runs, "breaches": found}
        print_json(result | ({"baseline": compared} if baseline else {}))
    else:
        _print_breaches(found)
    if compared:
        grew = any(breach.budget in GROWTH_BUDGETS for breach in found)
        verdict = f"That is {'beyond' if grew else 'within'} the tolerance of {100 * compared.tolerance:g}%."
        say("\n".join([compared.describe(), *(growth.detail for growth in compared.growth), verdict]))
    if runs and budgets != Budgets():
        failing = len({breach.run_id for breach in found if breach.budget not in GROWTH_BUDGETS})
        checked = format_count(runs, "run")
        say(f"{failing:,} of {checked} broke a budget." if failing else f"{checked} kept to the budgets.")
    if refused:
        say("Some input was refused, so the check fails.")
    raise typer.Exit(int(bool(found) or refused))


@commands.command()
def analyse(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN...]", help="Default: every stored run.")] = None,
    changes: Changes = None,
    defaults: Annotated[bool, typer.Option("--defaults", help="Go back to the default thresholds.")] = False,
    show: Annotated[bool, typer.Option("--list", help="Print the thresholds, and analyse nothing.")] = False,
    quick: Quick = False,
    workers: Workers = None,
    cluster: Cluster = None,
    db: Db = None,
) -> None:
    """Analyse stored runs again, without their files. Changed thresholds are kept for later loads."""
    if runs and (changes or defaults):
        raise typer.BadParameter("thresholds hold for every run, so name none", param_hint="RUN")
    if show and (runs or changes or defaults):
        raise typer.BadParameter("it stands alone", param_hint="--list")
    from msgspec.structs import replace

    from bloatscope.analysis.findings.thresholds import SETTINGS
    from bloatscope.loading.refreshing import reanalyse
    from bloatscope.store import reads, user

    store = open_store(db, refresh=False)
    settings = user.read_settings(store)
    if show:
        rows = ((s.name, getattr(settings.thresholds, s.name), s.default, s.help) for s in SETTINGS.values())
        print_table(("threshold", "value", "default", "meaning"), rows)
        return
    if changes or defaults:
        thresholds = _change_thresholds(None if defaults else settings.thresholds, changes)
        user.save_settings(store, replace(settings, thresholds=thresholds))
    run_ids = {reads.find_run(store, run) for run in runs} if runs else reads.read_revisions(store)
    with count_progress() as progress:
        changed = reanalyse(store, run_ids, progress, language=not quick, workers=workers, cluster=cluster)
    say(f"Analysed {format_count(len(run_ids), 'run')}: {len(changed):,} changed.")


def _read_budgets(
    peak: str | None, window: str | None, waste: str | None, forbid: list[str], *, optional: bool
) -> Budgets:
    from bloatscope.analysis.findings.thresholds import read_count
    from bloatscope.api import build_budgets

    tokens = read_count(peak) if peak is not None else None
    if peak is not None and tokens is None:
        raise typer.BadParameter(f"{peak!r} is not a whole number", param_hint="--max-peak-tokens")
    shares = _read_share(window, "--max-window-share"), _read_share(waste, "--max-waste-share")
    try:
        return build_budgets(tokens, *shares, forbid, optional=optional)
    except Refusal as refusal:
        flags = "--baseline, --max-peak-tokens, --max-window-share, --max-waste-share or --forbid"
        raise typer.BadParameter(str(refusal), param_hint="--forbid" if forbid else flags) from refusal


def _read_share(text: str | None, flag: str) -> float | None:
    from bloatscope.analysis.findings.thresholds import read_share

    share = None if text is None else read_share(text)
    if text is not None and share is None:
        raise typer.BadParameter(f"{text!r} is not a share such as 0.7 or 70%", param_hint=flag)
    return share


def _change_thresholds(thresholds: Thresholds | None, changes: list[str] | None) -> Thresholds:
    from bloatscope.analysis.findings.thresholds import Thresholds, change_thresholds

    try:
        return change_thresholds(thresholds or Thresholds(), parse_pairs(changes, "--set"))
    except Refusal as refusal:
        raise typer.BadParameter(str(refusal), param_hint="--set") from refusal


def _print_breaches(found: list[Breach]) -> None:
    from itertools import groupby

    from bloatscope.views.report.text import ReportLine

    for _, of_run in groupby(found, lambda breach: breach.run_id):
        first, *_ = broken = list(of_run)
        lines = [ReportLine(f"{breach.budget}: {breach.detail}", indent=2) for breach in broken]
        print_lines(
            [
                ReportLine(f"FAIL {first.name} (run {first.run_id}, from {first.origin})", "bold red", wraps=False),
                *lines,
            ]
        )
