"""`bloatscope scan`."""

from __future__ import annotations

from typing import Annotated

import typer

from bloatscope.cli.common import AsJson, Db, RunName, open_store, print_table, say
from ingest.errors import Refusal

commands = typer.Typer()


@commands.command()
def scan(
    run: RunName,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the run's own model.")] = None,
    max_cost: Annotated[float, typer.Option(metavar="USD", min=0, help="Stop before spending more.")] = 1.0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say how much would be sent, and send nothing.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove what an earlier scan found.")] = False,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Ask a model for the corrections and conflicting instructions in a run that the rules miss."""
    from bloatscope.providers import endpoints
    from bloatscope.scan import Scanner, describe_scan, remove_scan
    from bloatscope.store import reads
    from ingest.jsonio import dumps

    store = open_store(db)
    run_id = reads.find_run(store, run)
    if remove:
        remove_scan(store, run_id)
        say("The run now has only the facts that the rules found.")
        return
    analysis = reads.read_analysis(store, run_id)
    recorded = next((call.model for call in analysis.run.calls if call.model), None)
    if not (target := endpoints.connect_from_options(endpoint, model, recorded)):
        raise Refusal(f"No model is connected. {endpoints.HOW_TO_CONNECT}")
    scanner = Scanner(analysis, target)
    say(f"{target.label}: {scanner.forecast}")
    if dry_run:
        return
    result = scanner.run(store, max_cost)
    analysis = reads.read_analysis(store, run_id)
    say(describe_scan(result, analysis))
    columns = ("call", "kind", "key", "old", "new")
    rows = [(fact.call, fact.origin.value, fact.key, fact.old, fact.new) for fact in analysis.facts if fact.model_found]
    if as_json:
        typer.echo(dumps([dict(zip(columns, row, strict=True)) for row in rows]))
    elif rows:
        print_table(columns, rows)
    if result.problems:
        raise Refusal(" ".join(result.problems))
