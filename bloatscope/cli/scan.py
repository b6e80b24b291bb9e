"""`bloatscope scan`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.cohorts import Where
from bloatscope.cli.common import AsJson, Db, open_store, print_table, say
from bloatscope.cli.sending import MaxCost, connect_for_runs, wait_for
from bloatscope.text.wording import format_count
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.providers.sender import Sender
    from bloatscope.store import Store

commands = typer.Typer()
_RUN = "A run's id or name, or a unique prefix of either. Or choose many, with --where, --cohort or --all."


@commands.command()
def scan(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help=_RUN)] = None,
    where: Where = None,
    cohort: Annotated[str | None, typer.Option(metavar="NAME", help="Use a saved cohort's filters.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Scan every run.")] = False,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the runs' own model.")] = None,
    max_cost: MaxCost = 1.0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say how much would be sent, and send nothing.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove what an earlier scan found.")] = False,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Ask a model for the corrections and conflicting instructions that the rules miss, in one run or a cohort."""
    if bool(run) == bool(where or cohort or everything):
        raise typer.BadParameter("name one run, or choose many with --where, --cohort or --all")
    from bloatscope.providers.sender import Sender
    from bloatscope.scan import load_scan, remove_scan
    from bloatscope.store import reads, user
    from bloatscope.store.experiments import list_models
    from bloatscope.tokens.prices import Prices

    store = open_store(db)
    run_ids = [reads.find_run(store, run)] if run else _find_cohort(store, where or [], cohort)
    if remove:
        for run_id in (run_id for run_id in run_ids if load_scan(store, run_id)):
            remove_scan(store, run_id)
        say(f"{'The run now has' if run else 'The runs now have'} only the facts that the rules found.")
        return
    target = connect_for_runs(endpoint, model, list_models(store, run_ids)[: 1 if run else None])
    sender = Sender(target, Prices(user.read_settings(store).prices), max_cost)
    scan_runs = _scan_run if run else _scan_cohort
    scanned, problems = scan_runs(store, run_ids, sender, dry_run=dry_run)
    if not dry_run:
        _print_facts(store, scanned, as_json=as_json, named=not run)
    if problems:
        raise Refusal(" ".join(problems))


def _find_cohort(store: Store, where: list[str], cohort: str | None) -> list[str]:
    from bloatscope.cohorts.grouping import find_runs_where
    from bloatscope.cohorts.selection import read_cohort

    filters = [*(read_cohort(store, cohort).where if cohort else ()), *where]
    if not (run_ids := find_runs_where(store, filters, with_demo=False)):
        raise Refusal("No run passes all the filters.")
    return sorted(run_ids)


def _scan_run(store: Store, run_ids: list[str], sender: Sender, *, dry_run: bool) -> tuple[list[str], list[str]]:
    from bloatscope.analysis.facts.scanned import Scan
    from bloatscope.providers.jobs import Job
    from bloatscope.scan import Scanner, describe_scan
    from bloatscope.store import reads

    scanner, scans = Scanner(reads.read_analysis(store, run_ids[0]), sender.endpoint), list[Scan]()
    say(sender.describe_forecast(scanner.expected))
    if dry_run:
        return [], []
    wait_for(Job("scan", sender, len(scanner.expected)).start(lambda: scans.append(scanner.run(store, sender))))
    if not scans:
        raise Refusal(str(sender.stopped))
    say(describe_scan(scans[0], reads.read_analysis(store, run_ids[0])))
    return run_ids, list(scans[0].problems)


def _scan_cohort(store: Store, run_ids: list[str], sender: Sender, *, dry_run: bool) -> tuple[list[str], list[str]]:
    from bloatscope.providers.jobs import Job
    from bloatscope.scan.cohort import CohortScanner

    scanner = CohortScanner(store, run_ids, sender)
    expected = scanner.forecast()
    runs = format_count(len(run_ids) - scanner.skipped, "run")
    say(f"For {runs}, {sender.describe_forecast(expected)}")
    if dry_run:
        return [], []
    wait_for(Job("scan", sender, len(expected)).start(scanner.run))
    say(scanner.describe())
    return scanner.scanned, scanner.list_problems()


def _print_facts(store: Store, run_ids: list[str], *, as_json: bool, named: bool) -> None:
    from bloatscope.store import reads
    from ingest.jsonio import dumps

    columns = ("run_id", "call", "kind", "key", "old", "new")[not named :]
    rows = [
        (run_id, fact.call, fact.origin.value, fact.key, fact.old, fact.new)[not named :]
        for run_id in run_ids
        for fact in reads.read_analysis(store, run_id).facts
        if fact.model_found
    ]
    if as_json:
        typer.echo(dumps([dict(zip(columns, row, strict=True)) for row in rows]))
    elif rows:
        print_table(columns, rows)
