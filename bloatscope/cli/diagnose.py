"""`bloatscope report`, `check` and `analyse`."""

from __future__ import annotations

import shutil
import sys
import tempfile
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.common import AsJson, Db, RunName, inert, open_store, pairs, print_table, say
from bloatscope.cli.load import progress_bar, tell
from bloatscope.text.wording import counted
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.analysis.findings.thresholds import Thresholds
    from bloatscope.store import Store
    from bloatscope.views.report.budgets import Breach, Budgets
    from bloatscope.views.report.text import ReportLine

commands = typer.Typer()
_WIDEST = 110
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
    from bloatscope.store import listing, reads
    from bloatscope.views.report.diagnosis import diagnosis
    from bloatscope.views.report.text import report_lines

    store = open_store(db)
    with store.reading():
        run_id = reads.find_run(store, run)
        analysis, outcome = reads.read_analysis(store, run_id), listing.summary(store, run_id)["outcome"]
    if html:
        from bloatscope.views.report.html import html_report

        if html.resolve() == store.path:
            raise Refusal(f"{html} is the store. Name another file for the report.")
        try:
            html.write_text(html_report(analysis, outcome), "utf-8", "replace")
        except OSError as error:
            raise Refusal(f"{html} cannot be written: {error.strerror}.") from error
        say(f"Wrote {html}.")
    elif as_json:
        _print_json(diagnosis(analysis, outcome))
    else:
        _print(report_lines(diagnosis(analysis, outcome), everything=everything))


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
    """Hold runs to context budgets, for CI. Exits with 1 if any run breaks one."""
    budgets = _budgets(max_peak_tokens, max_window_share, max_waste_share, forbid or [])
    if not paths and (tools or model or changes):
        raise typer.BadParameter("--tools, --model and --set need files to check", param_hint="PATH")
    from bloatscope.views.report.budgets import breaches, chosen_runs

    store, refused = open_store(db), False
    with tempfile.TemporaryDirectory(prefix="bloatscope-") as scratch:
        if paths:
            store, refused = _load_aside(store, Path(scratch), paths, tools, model, changes)
        run_ids = chosen_runs(store, run or [], where or [])
        found = breaches(store, run_ids, budgets, window)
    if as_json:
        _print_json({"passed": not (found or refused), "runs": len(run_ids), "breaches": found})
    else:
        _print_breaches(found)
    failing, checked = len({breach.run_id for breach in found}), counted(len(run_ids), "run")
    verdict = f"{failing:,} of {checked} broke a budget." if found else f"{checked} kept to the budgets."
    say(verdict + " Some input was refused, so the check fails." * refused)
    raise typer.Exit(int(bool(found) or refused))


@commands.command()
def analyse(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN...]", help="Default: every stored run.")] = None,
    changes: Changes = None,
    defaults: Annotated[bool, typer.Option("--defaults", help="Go back to the default thresholds.")] = False,
    show: Annotated[bool, typer.Option("--list", help="Print the thresholds, and analyse nothing.")] = False,
    db: Db = None,
) -> None:
    """Analyse stored runs again, without their files. Changed thresholds are kept for later loads."""
    if runs and (changes or defaults):
        raise typer.BadParameter("thresholds hold for every run, so name none", param_hint="RUN")
    if show and (runs or changes or defaults):
        raise typer.BadParameter("it stands alone", param_hint="--list")
    from msgspec.structs import replace

    from bloatscope.analysis.findings.thresholds import SETTINGS, Thresholds
    from bloatscope.loading.storing import reanalyse
    from bloatscope.store import reads, user

    store = open_store(db)
    settings = user.settings(store)
    if show:
        rows = ((s.name, getattr(settings.thresholds, s.name), s.default, s.help) for s in SETTINGS.values())
        print_table(("threshold", "value", "default", "meaning"), rows)
        return
    if changes or defaults:
        thresholds = _changed(Thresholds() if defaults else settings.thresholds, changes)
        user.save_settings(store, replace(settings, thresholds=thresholds))
    run_ids = [reads.find_run(store, run) for run in runs] if runs else None
    with progress_bar() as progress:
        done = reanalyse(store, run_ids, lambda count, total: progress(count / total, "") if progress else None)
    say(f"Analysed {counted(len(done.updated) + len(done.unchanged), 'run')}: {len(done.updated):,} changed.")


