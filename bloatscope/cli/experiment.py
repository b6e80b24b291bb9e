"""`bloatscope experiment`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.cohorts import Where
from bloatscope.cli.common import AsJson, Db, make_inert, open_store, parse_pairs, print_table, say
from bloatscope.cli.sending import MaxCost, Steps, Timeout, blame_option, connect_for_runs, wait_for
from bloatscope.text.wording import format_count, format_money, shorten

if TYPE_CHECKING:
    from bloatscope.experiments.design import Design
    from bloatscope.experiments.records import Experiment
    from bloatscope.experiments.results import Results
    from bloatscope.experiments.sets import CallSet
    from bloatscope.experiments.survey import Survey
    from bloatscope.providers.endpoints import Endpoint
    from bloatscope.store import Store

commands = typer.Typer()
_LISTED_CALLS = 10
_TRIMS = "Repeat it; each is tried alone. Default: all that need no model."


class Rows(StrEnum):
    TRIMS = "trims"
    RUNS = "runs"
    CALLS = "calls"


@commands.command()
def experiment(
    trim: Annotated[list[str] | None, typer.Option(metavar="NAME[:K=V,...]", help=_TRIMS)] = None,
    where: Where = None,
    cohort: Annotated[str | None, typer.Option(metavar="NAME", help="Use a saved cohort's filters.")] = None,
    runs: Annotated[str | None, typer.Option(metavar="N|all", help="Runs in the sample. Default: 25.")] = None,
    calls: Annotated[int | None, typer.Option(metavar="N", min=1, max=1000, help="To ask, a run. Default: 2.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, max=999_999_999, help="Default: 1.")] = None,
    call: Annotated[list[str] | None, typer.Option(metavar="RUN:N", help="This call, in place of a sample.")] = None,
    saved_set: Annotated[str | None, typer.Option("--set", metavar="NAME[@V]", help="A saved set of calls.")] = None,
    save_set: Annotated[str | None, typer.Option(metavar="NAME", help="Save the calls, as a new version.")] = None,
    ask: Annotated[bool, typer.Option("--ask", help="Ask a model too. --model and --endpoint imply it.")] = False,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the recorded model.")] = None,
    repeat: Annotated[int, typer.Option(metavar="K", min=1, max=100, help="Replies for each side of a call.")] = 2,
    steps: Steps = "1",
    judge: Annotated[str, typer.Option(metavar="NAME[:TEXT]", help="What makes a reply good, as in replay.")] = "",
    max_cost: MaxCost = 5.0,
    max_tokens: Annotated[int | None, typer.Option(metavar="N", min=1, help="Cap each reply.")] = None,
    timeout: Timeout = 120,
    workers: Annotated[int, typer.Option(metavar="N", min=1, max=64, help="Requests at once.")] = 4,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what asking would cost, and send nothing.")] = False,
    show: Annotated[str | None, typer.Option(metavar="ID", help="Print a saved experiment.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List saved sets and experiments.")] = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    rows: Annotated[Rows, typer.Option(help="What a row of the CSV stands for.")] = Rows.TRIMS,
    db: Db = None,
) -> None:
    """Try trims on many runs: what each saves, what it risks and, with a model, which replies it breaks."""
    parse_pairs(where, "--where")
    ask = ask or bool(endpoint or model)
    sampled = any(option is not None for option in (where, cohort, runs, calls, seed))
    if sampled + bool(call) + bool(saved_set) + bool(show) > 1:
        raise typer.BadParameter("choose the calls in one way: a sample, --call, --set or --show")
    if show and (trim or ask):
        raise typer.BadParameter("it prints what was saved, so it takes no trim or model", param_hint="--show")
    if rows is Rows.CALLS and not (show or (ask and not dry_run)):
        raise typer.BadParameter("only an experiment with a model has a row for each call", param_hint="--rows")
    import dataclasses

    from bloatscope.experiments import records, running, sets
    from bloatscope.experiments.results import load_results
    from bloatscope.experiments.survey import survey_trims
    from bloatscope.replay.assembly import parse_steps

    with blame_option("--steps"):
        length = parse_steps(steps)
    design = _parse_design(trim or [], where or [], runs, calls, seed, saved_set)
    store = open_store(db)
    if listing:
        _list(store)
        return
    saved = records.load_experiment(store, show) if show else None
    design, chosen = (saved.design, saved.calls) if saved else _choose_calls(store, design, cohort, call)
    if save_set is not None:
        chosen = sets.save_set(store, save_set, chosen)
        say(f"Saved {format_count(chosen.size, 'call')} of {format_count(len(chosen.calls), 'run')} as {chosen.label}.")
    target = ask and connect_for_runs(endpoint, model, sets.list_recorded_models(store, chosen))
    target = target and dataclasses.replace(target, timeout=timeout, max_tokens=max_tokens)
    with _show_progress() as report:
        found = survey_trims(store, chosen, design.arms, lambda done, total: report("Trimming runs", done, total))
    if target:
        planned = running.prepare(store, design, chosen, target, repeat, judge, length)
        saved = _ask(store, planned, target, max_cost, workers, dry_run=dry_run)
    results = load_results(store, saved) if saved else None
    _print(found, results, as_json=as_json, csv_rows=rows if as_csv or rows is not Rows.TRIMS else None)
    if results and target and not results.complete:
        raise typer.Exit(1)


def _parse_design(
    trims: list[str], where: list[str], runs: str | None, calls: int | None, seed: int | None, saved_set: str | None
) -> Design:
    from bloatscope.experiments.design import RANGES, Design, normalise_trims

    most, usual = RANGES["runs"][1], Design()
    size = {"all": str(most), "": str(usual.runs)}.get((runs or "").strip().lower(), runs or "").replace(",", "")
    if not (size.isdecimal() and len(size) < 10 and int(size)):
        raise typer.BadParameter(f"{runs!r} is neither a number from 1 nor “all”", param_hint="--runs")
    with blame_option("--trim"):
        spellings = normalise_trims(trims)
    seed = usual.seed if seed is None else seed
    return Design(spellings, saved_set or "", tuple(where), min(int(size), most), calls or usual.calls, seed)


def _choose_calls(store: Store, design: Design, cohort: str | None, picks: list[str] | None) -> tuple[Design, CallSet]:
    from msgspec.structs import replace

    from bloatscope.cohorts.population import Population
    from bloatscope.cohorts.selection import read_cohort
    from bloatscope.experiments import sets

    if cohort:
        design = replace(design, where=(*read_cohort(store, cohort).where, *design.where))
    return design, sets.pick_calls(store, picks) if picks else sets.choose_calls(Population(store), design)


def _ask(
    store: Store, planned: Experiment, target: Endpoint, cap: float, workers: int, *, dry_run: bool
) -> Experiment | None:
    from bloatscope.experiments import running

    expected = running.forecast(store, planned, target)
    runner = running.ExperimentRunner(store, planned, target, cap, workers)
    say(runner.sender.describe_forecast(expected) if expected else "Nothing new to ask.")
    if dry_run:
        return None
    wait_for(runner.start(len(expected)))
    say(f"Saved. In the app, open /experiments?saved={planned.id}")
    return runner.experiment


@contextmanager
def _show_progress() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda what, done, total: bar.update(task, description=what, completed=done, total=total)


def _print(found: Survey, results: Results | None, *, as_json: bool, csv_rows: Rows | None) -> None:
    from bloatscope.experiments import sentences, tables
    from ingest.jsonio import dumps

    for note in [sentences.describe_scope(found), *sentences.list_notes(found), *sentences.list_omissions(found)]:
        say(note)
    for problem in sentences.list_problems(results) if results else ():
        say(f"Warning: {problem}")
    if as_json:
        typer.echo(dumps(tables.export_experiment(found, results)))
    elif csv_rows:
        records = tables.export_runs(found) if csv_rows is Rows.RUNS else tables.export_trims(found, results)
        records = tables.export_calls(results) if results and csv_rows is Rows.CALLS else records
        typer.echo(make_inert(tables.format_csv(records).replace("\r\n", "\n")), nl=False)
    else:
        for sentence in sentences.recommend(found, results):
            typer.echo(make_inert(f"{sentence.claim} {sentence.evidence}".strip()))
        if found.effective:
            typer.echo()
            print_table(*tables.tabulate_savings(found, titles=False))
        if results:
            _print_replies(results)
    for caution in sentences.list_cautions(results) if results else ():
        say(caution)


def _print_replies(results: Results) -> None:
    from bloatscope.experiments import sentences, tables

    typer.echo(make_inert(f"\n{sentences.write_receipt(results)}"))
    for sentence in sentences.state_verdicts(results):
        typer.echo(make_inert(f"{sentence.claim} {sentence.evidence}".strip()))
    if broken := results.broken:
        typer.echo(f"\nBroken calls ({min(len(broken), _LISTED_CALLS)} of {len(broken):,}):")
    for one in broken[:_LISTED_CALLS]:
        what, call = sentences.describe_breakage(one), one.call
        typer.echo(make_inert(f"  {one.trim}, call {call.number} of {shorten(call.run_name, 50)}: {what.claim}"))
        typer.echo(make_inert(f"    recorded: {call.recorded}\n    trimmed:  {what.evidence}"))
        typer.echo(f"    /replay?saved={one.pair.replay}")
    if results.arms:
        typer.echo("\nUntrimmed → trimmed, on the calls that each trim changed:")
        columns, rows = tables.tabulate_replies(results, titles=False)
        # Turned on its side, since it has more measures than a terminal has room for.
        heading, *turned = zip(columns, *rows, strict=True)
        print_table(heading, turned)


def _list(store: Store) -> None:
    from bloatscope.experiments import records, sets

    saved_sets, experiments = sets.list_sets(store), records.list_experiments(store)
    if saved_sets:
        rows = [[one.label, one.size, len(one.calls), one.origin] for one in saved_sets]
        print_table(["Set", "Calls", "Runs", "From"], rows)
    if experiments:
        rows = [
            [one.id, f"{one.started_at:%Y-%m-%d %H:%M}", one.model, format_money(one.spent), " ".join(one.design.arms)]
            for one in experiments
        ]
        print_table(["Experiment", "Started (UTC)", "Model", "Spent", "Trims"], rows)
    if not (saved_sets or experiments):
        say("No set or experiment is saved yet.")
