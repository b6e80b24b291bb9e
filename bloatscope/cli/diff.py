"""`bloatscope diff`."""

from __future__ import annotations

import shutil
from typing import Annotated

import typer

from bloatscope.cli.common import AsJson, Db, RunName, open_store, print_json, print_lines
from ingest.errors import Refusal

commands = typer.Typer()


@commands.command()
def diff(
    run: RunName,
    other: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="Default: one that succeeded where the first failed."),
    ] = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Compare two runs: where they first part, their tools, their context and their setup."""
    from bloatscope.store import listing, reads
    from bloatscope.store.counterparts import find_counterpart
    from bloatscope.views.diff.comparison import compare_runs
    from bloatscope.views.diff.text import prepare_export, write_diff_lines

    store = open_store(db)
    a = reads.read_analysis(store, reads.find_run(store, run))
    other_id = find_counterpart(store, a.run) if other is None else reads.find_run(store, other)
    if other_id is None:
        raise Refusal("Name a second run. One is chosen only for a failed run whose task another run succeeded at.")
    b = reads.read_analysis(store, other_id)
    summaries = listing.read_summary(store, a.run.id), listing.read_summary(store, other_id)
    found = prepare_export(compare_runs(a.ledger, b.ledger, summaries), a.run, b.run)
    if as_json:
        print_json(found)
    else:
        print_lines(write_diff_lines(found, shutil.get_terminal_size((120, 24)).columns))