def _budgets(peak: str | None, window: str | None, waste: str | None, forbid: list[str]) -> Budgets:
    from bloatscope.analysis.findings import KINDS
    from bloatscope.analysis.findings.thresholds import read_count, read_share
    from bloatscope.views.report.budgets import Budgets

    tokens = read_count(peak) if peak is not None else None
    if peak is not None and tokens is None:
        raise typer.BadParameter(f"{peak!r} is not a whole number", param_hint="--max-peak-tokens")
    shares = {"--max-window-share": window, "--max-waste-share": waste}
    for flag, text in shares.items():
        if text is not None and read_share(text) is None:
            raise typer.BadParameter(f"{text!r} is not a share such as 0.7 or 70%", param_hint=flag)
    kinds = tuple(kind.lower().replace("_", "-") for listed in forbid for kind in listed.replace(",", " ").split())
    for kind in kinds:
        if kind not in KINDS:
            raise typer.BadParameter(f"{kind!r} is none of {', '.join(KINDS)}", param_hint="--forbid")
    budgets = Budgets(tokens, read_share(window or ""), read_share(waste or ""), kinds)
    if budgets == Budgets():
        raise typer.BadParameter("give --max-peak-tokens, --max-window-share, --max-waste-share or --forbid")
    return budgets


def _changed(thresholds: Thresholds, changes: list[str] | None) -> Thresholds:
    from bloatscope.analysis.findings.thresholds import changed

    try:
        return changed(thresholds, pairs(changes, "--set"))
    except Refusal as refusal:
        raise typer.BadParameter(str(refusal), param_hint="--set") from refusal


def _load_aside(
    own: Store, folder: Path, paths: list[Path], tools: Path | None, model: str | None, changes: list[str] | None
) -> tuple[Store, bool]:
    """Into a store of their own, with the settings of the user's. Also says whether anything was refused."""
    from msgspec.structs import replace

    from bloatscope.analysis.settings import Settings
    from bloatscope.loading import loader
    from bloatscope.store import user
    from ingest.files import TraceFile
    from ingest.options import Options, read_tools_file

    store, settings = open_store(folder / "check.duckdb"), user.settings(own) if own.path.exists() else Settings()
    user.save_settings(store, replace(settings, thresholds=_changed(settings.thresholds, changes)))
    options = Options(tools=read_tools_file(TraceFile.at(tools)) if tools else (), model=model)
    with progress_bar() as progress:
        loaded = loader.load(store, paths, options, progress)
    if loaded.problems:
        tell(loaded)
    return store, loaded.refused


def _print_breaches(found: list[Breach]) -> None:
    from itertools import groupby

    from bloatscope.views.report.text import ReportLine

    for _, of_run in groupby(found, lambda breach: breach.run_id):
        first, *_ = broken = list(of_run)
        lines = [ReportLine(f"{breach.budget}: {breach.detail}", indent=2) for breach in broken]
        _print(
            [
                ReportLine(f"FAIL {first.name} (run {first.run_id}, from {first.origin})", "bold red", wraps=False),
                *lines,
            ]
        )


def _print_json(value: object) -> None:
    import json

    import msgspec

    # As ASCII, no character of a trace can steer a terminal.
    typer.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def _print(lines: Iterable[ReportLine]) -> None:
    from rich.console import Console
    from rich.text import Text

    console, width = Console(soft_wrap=True), min(_WIDEST, shutil.get_terminal_size().columns)
    for line in lines:
        margin, text = " " * line.indent, inert(line.text).replace("\n", " ")
        wraps = line.wraps and sys.stdout.isatty()
        shown = textwrap.fill(text, width, initial_indent=margin, subsequent_indent=margin) if wraps else margin + text
        console.print(Text(shown, line.style))
